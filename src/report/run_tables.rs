//! Builds the tables about runs, for the terminal, Markdown and HTML to draw. A table with nothing
//! to say has no rows, and is then not drawn.
//!
//! A case is a set of runs that differ only in their repeat, and a window is a measured period of a
//! run. A gate is one of a scenario's `expect` checks.

use super::table::{Cell, Table, Tone};
use super::{jobs, notices, summary, text, workloads};
use crate::analysis::Case;
use crate::results::live::LiveRecord;
use crate::results::{PodFigures, RunRecord, VerbRecord, Verdict};

/// The headings of the cells that [`pod_cells`] returns.
const POD_COLUMNS: [&str; 6] = [
    "Bound",
    "Not bound",
    "Pods/s",
    "Pods/s backlogged",
    "p50",
    "p99",
];

/// Reads one figure of a set of pods.
type PodFigure = fn(&PodFigures) -> Option<f64>;

/// Returns the cells under [`POD_COLUMNS`]. `value_of` gives the value to show for a figure, such
/// as its median over several runs.
fn pod_cells(value_of: impl Fn(PodFigure) -> Option<f64>) -> Vec<Cell> {
    vec![
        Cell::number(value_of(|pods| Some(pods.pods.scheduled as f64))),
        Cell::number(value_of(|pods| Some(pods.latency.censored as f64))).highlight_if_positive(),
        Cell::number(value_of(|pods| pods.throughput.overall)),
        Cell::number(value_of(|pods| pods.throughput.while_backlogged)),
        Cell::time(value_of(|pods| pods.latency.samples.p50)),
        Cell::time(value_of(|pods| pods.latency.samples.p99)),
    ]
}

/// Returns a row with the `leading` cells, followed by the figures of `pods`.
fn pod_row(mut leading: Vec<Cell>, pods: &PodFigures) -> Vec<Cell> {
    leading.extend(pod_cells(|figure| figure(pods)));
    leading
}

/// Returns a table with the `leading` columns, followed by [`POD_COLUMNS`].
fn pod_table(title: String, leading: &[&str], rows: Vec<Vec<Cell>>) -> Table {
    Table::new(title, &[leading, &POD_COLUMNS].concat(), rows)
}

/// Returns a row for each case, with the medians of its repeats.
pub(super) fn overview(cases: &[Case]) -> Table {
    let runs = || cases.iter().flat_map(|case| case.runs.iter().copied());
    let has_repeats = cases.iter().any(|case| case.runs.len() > 1);
    let has_one_target = runs().all(|run| run.target == cases[0].first().target);
    let has_one_limit = text::have_one_rate_limit(runs());

    // What all cases share is left blank, which drops its column.
    let mut rows = Vec::new();
    for case in cases {
        let (status, tone) = summary::status(&case.runs);
        let target = if has_one_target {
            String::new()
        } else {
            case.first().target_label()
        };
        let limit = if has_one_limit {
            String::new()
        } else {
            text::rate_limit([case.first()])
        };
        let median = |figure: PodFigure| {
            let spread = case.spread(|run| figure(&run.figures.measured))?;
            Some(spread.median)
        };
        let mut row = vec![
            Cell::text(case.title()),
            Cell::text(target),
            Cell::text(status).with_tone(tone),
            Cell::number(has_repeats.then_some(case.runs.len() as f64)),
        ];
        row.extend(pod_cells(median));
        row.extend(workloads::overview_cells(case));
        row.extend(jobs::overview_cells(case));
        let warnings = notices::warnings(std::slice::from_ref(case)).len();
        let warnings = Cell::number((warnings > 0).then_some(warnings as f64));
        row.extend([warnings.highlight_if_positive(), Cell::text(limit)]);
        rows.push(row);
    }

    let mut conditions = vec![text::common_clock(runs()).to_owned()];
    if has_one_limit {
        conditions.push(text::rate_limit(runs()));
    }
    if has_repeats {
        conditions.push("medians of repeats".to_owned());
    }
    let title = format!("Runs ({})", conditions.join("; "));
    let mut header = vec!["Run", "Target", "Status", "Repeats"];
    header.extend(POD_COLUMNS);
    header.extend(workloads::OVERVIEW_COLUMNS);
    header.extend(jobs::OVERVIEW_COLUMNS);
    header.extend(["Warnings", "API client"]);
    Table::new(title, &header, rows).without_empty_columns()
}

