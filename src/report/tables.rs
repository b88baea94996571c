//! The tables that more than one format shows.

use super::table::{Cell, IntervalMark, Table, Tone};
use super::{summary, text};
use crate::analysis::{Case, CaseComparison, Comparison, MOST_REPEATS, Method, MetricComparison, Outcome, show_metric};
use crate::model::live::LiveRecord;
use crate::model::results::{PodFigures, RunRecord, Summary, VerbRecord};
use crate::model::{Arrange, Verdict};

const POD_COLUMNS: [&str; 6] = ["Bound", "Not bound", "Pods/s", "Pods/s backlogged", "p50", "p99"];

fn pod_cells(figure: impl Fn(fn(&PodFigures) -> Option<f64>) -> Option<f64>) -> Vec<Cell> {
    vec![
        Cell::number(figure(|pods| Some(pods.pods.scheduled as f64))),
        Cell::number(figure(|pods| Some(pods.latency.censored as f64))).alarming(),
        Cell::number(figure(|pods| pods.throughput.overall)),
        Cell::number(figure(|pods| pods.throughput.while_backlogged)),
        Cell::time(figure(|pods| pods.latency.samples.p50)),
        Cell::time(figure(|pods| pods.latency.samples.p99)),
    ]
}

fn pod_table<'a>(title: String, leading: &[&str], rows: impl Iterator<Item = (Vec<Cell>, &'a PodFigures)>) -> Table {
    let rows = rows.map(|(cells, pods)| [cells, pod_cells(|figure| figure(pods))].concat());
    Table::new(title, &[leading, &POD_COLUMNS].concat(), rows)
}

/// A row for each case, with the medians of its repeats.
pub(super) fn overview(cases: &[Case]) -> Table {
    let runs = || cases.iter().flat_map(|case| case.runs.iter().copied());
    let repeated = cases.iter().any(|case| case.runs.len() > 1);
    let mixed = runs().any(|run| run.target != cases[0].first().target);
    let row = |case: &Case| {
        let (status, tone) = summary::status(&case.runs);
        let leading = vec![
            Cell::text(case.label()),
            Cell::text(if mixed { case.first().target.name() } else { "" }),
            Cell::text(status).toned(tone),
            Cell::number(repeated.then_some(case.runs.len() as f64)),
        ];
        [leading, pod_cells(|figure| Some(case.spread(|run| figure(&run.figures.measured))?.median))].concat()
    };
    let title = format!("Runs ({}{})", text::common_clock(runs()), if repeated { "; medians of repeats" } else { "" });
    let header = [&["Run", "Target", "Status", "Repeats"][..], &POD_COLUMNS].concat();
    Table::new(title, &header, cases.iter().map(row)).without_empty_columns()
}

pub(super) fn repeats(case: &Case) -> Table {
    let rows = case.runs.iter().map(|&run| {
        let (status, tone) = summary::status(&[run]);
        let leading = [
            Cell::text(format!("repeat {}", run.repeat)),
            Cell::text(run.seed.to_string()),
            Cell::text(status).toned(tone),
        ];
        (leading.to_vec(), &run.figures.measured)
    });
    pod_table(format!("Repeats ({})", text::clock(case.first().clock)), &["Run", "Seed", "Status"], rows)
}

/// Empty with one group, whose figures are the run's.
pub(super) fn groups(run: &RunRecord) -> Table {
    let groups = run.groups.iter().filter(|_| run.groups.len() > 1);
    let rows = groups.map(|group| (vec![Cell::text(&group.name)], &group.measured));
    pod_table(format!("Pod groups ({})", text::clock(run.clock)), &["Group"], rows)
}

pub(super) fn windows(run: &RunRecord) -> Table {
    let rows = run.windows.iter().filter(|_| run.windows.len() > 1).map(|window| {
        let leading = vec![Cell::text(&window.name), Cell::time(Some(window.closed_at - window.opened_at))];
        (leading, &window.figures.measured)
    });
    pod_table(format!("Windows ({})", text::clock(run.clock)), &["Window", "Length"], rows)
}

