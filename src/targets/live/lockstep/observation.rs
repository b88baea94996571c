//! What the `verify` command is told of a run in lockstep, to replay it on the simulated scheduler.

use crate::base::{Moment, NodeId, PodId, Result};
use crate::k8s::api::Timestamp;
use crate::scenario::Action;

/// Follows a run. An error from [`Self::observe`] ends the run.
pub(crate) trait Observer {
    fn observe(&mut self, now: Moment, observation: Observation) -> Result<()>;

    /// Whether the scheduler has yet to try a pod that the observer expects it to try. If so, the
    /// scheduler is given more time before the cluster counts as at rest.
    fn expects_attempt(&self) -> bool;
}

/// One thing that the scheduler saw or did. Observations come in the order in which it did.
pub(crate) enum Observation {
    /// The scenario has changed the cluster. The start and the deletion of a pod have observations
    /// of their own.
    Ordered(Action),
    Started(PodId, Timestamp),
    Attempted(RealAttempt),
    /// The volumes that pods were waiting for in PreBind have been bound.
    VolumesBound,
    /// A pod's PreBind step has reserved a resource claim for it.
    ClaimReserved(PodId),
    Bound(PodId),
    /// A pod that had won a node has gone back to the queue.
    BindFailed(PodId),
    /// A pod that waited at Permit has gone back to the queue. Unless its wait has timed out, it
    /// was preempted.
    RejectedAtPermit {
        pod: PodId,
        has_timed_out: bool,
    },
    /// A pending pod's status has changed, and names this node or none as its nomination.
    Nominated(PodId, Option<NodeId>),
    /// A victim of preemption has been given its DisruptionTarget condition.
    MarkedAsVictim(PodId),
    /// The scheduler has had the answer to its deletion of a victim.
    DeletionAnswered(PodId),
    /// A bound pod has been deleted, and stays on its node for now.
    Terminating(PodId),
    Gone(PodId),
    /// The scheduler has nothing left to do about the changes so far.
    AtRest,
}

/// One scheduling attempt of the real scheduler.
pub(crate) struct RealAttempt {
    pub pod: PodId,
    pub outcome: AttemptOutcome,
    /// Whether a Permit plugin made the pod wait on the node that it won.
    pub waits_at_permit: bool,
    /// The node on which the pod preempts.
    pub preempts_on: Option<NodeId>,
    /// The pods that were deleted to make room for this one.
    pub victims: Vec<PodId>,
    /// Whether this preemption ran beside another of the same pod, or did not get to delete a
    /// victim. Then `victims` may be too many or too few, and the scheduler may activate the pod.
    pub has_overlapped: bool,
    /// Whether the scheduler found its batch of scores too old to use.
    pub batch_has_expired: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AttemptOutcome {
    Chose(NodeId),
    /// The pod won a node, but its bind failed before anything had named that node.
    ChoseUnknownNode,
    /// No node fits, for the reasons in this message.
    Rejected(String),
    Error(String),
}

impl RealAttempt {
    pub fn new(pod: PodId) -> Self {
        Self {
            pod,
            outcome: AttemptOutcome::ChoseUnknownNode,
            waits_at_permit: false,
            preempts_on: None,
            victims: Vec::new(),
            has_overlapped: false,
            batch_has_expired: false,
        }
    }
}
