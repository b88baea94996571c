//! Turns the events of a run into its figures, in the same way for every target (the simulator or a
//! real scheduler).
//!
//! The [`Recorder`] follows the events as they happen. The [`Ledger`] sums up the cluster's final
//! state, to judge the placement. `docs/metrics.md` says what each figure means.

mod backlog;
mod extenders;
mod failures;
mod group_outcomes;
mod pending_pod;
mod placement;
mod recorder;
mod samples;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;
mod window;
mod workloads;
mod zones;

pub(crate) use placement::Ledger;
pub(crate) use recorder::Recorder;
