//! Turns the events of a run into its figures, in the same way for every target (the simulator or a
//! real scheduler).
//!
//! The [`Recorder`] follows the events as they happen. [`Usage`] follows how full the cluster is,
//! and the [`Ledger`] sums up its final state, to judge the placement. `docs/metrics.md` says what
//! each figure means.

mod availability;
mod backlog;
mod extenders;
mod failures;
mod group_outcomes;
mod intervals;
mod jobs;
mod pending_pod;
mod placement;
mod pod_log;
mod recorder;
mod samples;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;
mod usage;
mod window;
mod workloads;
mod zones;

pub(crate) use availability::record_workloads;
pub(crate) use jobs::JobTallies;
pub(crate) use placement::Ledger;
pub(crate) use pod_log::{PodLife, PodLog};
pub(crate) use recorder::Recorder;
pub(crate) use samples::Samples;
pub(crate) use usage::Usage;
