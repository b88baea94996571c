//! The blocks (cards on the HTML page) that only a run against a real scheduler has: the
//! scheduler's own metrics, what each process used, and the API requests.

use super::view::Block;
use crate::analysis::{show_number, time_by_plugin};
use crate::report::table::{Cell, Table};
use crate::report::{run_tables, text};
use crate::results::WorkFigures;
use crate::results::live::{LiveRecord, SchedulerMetrics, Timing};

pub(super) fn blocks(live: &LiveRecord, work: &WorkFigures) -> Vec<Block> {
    let mut blocks = Vec::new();
    if let Some(metrics) = &live.scheduler {
        blocks.extend([
            timings("Extension point", &metrics.extension_points),
            plugin_shares(metrics, work),
            timings("Attempt", &metrics.attempts),
            timings("Rate limiter", &metrics.rate_limiter),
            Block::table(queues(metrics)),
        ]);
    }
    blocks.push(Block::table(run_tables::processes(live)));
    blocks.push(Block::table(harness(live)));
    blocks.push(api_requests(live));
    blocks
}

fn api_requests(live: &LiveRecord) -> Block {
    let mut bars = Vec::new();
    for served in &live.requests {
        let label = format!("{} {}", served.verb, served.resource);
        bars.push((label, served.count as f64));
    }
    let total = bars.iter().map(|(_, count)| count).sum();
    Block::bars("API requests in the whole run", bars, total, show_number)
}

/// Returns how many pods entered each of the scheduler's queues, and how many were left there.
fn queues(metrics: &SchedulerMetrics) -> Table {
    let kinds = [
        ("entered", &metrics.queue_incoming),
        ("left in", &metrics.queue_pending),
    ];
    let mut rows = Vec::new();
    for (verb, tallies) in kinds {
        for tally in tallies.iter().filter(|tally| tally.count > 0) {
            let label = format!("{verb} {}", tally.name);
            rows.push(vec![Cell::text(label), Cell::count(tally.count)]);
        }
    }
    Table::new("The scheduler's queues", &["Pods that", "Count"], rows)
}

/// Returns bars for the time of each plugin, and for the phases whose time cannot be divided.
fn plugin_shares(metrics: &SchedulerMetrics, work: &WorkFigures) -> Block {
    let time = time_by_plugin(metrics, work);
    let mut bars = Vec::new();
    for (plugin, sampled) in &time.plugins {
        let samples = text::counted(sampled.samples, "sample");
        bars.push((format!("{plugin} ({samples})"), sampled.seconds));
    }
    for (phase, sampled) in &time.unattributed {
        let samples = text::counted(sampled.samples, "sample");
        let label = format!("{phase}, not shared out ({samples})");
        bars.push((label, sampled.seconds));
    }
    let total = bars.iter().map(|(_, seconds)| seconds).sum();
    let show = |seconds| text::time_and_share(seconds, total);
    Block::bars("Where time went, by plugin (real time)", bars, total, show).with_note(
        "Each phase's exact total, which includes the framework's own time, is shared out by the \
         timings of its plugins that the scheduler kept. A phase with too few or too uneven \
         samples stays whole, and is no part of any plugin's bar. Binding is left out.",
    )
}

/// Returns a table of some of the scheduler's histograms. `subject` says what each of them times.
fn timings(subject: &str, timings: &[Timing]) -> Block {
    let mut rows = Vec::new();
    for timing in timings.iter().filter(|timing| timing.count > 0) {
        rows.push(vec![
            Cell::text(&timing.name),
            Cell::count(timing.count),
            Cell::time(Some(timing.total)),
            Cell::time(Some(timing.mean)),
            Cell::time(timing.p99),
        ]);
    }
    let title = format!("{subject} times (real time)");
    let table = Table::new(title, &[subject, "Count", "Total", "Mean", "p99"], rows);
    Block::table(table).with_note("From the scheduler's own metrics, whose buckets make p99 rough.")
}

/// Returns the facts about schedbench's own part in the run: its API client and the files it wrote.
fn harness(live: &LiveRecord) -> Table {
    let mut rows = vec![vec![
        Cell::term("First bind, with the programs' start-up (real time)"),
        Cell::time(live.first_bind),
    ]];
    let counts = [
        ("Our API requests", live.client.requests),
        ("Throttled", live.client.throttled),
        ("Watch restarts", live.client.watch_restarts),
        ("Relists", live.client.relists),
    ];
    for (name, count) in counts {
        if count > 0 {
            rows.push(vec![Cell::text(name), Cell::count(count)]);
        }
    }
    for path in &live.profiles {
        rows.push(vec![Cell::text("Profile"), Cell::text(path)]);
    }
    if let Some(path) = &live.log {
        rows.push(vec![Cell::text("The scheduler's log"), Cell::text(path)]);
    }
    Table::new("The harness", &["", "Value"], rows)
}