/// Returns a row for each repeat of a case.
pub(super) fn repeats(case: &Case) -> Table {
    let mut rows = Vec::new();
    for &run in &case.runs {
        let (status, tone) = summary::status(&[run]);
        let leading = vec![
            Cell::text(format!("repeat {}", run.repeat)),
            Cell::text(run.seed.to_string()),
            Cell::text(status).with_tone(tone),
        ];
        rows.push(pod_row(leading, &run.figures.measured));
    }
    let title = format!("Repeats ({})", text::conditions([case.first()]));
    pod_table(title, &["Run", "Seed", "Status"], rows)
}

/// Returns a row for each pod group. A lone group gets none, because its figures are the run's.
pub(super) fn groups(run: &RunRecord) -> Table {
    let mut rows = Vec::new();
    if run.groups.len() > 1 {
        for group in &run.groups {
            rows.push(pod_row(vec![Cell::text(&group.name)], &group.measured));
        }
    }
    let title = format!("Pod groups ({})", text::conditions([run]));
    pod_table(title, &["Group"], rows)
}

/// Returns a row for each window. A lone window gets none, because its figures are the run's.
pub(super) fn windows(run: &RunRecord) -> Table {
    let mut rows = Vec::new();
    if run.windows.len() > 1 {
        for window in &run.windows {
            let length = window.closed_at - window.opened_at;
            let leading = vec![Cell::text(&window.name), Cell::time(Some(length))];
            rows.push(pod_row(leading, &window.figures.measured));
        }
    }
    let title = format!("Windows ({})", text::conditions([run]));
    pod_table(title, &["Window", "Length"], rows)
}

/// Returns the percentiles of each kind of latency that the run has samples of.
pub(super) fn latencies(run: &RunRecord) -> Table {
    let pods = &run.figures.measured;
    let kinds = [
        ("Creation to bind", &pods.latency.samples),
        ("Queue wait, per attempt", &pods.queue_wait),
        ("Attempt", &pods.attempt_latency),
    ];
    let mut rows = Vec::new();
    for (name, times) in kinds {
        if times.count > 0 {
            let figures = [
                times.mean, times.p50, times.p90, times.p99, times.p999, times.max,
            ];
            let mut row = vec![Cell::term(name), Cell::count(times.count)];
            row.extend(figures.map(Cell::time));
            rows.push(row);
        }
    }
    let title = format!("Latency ({})", text::clock(run.clock));
    let header = ["", "Samples", "Mean", "p50", "p90", "p99", "p99.9", "Max"];
    Table::new(title, &header, rows)
}

/// Returns a row for each verb of each extender.
pub(super) fn extenders(run: &RunRecord) -> Table {
    let mut rows = Vec::new();
    for extender in &run.extenders {
        for (verb, record) in &extender.verbs {
            rows.push(extender_row(&extender.name, verb, record));
        }
    }
    let title = format!("Extenders ({})", text::clock(run.clock));
    let header = [
        "Extender",
        "Verb",
        "Calls",
        "Errors",
        "p50",
        "p99",
        "Max",
        "Sent/call",
        "Received/call",
        "Time share",
        "Overhead",
    ];
    Table::new(title, &header, rows).without_empty_columns()
}

fn extender_row(extender: &str, verb: &str, record: &VerbRecord) -> Vec<Cell> {
    let per_call = |bytes: u64| {
        let mean = (bytes > 0).then(|| (bytes / record.calls.max(1)) as f64);
        Cell::figure(mean, text::bytes)
    };
    vec![
        Cell::text(extender),
        Cell::text(verb),
        Cell::count(record.calls),
        Cell::count(record.errors).highlight_if_positive(),
        Cell::time(record.latency.p50),
        Cell::time(record.latency.p99),
        Cell::time(record.latency.max),
        per_call(record.bytes_sent),
        per_call(record.bytes_received),
        Cell::figure(record.share_of_scheduling_time, text::share),
        Cell::figure(record.overhead_share, text::share),
    ]
}

