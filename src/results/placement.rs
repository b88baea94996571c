//! How well a run placed its pods. `docs/placement.md` defines every figure.
//!
//! A *window* is a period of the run for which results are reported. A pod is *measured* if it
//! counts towards the results of a window.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// A figure for each resource. `cpu`, `memory` and `pods` come first, then the others in
/// alphabetical order.
pub(crate) type ByResource = IndexMap<String, f64>;

/// The cluster as the run left it, with every pod, measured or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PlacementRecord {
    pub nodes: u64,
    /// The nodes that hold a pod other than a DaemonSet's or a static pod.
    pub nodes_in_use: u64,
    /// The share of allocatable that bound pods request, from 0 to 1.
    pub allocation: ByResource,
    /// The share of allocatable that is free, but that no pod of the run can use because its node
    /// has run out of another resource.
    pub stranded: ByResource,
    /// For each topology key, the most pods by which any workload's fullest domain exceeds its
    /// emptiest.
    pub skew: IndexMap<String, u64>,
    /// The preemptions in the measured windows, or null if the target cannot tell.
    pub preemptions: Option<u64>,
    /// The pods that those preemptions removed, each counted once.
    pub victims: Option<u64>,
    /// The pods that have a node and are not terminating. The first release did not record them.
    pub bound_pods: Option<u64>,
    pub pending_pods: u64,
    /// What pending pods request, in cores, bytes or whole units.
    pub pending_demand: ByResource,
}

/// The name under which the nodes in use stand among the resources of a run's usage.
pub(crate) const NODES_IN_USE: &str = "nodesInUse";

/// The allocated share of a resource, or the number of nodes in use, over a whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct UsageRecord {
    /// The mean, weighted by time.
    pub mean: f64,
    pub peak: f64,
}

/// How much of one resource was requested at the end of the run, on the nodes that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Utilisation {
    pub resource: String,
    pub zones: Vec<ZoneUtilisation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ZoneUtilisation {
    /// The zone's name, which is empty for nodes without a zone label.
    pub name: String,
    pub nodes: u64,
    /// The requested percentage of each node's allocatable amount. In a large cluster a cell is the
    /// mean of neighbouring nodes.
    pub cells: Vec<u8>,
}

/// A zone's nodes at the end of the run, and the binds to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ZoneRecord {
    /// The zone's name, which is empty for nodes without a zone label.
    pub name: String,
    pub nodes: u64,
    /// Measured pods bound there, by pod group.
    pub binds: IndexMap<String, u64>,
}
