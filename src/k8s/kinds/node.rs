//! The kind Node, and the fields of a node that a snapshot keeps.

use serde_json::Value;

use super::common::{CONDITION, METADATA, retain_items};
use super::kept_fields::KeptFields;
use super::kind::{Decoder, Kind, Relevance};
use super::shared_cluster::{Creation, Removal};
use crate::k8s::api;

pub(crate) static NODE: Kind = Kind::cluster_scoped("v1", "Node", "nodes")
    .short_name("no")
    .with_status()
    .read_by_scheduler(Decoder::Node, &NODE_FIELDS)
    .trimmed_by(trim)
    .in_shared_cluster(Creation::Isolated, Removal::Listed);

static NODE_FIELDS: KeptFields = KeptFields::read_by::<api::Node>().and_parts_of(&[
    ("metadata", &METADATA),
    ("spec", &SPEC),
    ("status", &STATUS),
]);

static SPEC: KeptFields =
    KeptFields::read_by::<api::NodeSpec>().and_parts_of(&[("taints", &TAINT)]);

static TAINT: KeptFields = KeptFields::read_by::<api::Taint>();

static STATUS: KeptFields =
    KeptFields::read_by::<api::NodeStatus>().and_parts_of(&[("conditions", &CONDITION)]);

/// Drops every condition but `Ready`.
fn trim(node: &mut Value) -> Relevance {
    retain_items(node, "/status/conditions", |condition| {
        condition["type"] == "Ready"
    });
    Relevance::Relevant
}
