//! Builds the rows of a comparison: estimates each metric's change, and settles whether the metric
//! is shown and whether it decides the verdict.
//!
//! A metric is the name of a figure, which is one number in a run's results. A metric that is *set
//! aside* is shown, but cannot be compared and so does not count towards the verdict.

use indexmap::IndexSet;

use super::comparable::Comparability;
use super::criteria::Criteria;
use super::host_speed::host_slowdown;
use super::row::{MetricComparison, SetAside, Subject};
use super::samples::Samples;
use super::usual_figures::{DECIDING_SPEED, usual_figures};
use crate::analysis::estimate::{Estimator, HostSlowdown, Method, Outcome, central_values};
use crate::analysis::metrics::{List, Metric, RunFigures, Topic};
use crate::analysis::statistics::Confidence;
use crate::results::{Clock, RunRecord};

/// Compares the metrics that `criteria` names, and then the default ones. An error means that a run
/// lacks an item, such as a pod group, that a named metric asks for.
pub(super) fn compare(
    samples: &Samples,
    comparability: &Comparability,
    criteria: &Criteria,
    confidence: Confidence,
) -> Result<Vec<MetricComparison>, String> {
    let figures_of = |runs: &[&RunRecord]| runs.iter().map(|run| RunFigures::of(run)).collect();
    let builder = RowBuilder {
        samples,
        comparability,
        criteria,
        confidence,
        baseline: figures_of(&samples.baseline),
        candidate: figures_of(&samples.candidate),
        host: host_slowdown(samples),
    };
    let usual = usual_figures(samples, comparability);
    let named = criteria.metrics.iter().map(Metric::name);
    let names: IndexSet<&str> = named.chain(usual.keys().map(String::as_str)).collect();
    let mut rows = Vec::new();
    for name in names {
        let subject = usual.get(name).copied().unwrap_or(Subject::Other);
        if let Some(row) = builder.row(&Metric::parse(name)?, subject)? {
            rows.push(row);
        }
    }
    Ok(rows)
}

/// The inputs that all the rows of one case, the repeats of one scenario, share.
struct RowBuilder<'a> {
    samples: &'a Samples<'a>,
    comparability: &'a Comparability,
    criteria: &'a Criteria,
    confidence: Confidence,
    /// The figures of each of the baseline's runs.
    baseline: Vec<RunFigures>,
    /// The figures of each of the candidate's runs.
    candidate: Vec<RunFigures>,
    host: HostSlowdown,
}

impl RowBuilder<'_> {
    /// Compares one metric. Returns `None` if its row is not to be shown.
    fn row(&self, metric: &Metric, subject: Subject) -> Result<Option<MetricComparison>, String> {
        let is_named = self.is_named(metric);
        let is_deciding_speed = subject == Subject::Window
            || (subject == Subject::Speed && DECIDING_SPEED.contains(&metric.name()));
        // Two simulated releases are compared for their decisions, since nothing prices their code.
        let judges_speed = !self.comparability.changes_release() || self.criteria.force;
        let decides_by_default = match subject {
            Subject::Jobs if metric.unit().is_timed() => {
                judges_speed || self.comparability.do_jobs_wait_for_room()
            }
            Subject::Pods | Subject::Jobs => true,
            _ => is_deciding_speed && judges_speed,
        };
        let should_decide = is_named || (self.criteria.metrics.is_empty() && decides_by_default);

        let before = self.values(&self.baseline, metric, subject)?;
        let after = self.values(&self.candidate, metric, subject)?;
        let [baseline, candidate] = central_values([&before, &after]);
        let has_enough_values = match (baseline, candidate) {
            (Some(_), Some(_)) => true,
            (Some(_), None) => should_decide,
            // If a metric that the user named has no row, the caller fails the comparison.
            (None, Some(_)) => should_decide && !is_named,
            (None, None) => false,
        };
        if !has_enough_values {
            return Ok(None);
        }

        let estimator = self.estimator(metric);
        let mut change = estimator.change(&before, &after);
        let set_aside = if self.criteria.force {
            None
        } else if self.follows_from_workload(metric, subject) && !is_named {
            change.withdraw_verdict();
            Some(SetAside::DifferentWorkloads)
        } else {
            self.comparability.review(metric, estimator, &mut change)
        };
        let has_moved = match change.verdict {
            Outcome::Improved | Outcome::Regressed => true,
            Outcome::Inconclusive => {
                change.is_significant() && change.estimate.abs() > self.criteria.tolerance
            }
            Outcome::Unchanged | Outcome::NotJudged => false,
        };

        let is_worth_showing = match subject {
            // A simulated run has a phase for each of the cost model's many terms, so only those
            // that changed are shown.
            Subject::Phase => has_moved || self.samples.baseline[0].clock != Clock::Simulated,
            // A short window on a real clock is too noisy to rule out a regression, so a window
            // counts only if it regressed significantly.
            Subject::Window => change.verdict == Outcome::Regressed,
            _ => true,
        };
        if !is_worth_showing && !is_named {
            return Ok(None);
        }
        Ok(Some(MetricComparison {
            metric: metric.clone(),
            subject,
            should_decide,
            decides: should_decide && set_aside.is_none(),
            set_aside,
            has_moved,
            baseline,
            candidate,
            change,
        }))
    }

    /// Whether the user named this metric as one that decides.
    fn is_named(&self, metric: &Metric) -> bool {
        self.criteria.metrics.contains(metric)
    }

    /// Returns the metric's value in each run, with NaN for a run that has none.
    fn values(
        &self,
        runs: &[RunFigures],
        metric: &Metric,
        subject: Subject,
    ) -> Result<Vec<f64>, String> {
        let value = |run: &RunFigures| match run.get(metric) {
            Ok(value) => Ok(value.unwrap_or(f64::NAN)),
            // A run lists only the phases that took any time.
            Err(_) if subject == Subject::Phase => Ok(0.0),
            Err(fault) if self.is_named(metric) => Err(fault),
            Err(_) => Ok(f64::NAN),
        };
        runs.iter().map(value).collect()
    }

    fn estimator(&self, metric: &Metric) -> Estimator<'_> {
        // The simulator's own speed is wall time, which varies even with the same seed, so runs are
        // not paired.
        let method = if metric.topic() == Topic::SimulatorSpeed {
            Method::Welch
        } else {
            self.samples.method
        };
        let host = if metric.unit().is_timed() {
            &self.host
        } else {
            &HostSlowdown::Unknown
        };
        Estimator {
            method,
            tolerance: self.criteria.tolerance,
            better: metric.better(),
            confidence: self.confidence,
            host,
        }
    }

    /// Whether the metric follows from the number of pods or from their requests, and the two
    /// workloads may differ in that.
    fn follows_from_workload(&self, metric: &Metric, subject: Subject) -> bool {
        let is_failure_count = matches!(metric.topic(), Topic::PendingPods | Topic::Victims);
        let follows_from_size =
            metric.topic() == Topic::Work || (subject == Subject::Placement && !is_failure_count);
        let follows_from_requests = metric.item(List::Allocation).is_some();
        (follows_from_size && !self.comparability.has_same_pods())
            || (follows_from_requests && !self.comparability.has_same_steps())
    }
}
