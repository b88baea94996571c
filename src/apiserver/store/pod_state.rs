//! The few fields of a pod that a benchmark tracks. They are read once when the pod is stored, so
//! that subscribers and field selectors need not parse its JSON.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;

use crate::apiserver::json::{items, text};

/// One change to a pod, as the store sends it to subscribers in this process.
#[derive(Clone, Debug)]
pub(crate) struct PodChange {
    /// When the change was stored.
    pub at: Instant,
    /// Whether the change removed the pod, in which case `pod` is its last state.
    pub is_gone: bool,
    pub pod: Arc<PodState>,
}

/// A pod at one resource version. Fields that the pod lacks are empty.
#[derive(Debug)]
pub(crate) struct PodState {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub nominated_node: String,
    pub phase: String,
    /// The reason of a false `PodScheduled` condition: `Unschedulable`, `SchedulerError` or
    /// `SchedulingGated`.
    pub unscheduled_reason: String,
    pub unscheduled_message: String,
    pub is_terminating: bool,
    /// The whole pod.
    pub json: Bytes,
}

impl PodState {
    pub(super) fn of(pod: &Value, json: Bytes) -> Self {
        let owned = |value: &Value| text(value).to_owned();
        let metadata = &pod["metadata"];
        let status = &pod["status"];
        let unscheduled = items(&status["conditions"])
            .iter()
            .find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False")
            .unwrap_or(&Value::Null);
        Self {
            namespace: owned(&metadata["namespace"]),
            name: owned(&metadata["name"]),
            node: owned(&pod["spec"]["nodeName"]),
            nominated_node: owned(&status["nominatedNodeName"]),
            phase: owned(&status["phase"]),
            unscheduled_reason: owned(&unscheduled["reason"]),
            unscheduled_message: owned(&unscheduled["message"]),
            is_terminating: !metadata["deletionTimestamp"].is_null(),
            json,
        }
    }
}
