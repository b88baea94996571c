//! What the user asks of a comparison: the tolerance, the metrics that decide the verdict, and
//! which checks to relax.

use crate::analysis::metrics::{Metric, Topic};

/// The user's settings for a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Criteria {
    /// The largest relative change that counts as unchanged.
    pub tolerance: f64,
    /// The metrics that decide the verdict. If there are none, the default ones do.
    pub metrics: Vec<Metric>,
    /// Whether to compare even across clocks and cost models, and to count metrics that would
    /// otherwise be left out of the verdict as not comparable.
    pub force: bool,
    /// Whether a candidate passes even if the runs are too few or too noisy to rule out a
    /// regression.
    pub allows_inconclusive: bool,
}

impl Criteria {
    pub const DEFAULT_TOLERANCE: f64 = 0.05;

    /// Whether a chosen metric is the simulator's own wall-clock speed, which differs even between
    /// runs with one seed.
    pub fn judges_simulator_speed(&self) -> bool {
        self.metrics
            .iter()
            .any(|metric| metric.topic() == Topic::SimulatorSpeed)
    }
}
