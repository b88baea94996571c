//! Says what became of a run's workloads, and of the pods that no workload replaces.

use std::cmp::Reverse;

use super::table::{Cell, Table, Tone};
use super::text;
use crate::analysis::Case;
use crate::results::{AvailabilityRecord, LostPods, RunRecord, WorkloadRecord};

/// Returns a row for each workload that lost or lacks pods, worst first.
pub(super) fn troubled(run: &RunRecord, max_rows: usize) -> Table {
    let workloads = run
        .workloads
        .iter()
        .filter(|workload| is_troubled(workload));
    table(
        "Workloads that lost or lack pods",
        workloads.collect(),
        max_rows,
    )
}

/// Returns a row for each workload, worst first.
pub(super) fn all(run: &RunRecord, max_rows: usize) -> Table {
    table("Workloads", run.workloads.iter().collect(), max_rows)
}

fn is_troubled(workload: &WorkloadRecord) -> bool {
    workload.disrupted > 0
        || workload.recovery_time > 0.0
        || workload.pending > 0
        || workload.went_down
        || workload.ended_below_budget
        || !workload.recovered
}

fn table(title: &str, mut workloads: Vec<&WorkloadRecord>, max_rows: usize) -> Table {
    workloads.sort_by_key(|workload| {
        Reverse((
            workload.went_down,
            workload.pending,
            !workload.recovered,
            workload.disrupted,
        ))
    });
    let mut title = title.to_owned();
    if workloads.len() > max_rows {
        title += &format!(" (results.json has {} more)", workloads.len() - max_rows);
    }
    let header = [
        "Workload",
        "Kind",
        "Wants",
        "Ready",
        "Pending",
        "Disrupted",
        "Finished",
        "Fewest ready",
        "Recovery",
        "Below budget",
        "Zones",
    ];
    let rows = workloads.into_iter().take(max_rows).map(row);
    Table::new(title, &header, rows).without_empty_columns()
}

fn row(workload: &WorkloadRecord) -> Vec<Cell> {
    let if_any = |count: u64| Cell::number((count > 0).then_some(count as f64));
    let mut fewest_ready = Cell::count(workload.fewest_ready);
    if workload.went_down {
        fewest_ready = fewest_ready.with_tone(Tone::Bad);
    }
    let has_had_recovery = workload.recovery_time > 0.0 || !workload.recovered;
    vec![
        Cell::text(&workload.name),
        Cell::text(&workload.kind),
        Cell::count(workload.replicas),
        Cell::count(workload.ready),
        Cell::count(workload.pending).highlight_if_positive(),
        if_any(workload.disrupted),
        if_any(workload.finished),
        fewest_ready,
        time_cell(
            has_had_recovery.then_some(workload.recovery_time),
            workload.recovered,
            "never",
        ),
        time_cell(
            workload.time_below_budget,
            !workload.ended_below_budget,
            "to the end",
        ),
        Cell::number(workload.zones.map(|zones| zones as f64)),
    ]
}

/// Returns a cell with a time, or with the `words` if that time had not ended when the run did.
fn time_cell(seconds: Option<f64>, has_ended: bool, words: &str) -> Cell {
    if has_ended {
        Cell::time(seconds)
    } else {
        Cell::figure(seconds, |_| words.to_owned()).with_tone(Tone::Bad)
    }
}

/// The headings of the cells that [`overview_cells`] returns.
pub(super) const OVERVIEW_COLUMNS: [&str; 2] = ["Workloads down", "Recovery"];

/// Returns the worst of a case's repeats. The cells are empty if no workload lost a pod.
pub(super) fn overview_cells(case: &Case) -> [Cell; 2] {
    let records = || case.runs.iter().filter_map(|run| run.availability.as_ref());
    let has_recovered = records().all(|all| all.workloads_not_recovered == 0);
    let longest = records().map(|all| all.recovery_time).fold(0.0, f64::max);
    let down = records().map(|all| all.workloads_down).max().unwrap_or(0);
    let has_lost_pods = longest > 0.0 || !has_recovered;
    [
        Cell::number((has_lost_pods || down > 0).then_some(down as f64)).highlight_if_positive(),
        time_cell(has_lost_pods.then_some(longest), has_recovered, "never"),
    ]
}

/// Sums up the workloads in one line, which is empty if nothing happened to any.
pub(super) fn availability(all: &AvailabilityRecord) -> String {
    let mut parts = Vec::new();
    let of_all = |count: u64| format!("{} of {}", text::count(count), text::count(all.workloads));
    if all.workloads_down > 0 {
        parts.push(format!(
            "{} had no ready pod for a time",
            of_all(all.workloads_down)
        ));
    }
    if all.workloads_not_recovered > 0 {
        parts.push(format!(
            "{} did not recover",
            of_all(all.workloads_not_recovered)
        ));
    } else if all.recovery_time > 0.0 {
        parts.push(format!(
            "the longest recovery took {}",
            text::time(all.recovery_time)
        ));
    }
    if all.workloads_below_budget > 0 {
        parts.push(format!(
            "{} ended below a disruption budget",
            of_all(all.workloads_below_budget)
        ));
    } else if let Some(time) = all.time_below_budget.filter(|time| *time > 0.0) {
        parts.push(format!(
            "a disruption budget was broken for {}",
            text::time(time)
        ));
    }
    parts.join(", ")
}

/// Says how many pods were lost and to what. The line is empty if none was.
pub(super) fn lost_pods(lost: &LostPods) -> String {
    let causes = [
        (lost.preempted, "preemption"),
        (lost.drained, "a drain"),
        (lost.tainted, "a NoExecute taint"),
        (lost.node_deleted, "a deleted node"),
    ];
    let mut parts = Vec::new();
    for (count, cause) in causes {
        if count > 0 {
            parts.push(format!("{} to {cause}", text::count(count)));
        }
    }
    if parts.is_empty() {
        return String::new();
    }
    format!(
        "{} without an owner: {}",
        text::counted(lost.total, "pod"),
        parts.join(", ")
    )
}
