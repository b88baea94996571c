//! The words and tones for the verdicts of a comparison, and the order in which its cases are
//! shown. A case is a set of runs that differ only in their repeat.

use std::cmp::Reverse;

use crate::analysis::{
    CaseComparison, CaseVerdict, MAX_REPEATS, MetricComparison, Outcome, SetAside,
};
use crate::report::table::Tone;
use crate::report::text;

/// An inconclusive change with an interval narrower than this is called borderline.
const BORDERLINE_WIDTH: f64 = 0.1;

pub(crate) const fn case_verdict(verdict: CaseVerdict) -> (&'static str, Tone) {
    match verdict {
        CaseVerdict::Unchanged => ("unchanged", Tone::Good),
        CaseVerdict::Improved => ("improved", Tone::Good),
        CaseVerdict::Changed => ("changed", Tone::Plain),
        CaseVerdict::Inconclusive => ("inconclusive", Tone::Doubtful),
        CaseVerdict::Regressed => ("regressed", Tone::Bad),
    }
}

/// Sorts cases by their verdict, the worst first. Among equal verdicts, cases with losses
/// (something no longer works) come first, and then those with doubts (a regression is not ruled
/// out).
pub(crate) fn worst_first<'a, 'r>(
    cases: impl IntoIterator<Item = &'a CaseComparison<'r>>,
) -> Vec<&'a CaseComparison<'r>> {
    let mut cases: Vec<_> = cases.into_iter().collect();
    cases.sort_by_key(|case| {
        Reverse((
            case.verdict,
            !case.losses.is_empty(),
            !case.doubts.is_empty(),
        ))
    });
    cases
}

/// Returns the verdict on one metric. It is in brackets if the metric does not decide the
/// comparison.
pub(crate) fn metric_verdict(metric: &MetricComparison) -> (String, Tone) {
    if let Some(reason) = metric.set_aside {
        let words = match reason {
            SetAside::DifferentWorkloads => "(not comparable)",
            SetAside::Unpriced => "(not priced)",
            SetAside::WithinModelError => "(within model error)",
        };
        return (words.to_owned(), Tone::Quiet);
    }
    if !metric.decides {
        let (words, tone) = if metric.has_moved && metric.is_worse() {
            ("(worse)", Tone::Doubtful)
        } else if metric.has_moved {
            ("(better)", Tone::Good)
        } else if metric.change.verdict == Outcome::Unchanged {
            ("(unchanged)", Tone::Quiet)
        } else {
            ("(inconclusive)", Tone::Quiet)
        };
        return (words.to_owned(), tone);
    }
    match metric.change.verdict {
        Outcome::Regressed => ("regressed".to_owned(), Tone::Bad),
        Outcome::Improved => ("improved".to_owned(), Tone::Good),
        Outcome::Unchanged => ("unchanged".to_owned(), Tone::Plain),
        Outcome::Inconclusive | Outcome::NotJudged => (inconclusive(metric), Tone::Doubtful),
    }
}

/// Describes an inconclusive verdict, with what it would take to settle it.
fn inconclusive(metric: &MetricComparison) -> String {
    if let Some(repeats) = metric.change.repeats_needed {
        format!("inconclusive: try {repeats} repeats")
    } else if let Some((low, high)) = metric.change.interval
        && high - low < BORDERLINE_WIDTH
    {
        "inconclusive: borderline".to_owned()
    } else {
        format!("inconclusive: needs over {MAX_REPEATS} repeats")
    }
}

/// Writes the confidence interval of a metric's change, such as "-3.0% to +1.2%".
pub(super) fn interval(metric: &MetricComparison) -> String {
    match metric.change.interval {
        // A change to or from a figure without a finite value has no size to be unsure of.
        Some((low, high)) if low == high && low.is_infinite() => text::NO_VALUE.to_owned(),
        Some((low, high)) => format!("{} to {}", text::change(low), text::change(high)),
        None => "too few runs".to_owned(),
    }
}
