//! [`Bench`], which lets a benchmark harness such as criterion time the simulator on a scenario.

#[cfg(feature = "report")]
mod decisions;
#[cfg(feature = "report")]
mod report;
mod timed;

#[cfg(feature = "report")]
pub use report::BenchReport;
pub use timed::Bench;
