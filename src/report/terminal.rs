//! Summaries for a terminal or a log.

use comfy_table::{CellAlignment, presets};

use super::summary::{self, Summary};
use super::table::Table;
use super::{Report, cost_model, tables, text};
use crate::analysis::{Comparison, cases, run_label, show_number};
use crate::model::Verdict;
use crate::model::placement::PlacementRecord;
use crate::model::results::{ResultsFile, RunRecord, RunStatus, WorkFigures};

/// The report and `results.json` have the rest.
const MOST_LINES: usize = 12;

/// One run in full.
pub(crate) fn terminal(run: &RunRecord) -> String {
    let (status, _) = summary::status(&[run]);
    let title = format!("{} on {}, seed {}: {status}", run_label(run), run.target.name(), run.seed);
    let mut parts = vec![text::one_line(&title) + "\n" + &facts(run)];
    let mut pending = tables::pending(run);
    let left_out = pending.rows.drain(MOST_LINES.min(pending.rows.len())..).count();
    if left_out > 0 {
        pending.title += &format!(" (the report has {left_out} more)");
    }
    let tables = [
        tables::latencies(run),
        tables::groups(run),
        tables::windows(run),
        tables::extenders(run),
        tables::extender_errors(run),
        pending,
    ];
    parts.extend(tables.iter().chain(&run.live.as_ref().map(tables::processes)).map(draw));
    parts.push(gates(run) + &list("warning", run.warnings.iter().map(|warning| &warning.message)));
    paragraphs(parts)
}

/// A line for each case, then what failed and what is in doubt.
pub(crate) fn terminal_overview(results: &ResultsFile) -> String {
    let summary = Summary::of(&Report::of(results));
    let notes = list("FAILED", &summary.failures) + &list("warning", &summary.warnings);
    paragraphs([draw(&tables::overview(&cases(&results.runs))), notes, summary.detail + "\n"])
}

pub(crate) fn terminal_comparison(comparison: &Comparison) -> String {
    let notes: String = tables::comparison_notes(comparison).iter().map(|note| format!("  {note}\n")).collect();
    let warnings = list("warning", comparison.warnings.iter().map(|warning| &warning.message));
    let worst = comparison.cases.iter().map(|case| case.verdict()).max();
    let verdict = match worst.map(|worst| summary::outcome(worst).0) {
        _ if !comparison.faults.is_empty() => "failed",
        word => word.unwrap_or("nothing to compare"),
    };
    let ending = format!("{}{warnings}Comparison: {verdict}\n", list("FAILED", &comparison.faults));
    paragraphs([draw(&tables::comparison(comparison)), notes, ending])
}

fn facts(run: &RunRecord) -> String {
    let (pods, throughput) = (run.figures.measured.pods, run.figures.measured.throughput);
    let rate = |rate| text::or_no_value(rate, show_number);
    let mut facts = Vec::new();
    if run.status != RunStatus::Completed {
        facts.push(("Ended", run.end_reason.clone()));
    }
    let unbound = [(pods.unscheduled, "unscheduled"), (pods.deleted_before_bind, "deleted before a bind")];
    let bound = format!("{} of {} bound", text::count(pods.scheduled), text::count(pods.created));
    let unbound = unbound.into_iter().filter(|(count, _)| *count > 0);
    facts.push(("Pods", unbound.fold(bound, |line, (count, fate)| format!("{line}, {} {fate}", text::count(count)))));
    let (overall, backlogged) = (rate(throughput.overall), rate(throughput.while_backlogged));
    let clock = cost_model::clock_and_error(run);
    facts.push(("Throughput", format!("{overall} pods/s overall, {backlogged} while backlogged ({clock})")));
    facts.push(("Work", work(&run.figures.work)));
    if run.placement.nodes > 0 {
        facts.extend([("Placement", summary::placement(&run.placement)), ("Allocated", allocation(&run.placement))]);
    }
    if let Some(speed) = run.figures.simulator {
        let (rate, time) = (show_number(speed.pods_per_second), text::time(speed.wall_seconds));
        facts.push(("Simulator", format!("{rate} pods/s, {time} (schedbench's own wall time)")));
    }
    facts.retain(|(_, value)| !value.is_empty());
    facts.iter().map(|(name, value)| format!("  {name:<11} {}\n", text::one_line(value))).collect()
}

fn work(work: &WorkFigures) -> String {
    let counts =
        [(work.attempts, "attempts"), (work.nodes_filtered, "nodes filtered"), (work.nodes_scored, "nodes scored")];
    let counts = counts.into_iter().chain([(work.preemptions.filter(|count| *count > 0), "preemptions")]);
    let counts: Vec<String> =
        counts.filter_map(|(count, what)| Some(format!("{} {what}", text::count(count?)))).collect();
    counts.join(", ")
}

fn allocation(placement: &PlacementRecord) -> String {
    let resource = |(name, share): (&String, &f64)| match placement.stranded.get(name).filter(|share| **share > 0.0) {
        Some(stranded) => format!("{name} {} ({} stranded)", text::share(*share), text::share(*stranded)),
        None => format!("{name} {}", text::share(*share)),
    };
    placement.allocation.iter().filter(|(_, share)| **share > 0.0).map(resource).collect::<Vec<_>>().join(", ")
}

fn gates(run: &RunRecord) -> String {
    let word = |verdict| match verdict {
        Verdict::Passed => "passed",
        Verdict::Failed => "FAILED",
        Verdict::Skipped => "skipped",
    };
    run.gates.iter().map(|gate| format!("{}: {}\n", word(gate.verdict), text::one_line(&gate.message))).collect()
}

fn list<'a>(label: &str, messages: impl IntoIterator<Item = &'a String>) -> String {
    let mut lines: Vec<String> =
        messages.into_iter().map(|message| format!("{label}: {}\n", text::one_line(message))).collect();
    if lines.len() > MOST_LINES + 1 {
        let left_out = lines.drain(MOST_LINES..).count();
        lines.push(format!("{label}: and {left_out} more, which the report lists\n"));
    }
    lines.concat()
}

pub(super) fn draw(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_header(&table.header);
    drawn.add_rows(table.rows.iter().map(|row| row.iter().map(|cell| &cell.text)));
    for (index, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if table.holds_figures(index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    format!("{}\n{}\n", table.title, drawn.trim_fmt())
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
