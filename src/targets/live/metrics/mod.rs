//! What a live run measures beside its events: the scheduler's own Prometheus metrics, the
//! processes' CPU time, and the speed of the host. The [`Meter`] reads all three at the start and
//! end of each measurement window.

mod core_rotation;
mod host_speed;
mod limiters;
mod meter;
mod source;
mod summary;
mod text;

pub(crate) use limiters::warn_of_limiters;
pub(crate) use meter::Meter;
pub(crate) use source::{MetricsSource, Progress, SchedulerStatus, SchedulerWork};
pub(crate) use text::Scrape;
