//! The interface through which a run reads a scheduler's Prometheus metrics. Only the
//! implementations know the metrics' names.

use futures::future::LocalBoxFuture;

use super::text::Scrape;
use crate::base::{Result, Span, WorkCounts};
use crate::results::TimeShare;
use crate::results::live::SchedulerMetrics;
use crate::targets::live::programs::CpuProfile;

/// Reads a running scheduler's metrics, and says what they mean. A method returns `None` for what
/// the scheduler does not tell.
pub(crate) trait MetricsSource {
    fn scrape(&self) -> LocalBoxFuture<'_, Result<Scrape>>;

    /// Returns the time in each phase of scheduling. `growth` is the difference between two
    /// readings, or one reading for all work so far.
    fn time_spent(&self, growth: &Scrape) -> Vec<TimeShare>;

    fn start_profile(&self) -> Option<LocalBoxFuture<'_, std::io::Result<CpuProfile>>> {
        None
    }

    fn status(&self, _reading: &Scrape) -> Option<SchedulerStatus> {
        None
    }

    /// Returns how many passes over all pending pods the scheduler has made.
    fn cycles(&self, _reading: &Scrape) -> Option<Result<u64>> {
        None
    }

    fn work(&self, _growth: &Scrape) -> Option<SchedulerWork> {
        None
    }

    /// Returns the metrics for a run's results. `growth` is summed over all measurement windows,
    /// and `last` is the reading at the end of the last window.
    fn summary(&self, _growth: &Scrape, _last: &Scrape) -> Option<SchedulerMetrics> {
        None
    }
}

/// What one reading tells of whether a scheduler is still at work.
#[derive(Default)]
pub(crate) struct Progress {
    pub status: Option<SchedulerStatus>,
    pub cycles: Option<u64>,
}

/// How far a scheduler has got at one moment.
pub(crate) struct SchedulerStatus {
    pub binds: u64,
    pub nodes_added: u64,
    pub nodes_deleted: u64,
    /// The size of its cache of nodes, which may lag behind the two counts above.
    pub nodes_cached: u64,
    /// The pods that it will try as soon as it can.
    pub active_pods: u64,
    /// The rejected pods that it will try again after a backoff.
    pub backoff_pods: u64,
}

/// What a scheduler did in a stretch of time.
pub(crate) struct SchedulerWork {
    pub counts: WorkCounts,
    /// How long it took to choose nodes, extender calls included.
    pub cycle_time: Span,
}

impl SchedulerStatus {
    /// Whether the scheduler knows exactly this many nodes.
    pub fn has_nodes(&self, nodes: u64) -> bool {
        self.nodes_added == nodes + self.nodes_deleted || (nodes > 0 && self.nodes_cached == nodes)
    }
}
