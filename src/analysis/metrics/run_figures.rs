//! Looks up the value that a metric has in one run. A metric is the name of a figure, which is one
//! number in the run's results.

use super::declarations::declare;
use super::metric::Metric;
use super::tree::{Content, Entry, Presence};
use crate::results::RunRecord;

/// Every figure of one run, including those that are derived and not stored.
pub(crate) struct RunFigures(Entry);

impl RunFigures {
    pub fn of(run: &RunRecord) -> Self {
        Self(declare(run))
    }

    /// Returns the metric's value, or `None` if it is null. Pods that never bound count as
    /// infinitely late. If the run lacks an item that the metric names, the error names the fix.
    pub fn get(&self, metric: &Metric) -> Result<Option<f64>, String> {
        let mut entry = &self.0;
        for segment in &metric.path {
            let children = entry.children().iter();
            let known = children.filter(|child| child.presence != Presence::Omitted);
            let Some(child) = known.clone().rfind(|child| child.name == segment.name) else {
                return Err(metric.no_such(&segment.name, known.map(|child| child.name.as_str())));
            };
            if child.presence == Presence::Null {
                return Ok(None);
            }
            entry = child;
        }
        match entry.content {
            Content::Figure { value, .. } => Ok(value),
            _ => unreachable!("a parsed metric ends at a figure"),
        }
    }
}
