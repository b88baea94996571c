//! Finds a comparison's *doubts*: regressions that its metrics neither show nor rule out. A
//! candidate passes only on evidence that it is not much worse, so a doubt keeps it from passing
//! even though nothing has regressed.
//!
//! A metric that is *set aside* could not be compared, and does not count towards the verdict.

use super::comparable::Comparability;
use super::criteria::Criteria;
use super::row::{MetricComparison, SetAside};
use crate::analysis::estimate::Outcome;
use crate::analysis::metrics::Topic;

/// A comparison cannot pass while a confidence interval still includes a change for the worse of
/// this size.
const SERIOUS_REGRESSION: f64 = 0.25;
const MORE_RUNS: &str = "give it more runs with --repeat or --time-limit";

/// Returns each reason why the candidate cannot pass yet, with what would settle it.
pub(super) fn doubts(
    metrics: &[MetricComparison],
    comparability: &Comparability,
    criteria: &Criteria,
) -> Vec<String> {
    let mut doubts = Vec::new();
    for metric in metrics.iter().filter(|metric| metric.should_decide) {
        let doubt = match metric.set_aside {
            None => doubt_of_noise(metric, criteria),
            Some(SetAside::Unpriced) => doubt_of_cost_model(metric, comparability, criteria),
            Some(SetAside::DifferentWorkloads) => {
                doubt_of_workloads(metric, comparability, criteria)
            }
            Some(SetAside::WithinModelError) => None,
        };
        if let Some(doubt) = doubt
            && !doubts.contains(&doubt)
        {
            doubts.push(doubt);
        }
    }
    doubts
}

/// Returns the doubt, if any, that is left by a figure whose runs are too few or too noisy.
fn doubt_of_noise(metric: &MetricComparison, criteria: &Criteria) -> Option<String> {
    if metric.change.verdict != Outcome::Inconclusive {
        return None;
    }
    let name = &metric.metric;
    if metric.change.interval.is_none() {
        let doubt = "a side has only one run, so nothing tells a change from noise; run each side \
                     with --repeat 5 or more";
        Some(doubt.to_owned())
    } else if may_be_serious_regression(metric, criteria) {
        let percent = SERIOUS_REGRESSION * 100.0;
        Some(format!(
            "{name} may be worse by {percent:.0}% or more; {MORE_RUNS}"
        ))
    } else if metric.has_moved && metric.is_worse() {
        Some(format!(
            "{name} is worse, and probably by more than the tolerance; {MORE_RUNS}"
        ))
    } else {
        None
    }
}

/// Returns the doubt, if any, that is left by a figure which was set aside because the configs
/// differ in a setting that the cost model does not account for.
fn doubt_of_cost_model(
    metric: &MetricComparison,
    comparability: &Comparability,
    criteria: &Criteria,
) -> Option<String> {
    // The modelled part of the change may be a slowdown by itself. Nothing shows that the part
    // which is not modelled makes up for that.
    let tolerance = comparability.tolerance_with_model_error(&metric.metric, criteria.tolerance);
    let is_modelled_regression = metric
        .worst_case_change()
        .is_none_or(|harm| harm > tolerance);
    if !comparability.may_hide_slowdown() && !is_modelled_regression {
        return None;
    }
    let doubt =
        "the cost model cannot rule out a slowdown; compare the configs on a real scheduler";
    Some(doubt.to_owned())
}

/// Returns the doubt, if any, that is left by a figure which was set aside because the sides ran
/// different workloads.
fn doubt_of_workloads(
    metric: &MetricComparison,
    comparability: &Comparability,
    criteria: &Criteria,
) -> Option<String> {
    let name = &metric.metric;
    if criteria.metrics.contains(name) {
        return Some(format!(
            "{name} cannot be compared between these workloads; run the same one, or pass --force"
        ));
    }
    // Of the figures of speed, this one depends least on the workload, so a large fall in it is
    // suspect.
    if metric.metric.topic() == Topic::BackloggedThroughput
        && !comparability.has_same_scheduler()
        && may_be_serious_regression(metric, criteria)
    {
        return Some(format!(
            "{name} may have fallen by {:.0}% or more, and either the workload or the scheduler \
             could be the cause; run the same workload on both sides",
            SERIOUS_REGRESSION * 100.0
        ));
    }
    None
}

/// Whether the figure has no interval, or one that reaches a serious change for the worse.
fn may_be_serious_regression(metric: &MetricComparison, criteria: &Criteria) -> bool {
    let serious = SERIOUS_REGRESSION.max(criteria.tolerance);
    metric
        .worst_case_change()
        .is_none_or(|harm| harm >= serious)
}
