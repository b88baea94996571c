//! One row of a comparison's table: a metric, its change, and its part in the verdict.

use serde::Serialize;

use crate::analysis::estimate::Change;
use crate::analysis::metrics::{Direction, Metric};

/// The category of a row's metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Subject {
    /// Throughput and latency of all measured pods.
    Speed,
    /// The throughput of one of several windows. It is shown, and counts towards the verdict, only
    /// if it regressed.
    Window,
    /// How many pods were bound.
    Pods,
    /// How many jobs started, and how soon.
    Jobs,
    Placement,
    /// The total time of one phase of the scheduling cycle, or of one extender's calls.
    Phase,
    /// The scheduler's CPU time, memory and API requests.
    Cost,
    Other,
}

/// Why a metric is set aside: it is shown, but does not count towards the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SetAside {
    /// The figure follows from the workload, and the sides ran different ones.
    DifferentWorkloads,
    /// The configs differ in a setting whose effect on time the cost model does not account for.
    Unpriced,
    /// The configs differ, and the modelled change could be explained by the cost model's error.
    WithinModelError,
}

/// One row of a comparison: how one metric changed from the baseline to the candidate.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MetricComparison {
    pub metric: Metric,
    pub subject: Subject,
    /// Whether the user, or else the default list, chose this metric to decide the verdict.
    #[serde(skip)]
    pub should_decide: bool,
    /// Whether the metric does decide the verdict: it was chosen, and was not set aside.
    pub decides: bool,
    pub set_aside: Option<SetAside>,
    /// Whether the metric changed significantly, with an estimate beyond the tolerance.
    pub has_moved: bool,
    /// The central value of the baseline's runs, which is usually their geometric mean.
    pub baseline: Option<f64>,
    /// The same value for the candidate's runs.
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

    /// Returns the end of the confidence interval that is worse for the candidate. It is a relative
    /// change, and is positive if it is worse than no change.
    pub(super) fn worst_case_change(&self) -> Option<f64> {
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
