//! Reads the three bodies that a scheduler's Go client sends as protobuf unless it is told not to:
//! a binding, the options of a deletion, and a pod with a new status.
//!
//! The messages below have only the fields that a scheduler sets, under the numbers that the
//! Kubernetes API gives them.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::{Value, json};

use crate::apiserver::json::{drop_nulls, format_time, get_or_insert, set};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::store::DeleteOptions;

/// Every body begins with these bytes, and an [`Envelope`] follows.
const MAGIC: &[u8] = b"k8s\0";

#[derive(Message)]
struct Envelope {
    #[prost(bytes, tag = "2")]
    raw: Vec<u8>,
}

#[derive(Message)]
struct ObjectMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
}

#[derive(Message)]
struct Binding {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    target: ObjectReference,
}

#[derive(Message)]
struct ObjectReference {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
}

#[derive(Message)]
struct Deletion {
    #[prost(int64, optional, tag = "1")]
    grace_period_seconds: Option<i64>,
    #[prost(message, required, tag = "2")]
    preconditions: Preconditions,
    #[prost(string, repeated, tag = "5")]
    dry_run: Vec<String>,
}

#[derive(Message)]
struct Preconditions {
    #[prost(string, optional, tag = "1")]
    uid: Option<String>,
    #[prost(string, optional, tag = "2")]
    resource_version: Option<String>,
}

#[derive(Message)]
struct Pod {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "3")]
    status: PodStatus,
}

#[derive(Message)]
struct PodStatus {
    #[prost(string, tag = "1")]
    phase: String,
    #[prost(message, repeated, tag = "2")]
    conditions: Vec<PodCondition>,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(string, tag = "11")]
    nominated_node_name: String,
}

#[derive(Message)]
struct PodCondition {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(string, tag = "2")]
    status: String,
    #[prost(message, required, tag = "4")]
    last_transition_time: Time,
    #[prost(string, tag = "5")]
    reason: String,
    #[prost(string, tag = "6")]
    message: String,
}

#[derive(Message)]
struct Time {
    #[prost(int64, optional, tag = "1")]
    seconds: Option<i64>,
}

fn decode<T: Message + Default>(body: &[u8]) -> ApiResult<T> {
    let unreadable = |why: String| Refusal::bad_request(format!("cannot read the body: {why}"));
    let envelope = body.strip_prefix(MAGIC);
    let envelope =
        envelope.ok_or_else(|| unreadable("it is not Kubernetes' protobuf".to_owned()))?;
    Envelope::decode(envelope)
        .and_then(|envelope| T::decode(envelope.raw.as_slice()))
        .map_err(|error| unreadable(error.to_string()))
}

/// Go sends an empty text for a field that is not set.
fn unless_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

impl ObjectMeta {
    fn into_json(self) -> Value {
        json!({
            "name": self.name,
            "uid": unless_empty(self.uid),
            "resourceVersion": unless_empty(self.resource_version),
            "annotations": self.annotations,
        })
    }
}

impl PodCondition {
    fn into_json(self) -> Value {
        let mut condition = json!({
            "type": self.r#type,
            "status": self.status,
            "lastTransitionTime": self.last_transition_time.seconds.map(format_time),
            "reason": unless_empty(self.reason),
            "message": unless_empty(self.message),
        });
        drop_nulls(&mut condition);
        condition
    }
}

pub(super) fn binding(body: &[u8]) -> ApiResult<Value> {
    let Binding { metadata, target } = decode(body)?;
    let target = json!({"kind": unless_empty(target.kind), "name": target.name});
    Ok(json!({"metadata": metadata.into_json(), "target": target}))
}

pub(super) fn delete_options(body: &[u8]) -> ApiResult<DeleteOptions> {
    let deletion: Deletion = decode(body)?;
    let Preconditions {
        uid,
        resource_version,
    } = deletion.preconditions;
    Ok(DeleteOptions {
        grace_period_seconds: deletion.grace_period_seconds,
        preconditions: json!({"uid": uid, "resourceVersion": resource_version}),
        dry_run: Some(deletion.dry_run),
    })
}

/// Returns the `old` pod with the status in `body`. What only a kubelet writes stays as it was.
pub(super) fn pod_with_new_status(old: &Value, body: &[u8]) -> ApiResult<Value> {
    let Pod { metadata, status } = decode(body)?;
    let mut pod = old.clone();
    json_patch::merge(get_or_insert(&mut pod, "metadata"), &metadata.into_json());
    let conditions: Vec<Value> = status
        .conditions
        .into_iter()
        .map(PodCondition::into_json)
        .collect();
    let stored = get_or_insert(&mut pod, "status");
    set(stored, "phase", unless_empty(status.phase));
    set(
        stored,
        "conditions",
        (!conditions.is_empty()).then_some(conditions),
    );
    set(stored, "message", unless_empty(status.message));
    set(stored, "reason", unless_empty(status.reason));
    set(
        stored,
        "nominatedNodeName",
        unless_empty(status.nominated_node_name),
    );
    Ok(pod)
}
