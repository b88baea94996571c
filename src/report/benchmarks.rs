//! The table that sums up the benchmarks of a `BenchReport`, with their change since the last run.

use super::contents::Report;
use super::table::{Cell, Table, Tone};
use super::text;
use crate::analysis::run_label;
use crate::results::{DecisionRecord, RunRecord};

const CHANGE: &str = "Change of mean";

/// Returns the text above the [`table`].
pub(super) fn note(table: &Table) -> &'static str {
    if table.header.iter().any(|heading| heading == CHANGE) {
        "Changes are since the last run. The change of the mean is dimmed if it is within the \
         noise, which means that the ranges of the single runs' means overlap. A busier host can \
         move these times by tens of percent, so a change is no verdict."
    } else {
        "The next run will show how these have changed."
    }
}

/// Returns a row for each run of a benchmark.
pub(super) fn table(report: &Report) -> Table {
    let mut rows = Vec::new();
    for run in &report.results.runs {
        let Some(decisions) = &run.decisions else {
            continue;
        };
        let mut row = vec![
            Cell::text(run_label(run)),
            Cell::time(decisions.wall_time.mean),
            Cell::time(decisions.wall_time.p50),
            Cell::time(decisions.wall_time.p99),
            Cell::figure(decisions.share_of_plugins(), text::share),
        ];
        match last_run(report, run, decisions) {
            Some((last, of_last)) => row.extend([
                change_of_mean(of_last, decisions),
                change(of_last.wall_time.p50, decisions.wall_time.p50),
                change(of_last.wall_time.p99, decisions.wall_time.p99),
                Cell::text(other_changes(last, run)),
            ]),
            None => row.extend([
                Cell::time(None),
                Cell::time(None),
                Cell::time(None),
                Cell::text(""),
            ]),
        }
        rows.push(row);
    }
    let header = [
        "Benchmark",
        "Mean",
        "p50",
        "p99",
        "In plugins",
        CHANGE,
        "Of p50",
        "Of p99",
        "Also changed",
    ];
    Table::new("Decision times (own wall time)", &header, rows).without_empty_columns()
}

/// Finds the latest earlier run of the same benchmark that was built in the same way.
fn last_run<'a>(
    report: &Report<'a>,
    run: &RunRecord,
    decisions: &DecisionRecord,
) -> Option<(&'a RunRecord, &'a DecisionRecord)> {
    let past = report.history.iter().flat_map(|results| &results.runs);
    past.filter(|past| past.name == run.name && past.sweep == run.sweep)
        .filter(|past| past.provenance.started_at < run.provenance.started_at)
        .filter_map(|past| Some((past, past.decisions.as_ref()?)))
        .filter(|(_, of_past)| of_past.is_debug_build == decisions.is_debug_build)
        .max_by_key(|(past, _)| &past.provenance.started_at)
}

fn change(before: Option<f64>, after: Option<f64>) -> Cell {
    Cell::figure(
        before.zip(after).map(|(old, new)| new / old - 1.0),
        text::change,
    )
}

fn change_of_mean(before: &DecisionRecord, after: &DecisionRecord) -> Cell {
    let overlap = after.least_mean <= before.most_mean && before.least_mean <= after.most_mean;
    let tone = if overlap { Tone::Quiet } else { Tone::Plain };
    change(before.wall_time.mean, after.wall_time.mean).with_tone(tone)
}

fn other_changes(before: &RunRecord, after: &RunRecord) -> String {
    let inputs = before.provenance.differences_from(&after.provenance);
    let mut changes: Vec<String> = inputs.into_iter().map(str::to_owned).collect();
    if before.seed != after.seed {
        changes.push("seed".to_owned());
    }
    if before.placement_digest != after.placement_digest {
        changes.push("placement".to_owned());
    }
    let p99 = |run: &RunRecord| run.figures.measured.latency.samples.p99;
    if let (Some(old), Some(new)) = (p99(before), p99(after))
        && old != new
    {
        let change = text::change(new / old - 1.0);
        changes.push(format!("modelled latency p99 {change}"));
    }
    changes.join(", ")
}