/// Returns a row for each verb of an extender that failed in the measured windows.
pub(super) fn extender_errors(run: &RunRecord) -> Table {
    let mut rows = Vec::new();
    for extender in &run.extenders {
        for (verb, record) in &extender.verbs {
            if record.errors > 0 {
                rows.push(vec![
                    Cell::text(&extender.name),
                    Cell::text(verb),
                    Cell::count(record.errors),
                    Cell::count(record.timeouts),
                    Cell::count(record.skipped),
                    Cell::text(record.last_error.as_deref().unwrap_or("")),
                ]);
            }
        }
    }
    let header = [
        "Extender",
        "Verb",
        "Errors",
        "Timeouts",
        "Passed over",
        "Last error",
    ];
    Table::new("Extender errors", &header, rows)
}

/// Returns the CPU time and the memory of each process of a run against a real scheduler.
pub(super) fn processes(live: &LiveRecord) -> Table {
    let rows = live.processes.iter().map(|process| {
        vec![
            Cell::text(&process.name),
            Cell::time(Some(process.cpu_seconds_in_windows)),
            Cell::time(Some(process.cpu_seconds)),
            Cell::figure(Some(process.peak_memory_bytes as f64), text::bytes),
        ]
    });
    let header = ["Process", "CPU in windows", "CPU in all", "Peak memory"];
    Table::new("Processes", &header, rows)
}

/// Returns a row for each cause of pods that ended the run without a node.
pub(super) fn pending(run: &RunRecord) -> Table {
    let rows = run.pending.iter().map(|cause| {
        let group = if cause.measured {
            cause.group.clone()
        } else {
            format!("{} (not measured)", cause.group)
        };
        let reason = if cause.message.is_empty() {
            cause.reasons.join(", ")
        } else {
            cause.message.clone()
        };
        vec![
            Cell::text(group),
            Cell::count(cause.pods),
            Cell::text(reason),
        ]
    });
    let header = ["Group", "Pods", "Last message"];
    Table::new("Why pods stayed pending", &header, rows)
}

pub(super) fn gates(run: &RunRecord) -> Table {
    let rows = run.gates.iter().map(|gate| {
        let (word, tone) = match gate.verdict {
            Verdict::Passed => ("passed", Tone::Good),
            Verdict::Failed => ("failed", Tone::Bad),
            Verdict::Skipped => ("skipped", Tone::Quiet),
        };
        vec![Cell::text(word).with_tone(tone), Cell::text(&gate.message)]
    });
    Table::new("Gates", &["Verdict", "Gate"], rows)
}

/// Returns the main work counts that are known and above zero.
pub(super) fn work(run: &RunRecord) -> Table {
    let work = &run.figures.work;
    let counts = [
        ("Attempts", work.attempts),
        ("Failed attempts", work.failed_attempts),
        ("Nodes filtered", work.nodes_filtered),
        ("Nodes scored", work.nodes_scored),
        ("Preemption attempts", work.preemption_attempts),
        ("Preemptions", work.preemptions),
        ("Victims", work.victims),
        ("Preemption dry runs (estimate)", work.estimated_dry_runs),
        ("Nodes walked (estimate)", work.estimated_nodes_walked),
        ("Pods walked (estimate)", work.estimated_pods_walked),
    ];
    let attempts = work.attempts.filter(|attempts| *attempts > 0);
    let mut rows = Vec::new();
    for (name, count) in counts {
        if let Some(count @ 1..) = count {
            let per_attempt = attempts.map(|attempts| count as f64 / attempts as f64);
            rows.push(vec![
                Cell::text(name),
                Cell::count(count),
                Cell::number(per_attempt),
            ]);
        }
    }
    Table::new("kube-scheduler's work", &["", "Count", "Per attempt"], rows)
}
