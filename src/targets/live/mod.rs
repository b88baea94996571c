//! Targets that run a real scheduler: against schedbench's in-memory API server (the "endpoint"),
//! on a control plane started here, or in a cluster.
//!
//! `run` is the entry point. It has `testbed` start the child processes (`programs`) or connect to
//! a shared cluster (`cluster`); `schedulers` describes the scheduler under test. `driver` then
//! carries out the script, which is the state machine that turns the scenario into orders such as
//! "create this pod". It writes to the API server through `backend`, and reads the scheduler's
//! metrics through `metrics`. For `verify`, `lockstep` lets the scheduler see one change at a time.

mod backend;
mod client;
mod cluster;
mod driver;
mod lockstep;
mod metrics;
mod missing_kind;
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
pub(crate) use lockstep::{AttemptOutcome, Observation, Observer, RealAttempt};
pub(crate) use options::{ApiServerKind, LiveOptions};
pub(crate) use programs::{Binaries, DEFAULT_VERSION, setup};
pub(crate) use run::run;
pub(crate) use schedulers::description::{Description, objects_to_install};
