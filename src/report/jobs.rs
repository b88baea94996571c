//! Says what became of a run's batch jobs.

use indexmap::{IndexMap, IndexSet};

use super::table::{Cell, Table};
use super::text;
use crate::analysis::{Case, Unit, show_number};
use crate::results::{JobFigures, RunRecord};

/// Sums up the jobs in one line.
pub(super) fn line(jobs: &JobFigures) -> String {
    let [started, created] = [jobs.started, jobs.created].map(text::count);
    let mut parts = vec![format!("{started} of {created} started")];
    if jobs.completed > 0 {
        parts.push(format!("{} completed", text::count(jobs.completed)));
    }
    if jobs.waiting > 0 {
        parts.push(format!("{} left waiting", text::count(jobs.waiting)));
    }
    if jobs.deadlocked > 0 {
        parts.push(format!("{} DEADLOCKED", text::count(jobs.deadlocked)));
    }
    if jobs.restarts > 0 {
        parts.push(text::counted(jobs.restarts, "restart"));
    }
    if let Some(rate) = jobs.per_second {
        parts.push(format!("{} jobs/s", show_number(rate)));
    }
    parts.join(", ")
}

/// Returns a row for each group of jobs. The waits are those of the jobs that started.
pub(super) fn groups(run: &RunRecord) -> Table {
    let header = [
        "Group",
        "Jobs",
        "Started",
        "Completed",
        "Left waiting",
        "Deadlocked",
        "Restarts",
        "Mean wait",
        "p50",
        "p99",
        "Max",
    ];
    let groups = run.jobs.iter().flat_map(|jobs| &jobs.groups);
    let rows = groups.map(|group| {
        let jobs = &group.figures;
        let wait = &jobs.wait.samples;
        vec![
            Cell::text(&group.name),
            Cell::count(jobs.created),
            Cell::count(jobs.started),
            Cell::count(jobs.completed),
            Cell::count(jobs.waiting),
            Cell::count(jobs.deadlocked).highlight_if_positive(),
            Cell::count(jobs.restarts),
            Cell::time(wait.mean),
            Cell::time(wait.p50),
            Cell::time(wait.p99),
            Cell::time(wait.max),
        ]
    });
    let title = format!(
        "Jobs, and the waits of those that started ({})",
        text::clock(run.clock)
    );
    Table::new(title, &header, rows)
}

/// Returns a row for each resource that jobs held to no purpose, unless that was only for the
/// moment that binds take.
pub(super) fn waste(run: &RunRecord) -> Table {
    const SECONDS_PER_HOUR: f64 = 3600.0;
    /// The binds of one gang land within this many seconds of each other.
    const NEGLIGIBLE_SECONDS_PER_POD: f64 = 1.0;

    let header = [
        "Resource",
        "Held while waiting, × hours",
        "Lost to restarts, × hours",
        "Held by deadlocked jobs",
    ];
    let mut rows = Vec::new();
    if let Some(jobs) = run.jobs.as_ref().map(|jobs| &jobs.all) {
        let pods = run.figures.measured.pods.scheduled as f64;
        let pod_seconds = jobs.held_while_waiting.get("pods").copied().unwrap_or(0.0);
        let mut lists = vec![&jobs.lost_to_restarts, &jobs.held_by_deadlocked];
        if pod_seconds > pods * NEGLIGIBLE_SECONDS_PER_POD {
            lists.push(&jobs.held_while_waiting);
        }
        let resources: IndexSet<&String> = lists.into_iter().flat_map(IndexMap::keys).collect();
        for resource in resources {
            let show = |amount| Unit::of_resource(resource).show(amount);
            let in_hours = |amounts: &IndexMap<String, f64>| {
                let amount = amounts.get(resource);
                Cell::figure(amount.map(|amount| amount / SECONDS_PER_HOUR), show)
            };
            rows.push(vec![
                Cell::text(resource),
                in_hours(&jobs.held_while_waiting),
                in_hours(&jobs.lost_to_restarts),
                Cell::figure(jobs.held_by_deadlocked.get(resource).copied(), show),
            ]);
        }
    }
    Table::new("What jobs held to no purpose", &header, rows).without_empty_columns()
}

/// The headings of the cells that [`overview_cells`] returns.
pub(super) const OVERVIEW_COLUMNS: [&str; 3] = ["Jobs started", "Deadlocked", "Mean job wait"];

/// Returns the medians of a case's repeats. The cells are empty if it has no jobs.
pub(super) fn overview_cells(case: &Case) -> [Cell; 3] {
    let median = |figure: fn(&JobFigures) -> Option<f64>| {
        let spread = case.spread(|run| figure(&run.jobs.as_ref()?.all));
        spread.map(|spread| spread.median)
    };
    [
        Cell::number(median(|jobs| Some(jobs.started as f64))),
        Cell::number(median(|jobs| Some(jobs.deadlocked as f64))).highlight_if_positive(),
        Cell::time(median(|jobs| jobs.wait.samples.mean)),
    ]
}
