//! The table of a comparison, with a row for each metric of each case. A case is a set of runs that
//! differ only in their repeat.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::verdicts::{interval, metric_verdict, worst_first};
use crate::analysis::{Case, CaseComparison, Comparison, MetricComparison, Subject};
use crate::report::table::{Cell, IntervalMark, Table, Tone};
use crate::report::text;

/// With more cases than this, a metric is shown only if it should decide the comparison or is in
/// its case's headline.
const FEW_CASES: usize = 3;

/// Returns the table. The worst cases come first, and within each case the metrics that moved.
pub(crate) fn table(comparison: &Comparison) -> Table {
    let cases = worst_first(&comparison.cases);
    let runs = cases
        .iter()
        .flat_map(|case| [case.baseline.first(), case.candidate.first()]);
    let has_one_limit = text::have_one_rate_limit(runs.clone());
    let scale = IntervalScale::fitting(&cases, comparison.tolerance);
    let side_cell = |metric: &MetricComparison, value: Option<f64>, side: &Case| {
        let unit = metric.metric.unit();
        let mut cell = Cell::figure(value, |value| unit.show(value));
        if unit.is_rate() && !has_one_limit {
            cell.text += &format!(" ({})", text::rate_limit([side.first()]));
            cell.may_wrap = true;
        }
        cell
    };

    let mut rows = Vec::new();
    for case in &cases {
        let name = if cases.len() > 1 { &case.name } else { "" };
        for metric in shown_metrics(case, cases.len()) {
            let mut row = vec![Cell::text(name)];
            row.extend(change_cells(metric, &scale));
            row.push(side_cell(metric, metric.baseline, &case.baseline));
            row.push(side_cell(metric, metric.candidate, &case.candidate));
            rows.push(row);
        }
    }

    let before = side_name(
        cases.iter().map(|case| case.baseline_name.as_str()),
        "baseline",
    );
    let after = side_name(
        cases.iter().map(|case| case.candidate_name.as_str()),
        "candidate",
    );
    let conditions = if has_one_limit {
        text::conditions(runs)
    } else {
        text::common_clock(runs).to_owned()
    };
    let tolerance = text::tolerance(comparison.tolerance);
    let title = format!("{after} against {before} ({conditions}; tolerance {tolerance})");
    let header = [
        "Run",
        "Metric",
        "Verdict",
        "Change",
        "95% interval",
        &before,
        &after,
    ];
    Table::new(title, &header, rows).without_empty_columns()
}

/// Returns the metrics of `case` that get a row, in order.
fn shown_metrics<'a>(case: &'a CaseComparison, case_count: usize) -> Vec<&'a MetricComparison> {
    let is_shown = |metric: &&MetricComparison| {
        case_count <= FEW_CASES
            || metric.should_decide
            || (metric.has_moved && metric.subject != Subject::Other)
    };
    let mut metrics: Vec<&MetricComparison> = case.metrics.iter().filter(is_shown).collect();
    metrics.sort_by_key(|metric| {
        let is_placement = metric.subject == Subject::Placement;
        Reverse((metric.has_moved, metric.should_decide, is_placement))
    });
    metrics
}

/// Returns the name that one side has in every case, or `fallback` if its names differ.
fn side_name<'a>(names: impl Iterator<Item = &'a str>, fallback: &str) -> String {
    let names: IndexSet<&str> = names.collect();
    text::one_line(if names.len() == 1 { names[0] } else { fallback })
}

/// Returns the cells for the metric's name, its verdict, its change and the change's interval.
fn change_cells(metric: &MetricComparison, scale: &IntervalScale) -> [Cell; 4] {
    let (verdict, tone) = metric_verdict(metric);
    let estimate = metric.change.estimate;
    let arrow = if !metric.has_moved {
        ""
    } else if estimate > 0.0 {
        "↑ "
    } else {
        "↓ "
    };
    let mut change = Cell::figure(Some(estimate), |change| {
        format!("{arrow}{}", text::change(change))
    });
    let mut interval = Cell {
        interval: scale.mark(metric, tone),
        value: metric.change.interval.map(|(low, _)| low),
        ..Cell::text(interval(metric))
    };
    // A change from zero has no percentage.
    if metric.baseline == Some(0.0) && estimate.is_infinite() {
        change.text = format!("{arrow}from 0");
        interval = Cell::text(text::NO_VALUE);
    }
    let name_tone = if metric.decides || metric.has_moved {
        Tone::Plain
    } else {
        Tone::Quiet
    };
    let name = Cell::term(metric.metric.name()).with_tone(name_tone);
    [name, Cell::text(verdict).with_tone(tone), change, interval]
}

/// The scale that all the drawings of intervals in one table share.
struct IntervalScale {
    tolerance: f64,
    /// The relative change at the right edge of a drawing. Its negative is at the left edge.
    edge: f64,
}

impl IntervalScale {
    /// Returns a scale that holds twice the tolerance and the intervals of the metrics that decide
    /// the verdict. The intervals count as at least ±1% and at most ±100%.
    fn fitting(cases: &[&CaseComparison], tolerance: f64) -> Self {
        const SMALLEST_CHANGE: f64 = 0.01;
        const LARGEST_CHANGE: f64 = 1.0;
        const MARGIN: f64 = 1.1;
        let mut largest = SMALLEST_CHANGE;
        for metric in cases.iter().flat_map(|case| case.deciding()) {
            if let Some((low, high)) = metric.change.interval {
                largest = largest.max(low.abs()).max(high.abs());
            }
        }
        let edge = largest.min(LARGEST_CHANGE).max(tolerance * 2.0) * MARGIN;
        Self { tolerance, edge }
    }

    /// Returns the position of a relative change, in percent of the drawing's width.
    fn position(&self, change: f64) -> i32 {
        (50.0 + 50.0 * (change / self.edge).clamp(-1.0, 1.0)).round() as i32
    }

    fn mark(&self, metric: &MetricComparison, tone: Tone) -> Option<IntervalMark> {
        let (low, high) = metric.change.interval?;
        Some(IntervalMark {
            low: self.position(low),
            estimate: self.position(metric.change.estimate),
            high: self.position(high),
            tolerance: self.position(self.tolerance) - 50,
            tone,
        })
    }
}
