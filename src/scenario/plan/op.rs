//! The ops: the instructions that a run executes, one after another. Every step of a scenario, and
//! every op of a scheduler_perf file, is translated into a few of these.
//!
//! A group is the pods or the nodes that a scenario creates under one name, and they are its
//! members. A window is a span of the run whose pods count in the results.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::k8s::TemplateId;
use rustc_hash::FxHashMap;

use serde_json::Value;

use super::devices::DeviceModel;
use super::owner::{Apply, OwnedPodsMeasured};
use super::quota::Quota;
use super::source::{AnySource, JobSource, Maker, NodeGroupId, PodSource, Source, Timetable};
use crate::base::{GroupId, Span, WindowId};
use crate::input::Place;
use crate::k8s::{Labels, Manifest, Object};
use crate::scenario::spec::Wait;

/// One instruction of a plan.
#[derive(Clone)]
pub(crate) enum Op {
    /// Starts a task. Unless it runs in the background, the next op waits for its end.
    Run {
        task: Task,
        in_background: bool,
    },
    /// Starts a controller. The next op waits until it has finished.
    Start(ControllerSpec),
    /// Tells the owners of a pod group what to do from now on. Their controllers do it.
    Apply(Apply),
    /// Puts a ResourceQuota in force. The run stops where the quota would refuse a pod or a claim.
    ApplyQuota(Quota),
    /// Keeps the owners of a pod group from creating any pod that they do not have yet.
    StopOwners(GroupId),
    /// Says which of the pods that owners create from now on are measured.
    MeasureOwnedPods(OwnedPodsMeasured),
    Wait(WaitFor),
    /// Ends the run if the selector matches nothing, since the next op would then do nothing.
    RequireMatch(Members, Place),
    Sleep(Span),
    OpenWindow(WindowId),
    /// Adds the pods that are already pending to a window, since scheduler_perf measures every pod
    /// that binds during one.
    MeasurePending(WindowId, PodScope),
    CloseWindow(WindowId),
    /// Repeats the next `ops` ops. When the time is up, it breaks off whichever of them is running.
    Repeat {
        ops: usize,
        duration: Span,
        place: Place,
    },
    /// Stops the background tasks that have no end of their own.
    StopEndlessTasks,
}

impl Op {
    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Run { task, .. } => Some(task),
            _ => None,
        }
    }

    /// Returns the one group in which this op creates measured pods, if there is one.
    /// [`Work::Cycle`] may create pods in several groups, and gives `None`.
    pub fn measured_group(&self) -> Option<GroupId> {
        match self {
            Self::Apply(apply) => apply.creates_measured_pods.then_some(apply.group),
            Self::Start(ControllerSpec::Fill(fill)) => fill.source.measured_group(),
            Self::Run { task, .. } => match &task.work {
                Work::Create(Source::Pods(source))
                | Work::Replace {
                    source: Source::Pods(source),
                    ..
                } => source.measured_group(),
                Work::Replay { group, window, .. }
                | Work::CreateJobs(JobSource { group, window, .. }) => window.map(|_| *group),
                _ => None,
            },
            _ => None,
        }
    }

    /// Returns every group that this op can give measured pods.
    pub fn all_measured_groups(&self) -> Vec<GroupId> {
        if let Some(Work::Cycle { sources, .. }) = self.task().map(|task| &task.work) {
            let groups = sources.iter().filter_map(|source| match source {
                AnySource::Member(Source::Pods(pods)) => pods.measured_group(),
                _ => None,
            });
            return groups.collect();
        }
        if let Some(
            Work::Replay { parts, window, .. } | Work::CreateJobs(JobSource { parts, window, .. }),
        ) = self.task().map(|task| &task.work)
            && window.is_some()
            && !parts.is_empty()
        {
            return Vec::from_iter(BTreeSet::from_iter(parts.values().copied()));
        }
        match self {
            Self::MeasurePending(_, scope) => scope.groups.clone(),
            _ => self.measured_group().into_iter().collect(),
        }
    }

    pub fn is_endless(&self) -> bool {
        self.task().is_some_and(Task::is_endless)
    }
}

/// Work that is done a number of times, at a pace. Each time is called a turn.
#[derive(Clone)]
pub(crate) struct Task {
    pub work: Work,
    pub pace: Pace,
    /// How many turns there are. `None` means no end, or for work on existing objects, one turn for
    /// each of them.
    pub count: Option<u64>,
}

impl Task {
    /// Returns whether this is churn that runs until [`Op::StopEndlessTasks`] or the run's end.
    pub fn is_endless(&self) -> bool {
        self.count.is_none() && matches!(self.work, Work::Replace { .. } | Work::Cycle { .. })
    }

    /// Returns an op that does the work `count` times with no pause.
    pub fn at_once(work: Work, count: u64) -> Op {
        let task = Self {
            work,
            pace: Pace::AtOnce,
            count: Some(count),
        };
        Op::Run {
            task,
            in_background: false,
        }
    }

    /// Returns an op that creates or replaces one object.
    pub fn put(object: Arc<Object>) -> Op {
        Self::put_all(vec![object])
    }

    /// Returns an op that creates or replaces these objects, which must be of one kind.
    pub fn put_all(objects: Vec<Arc<Object>>) -> Op {
        let count = objects.len() as u64;
        let make: Maker<Arc<Object>> =
            Arc::new(move |draw| Ok(objects[draw.index as usize].clone()));
        Self::at_once(Work::PutObjects(make), count)
    }
}

