//! The kind Pod, and the fields of a pod that a snapshot keeps.

use serde_json::Value;

use super::common::{CONDITION, METADATA, retain_items};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use super::shared_cluster::{Creation, Removal};
use super::storage::POD_VOLUME;
use crate::k8s::api;

pub(crate) static POD: Kind = Kind::namespaced("v1", "Pod", "pods")
    .short_name("po")
    .with_status()
    .read_by_scheduler(Decoder::Pod, &POD_FIELDS)
    .trimmed_by(trim)
    .in_shared_cluster(Creation::Isolated, Removal::Listed);

static POD_FIELDS: KeptFields = KeptFields::read_by::<api::Pod>().and_parts_of(&[
    ("metadata", &METADATA),
    ("spec", &POD_SPEC),
    ("status", &STATUS),
]);

pub(super) static POD_SPEC: KeptFields = KeptFields::read_by::<api::PodSpec>().and_parts_of(&[
    ("containers", &CONTAINER),
    ("initContainers", &CONTAINER),
    ("resources", &RESOURCES),
    ("volumes", &POD_VOLUME),
]);

static CONTAINER: KeptFields = KeptFields::read_by::<api::Container>()
    .and_parts_of(&[("resources", &RESOURCES), ("ports", &PORT)]);

static RESOURCES: KeptFields = KeptFields::read_by::<api::Resources>();

static PORT: KeptFields = KeptFields::read_by::<api::ContainerPort>();

static STATUS: KeptFields = KeptFields::listed(&[
    "phase",
    "startTime",
    "nominatedNodeName",
    "allocatedResources",
    "resourceClaimStatuses",
])
.and_parts_of(&[
    ("conditions", &CONDITION),
    ("resources", &RESOURCES),
    ("containerStatuses", &CONTAINER_STATUS),
    ("initContainerStatuses", &CONTAINER_STATUS),
]);

static CONTAINER_STATUS: KeptFields =
    KeptFields::listed(&["name", "allocatedResources"]).and_parts_of(&[("resources", &RESOURCES)]);

/// Drops the volumes and conditions that scheduling does not read. A finished pod is irrelevant.
fn trim(pod: &mut Value) -> Relevance {
    // A volume that has only its name left, such as a ConfigMap's, has no bearing on scheduling.
    retain_items(pod, "/spec/volumes", |volume| {
        volume.as_object().is_none_or(|fields| fields.len() > 1)
    });
    retain_items(pod, "/status/conditions", |condition| {
        // A pod that is not ready does not count towards its disruption budget.
        let is_unready = condition["type"] == "Ready" && condition["status"] != "True";
        is_unready
            || condition["type"] == "DisruptionTarget"
            || condition["type"] == "PodResizePending"
    });
    match pod["status"]["phase"].as_str() {
        Some("Succeeded" | "Failed") => Relevance::Irrelevant,
        _ => Relevance::Relevant,
    }
}
