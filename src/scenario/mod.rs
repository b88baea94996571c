//! Describes what to benchmark, in three stages. Builders and files give a [`Scenario`], a list of
//! steps. Validating it gives a [`Plan`], in which the steps have become simpler instructions
//! called ops. A plan and a seed give a [`Script`], the state machine that tells a target (the
//! simulator or a real cluster) what to create, change or delete, and when.

mod builders;
mod footprint;
pub(crate) mod format;
mod plan;
pub(crate) mod scheduler_perf;
mod script;
mod snapshot;
pub(crate) mod spec;
mod trace;

pub use builders::{
    Affinity, Arrival, Barrier, Churn, Claim, Column, Create, Delete, Devices, Drain, Expect, Jobs,
    Nodes, Outage, Patch, Pods, RollingUpdate, Scenario, Snapshot, Spread, Step, Trace, Window,
};
#[cfg(feature = "cli")]
pub(crate) use plan::amounts::warn_of_templates;
#[cfg(feature = "cli")]
pub(crate) use plan::lone_pod::LonePod;
pub(crate) use plan::{GangSupport, Plan, PlanSettings, ReleaseChoice};
pub(crate) use script::{
    Action, Change, DeviceStore, EndedPod, JobChange, Order, Origin, OwnerReport, Script, Wake,
    Waste,
};
pub use spec::{DecimalMark, TotalRows, Wait};
