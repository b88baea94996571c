//! The flags that say how runs are compared, and the printing of the verdicts. `run`, `compare` and
//! `report` share them.

use super::{Exit, output};
use crate::analysis::{self, Comparison, Criteria, Metric};
use crate::base::{Error, Result};
use crate::report;
use crate::results::ResultsFile;
use crate::runner::redaction::stored_metric_name;

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing")]
pub(super) struct CriteriaFlags {
    /// The change that does not matter [default: 5%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_tolerance, allow_hyphen_values = true)]
    tolerance: Option<f64>,
    /// A metric that decides, in place of throughput, latency.p99 and pods.scheduled
    #[arg(long = "metric", value_name = "NAME", value_delimiter = ',')]
    metrics: Vec<String>,
    /// Compare even across clocks or cost models, and let figures decide that are not comparable
    #[arg(long)]
    pub force: bool,
    /// Exit with 0, and not 3, when the runs do not rule out a serious slowdown
    #[arg(long)]
    allow_inconclusive: bool,
}

/// Parses `5%` or `0.05` into a fraction.
fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    const MAX_PERCENT: f64 = 1e6;
    let number_below = |text: &str, limit: f64| {
        let number: f64 = text.trim().parse().ok()?;
        (0.0..limit).contains(&number).then_some(number)
    };
    let fraction = match text.strip_suffix('%') {
        Some(percent) => number_below(percent, MAX_PERCENT).map(|percent| percent / 100.0),
        // A bare 5 could mean 5% or 500%, so a bare number must be below 1.
        None => number_below(text, 1.0),
    };
    fraction.ok_or("write it like 5%")
}

fn parse_metric(name: &str) -> Result<Metric> {
    Metric::parse(name).map_err(|fault| Error::input(format!("--metric: {fault}")))
}

impl CriteriaFlags {
    /// Returns the criteria. Metric names are redacted as stored results are, so that they match.
    pub fn criteria(&self) -> Result<Criteria> {
        let names = self.metrics.iter().map(|name| stored_metric_name(name));
        Ok(Criteria {
            tolerance: self.tolerance.unwrap_or(Criteria::DEFAULT_TOLERANCE),
            metrics: names
                .map(|name| parse_metric(&name))
                .collect::<Result<_>>()?,
            force: self.force,
            allows_inconclusive: self.allow_inconclusive,
        })
    }

    /// Returns the metrics as the user wrote them, without redaction, because a scenario's plan has
    /// its extenders' names unredacted too.
    pub fn metrics_as_written(&self) -> Result<Vec<Metric>> {
        self.metrics.iter().map(|name| parse_metric(name)).collect()
    }

    /// Compares `results` with the baseline, and its variants with each other. The variants of a
    /// shard are not compared, because it has only some of their runs.
    pub fn compare<'a>(
        &self,
        baseline: Option<&'a ResultsFile>,
        results: &'a ResultsFile,
    ) -> Result<Vec<Comparison<'a>>> {
        let criteria = self.criteria()?;
        let mut comparisons = Vec::new();
        if let Some(baseline) = baseline {
            comparisons.push(analysis::compare_results(baseline, results, &criteria)?);
        }
        if results.shard.is_none() {
            comparisons.extend(analysis::compare_variants(&results.runs, &criteria)?);
        }
        let has_flags = self.tolerance.is_some()
            || !self.metrics.is_empty()
            || self.force
            || self.allow_inconclusive;
        if comparisons.is_empty() && has_flags {
            output::note(
                "warning",
                "nothing was compared, so the flags for comparing had no effect",
            );
        }
        Ok(comparisons)
    }
}

/// Prints each comparison, and returns the worst status. A comparison that does not pass is printed
/// even under `--quiet`.
pub(super) fn print_verdicts(comparisons: &[Comparison]) -> Result<Exit> {
    let mut worst = Exit::Success;
    for comparison in comparisons {
        let exit = if comparison.failed() {
            Exit::GateFailed
        } else if comparison.lacks_evidence() {
            Exit::Inconclusive
        } else {
            Exit::Success
        };
        let text = format!("\n{}", report::terminal_comparison(comparison));
        if exit == Exit::Success {
            output::print_unless_quiet(&text)?;
            let warnings = comparison.warnings.iter();
            output::warn_if_quiet(warnings.map(|warning| warning.message.clone()));
        } else {
            output::print(&text)?;
        }
        worst = worst.max(exit);
    }
    Ok(worst)
}
