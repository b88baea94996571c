//! Benchmarks Kubernetes scheduling.

mod analysis;
mod extender;
mod manifest;
mod model;
#[cfg(feature = "report")]
mod report;
mod scheduler;
mod target;
