//! The settings of a `nodes` step.

use indexmap::IndexMap;
use serde_json::Value;

use super::{ArrivalSpec, DevicesSpec};
use crate::input::{OneOrMany, ShortOrLong, Written};
use crate::k8s::{Labels, Quantity};

/// A number of topology domains (regions or zones), or a list of their names.
pub(crate) type Domains = ShortOrLong<u32, Vec<String>>;

/// A taint or a toleration: `key=value:Effect` as kubectl takes it, or Kubernetes' own fields.
pub(crate) type TaintSpec = ShortOrLong<String, Value>;

grammar! {
    /// A group of nodes.
    struct NodesSpec {
        /// The group's name. Its nodes are named NAME-0 and up.
        name: String,
        count: Option<u64>,
        /// What each node has of each resource. Without a template, the defaults are 4 CPU, 32Gi of
        /// memory and 110 pods.
        capacity: IndexMap<String, Written<Quantity>>,
        labels: Labels,
        /// Each taint is `key=value:Effect`, or a map with those fields.
        taints: Vec<TaintSpec>,
        /// Devices for dynamic resource allocation: those of one driver, or a list for several.
        #[serde(skip_serializing_if = "OneOrMany::is_empty")]
        devices: OneOrMany<DevicesSpec>,
        /// Cordon the nodes.
        unschedulable: bool,
        /// How many regions, or their names. Zones are dealt out to them in turn.
        regions: Option<Domains>,
        /// How many zones, or their names. Nodes are dealt out to them in turn.
        zones: Option<Domains>,
        /// How many racks each zone has. A node's rack is in its label `rack`.
        racks: Option<u32>,
        /// Kinds of node within the group, in exact shares.
        mix: Vec<NodeKindSpec>,
        /// A Node manifest to start from, inline or as a path.
        template: Option<Value>,
        /// Grow each Node object to about this size with images and annotations, as real ones have.
        padding: Option<Written<Quantity>>,
        arrival: Option<ArrivalSpec>,
        /// Go on with the next step while the nodes arrive.
        background: bool,
    }

    /// One kind of node in a mix. Its settings add to the group's and override them.
    struct NodeKindSpec {
        /// The settings that a builder was given for the kind, and that only a whole group can
        /// have.
        #[serde(skip)]
        other_settings: Vec<String>,
        weight: Option<f64>,
        capacity: IndexMap<String, Written<Quantity>>,
        labels: Labels,
        taints: Vec<TaintSpec>,
        #[serde(skip_serializing_if = "OneOrMany::is_empty")]
        devices: OneOrMany<DevicesSpec>,
    }
}
