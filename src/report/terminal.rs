//! Renders runs, comparisons and cost models as plain text, for a terminal or a log.
//!
//! A case is a set of runs that differ only in their repeat. A gate is one of a scenario's `expect`
//! checks.

use comfy_table::{CellAlignment, presets};

use super::contents::Report;
use super::notices::{self, Notice};
use super::summary::{self, Summary};
use super::table::Table;
use super::{benchmarks, comparison, cost_model, jobs, run_tables, text, workloads};
use crate::analysis::{Comparison, cases, run_label, show_number};
use crate::base::Warning;
use crate::results::cost::CostModel;
use crate::results::placement::PlacementRecord;
use crate::results::{
    NODES_IN_USE, PodCounts, ResultsFile, RunRecord, RunStatus, Verdict, WorkFigures,
};

/// Lists are cut to this length. The HTML report and `results.json` have the rest.
const MAX_LINES: usize = 12;

/// Renders one run in full.
pub(crate) fn terminal(run: &RunRecord) -> String {
    let (status, _) = summary::status(&[run]);
    let title = format!(
        "{} on {}, seed {}: {status}",
        run_label(run),
        run.target_label(),
        run.seed
    );
    let mut pending = run_tables::pending(run);
    if pending.rows.len() > MAX_LINES {
        let left_out = pending.rows.drain(MAX_LINES..).count();
        pending.title += &format!(" (the report has {left_out} more)");
    }
    let mut tables = vec![
        jobs::groups(run),
        jobs::waste(run),
        run_tables::latencies(run),
        run_tables::groups(run),
        run_tables::windows(run),
        run_tables::extenders(run),
        run_tables::extender_errors(run),
        workloads::troubled(run, MAX_LINES),
        pending,
    ];
    if let Some(live) = &run.live {
        tables.push(run_tables::processes(live));
    }
    let mut parts = vec![text::one_line(&title) + "\n" + &facts(run)];
    parts.extend(tables.iter().map(draw));
    parts.push(gates(run) + &warning_list(&run.warnings));
    paragraphs(parts)
}

/// Renders a line for each case, then the failures and the warnings.
pub(crate) fn terminal_overview(results: &ResultsFile) -> String {
    let summary = Summary::of(&Report::of(results));
    let overview = run_tables::overview(&cases(&results.runs));
    let notes =
        notice_list("FAILED", &summary.failures) + &notice_list("warning", &summary.warnings);
    paragraphs([draw(&overview), notes, summary.detail + "\n"])
}

/// Returns the runs' warnings, with each that several runs have stated once.
pub(crate) fn warning_lines(results: &ResultsFile) -> impl Iterator<Item = String> + use<> {
    let notices = notices::warnings(&cases(&results.runs));
    notices.into_iter().map(|notice| notice.text)
}

/// Renders a line for each benchmark of a `BenchReport`, and then their warnings.
pub(crate) fn terminal_benchmarks(report: &Report) -> String {
    let warnings = notices::warnings(&cases(&report.results.runs));
    paragraphs([
        draw(&benchmarks::table(report)),
        notice_list("warning", &warnings),
    ])
}

/// Renders a comparison's table, then the notes on it, and last the verdict with its headline.
pub(crate) fn terminal_comparison(compared: &Comparison) -> String {
    let mut method = String::new();
    for note in comparison::method_notes(compared) {
        method += &format!("  {note}\n");
    }
    let mut remarks = list("note", &comparison::reasons_set_aside(compared));
    remarks += &warning_list(&compared.warnings);
    remarks += &list("FAILED", &comparison::losses(compared));
    remarks += &list("in doubt", &comparison::doubts(compared));
    let table = draw(&comparison::table(compared));
    paragraphs([table, method, remarks, conclusion(compared)])
}

/// Renders what `calibrate` prints: the probes (the short workloads that it measured), and how well
/// the model fits them.
pub(crate) fn terminal_cost_model(model: &CostModel) -> String {
    let Some(calibration) = &model.calibration else {
        return model.origin.clone();
    };
    format!(
        "{}\nFitted to {}.\n{}",
        draw(&cost_model::probe_table(calibration)),
        text::one_line(&model.origin),
        cost_model::describe(calibration)
    )
}

/// Gives the verdict with the worst case's headline, then a line for each other case.
fn conclusion(compared: &Comparison) -> String {
    let cases = comparison::worst_first(&compared.cases);
    let verdict = if !compared.faults.is_empty() {
        "failed"
    } else if let Some(worst) = cases.first() {
        comparison::case_verdict(worst.verdict).0
    } else {
        "nothing to compare"
    };
    let mut lines = format!("Comparison: {verdict}");
    if let Some(headline) = comparison::worst_headline(&[compared]) {
        lines += &format!(". {}.", text::one_line(&headline));
    }
    for case in cases.iter().skip(1).take(MAX_LINES) {
        let (verdict, _) = comparison::case_verdict(case.verdict);
        let headline = format!("{}: {}", case.name, comparison::case_headline(case));
        lines += &format!("\n  {verdict}. {}.", text::one_line(&headline));
    }
    if cases.len() > MAX_LINES + 1 {
        lines += &format!("\n  The table has {} more.", cases.len() - MAX_LINES - 1);
    }
    if compared.lacks_evidence() && !compared.failed() {
        lines += "\nThat is too little evidence to pass. --allow-inconclusive lets it pass all \
                  the same.";
    }
    lines + "\n"
}

