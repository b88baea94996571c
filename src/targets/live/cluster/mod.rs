//! Runs a scenario in a cluster that other people use, without harming that cluster.
//!
//! A [`ClusterRun`] first reads the cluster (`survey`), and refuses to start if the run and the
//! cluster could interfere (`hazard`). It then shows other commands that it is alive
//! (`registration`), rewrites its objects to keep them apart from the cluster's (`isolation`), and
//! maintains its Node objects, which have no machines (`fake_nodes`). At the end it deletes what it
//! created (`cleanup`).

mod additions;
mod admission;
mod class_delay;
mod cleanup;
mod daemon_sets;
mod fake_nodes;
mod hazard;
mod isolation;
mod ownership;
mod placement;
mod pod_check;
mod probe;
mod registration;
mod run;
mod stranded;
mod survey;
#[cfg(test)]
mod tests;
mod timestamp;

pub(crate) use class_delay::retry_until_class_is_known;
pub(crate) use cleanup::{CleanupAction, Leftover, Verdict, cleanup};
pub(crate) use fake_nodes::FakeNodes;
pub(crate) use hazard::Hazard;
pub(crate) use isolation::Isolation;
pub(crate) use pod_check::PodCheck;
pub(crate) use probe::await_nodes;
pub(crate) use run::{ClusterOptions, ClusterRun, ClusterSession};
