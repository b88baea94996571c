//! Compares two sets of results for the library's user, as `schedbench compare` does.

use super::Results;
use super::redaction::stored_metric_name;
use crate::analysis::{self, CaseVerdict, Criteria, Metric, Outcome};
use crate::base::{Error, Result};

/// The settings of a comparison between two sets of [`Results`]. It judges how figures have changed,
/// and takes no notice of gates, so check [`Run::passed`](crate::Run::passed) too.
#[derive(Clone, Debug)]
pub struct Compare {
    tolerance: f64,
    metrics: Vec<String>,
    force: bool,
}

/// The outcome of a [`Compare`].
#[derive(Clone, Debug)]
pub struct Comparison {
    verdict: Verdict,
    passed: bool,
    changes: Vec<Change>,
    #[cfg(feature = "report")]
    summary: String,
}

/// The verdict on one figure, or on a whole comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The change lies within the tolerance.
    Unchanged,
    /// The change lies beyond the tolerance, on the better side.
    Improved,
    /// The placement got worse, but no figure that counts towards the verdict did. Only a whole
    /// comparison can have this verdict.
    Changed,
    /// The runs are too few or too noisy to tell, or the figures cannot be compared.
    Inconclusive,
    /// The change lies beyond the tolerance on the worse side, or something no longer works.
    Regressed,
}

/// How one figure of one scenario changed from the baseline to the candidate.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The scenario's name.
    pub scenario: String,
    /// The figure's path, such as `latency.p99`.
    pub metric: String,
    /// The change relative to the baseline: 0.1 is 10% more.
    pub relative: f64,
    /// The two ends of the 95% confidence interval of `relative`, if there are enough runs.
    pub interval: Option<(f64, f64)>,
    /// The verdict on this figure.
    pub verdict: Verdict,
    /// Whether the figure counts towards the comparison's verdict.
    pub decides: bool,
}

impl Default for Compare {
    fn default() -> Self {
        Self::new()
    }
}

impl Compare {
    /// A comparison with a tolerance of 5%, judged by the same figures as `schedbench compare`.
    pub fn new() -> Self {
        Self {
            tolerance: Criteria::DEFAULT_TOLERANCE,
            metrics: Vec::new(),
            force: false,
        }
    }

    /// Sets the relative change that does not matter, such as 0.02 for 2%.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Lets this figure decide, in place of the usual ones. Call it once for each figure.
    pub fn metric(mut self, path: &str) -> Self {
        self.metrics.push(stored_metric_name(path));
        self
    }

    /// Judges the figures even across different workloads, clocks or cost models, as `--force` does.
    pub fn force(mut self) -> Self {
        self.force = true;
        self
    }

    /// Compares the runs of each scenario. It fails if the two sides cannot be compared at all, as
    /// when only one is simulated.
    pub fn run(&self, baseline: &Results, candidate: &Results) -> Result<Comparison> {
        if !(0.0..1.0).contains(&self.tolerance) {
            return Err(Error::input(format!(
                "the tolerance {} is not from 0 to below 1; write 5% as 0.05",
                self.tolerance
            )));
        }
        let metrics = self.metrics.iter().map(|path| Metric::parse(path));
        let criteria = Criteria {
            tolerance: self.tolerance,
            metrics: metrics.collect::<Result<_, _>>().map_err(Error::input)?,
            force: self.force,
            allows_inconclusive: false,
        };
        let compared = analysis::compare_results(&baseline.0, &candidate.0, &criteria)?;
        Ok(Comparison::of(&compared))
    }
}

impl Comparison {
    fn of(compared: &analysis::Comparison) -> Self {
        let mut changes = Vec::new();
        for case in &compared.cases {
            changes.extend(case.metrics.iter().map(|row| Change {
                scenario: case.name.clone(),
                metric: row.metric.name().to_owned(),
                relative: row.change.estimate,
                interval: row.change.interval,
                verdict: match row.change.verdict {
                    Outcome::Unchanged => Verdict::Unchanged,
                    Outcome::Improved => Verdict::Improved,
                    Outcome::Inconclusive | Outcome::NotJudged => Verdict::Inconclusive,
                    Outcome::Regressed => Verdict::Regressed,
                },
                decides: row.decides,
            }));
        }
        let verdict = match compared.cases.iter().map(|case| case.verdict).max() {
            _ if compared.failed() => Verdict::Regressed,
            Some(CaseVerdict::Regressed) => Verdict::Regressed,
            Some(CaseVerdict::Inconclusive) | None => Verdict::Inconclusive,
            Some(CaseVerdict::Changed) => Verdict::Changed,
            Some(CaseVerdict::Improved) => Verdict::Improved,
            Some(CaseVerdict::Unchanged) => Verdict::Unchanged,
        };
        Self {
            verdict,
            passed: !compared.failed() && !compared.lacks_evidence(),
            changes,
            #[cfg(feature = "report")]
            summary: crate::report::terminal_comparison(compared),
        }
    }

    /// Whether `schedbench compare` would exit with 0: nothing regressed, and nothing suggests that
    /// the scheduler got seriously slower. If the two sides ran different workloads on the same
    /// simulated scheduler, their speeds are not judged.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// The worst verdict of any scenario. A run that is missing from the candidate, or that did not
    /// finish there, counts as a regression.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The change of each figure that was compared.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The table and the reasons that `schedbench compare` prints.
    #[cfg(feature = "report")]
    pub fn summary(&self) -> &str {
        &self.summary
    }
}
