//! What it takes to run in a cluster that other people use.

mod cleanup;
mod isolation;
mod probe;

pub(crate) use cleanup::{Leftover, cleanup, remove_run};
pub(crate) use isolation::Isolation;
pub(crate) use probe::await_nodes;

/// The key of the label on everything that a run creates, and of the taint on its nodes. Its value is the run's id.
pub(crate) const RUN_LABEL: &str = "schedbench/run";
