//! [`Step`], and the builders of the steps that change, wait for or measure existing groups.

use std::time::Duration;

use serde::Serialize;

use super::manifest::to_json;
use super::{Drain, Jobs, Nodes, Outage, Pods, Snapshot, Trace};
use crate::distribution::Distribution;
use crate::input::Written;
use crate::scenario::spec::{
    BarrierSpec, ChurnSpec, DeleteSpec, PatchSpec, RollingUpdateSpec, StepSpec, Wait, WindowSpec,
};

/// One step of a scenario. Every step builder converts into it.
#[derive(Clone, Debug)]
pub struct Step(pub(super) StepSpec);

impl Step {
    /// Lets time pass.
    pub fn sleep(duration: Duration) -> Self {
        Self(StepSpec::Sleep(duration.into()))
    }

    /// Applies manifests, as [`Create`](crate::Create) does without further settings.
    pub fn create(manifests: impl Serialize) -> Self {
        Self(StepSpec::Create(to_json(manifests)))
    }
}

/// Lets each of these builders convert into the step of the same name.
macro_rules! impl_into_step {
    ($($builder:ident),*) => {
        $(impl From<$builder> for Step {
            fn from(builder: $builder) -> Self {
                Self(StepSpec::$builder(builder.0.into()))
            }
        })*
    };
}

impl_into_step!(
    Nodes,
    Pods,
    Jobs,
    Snapshot,
    Trace,
    Patch,
    Delete,
    Drain,
    Outage,
    Barrier,
    Churn,
    RollingUpdate,
    Window
);

/// Adds the setters that [`Patch`] and [`Delete`] share.
macro_rules! member_setters {
    () => {
        /// Selects only the group's members that have this label.
        pub fn with_label(mut self, key: &str, value: &str) -> Self {
            self.0.selector.insert(key.to_owned(), value.to_owned());
            self
        }

        /// Selects only the oldest `count` members.
        pub fn count(mut self, count: u32) -> Self {
            self.0.count = Some(count.into());
            self
        }

        /// Processes this many members a second. All at once by default.
        pub fn rate(mut self, rate: f64) -> Self {
            self.0.rate = Some(rate);
            self
        }

        /// Starts the next step without waiting for this one to end.
        pub fn in_background(mut self) -> Self {
            self.0.background = true;
            self
        }
    };
}

/// Changes the pods or the nodes of a group with a JSON merge patch.
#[derive(Clone, Debug)]
pub struct Patch(PatchSpec);

impl Patch {
    /// Patches a pod group.
    pub fn pods(group: &str, merge: impl Serialize) -> Self {
        Self(PatchSpec {
            pods: Some(group.to_owned()),
            merge: to_json(merge),
            ..PatchSpec::default()
        })
    }

    /// Patches a node group.
    pub fn nodes(group: &str, merge: impl Serialize) -> Self {
        Self(PatchSpec {
            nodes: Some(group.to_owned()),
            merge: to_json(merge),
            ..PatchSpec::default()
        })
    }

    member_setters!();
}

/// Deletes the pods or the nodes of a group.
#[derive(Clone, Debug)]
pub struct Delete(DeleteSpec);

impl Delete {
    /// Deletes from a pod group. Bound pods keep their nodes for their grace period.
    pub fn pods(group: &str) -> Self {
        Self(DeleteSpec {
            pods: Some(group.to_owned()),
            ..DeleteSpec::default()
        })
    }

    /// Deletes from a node group. A node takes its pods with it.
    pub fn nodes(group: &str) -> Self {
        Self(DeleteSpec {
            nodes: Some(group.to_owned()),
            ..DeleteSpec::default()
        })
    }

    /// Gives pods no grace period.
    pub fn force(mut self) -> Self {
        self.0.force = true;
        self
    }

    member_setters!();
}

/// Waits for pods of earlier steps.
#[derive(Clone, Debug)]
pub struct Barrier(BarrierSpec);

impl Barrier {
    /// Waits until every pod has reached this state.
    pub fn until(wait: Wait) -> Self {
        Self(BarrierSpec {
            until: Some(wait),
            ..BarrierSpec::default()
        })
    }

    /// Adds a group to wait for. If none is added, the barrier waits for all groups.
    pub fn pods(mut self, group: &str) -> Self {
        self.0.pods.0.push(group.to_owned());
        self
    }

    shared_setters!(timeout);
}

/// Keeps replacing the oldest pods or nodes of a group, by default in the background until the last
/// step ends.
#[derive(Clone, Debug)]
pub struct Churn(ChurnSpec);

impl Churn {
    /// Replaces a pod of the group at each interval.
    pub fn pods(group: &str, every: Duration) -> Self {
        Self(ChurnSpec {
            pods: Some(group.to_owned()),
            every: Some(every.into()),
            ..ChurnSpec::default()
        })
    }

    /// Replaces a node of the group at each interval.
    pub fn nodes(group: &str, every: Duration) -> Self {
        Self(ChurnSpec {
            nodes: Some(group.to_owned()),
            every: Some(every.into()),
            ..ChurnSpec::default()
        })
    }

    /// Replaces this many each time.
    pub fn count(mut self, count: u32) -> Self {
        self.0.count = Some(count);
        self
    }

    /// Stops after this long, and blocks the next step until then.
    pub fn lasting(mut self, duration: Duration) -> Self {
        self.0.r#for = Some(duration.into());
        self
    }

    /// Starts the next step at once, even if the churn has an end.
    pub fn in_background(mut self) -> Self {
        self.0.background = true;
        self
    }

    shared_setters!(measure);
}

/// Replaces a group's pods with a new revision, by the strategy of its workload.
#[derive(Clone, Debug)]
pub struct RollingUpdate(RollingUpdateSpec);

impl RollingUpdate {
    /// Updates a pod group.
    pub fn of(group: &str) -> Self {
        Self(RollingUpdateSpec {
            pods: group.to_owned(),
            ..RollingUpdateSpec::default()
        })
    }

    /// How many pods may exist above a workload's size: a number, or a percentage such as a
    /// Deployment's default, `"25%"`.
    pub fn max_surge(mut self, pods: impl ToString) -> Self {
        self.0.max_surge = Some(Written::parse(pods.to_string()));
        self
    }

    /// How many of a workload's pods may be unavailable: a number, or a percentage such as a
    /// Deployment's default, `"25%"`.
    pub fn max_unavailable(mut self, pods: impl ToString) -> Self {
        self.0.max_unavailable = Some(Written::parse(pods.to_string()));
        self
    }

    /// Changes a request in the new revision.
    pub fn request(mut self, resource: &str, amount: impl Into<Distribution>) -> Self {
        self.0
            .requests
            .insert(resource.to_owned(), amount.into().into_quantities());
        self
    }

    shared_setters!(measure, timeout);
}

/// Measures the pods of several steps together.
#[derive(Clone, Debug)]
pub struct Window(WindowSpec);

impl Window {
    /// A window with no steps yet.
    pub fn new(name: &str) -> Self {
        Self(WindowSpec {
            name: name.to_owned(),
            steps: Vec::new(),
        })
    }

    /// Adds a step, whose pods are measured unless it says otherwise.
    pub fn step(mut self, step: impl Into<Step>) -> Self {
        self.0.steps.push(step.into().0);
        self
    }
}
