//! The properties that a figure (one number in a run's results) is declared with, apart from its
//! unit.

use crate::base::Verb;

/// The direction in which a change of a figure is an improvement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Higher,
    Lower,
}

/// The part of a run that a figure covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Period {
    /// The figure covers only the measured windows, so it says nothing if no pod was measured.
    #[default]
    MeasuredWindows,
    WholeRun,
}

/// The targets on which a figure can have a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Availability {
    #[default]
    EveryTarget,
    /// Only `sim` has the figure.
    Simulation,
    /// Every target but `sim` has the figure.
    RealScheduler,
    /// Every target but `cluster` has the figure, which is read from within the scheduler.
    OwnScheduler,
    /// Only `kube-scheduler` and `control-plane` have the figure.
    OwnRealScheduler,
}

/// The category of a figure. A category exists only if an `expect` check or a comparison treats it
/// specially.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Topic {
    /// The length of the whole run.
    Duration,
    /// The measured pods that never got a node.
    UnscheduledPods,
    /// The rate of binds, with idle time included.
    OverallThroughput,
    /// The rate of binds while pods were waiting.
    BackloggedThroughput,
    /// The time of one attempt, which includes no wait in the queue.
    AttemptLatency,
    /// The counts of the scheduler's work.
    Work,
    /// The speed of schedbench itself in wall time, which varies even with the same seed.
    SimulatorSpeed,
    /// The number of calls to one verb of an extender.
    ExtenderCalls(Verb),
    /// The errors, sizes and times of the calls to one verb of an extender.
    Extender(Verb),
    /// The total time of one phase, plugin or extender.
    TimeSpent,
    /// How the pods lie on the nodes at the end of the run.
    Placement,
    /// The pods without a node at the end of the run, measured or not.
    PendingPods,
    /// The pods that preemption removed.
    Victims,
    /// What became of the workloads that own pods.
    Workloads,
    /// What became of the batch jobs.
    Jobs,
    /// What only a run against a real scheduler records.
    Live,
    #[default]
    Other,
}

/// A list in the results, whose items a metric picks by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Windows,
    Groups,
    GroupOutcomes,
    Extenders,
    Zones,
    /// The binds to one zone, by pod group.
    ZoneBinds,
    /// The scheduler's time, by phase, plugin or extender.
    TimeSpent,
    /// The allocated share, by resource.
    Allocation,
    /// The share that is free but unusable because its node lacks another resource, by resource.
    Stranded,
    /// What pending pods request, by resource.
    PendingDemand,
    /// The skew, by topology key.
    Skew,
    /// The usage over time, by resource and of the nodes.
    Usage,
    Workloads,
    /// The pod groups that consist of jobs.
    JobGroups,
    /// What jobs held to no purpose, by resource.
    HeldByJobs,
    /// A real scheduler's attempts, by result.
    Attempts,
    ExtensionPoints,
    Plugins,
    /// The pods that entered a real scheduler's queues, by queue and event.
    QueueIncoming,
    /// The pods that were left in a real scheduler's queues, by queue.
    QueuePending,
    /// The waits for a real scheduler's rate limiter, by verb.
    RateLimiter,
    Processes,
}

/// The properties that a figure inherits from the entries that enclose it, unless it declares its
/// own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Inherited {
    pub topic: Option<Topic>,
    pub period: Option<Period>,
    pub availability: Option<Availability>,
}

impl Inherited {
    /// Fills in from `outer` each property that is not yet set.
    pub fn or(self, outer: Self) -> Self {
        Self {
            topic: self.topic.or(outer.topic),
            period: self.period.or(outer.period),
            availability: self.availability.or(outer.availability),
        }
    }
}
