//! The events that every target (the simulator, or a real scheduler or cluster) reports during a
//! run. The `Script`, which executes the scenario's steps, reacts to them, and the recorder turns
//! them into measurements.
//!
//! A *window* is a period of a run for which results are reported.

use std::sync::Arc;
use std::time::Duration;

use super::failure::Failure;
use super::ids::{GroupId, NodeId, PodId, WindowId};
use super::time::{Moment, Span};
use super::work::WorkCounts;

/// Something that a target saw happen.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// A node appeared or changed.
    NodeSeen {
        node: NodeId,
        zone: Option<Arc<str>>,
    },
    /// A pod that needs a node was created.
    Created {
        pod: PodId,
        group: GroupId,
        /// The window in which the pod is measured, if it is measured.
        window: Option<WindowId>,
        /// When the scenario meant to create the pod. The pod's latency counts from then.
        intended: Moment,
        /// Whether the scheduler leaves the pod alone for now, because it has a scheduling gate or
        /// is meant for another scheduler.
        gated: bool,
    },
    /// A pod was created with its `nodeName` set, so it bypassed the scheduler.
    Placed { pod: PodId, node: NodeId },
    /// A pending pod that was not measured is measured in this window from now on.
    Measured { pod: PodId, window: WindowId },
    /// A pod's last scheduling gate was removed.
    Ungated { pod: PodId },
    /// A scheduling attempt failed.
    Rejected {
        pod: PodId,
        failure: Arc<Failure>,
        timing: Option<AttemptTiming>,
    },
    /// A rejected pod is back in the queue for another attempt.
    Requeued { pod: PodId },
    /// A pod that has preempted is not about to be retried because of that, and waits for a change
    /// like any other rejected pod. It may have lost its nomination, for example.
    LeftWaiting { pod: PodId },
    /// The scheduler keeps a node for the pod and does not bind it yet, as while the pod waits at
    /// Permit for the rest of its gang.
    Reserved { pod: PodId },
    /// A pod's wait at Permit has ended, and its bind is under way.
    Permitted { pod: PodId },
    /// Attempts have failed again and again, with nothing else happening. A simulation counts those
    /// without carrying them out.
    Repeated(Box<RepeatedAttempts>),
    /// The scheduler bound a pod to a node.
    Bound {
        pod: PodId,
        node: NodeId,
        timing: Option<AttemptTiming>,
    },
    /// A bound pod was deleted, and keeps its node until a kubelet confirms.
    Terminating { pod: PodId, grace: Span },
    /// A pending pod was deleted, but a finalizer keeps its object.
    Withdrawn { pod: PodId },
    /// A pod's object is gone.
    Deleted { pod: PodId },
    /// A measured window began.
    WindowOpened { window: WindowId },
    /// A measured window ended.
    WindowClosed {
        window: WindowId,
        /// What the scheduler did in the window, if the target can tell.
        work: Option<Box<WorkCounts>>,
        /// The wall time that the simulation's own loop took in the window. Other targets give
        /// `None`.
        simulator_time: Option<Duration>,
    },
    /// The scheduler's serial cycle was busy for this long, in a run with extenders.
    CycleTime(Span),
    /// A call to an extender ended.
    ExtenderCalled(Box<ExtenderCall>),
}

/// The times of one scheduling attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AttemptTiming {
    /// The time from when the pod entered the queue, or last failed, until it was taken from the
    /// queue.
    pub queue_wait: Span,
    /// The time from when the pod was taken from the queue until it was rejected or bound.
    pub duration: Span,
}

/// A scheduling attempt that has failed.
#[derive(Clone, Debug)]
pub(crate) struct FailedAttempt {
    pub pod: PodId,
    pub failure: Arc<Failure>,
    pub timing: AttemptTiming,
}

/// Attempts that were each made so many `times` from `since` on, once in each `period`.
#[derive(Clone, Debug)]
pub(crate) struct RepeatedAttempts {
    pub attempts: Vec<FailedAttempt>,
    /// How long after the start of a period each attempt ended, in rising order.
    pub ends: Vec<Span>,
    pub period: Span,
    pub times: u64,
    pub since: Moment,
}

impl RepeatedAttempts {
    /// Returns how many of the attempts had ended by `time`.
    pub fn ended_by(&self, time: Moment) -> u64 {
        let elapsed = time - self.since;
        let periods = (elapsed.nanos() / self.period.nanos().max(1)).min(self.times);
        let mut ended = periods * self.ends.len() as u64;
        if periods < self.times {
            let rest = time - (self.since + self.period.times(periods));
            ended += self.ends.partition_point(|end| *end <= rest) as u64;
        }
        ended
    }
}

/// A kind of call that the scheduler makes to an extender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Verb {
    Filter,
    Prioritize,
    Preempt,
    Bind,
}

impl Verb {
    pub const ALL: [Self; 4] = [Self::Filter, Self::Prioritize, Self::Preempt, Self::Bind];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Prioritize => "prioritize",
            Self::Preempt => "preempt",
            Self::Bind => "bind",
        }
    }
}

/// One finished call to an extender.
#[derive(Clone, Debug)]
pub(crate) struct ExtenderCall {
    pub extender: Arc<str>,
    pub verb: Verb,
    pub elapsed: Span,
    /// The part of `elapsed` that blocked the serial scheduling cycle. It is zero for a bind.
    /// Prioritize calls run in parallel, so only the slowest of them has a blocking time.
    pub blocking: Span,
    /// The further time that the cost model charges the cycle for making the call and for its
    /// payload.
    pub overhead: Span,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub carried: NodeCounts,
    pub outcome: CallOutcome,
}

/// How many nodes a filter or prioritize call and its reply contained, as names and as whole Node
/// objects. Only the simulation counts them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeCounts {
    pub names: usize,
    pub objects: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CallOutcome {
    Answered,
    Failed {
        message: String,
        timed_out: bool,
        /// Whether the scheduler went on without the extender, instead of failing the attempt.
        skipped: bool,
    },
}
