//! What the user asks of a comparison: the tolerance, the metrics that decide, and what to let
//! pass.

use crate::analysis::metrics::{Metric, Topic};

/// The user's settings for a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Criteria {
    /// The relative change that does not matter.
    pub tolerance: f64,
    /// The metrics that decide. If there are none, the usual ones do.
    pub metrics: Vec<Metric>,
    /// Whether to compare even across clocks and cost models, and to let figures decide that are
    /// not comparable.
    pub force: bool,
    /// Whether a candidate passes even while doubts remain.
    pub allows_inconclusive: bool,
}

impl Criteria {
    /// Whether the simulator's own speed decides, which differs even between runs with one seed.
    pub fn judges_simulator_speed(&self) -> bool {
        self.metrics
            .iter()
            .any(|metric| metric.topic() == Topic::SimulatorSpeed)
    }
}
