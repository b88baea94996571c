//! What a run knows of one pod.

use crate::base::{GroupId, NodeId, OwnerId, PodPhase, Span};
use crate::k8s::{PodInstance, has_labels};
use crate::scenario::plan::PodScope;

/// The lifetime of a pod that never finishes. An `Option` would make each pod's record larger than
/// a cache line.
const ENDLESS: Span = Span::from_nanos(u64::MAX);

pub(crate) struct KnownPod {
    pub instance: PodInstance,
    pub group: GroupId,
    pub owner: Option<OwnerId>,
    pub node: Option<NodeId>,
    lifetime: Span,
    /// Whether endless churn, or any churn of scheduler_perf's, created or deleted the pod or the
    /// one that it replaces. A pod that is evicted or preempted over and over counts too. Waits
    /// leave such pods out while the churn runs, or they might never end.
    pub is_churned: bool,
    /// Whether the pod's owner created it in place of one that was lost.
    pub is_replacement: bool,
    pub(super) readiness: Readiness,
    pub(super) phase: PodPhase,
    /// Whether the pod has joined the current tally by itself, and not with its whole group.
    pub(super) is_tallied: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    NotReady,
    Ready,
    /// The pod has been ready for its owner's `minReadySeconds`.
    Available,
}

impl KnownPod {
    pub(super) fn new(
        instance: PodInstance,
        group: GroupId,
        owner: Option<OwnerId>,
        lifetime: Option<Span>,
    ) -> Self {
        Self {
            instance,
            group,
            owner,
            node: None,
            lifetime: lifetime.unwrap_or(ENDLESS),
            is_churned: false,
            is_replacement: false,
            readiness: Readiness::NotReady,
            phase: PodPhase::Queued,
            is_tallied: false,
        }
    }

    /// Returns how long after its bind the pod finishes, if it ever does.
    pub fn lifetime(&self) -> Option<Span> {
        (self.lifetime != ENDLESS).then_some(self.lifetime)
    }

    pub fn grace_period(&self) -> Span {
        self.instance.template.pod.spec.grace_period()
    }

    pub fn phase(&self) -> PodPhase {
        self.phase
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness
    }

    pub fn is_ready(&self) -> bool {
        self.readiness != Readiness::NotReady
    }

    /// Returns whether the pod is not terminating.
    pub fn is_active(&self) -> bool {
        self.phase != PodPhase::Terminating
    }

    pub(super) fn matches_labels_of(&self, scope: &PodScope) -> bool {
        has_labels(&self.instance.template.pod.metadata.labels, &scope.labels)
    }
}
