//! What became of a run's pods: why attempts failed, which pods stayed pending and which were
//! preempted.

use serde::{Deserialize, Serialize};

/// A reason for rejecting a node, and the number of failed attempts in which it was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailureReason {
    pub reason: String,
    pub attempts: u64,
}

/// Pods of one group that ended the run without a node, for the same reasons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingCause {
    pub group: String,
    pub measured: bool,
    pub pods: u64,
    pub reasons: Vec<String>,
    /// The scheduler's last message for one of these pods.
    pub message: String,
}

impl PendingCause {
    /// The reason that is recorded for pods that were merely still in the queue.
    pub const NOT_YET_TRIED: &str = "not yet tried when the run ended";
}

/// What became of one group's pods in the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GroupOutcome {
    pub name: String,
    /// The pods that got a node, or were created on one.
    pub bound: u64,
    /// The bound pods that were then deleted although the scenario did not ask for it.
    pub preempted: u64,
}

/// The pods without an owner that were taken away, by cause. Nothing replaces them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LostPods {
    pub total: u64,
    pub preempted: u64,
    pub drained: u64,
    pub tainted: u64,
    pub node_deleted: u64,
}

/// A number of pods that belong to one workload, such as a ReplicaSet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkloadPods {
    /// The workload's name, such as `ReplicaSet shop/payments`.
    pub name: String,
    pub group: String,
    pub pods: u64,
}
