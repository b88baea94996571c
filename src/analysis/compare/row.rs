//! One row of a comparison's table: a metric, its change, and its part in the verdict.

use serde::Serialize;

use crate::analysis::estimate::Change;
use crate::analysis::metrics::{Direction, Metric};

/// What a figure is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Subject {
    /// Throughput and latency of all measured pods.
    Speed,
    /// The throughput of one of several windows. It is shown, and decides, only if it regressed.
    Window,
    /// How many pods were bound.
    Pods,
    Placement,
    /// The total time of one phase of the scheduling cycle, or of one extender's calls.
    Phase,
    /// What the scheduler's process used.
    Cost,
    Other,
}

/// Why a figure decides nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SetAside {
    /// The figure follows from the workload, and the sides ran different ones.
    DifferentWorkloads,
    /// The configs differ in something that the cost model has no price for.
    Unpriced,
    /// The configs differ, and the modelled change is too small to be sure of.
    WithinModelError,
}

/// One row of a comparison: how one metric changed from the baseline to the candidate.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MetricComparison {
    pub metric: Metric,
    pub subject: Subject,
    /// Whether the metric is among those that should decide the verdict.
    #[serde(skip)]
    pub is_wanted: bool,
    /// Whether the metric does decide the verdict: it is wanted, and was not set aside.
    pub decides: bool,
    pub set_aside: Option<SetAside>,
    /// Whether the metric surely changed, and most likely by more than the tolerance.
    pub has_moved: bool,
    /// The figure that stands for the baseline's runs, which is usually their geometric mean.
    pub baseline: Option<f64>,
    /// The same figure for the candidate's runs.
    pub candidate: Option<f64>,
    #[serde(flatten)]
    pub change: Change,
}

impl MetricComparison {
    pub fn is_worse(&self) -> bool {
        self.harm(self.change.estimate) > 0.0
    }

    /// Whether the metric was set aside for a reason that leaves open how the scheduler changed.
    pub fn is_unknown(&self) -> bool {
        self.set_aside
            .is_some_and(|reason| reason != SetAside::WithinModelError)
    }

    /// The end of the interval that is worse for the candidate, as a positive share if it is worse
    /// than no change.
    pub(super) fn greatest_harm(&self) -> Option<f64> {
        self.change
            .interval
            .map(|(low, high)| self.harm(low).max(self.harm(high)))
    }

    /// Gives a relative change the sign that makes a change for the worse positive.
    fn harm(&self, change: f64) -> f64 {
        match self.metric.better() {
            Direction::Higher => -change,
            Direction::Lower => change,
        }
    }
}
