//! Why a pod came to its end.

use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum EndCause {
    /// The pod ran for its lifetime.
    Finished,
    /// A step deleted the pod, which scales its workload down.
    Deleted,
    /// The pod's own workload deleted it, as in a rolling update.
    DeletedByOwner,
    /// The pod was terminating already when it was loaded from a dump.
    WasTerminating,
    Preempted,
    /// A `drain` step evicted the pod.
    Drained,
    /// The pod's node had a `NoExecute` taint for longer than the pod tolerates.
    Tainted,
    NodeDeleted,
}

impl EndCause {
    /// Whether the pod was taken away from a workload that still wanted it.
    pub fn is_disruption(self) -> bool {
        matches!(
            self,
            Self::Preempted | Self::Drained | Self::Tainted | Self::NodeDeleted
        )
    }

    /// Whether the pod's workload has one replica fewer from now on.
    pub fn scales_down(self) -> bool {
        matches!(self, Self::Finished | Self::Deleted)
    }
}
