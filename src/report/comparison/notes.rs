//! The sentences that go with a comparison's table: how to read it, what failed and which
//! regressions are not ruled out. A case is a set of runs that differ only in their repeat.

use indexmap::IndexSet;

use super::verdicts::{interval, worst_first};
use crate::analysis::{CaseComparison, CaseVerdict, Comparison, Method, MetricComparison, Outcome};
use crate::report::text;

/// An interval no wider than this belongs to an exact change, and is not worth showing.
const EXACT_WIDTH: f64 = 1e-9;

/// Explains how to read the table of `comparison`, for each statistical method that it used.
pub(crate) fn method_notes(comparison: &Comparison) -> Vec<String> {
    let mut notes = IndexSet::new();
    for case in &comparison.cases {
        let allows_for_host = case
            .metrics
            .iter()
            .any(|metric| metric.change.allows_for_host);
        notes.insert(match case.method {
            Method::Exact => {
                "With one simulated run a side, a change is exact for that seed; add --repeat to \
                 try others."
            }
            Method::Paired => {
                "Runs are paired by seed; the interval is Student's, on the pairs' ratios."
            }
            Method::Welch => {
                "Each run is one sample; the interval is Welch's, on the ratio of the geometric \
                 means."
            }
        });
        if allows_for_host && case.method == Method::Paired {
            notes.insert(
                "Changes in time leave out what the host's own speed explains; each side's figure \
                 is as measured.",
            );
        } else if allows_for_host {
            notes.insert(
                "Intervals of times are widened by how much the host's own speed differed between \
                 the sides.",
            );
        }
    }
    if !comparison.cases.is_empty() {
        notes.insert(
            "A regression has its whole interval beyond the tolerance. Verdicts in brackets \
             never fail a comparison.",
        );
    }
    notes.into_iter().map(str::to_owned).collect()
}

/// Collects the lines that `lines_of` gives for each case, the worst case first. Each line starts
/// with its case's name.
fn by_case(
    comparison: &Comparison,
    lines_of: impl Fn(&CaseComparison) -> Vec<String>,
) -> Vec<String> {
    let mut lines = Vec::new();
    for case in worst_first(&comparison.cases) {
        for line in lines_of(case) {
            lines.push(format!("{}: {line}", case.name));
        }
    }
    lines
}

/// Lists what fails the comparison but is not in its table, such as a missing run.
pub(crate) fn losses(comparison: &Comparison) -> Vec<String> {
    let losses = by_case(comparison, |case| {
        case.losses.iter().map(|loss| loss.detail.clone()).collect()
    });
    [comparison.faults.clone(), losses].concat()
}

/// Lists the metrics that decide the comparison and regressed.
pub(crate) fn regressions(comparison: &Comparison) -> Vec<String> {
    by_case(comparison, |case| {
        case.deciding()
            .filter(|metric| metric.change.verdict == Outcome::Regressed)
            .map(regression)
            .collect()
    })
}

/// Describes one regression in a line.
pub(crate) fn regression(metric: &MetricComparison) -> String {
    let name = &metric.metric;
    let change = text::change(metric.change.estimate);
    match metric.change.interval {
        Some((low, high)) if high - low > EXACT_WIDTH => {
            format!(
                "{name} regressed: {change} (95% interval {})",
                interval(metric)
            )
        }
        _ => format!("{name} regressed: {change}"),
    }
}

/// Lists what keeps cases from passing. Cases that regressed anyway are left out.
pub(crate) fn doubts(comparison: &Comparison) -> Vec<String> {
    by_case(comparison, |case| {
        if case.verdict == CaseVerdict::Regressed {
            Vec::new()
        } else {
            case.doubts.clone()
        }
    })
}

/// Lists why metrics that would usually count towards the verdict were left out of it.
pub(crate) fn reasons_set_aside(comparison: &Comparison) -> Vec<String> {
    by_case(comparison, |case| case.notes.clone())
}
