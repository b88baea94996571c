//! Describes what to benchmark, in three stages. Builders and files give a [`Scenario`]. Checking
//! it gives a [`Plan`]. A plan and a seed give a [`Script`], which tells a target what to do and
//! when.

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
    Affinity, Arrival, Barrier, Churn, Column, Delete, Drain, Expect, Nodes, Patch, Pods,
    RollingUpdate, Scenario, Snapshot, Spread, Step, Trace, Window,
};
pub(crate) use plan::Plan;
#[cfg(feature = "cli")]
pub(crate) use plan::amounts::warn_of_templates;
#[cfg(feature = "cli")]
pub(crate) use plan::pod_base::pod_of_workload;
pub(crate) use script::{Action, Order, Origin, Script, Wake};
pub use spec::Wait;
