//! The parts of a [`Run`](crate::Run) that the library's user reads. They are copies of the stored
//! record's parts, so that its form can change without breaking a program.

use std::time::Duration;

use crate::analysis::Latencies;
use crate::base;
use crate::results::{self, Summary};

/// A reason to doubt a run's figures, or something in its input that had no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of warning as `results.json` names it, such as `paced-by-arrivals`.
    pub code: String,
    /// What happened, and what to do about it.
    pub message: String,
}

impl Warning {
    pub(super) fn of(warning: &base::Warning) -> Self {
        Self {
            code: warning.code.to_string(),
            message: warning.message.clone(),
        }
    }
}

/// What became of one gate, which is a bound that [`Expect`](crate::Expect) sets on a figure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gate {
    /// The figure's path, such as `latency.p99`.
    pub metric: String,
    /// Whether the figure kept within the bound.
    pub verdict: GateVerdict,
    /// The figure's value, if it has a finite one.
    pub value: Option<f64>,
    /// The verdict as a sentence.
    pub message: String,
}

/// Whether a figure kept within a gate's bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateVerdict {
    /// It did.
    Passed,
    /// It did not, or the figure has no value.
    Failed,
    /// The gate is for another target, or the run did not complete.
    Skipped,
}

impl Gate {
    pub(super) fn of(checked: &results::GateVerdict) -> Self {
        Self {
            metric: checked.gate.metric.clone(),
            verdict: match checked.verdict {
                results::Verdict::Passed => GateVerdict::Passed,
                results::Verdict::Failed => GateVerdict::Failed,
                results::Verdict::Skipped => GateVerdict::Skipped,
            },
            value: checked.value,
            message: checked.message.clone(),
        }
    }
}

/// Binds of measured pods per second, on the run's clock. A rate is `None` if no pod was bound.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Throughput {
    /// The rate from the opening of each measured window to its last bind.
    pub overall: Option<f64>,
    /// The rate while some measured pod was waiting, which is the scheduler's capacity.
    pub while_backlogged: Option<f64>,
}

/// A distribution of times on the run's clock, to three significant digits.
#[derive(Clone, Debug)]
pub struct Histogram {
    times: Latencies,
    mean: Option<f64>,
}

impl Histogram {
    pub(super) fn of(summary: &Summary, never_bound: u64) -> Self {
        Self {
            times: Latencies::of([summary])
                .unwrap_or_default()
                .and_censored(never_bound),
            mean: summary.mean,
        }
    }

    /// How many times there are.
    pub fn count(&self) -> u64 {
        self.times.samples()
    }

    /// How many measured pods never bound, and so have no time here.
    pub fn never_bound(&self) -> u64 {
        self.times.censored()
    }

    /// The exact mean of the times, if there are any. It leaves out the pods that never bound,
    /// whereas those make the figure `latency.mean` infinite.
    pub fn mean(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.mean?).ok()
    }

    /// The time at a quantile from 0 to 1, such as 0.99. As for gates, pods that never bound rank
    /// last. It is `None` if such a pod has that rank, if there are no times, or if `quantile` is
    /// outside that range.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        if !(0.0..=1.0).contains(&quantile) {
            return None;
        }
        Duration::try_from_secs_f64(self.times.quantile(quantile)?).ok()
    }

    /// The upper edge and the count of each bucket that is not empty, shortest first.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let counts = self.times.counts();
        counts.filter_map(|(seconds, count)| {
            Some((Duration::try_from_secs_f64(seconds).ok()?, count))
        })
    }
}
