//! What became of a run's workloads, such as its Deployments. `docs/workloads.md` defines every
//! figure. Times are in seconds.

use serde::{Deserialize, Serialize};

/// One workload that owns pods. The counts of pods are those at the end of the run, unless they say
/// otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadRecord {
    pub name: String,
    pub kind: String,
    pub group: String,
    /// The pods that the workload wants. For a Job, these are the ones still to complete.
    pub replicas: u64,
    pub bound: u64,
    pub pending: u64,
    pub ready: u64,
    /// The pods that were taken from the workload in the whole run.
    pub disrupted: u64,
    /// The pods that ran for their lifetime in the whole run.
    pub finished: u64,
    /// Whether the workload is a Job that has failed.
    pub failed: bool,
    /// The fewest ready pods at any time after they had come up.
    pub fewest_ready: u64,
    /// Whether the workload was left without a ready pod while it wanted one.
    pub went_down: bool,
    /// The longest time that it took to get lost pods ready again. Unless the workload has
    /// `recovered`, the end of the run cut that time short.
    pub recovery_time: f64,
    pub recovered: bool,
    /// This is `None` if no disruption budget selects the pods.
    pub time_below_budget: Option<f64>,
    pub ended_below_budget: bool,
    /// How many zones the ready pods are in, or `None` if no node has a zone.
    pub zones: Option<u64>,
    pub in_one_zone: Option<bool>,
}

/// The workloads that keep a number of pods serving, taken together. Each time is the longest that
/// any of them had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AvailabilityRecord {
    pub workloads: u64,
    pub workloads_down: u64,
    pub workloads_not_recovered: u64,
    pub workloads_below_budget: u64,
    /// This leaves out the workloads of one replica, and is `None` if no node has a zone.
    pub workloads_in_one_zone: Option<u64>,
    pub recovery_time: f64,
    pub time_below_budget: Option<f64>,
}