/// Renders the labelled lines under a run's title.
fn facts(run: &RunRecord) -> String {
    let mut lines = String::new();
    let mut add = |label: &str, value: &str| {
        if !value.is_empty() {
            lines += &format!("  {label:<11} {}\n", text::one_line(value));
        }
    };
    if run.status != RunStatus::Completed {
        add("Ended", &run.end_reason);
    }
    if let Some(record) = &run.jobs {
        add("Jobs", &jobs::line(&record.all));
    }
    add("Pods", &pod_counts(run.figures.measured.pods));
    add("Throughput", &throughput(run));
    add("Work", &work(&run.figures.work));
    if run.placement.nodes > 0 {
        add("Placement", &text::placement(&run.placement));
        add("Allocated", &allocation(&run.placement));
    }
    if run.was_fuller_before_end() {
        add("Over time", &usage(run));
    }
    if let Some(availability) = &run.availability {
        add("Workloads", &workloads::availability(availability));
    }
    if let Some(lost) = &run.lost_pods {
        add("Lost", &workloads::lost_pods(lost));
    }
    if let Some(speed) = run.figures.simulator {
        let rate = show_number(speed.pods_per_second);
        let time = text::time(speed.wall_seconds);
        let speed = format!("{rate} pods/s, {time} (schedbench's own wall time)");
        add("Simulator", &speed);
    }
    lines
}

fn pod_counts(pods: PodCounts) -> String {
    let bound = text::count(pods.scheduled);
    let mut line = format!("{bound} of {} bound", text::count(pods.created));
    if pods.unscheduled > 0 {
        line += &format!(", {} unscheduled", text::count(pods.unscheduled));
    }
    if pods.deleted_before_bind > 0 {
        let deleted = text::count(pods.deleted_before_bind);
        line += &format!(", {deleted} deleted before a bind");
    }
    line
}

fn throughput(run: &RunRecord) -> String {
    let throughput = run.figures.measured.throughput;
    let overall = text::or_no_value(throughput.overall, show_number);
    let backlogged = text::or_no_value(throughput.while_backlogged, show_number);
    let clock = cost_model::clock_and_fit_error(run);
    let limit = text::rate_limit([run]);
    format!("{overall} pods/s overall, {backlogged} while backlogged ({clock}; {limit})")
}

fn work(work: &WorkFigures) -> String {
    let counts = [
        (work.attempts, "attempts"),
        (work.nodes_filtered, "nodes filtered"),
        (work.nodes_scored, "nodes scored"),
        (work.preemptions.filter(|count| *count > 0), "preemptions"),
    ];
    let mut parts = Vec::new();
    for (count, noun) in counts {
        if let Some(count) = count {
            parts.push(format!("{} {noun}", text::count(count)));
        }
    }
    parts.join(", ")
}

/// Lists the allocated share of each resource in use, with the stranded share (free but unusable)
/// if there is one.
fn allocation(placement: &PlacementRecord) -> String {
    let mut parts = Vec::new();
    for (resource, &allocated) in &placement.allocation {
        if allocated > 0.0 {
            let mut part = format!("{resource} {}", text::share(allocated));
            if let Some(&stranded) = placement.stranded.get(resource)
                && stranded > 0.0
            {
                part += &format!(" ({} stranded)", text::share(stranded));
            }
            parts.push(part);
        }
    }
    parts.join(", ")
}

/// Lists the mean and the peak of each resource that was ever in use, and of the nodes.
fn usage(run: &RunRecord) -> String {
    let mut parts = Vec::new();
    for (name, usage) in &run.usage {
        if name == NODES_IN_USE {
            let [mean, peak] = [usage.mean, usage.peak].map(show_number);
            parts.push(format!("{mean} nodes in use (peak {peak})"));
        } else if usage.peak > 0.0 {
            let [mean, peak] = [usage.mean, usage.peak].map(text::share);
            parts.push(format!("{name} {mean} (peak {peak})"));
        }
    }
    parts.join(", ")
}

fn gates(run: &RunRecord) -> String {
    let mut lines = String::new();
    for gate in &run.gates {
        let verdict = match gate.verdict {
            Verdict::Passed => "passed",
            Verdict::Failed => "FAILED",
            Verdict::Skipped => "skipped",
        };
        lines += &format!("{verdict}: {}\n", text::one_line(&gate.message));
    }
    lines
}

fn warning_list(warnings: &[Warning]) -> String {
    let mut warnings = Vec::from_iter(warnings);
    warnings.sort_by_key(|warning| !warning.code.changes_meaning_of_figures());
    list("warning", warnings.iter().map(|warning| &warning.message))
}

fn notice_list(label: &str, notices: &[Notice]) -> String {
    list(label, notices.iter().map(|notice| &notice.text))
}

/// Renders a line for each message, after `label`. A long list is cut short.
fn list<'a>(label: &str, messages: impl IntoIterator<Item = &'a String>) -> String {
    let mut lines: Vec<String> = messages
        .into_iter()
        .map(|message| format!("{label}: {}\n", text::one_line(message)))
        .collect();
    // Cutting a single line would save nothing, since the "and N more" line takes its place.
    if lines.len() > MAX_LINES + 1 {
        let left_out = lines.drain(MAX_LINES..).count();
        lines.push(format!(
            "{label}: and {left_out} more, which the report lists\n"
        ));
    }
    lines.concat()
}

/// Renders a table under its title, or nothing if it has no rows.
fn draw(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_header(&table.header);
    for row in &table.rows {
        drawn.add_row(row.iter().map(|cell| &cell.text));
    }
    for (index, column) in drawn.column_iter_mut().enumerate() {
        let alignment = if table.holds_figures(index) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        };
        column.set_cell_alignment(alignment);
        column.set_padding((2, 0));
    }
    format!("{}\n{}\n", table.title, drawn.trim_fmt())
}

/// Joins the parts that are not empty. Each ends in a line break, so a blank line separates them.
fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}