pub(super) fn latencies(run: &RunRecord) -> Table {
    let pods = &run.figures.measured;
    let kinds = [
        ("Creation to bind", &pods.latency.samples),
        ("Queue wait", &pods.queue_wait),
        ("Attempt", &pods.attempt_latency),
    ];
    let row = |(name, times): (&str, &Summary)| {
        let figures = [times.mean, times.p50, times.p90, times.p99, times.p999, times.max].map(Cell::time);
        [Cell::text(name), Cell::count(times.count)].into_iter().chain(figures).collect()
    };
    Table::new(
        format!("Latency ({})", text::clock(run.clock)),
        &["", "Samples", "Mean", "p50", "p90", "p99", "p99.9", "Max"],
        kinds.into_iter().filter(|(_, times)| times.count > 0).map(row),
    )
}

pub(super) fn verbs(run: &RunRecord) -> impl Iterator<Item = (&str, &str, &VerbRecord)> {
    run.extenders.iter().flat_map(|extender| {
        extender.verbs.iter().map(|(verb, record)| (extender.name.as_str(), verb.as_str(), record))
    })
}

pub(super) fn extenders(run: &RunRecord) -> Table {
    let row = |(extender, verb, record): (&str, &str, &VerbRecord)| {
        let per_call =
            |bytes: u64| Cell::figure((bytes > 0).then(|| (bytes / record.calls.max(1)) as f64), text::bytes);
        vec![
            Cell::text(extender),
            Cell::text(verb),
            Cell::count(record.calls),
            Cell::count(record.errors).alarming(),
            Cell::time(record.latency.p50),
            Cell::time(record.latency.p99),
            Cell::time(record.latency.max),
            per_call(record.bytes_sent),
            per_call(record.bytes_received),
            Cell::figure(record.share_of_scheduling_time, text::share),
            Cell::figure(record.overhead_share, text::share),
        ]
    };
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
    Table::new(format!("Extenders ({})", text::clock(run.clock)), &header, verbs(run).map(row)).without_empty_columns()
}

pub(super) fn extender_errors(run: &RunRecord) -> Table {
    let rows = verbs(run).filter(|(.., record)| record.errors > 0).map(|(extender, verb, record)| {
        vec![
            Cell::text(extender),
            Cell::text(verb),
            Cell::count(record.errors),
            Cell::count(record.timeouts),
            Cell::count(record.skipped),
            Cell::text(record.last_error.as_deref().unwrap_or("")),
        ]
    });
    Table::new("Extender errors", &["Extender", "Verb", "Errors", "Timeouts", "Passed over", "Last error"], rows)
}

pub(super) fn processes(live: &LiveRecord) -> Table {
    let rows = live.processes.iter().map(|process| {
        let [in_windows, in_all] = [process.cpu_seconds_in_windows, process.cpu_seconds].map(Some).map(Cell::time);
        vec![
            Cell::text(&process.name),
            in_windows,
            in_all,
            Cell::figure(Some(process.peak_memory_bytes as f64), text::bytes),
        ]
    });
    Table::new("Processes", &["Process", "CPU in windows", "CPU in all", "Peak memory"], rows)
}

pub(super) fn pending(run: &RunRecord) -> Table {
    let rows = run.pending.iter().map(|cause| {
        let group = if cause.measured { cause.group.clone() } else { format!("{} (not measured)", cause.group) };
        let reason = if cause.message.is_empty() { cause.reasons.join(", ") } else { cause.message.clone() };
        vec![Cell::text(group), Cell::count(cause.pods), Cell::text(reason)]
    });
    Table::new("Why pods stayed pending", &["Group", "Pods", "Last message"], rows)
}

pub(super) fn gates(run: &RunRecord) -> Table {
    let rows = run.gates.iter().map(|gate| {
        let (word, tone) = match gate.verdict {
            Verdict::Passed => ("passed", Tone::Good),
            Verdict::Failed => ("failed", Tone::Bad),
            Verdict::Skipped => ("skipped", Tone::Quiet),
        };
        vec![Cell::text(word).toned(tone), Cell::text(&gate.message)]
    });
    Table::new("Gates", &["Verdict", "Gate"], rows)
}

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
    let rows = counts.into_iter().filter_map(|(name, count)| {
        let count = count.filter(|count| *count > 0)?;
        let each = work.attempts.filter(|attempts| *attempts > 0).map(|attempts| count as f64 / attempts as f64);
        Some(vec![Cell::text(name), Cell::count(count), Cell::number(each)])
    });
    Table::new("kube-scheduler's work", &["", "Count", "Per attempt"], rows)
}