/// When the turns of a task are due.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    AtOnce,
    /// The turns come at even gaps. The first is at once, or with `waits_first` after one gap.
    Even {
        per_second: f64,
        waits_first: bool,
    },
    /// The turns come at random gaps, with this mean rate.
    Poisson {
        per_second: f64,
    },
    /// The rate per second changes evenly from `from` to `to`, and then stays.
    Ramp {
        from: f64,
        to: f64,
        over: Span,
    },
}

/// What a task does in each turn.
#[derive(Clone)]
pub(crate) enum Work {
    /// Creates a pod or a node.
    Create(Source),
    /// Creates pods at their own times, whatever the task's pace and count.
    Replay {
        group: GroupId,
        /// The pods of these templates go into groups of their own, which are parts of `group`.
        parts: FxHashMap<TemplateId, GroupId>,
        window: Option<WindowId>,
        timetable: Timetable,
    },
    CreateJobs(JobSource),
    /// Creates or replaces an object that is neither a pod nor a node.
    PutObjects(Maker<Arc<Object>>),
    /// Replaces the existing object of the same kind and name.
    Update(Maker<Manifest>),
    /// Deletes the next member. With `at_once`, pods get no grace period.
    Delete {
        members: Members,
        at_once: bool,
    },
    /// Applies a JSON merge patch, which was written at `place`, to the next member.
    Patch {
        members: Members,
        merge: Arc<Value>,
        place: Place,
    },
    /// Deletes the group's oldest `count` members and creates as many. This is a `churn` step.
    Replace {
        source: Source,
        count: u32,
    },
    /// Creates one object from each source, passing over any that cannot be created. This is
    /// scheduler_perf's churn. With `turns_per_phase`, it creates for that many turns, then deletes
    /// those objects over as many turns, and so on.
    Cycle {
        sources: Vec<AnySource>,
        turns_per_phase: Option<u64>,
    },
}

/// Selects existing pods or nodes, oldest first.
#[derive(Clone)]
pub(crate) enum Members {
    Pods(PodScope),
    Nodes(NodeGroupId, Labels),
}

impl Members {
    pub fn selector(&self) -> &Labels {
        match self {
            Self::Pods(scope) => &scope.labels,
            Self::Nodes(_, labels) => labels,
        }
    }
}

/// Selects the pods that are in one of these groups and have all of these labels.
#[derive(Clone, Default)]
pub(crate) struct PodScope {
    pub groups: Vec<GroupId>,
    pub labels: Labels,
}

/// A wait for pods to reach a state.
#[derive(Clone)]
pub(crate) struct WaitFor {
    pub scope: PodScope,
    pub until: Wait,
    /// If set, the wait ends once this many pods have reached the state, as scheduler_perf's do.
    pub enough: Option<u64>,
    /// Whether the wait also lasts until the jobs of its pods have run for their runtime.
    pub awaits_ends_of_jobs: bool,
    /// How long the wait may go without progress.
    pub timeout: Span,
    /// The step that waits, which the message names if the wait times out.
    pub place: Place,
}

impl WaitFor {
    pub const DEFAULT_TIMEOUT: Span = Span::from_secs(600);

    /// The default wait of a step: for all pods of these groups to settle. A pod has settled once
    /// it is bound, gated or finally rejected.
    pub fn until_settled(groups: Vec<GroupId>, step: &Place) -> Self {
        Self {
            scope: PodScope {
                groups,
                labels: Labels::new(),
            },
            until: Wait::Settled,
            enough: None,
            awaits_ends_of_jobs: false,
            timeout: Self::DEFAULT_TIMEOUT,
            place: step.clone(),
        }
    }
}

/// The settings of a controller that runs until its goal is reached, and not for a number of turns.
#[derive(Clone)]
pub(crate) enum ControllerSpec {
    Drain(Drain),
    Fill(Fill),
    Outage(Outage),
    /// Waits until the owners of a group have rolled out their latest revision.
    RolloutStatus(WaitFor),
    PublishDevices(PublishDevices),
    AllocateClaims(AllocateClaims),
}

/// Gives a slice to each existing node whose name matches a pattern.
#[derive(Clone)]
pub(crate) struct PublishDevices {
    pub nodes: glob::Pattern,
    pub devices: DeviceModel,
}

/// Allocates the unallocated resource claims, each on a random node that has devices for it.
#[derive(Clone)]
pub(crate) struct AllocateClaims {
    /// This is empty for all namespaces.
    pub namespace: String,
    pub place: Place,
}

/// Chooses some of the nodes of a group, oldest first.
#[derive(Clone)]
pub(crate) struct NodeChoice {
    pub group: NodeGroupId,
    pub group_name: String,
    pub selector: Labels,
    pub zone: Option<String>,
    pub node: Option<String>,
    pub count: Option<u64>,
    /// The step that chooses.
    pub place: Place,
}

/// Cordons nodes and evicts their pods.
#[derive(Clone)]
pub(crate) struct Drain {
    pub nodes: NodeChoice,
    /// Whether the nodes are deleted once they are empty.
    pub removes_nodes: bool,
    /// How long the drain may go without progress.
    pub timeout: Span,
}

/// Makes nodes fail.
#[derive(Clone)]
pub(crate) struct Outage {
    pub nodes: NodeChoice,
    /// How long after they fail the nodes return, if they do.
    pub duration: Option<Span>,
    /// How long after they fail the nodes are marked as unreachable.
    pub notice: Span,
    pub in_background: bool,
}

/// Creates pods one at a time until one is unschedulable.
#[derive(Clone)]
pub(crate) struct Fill {
    pub source: PodSource,
    pub max_pods: u64,
    /// The wait for each pod to be bound or rejected.
    pub wait: WaitFor,
}
