//! Targets that run a real scheduler: on the in-memory endpoint, on a control plane started here,
//! or in a cluster.
//!
//! A `run` has the `testbed` start the `programs` or join a `cluster`, for one of the `schedulers`.
//! The `driver` then follows the script, reaches the API server through a `backend`, and reads the
//! scheduler's `metrics`.

mod backend;
mod client;
mod cluster;
mod driver;
mod metrics;
mod observer;
mod options;
mod pod_annotation;
mod programs;
mod run;
mod runtime;
mod schedulers;
pub(crate) mod snapshot;
mod testbed;

pub(crate) use client::ClusterAccess;
pub(crate) use cluster::{CleanupAction, ClusterOptions, Hazard, Leftover, Verdict, cleanup};
pub(crate) use observer::Observer;
pub(crate) use options::{ApiServerKind, LiveOptions};
pub(crate) use programs::{Binaries, DEFAULT_VERSION, setup};
pub(crate) use run::run;
