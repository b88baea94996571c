//! Runs a scenario in a cluster that other people use, without harming that cluster.
//!
//! A [`ClusterRun`] takes a `survey` of the cluster and refuses each `hazard` that it finds. It
//! then keeps a `registration` alive there, rewrites its objects by `isolation`, looks after its
//! `fake_nodes`, and ends with a `cleanup`.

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
