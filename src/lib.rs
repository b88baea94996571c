//! Benchmarks Kubernetes scheduling.
//!
//! Build a [`Scenario`] from [`Nodes`], [`Pods`] and other steps, or [load](Scenario::load) one
//! from a file. A [`Runner`] runs it on a simulated core that takes the decisions of kube-scheduler
//! 1.34 or later, and gives a [`Run`] with its throughput, latency and work counts. [`Bench`] fits
//! a scenario into `cargo bench`.
//!
//! ```
//! use schedbench::{Distribution, Expect, Nodes, Pods, Runner, Scenario, Spread};
//!
//! let gpus = Nodes::new("gpu", 50)
//!     .capacity("cpu", 64)
//!     .capacity("memory", "256Gi")
//!     .capacity("nvidia.com/gpu", 8);
//! let trainers = Pods::new("trainer", 500)
//!     .request("memory", Distribution::uniform("4Gi", "16Gi").step("4Gi"))
//!     .request("nvidia.com/gpu", 1)
//!     .spread(Spread::by("zone"));
//! let scenario = Scenario::new("training")
//!     .step(gpus.zones(2))
//!     .step(trainers)
//!     .expect(Expect::metric("pods.scheduled").min(400.0));
//!
//! let run = Runner::new().seed(7).run(&scenario)?;
//! assert!(run.passed());
//! assert_eq!(run.latency().never_bound(), 100);
//! # Ok::<(), schedbench::Error>(())
//! ```
//!
//! With `default-features = false` only the builders, the core and the recorder are built. The
//! features `report`, `http`, `live` and `cli` add HTML reports, extenders over HTTP, real
//! schedulers and the program.

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "parts of each room serve only the program"
    )
)]

mod analysis;
#[cfg(feature = "live")]
mod apiserver;
mod base;
#[cfg(feature = "cli")]
mod cli;
mod distribution;
mod dump;
pub mod extender;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod host;
mod input;
mod k8s;
mod measure;
mod report;
mod results;
mod runner;
mod scenario;
mod scheduler;
mod targets;

pub use base::{Error, ErrorKind};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as cli_main;
pub use distribution::Distribution;
pub use extender::MockExtender;
#[cfg(feature = "report")]
pub use runner::BenchReport;
#[cfg(feature = "live")]
pub use runner::RealScheduler;
pub use runner::{
    Bench, Change, Compare, Comparison, Gate, GateVerdict, Histogram, Placement, Results, Run,
    Runner, Throughput, Verdict, Warning,
};
pub use scenario::{
    Affinity, Arrival, Barrier, Churn, Claim, Column, Create, DecimalMark, Delete, Devices, Drain,
    Expect, Jobs, Nodes, Outage, Patch, Pods, RollingUpdate, Scenario, Snapshot, Spread, Step,
    TotalRows, Trace, Wait, Window,
};
pub use scheduler::custom::plugin;

/// Runs the manual's Rust examples as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/devices.md")]
    mod devices {}
    #[doc = include_str!("../docs/extenders.md")]
    mod extenders {}
    #[doc = include_str!("../docs/library.md")]
    mod library {}
    #[doc = include_str!("../docs/plugins.md")]
    mod plugins {}
}
