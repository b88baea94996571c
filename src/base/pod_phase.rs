//! The phases of a pod's life. The `Script` (which executes a scenario's steps), the targets
//! (simulated or real) and the scheduler's queue all share them, and an `Event` reports the move
//! from one phase to another.

/// How far a pod has come. All phases before `Bound` are `Pending` to Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodPhase {
    /// A real API server has been asked to create the pod, and has not reported it yet.
    #[cfg(feature = "live")]
    Creating,
    /// The pod names a real scheduler that does not run. `Script` counts such a pod as `Gated`.
    #[cfg(feature = "live")]
    NoScheduler,
    /// A scheduling gate keeps the pod from being tried.
    Gated,
    /// The pod awaits its first scheduling attempt.
    Queued,
    /// The pod was rejected, but the scheduler will try it again of its own accord, as it does once
    /// preemption has nominated a node.
    Retrying,
    /// The pod was rejected, and waits for the cluster to change.
    Unschedulable,
    /// The scheduler keeps a node for the pod, and does not bind it yet.
    Reserved,
    Bound,
    /// The pod was deleted while pending, and a real API server still has its object. `Script`
    /// counts such a pod as `Terminating`.
    #[cfg(feature = "live")]
    Withdrawn,
    /// The pod has been deleted, though its object may linger. No pod leaves this phase.
    Terminating,
}

impl PodPhase {
    pub const COUNT: usize = Self::Terminating as usize + 1;

    /// The phases of a pod that `Script` does not count as terminating.
    pub const ACTIVE: [Self; 6] = [
        Self::Gated,
        Self::Queued,
        Self::Retrying,
        Self::Unschedulable,
        Self::Reserved,
        Self::Bound,
    ];

    /// Whether the pod has been tried, and is still without a node.
    pub fn is_tried(self) -> bool {
        matches!(self, Self::Retrying | Self::Unschedulable | Self::Reserved)
    }
}
