//! What the recorder remembers about a pod until the pod is bound or deleted.

use std::sync::Arc;

use crate::base::{Failure, GroupId, Moment};

/// A pod without a node.
pub(super) struct PendingPod {
    pub group: GroupId,
    /// The index of the recorder's `Tally` (the counts of one pod group in one measurement window)
    /// that counts this pod, or `None` if the pod is not measured.
    pub tally: Option<u32>,
    /// When the scenario meant to create the pod.
    pub created: Moment,
    /// When the pod joined the backlog of pods that wait for the scheduler. This is `None` for a
    /// pod that is not measured, is gated, or was rejected without a nomination.
    pub waiting_since: Option<Moment>,
    pub is_gated: bool,
    /// Whether the scheduler has left the pod without a node and without a reason.
    pub is_passed_over: bool,
    /// This is set while the scheduler keeps a node for the pod, which waits for its gang.
    pub reservation: Option<Reservation>,
    pub last_failure: Option<Arc<Failure>>,
}

#[derive(Clone, Copy)]
pub(super) struct Reservation {
    /// Whether the pod's wait for that node has been counted in its backlogs.
    pub has_waited: bool,
}