/// Every metric of a few cases. Of many, the deciding ones, with the worst cases first.
pub(super) fn comparison(comparison: &Comparison) -> Table {
    const FEW: usize = 3;
    let mut cases: Vec<&CaseComparison> = comparison.cases.iter().collect();
    cases.arrange_by_key(|case| std::cmp::Reverse(case.verdict()));
    let shown = |metric: &&MetricComparison| metric.decides || cases.len() <= FEW;
    let changes = cases.iter().flat_map(|case| case.deciding()).map(|metric| metric.change);
    let ends = changes.filter_map(|change| change.interval).flat_map(|(low, high)| [low.abs(), high.abs()]);
    let reach = ends.fold(0.01, f64::max).min(1.0).max(comparison.tolerance * 2.0) * 1.1;
    let mut rows = Vec::new();
    for case in &cases {
        for metric in case.metrics.iter().filter(shown) {
            let name = Cell::text(if cases.len() > 1 { &case.name } else { "" });
            rows.push([vec![name], change_cells(metric, comparison.tolerance, reach)].concat());
        }
    }
    let sides = |case: &CaseComparison| (case.baseline_name.clone(), case.candidate_name.clone());
    let (before, after) = match cases.first().map(|case| sides(case)) {
        Some(first) if cases.iter().all(|case| sides(case) == first) => first,
        Some((before, _)) => (before, "candidate".to_owned()),
        None => Default::default(),
    };
    let (before, after) = (text::one_line(&before), text::one_line(&after));
    let clock = text::common_clock(cases.iter().flat_map(|case| [case.baseline.first(), case.candidate.first()]));
    let title = format!("{after} against {before} ({clock}; tolerance {})", text::tolerance(comparison.tolerance));
    Table::new(title, &["Run", "Metric", "Verdict", "Change", "95% interval", &before, &after], rows)
        .without_empty_columns()
}

fn change_cells(metric: &MetricComparison, tolerance: f64, reach: f64) -> Vec<Cell> {
    let change = metric.change;
    let (word, tone) = summary::outcome(change.verdict);
    let (verdict, tone) = match (change.verdict, change.repeats_needed) {
        _ if !metric.decides => (format!("({word})"), Tone::Quiet),
        (Outcome::Inconclusive, Some(repeats)) => (format!("{word}: try {repeats} repeats"), tone),
        (Outcome::Inconclusive, None) => (format!("{word}: needs over {MOST_REPEATS} repeats"), tone),
        _ => (word.to_owned(), tone),
    };
    let across = |relative: f64| (50.0 + 50.0 * (relative / reach).clamp(-1.0, 1.0)).round() as i32;
    let mark = |(low, high)| {
        let (low, estimate, high) = (across(low), across(change.estimate), across(high));
        IntervalMark { low, estimate, high, tolerance: across(tolerance) - 50, tone }
    };
    let interval = change
        .interval
        .map_or("too few runs".to_owned(), |(low, high)| format!("{} to {}", text::change(low), text::change(high)));
    let value = |value| Cell::figure(value, |value| show_metric(&metric.metric, value));
    vec![
        Cell::text(&metric.metric).toned(if metric.decides { Tone::Plain } else { Tone::Quiet }),
        Cell::text(verdict).toned(tone),
        Cell::figure(Some(change.estimate), text::change),
        Cell { interval: change.interval.map(mark), ..Cell::text(interval) },
        value(metric.baseline),
        value(metric.candidate),
    ]
}

/// How the table of `comparison` is to be read.
pub(super) fn comparison_notes(comparison: &Comparison) -> Vec<&'static str> {
    let methods = [
        (Method::Exact, "With one simulated run a side, a change is exact for that seed; add --repeat to try others."),
        (Method::Paired, "Runs are paired by seed; the interval is Student's, on the pairs' ratios."),
        (Method::Welch, "Each run is one sample; the interval is Welch's, on the ratio of the geometric means."),
    ];
    let used = methods.into_iter().filter(|(method, _)| comparison.cases.iter().any(|case| case.method == *method));
    let rule = "A regression has its whole interval beyond the tolerance. Verdicts in brackets decide nothing.";
    used.map(|(_, note)| note).chain((!comparison.cases.is_empty()).then_some(rule)).collect()
}
