//! The kinds that own or select pods. The scheduler reads the selectors of some of them, to find
//! the pods among which its default constraints spread a new pod. A snapshot also keeps the fields
//! that say how a lost pod is replaced. DaemonSets and Jobs are declared as the scheduler's input only
//! so that snapshots keep them, and no scheduler is given one.

use serde_json::{Value, json};

use super::common::{NAME_AND_NAMESPACE, add_to_spec};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use super::pod::POD_SPEC;
use super::shared_cluster::{Creation, Removal};
use crate::base::Result;
use crate::k8s::api;
use crate::k8s::body::Body;
use crate::k8s::reader::Reader;

pub(crate) static DEPLOYMENT: Kind = Kind::namespaced("apps/v1", "Deployment", "deployments")
    .short_name("deploy")
    .with_status();

pub(crate) static DAEMON_SET: Kind = Kind::namespaced("apps/v1", "DaemonSet", "daemonsets")
    .short_name("ds")
    .with_status()
    .read_by_scheduler(Decoder::Object(|_| Ok(Body::Inert)), &DAEMON_SET_FIELDS);

static DAEMON_SET_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &NAME_AND_NAMESPACE),
    ("spec", &DAEMON_SET_SPEC),
]);

/// Only the template tells which nodes a DaemonSet is for, since each of its pods has the name of
/// one node in place of the template's node affinity.
static DAEMON_SET_SPEC: KeptFields =
    KeptFields::listed(&["selector"]).and_parts_of(&[("template", &WHOLE_TEMPLATE)]);

static WHOLE_TEMPLATE: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("metadata", &TEMPLATE_METADATA), ("spec", &POD_SPEC)]);

pub(crate) static JOB: Kind = Kind::namespaced("batch/v1", "Job", "jobs")
    .with_status()
    .read_by_scheduler(Decoder::Object(|_| Ok(Body::Inert)), &JOB_FIELDS)
    .trimmed_by(trim_job);

static JOB_FIELDS: KeptFields = KeptFields::listed(&[]).and_parts_of(&[
    ("metadata", &NAME_AND_NAMESPACE),
    ("spec", &JOB_SPEC),
    ("status", &JOB_STATUS),
]);

static JOB_SPEC: KeptFields =
    KeptFields::listed(&["backoffLimit", "podFailurePolicy", "podReplacementPolicy"]);

static JOB_STATUS: KeptFields = KeptFields::listed(&["active", "failed"]);

/// Drops a Job whose status shows that it has no pod that could be lost.
fn trim_job(job: &mut Value) -> Relevance {
    if job["status"].is_object() && job["status"]["active"].as_u64().unwrap_or(0) == 0 {
        Relevance::Irrelevant
    } else {
        Relevance::Relevant
    }
}

pub(crate) static CRON_JOB: Kind = Kind::namespaced("batch/v1", "CronJob", "cronjobs")
    .short_name("cj")
    .with_status();

pub(crate) static SERVICE: Kind = Kind::namespaced("v1", "Service", "services")
    .short_name("svc")
    .with_status()
    .read_by_scheduler(Decoder::Object(decode_service), &SERVICE_FIELDS)
    .trimmed_by(trim_service)
    .in_shared_cluster(Creation::AsHeadlessService, Removal::LISTED_IF_ALLOWED);

static SERVICE_FIELDS: KeptFields = KeptFields::listed(&[])
    .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE), ("spec", &SERVICE_SPEC)]);

static SERVICE_SPEC: KeptFields = KeptFields::listed(&["selector"]);

fn decode_service(reader: &mut Reader<'_>) -> Result<Body> {
    let service: api::ServiceLike = reader.read()?;
    Ok(Body::Service(service.spec.selector))
}

/// Drops a Service without a selector, since it selects no pods. The others are made headless, so
/// that they need no IP address when they are created again.
fn trim_service(service: &mut Value) -> Relevance {
    if service["spec"]["selector"].is_null() {
        return Relevance::Irrelevant;
    }
    add_to_spec(service, &json!({"clusterIP": "None"}));
    Relevance::Relevant
}

pub(crate) static REPLICATION_CONTROLLER: Kind =
    Kind::namespaced("v1", "ReplicationController", "replicationcontrollers")
        .short_name("rc")
        .with_status()
        .read_by_scheduler(
            Decoder::Object(decode_replication_controller),
            &OWNER_FIELDS,
        )
        .trimmed_by(trim_owner)
        .in_shared_cluster(Creation::AsHeadlessService, Removal::NotListed);

/// A ReplicationController that states no selector selects the labels of its template.
fn decode_replication_controller(reader: &mut Reader<'_>) -> Result<Body> {
    let mut selector = reader.read::<api::ServiceLike>()?.spec.selector;
    if selector.is_empty() {
        let labels = &reader.document.value["spec"]["template"]["metadata"]["labels"];
        selector = serde_json::from_value(labels.clone()).unwrap_or_default();
    }
    Ok(Body::ReplicationController(selector))
}

pub(crate) static REPLICA_SET: Kind = Kind::namespaced("apps/v1", "ReplicaSet", "replicasets")
    .short_name("rs")
    .with_status()
    .read_by_scheduler(Decoder::Object(decode_workload), &OWNER_FIELDS)
    .trimmed_by(trim_owner)
    .in_shared_cluster(Creation::AsHeadlessService, Removal::NotListed);

pub(crate) static STATEFUL_SET: Kind = Kind::namespaced("apps/v1", "StatefulSet", "statefulsets")
    .short_name("sts")
    .with_status()
    .read_by_scheduler(Decoder::Object(decode_workload), &OWNER_FIELDS)
    .trimmed_by(trim_owner)
    .in_shared_cluster(Creation::AsHeadlessService, Removal::NotListed);

fn decode_workload(reader: &mut Reader<'_>) -> Result<Body> {
    let workload: api::PodOwner = reader.read()?;
    Ok(Body::Workload(workload.spec.selector))
}

static OWNER_FIELDS: KeptFields = KeptFields::listed(&[])
    .and_parts_of(&[("metadata", &NAME_AND_NAMESPACE), ("spec", &OWNER_SPEC)]);

static OWNER_SPEC: KeptFields =
    KeptFields::listed(&["selector", "podManagementPolicy", "minReadySeconds"])
        .and_parts_of(&[("template", &TEMPLATE)]);

static TEMPLATE: KeptFields =
    KeptFields::listed(&[]).and_parts_of(&[("metadata", &TEMPLATE_METADATA)]);

static TEMPLATE_METADATA: KeptFields = KeptFields::listed(&["labels"]);

/// Adds the pod template that an API server requires, with zero replicas so that no controller
/// creates pods from it.
fn trim_owner(owner: &mut Value) -> Relevance {
    let pod_spec = json!({"containers": [{"name": "unused", "image": "unused"}]});
    add_to_spec(
        owner,
        &json!({"replicas": 0, "template": {"spec": pod_spec}}),
    );
    Relevance::Relevant
}
