//! The builder of an entry of a scenario's `expect` list.

use crate::scenario::spec::{Bound, ExpectSpec};

/// A bound on one metric of the results.
#[derive(Clone, Debug)]
pub struct Expect(pub(super) ExpectSpec);

impl Expect {
    /// Selects the metric by its path in `results.json`, such as `latency.p99` or
    /// `groups.web.pods.unscheduled`.
    pub fn metric(path: &str) -> Self {
        Self(ExpectSpec {
            metric: path.to_owned(),
            ..ExpectSpec::default()
        })
    }

    /// The lowest value that passes. Times are in seconds.
    pub fn min(mut self, value: f64) -> Self {
        self.0.min = Some(Bound::number(value));
        self
    }

    /// The highest value that passes. Times are in seconds.
    pub fn max(mut self, value: f64) -> Self {
        self.0.max = Some(Bound::number(value));
        self
    }
}
