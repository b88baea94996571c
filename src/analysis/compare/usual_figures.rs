//! Chooses the metrics that a comparison shows by default.

use indexmap::IndexMap;

use super::comparable::Comparability;
use super::row::Subject;
use super::samples::Samples;
use crate::results::{Clock, RunRecord, TimeKind};

/// The speed metrics that decide the verdict unless the user names others.
pub(super) const DECIDING_SPEED: [&str; 3] = [
    "throughput.whileBacklogged",
    "throughput.overall",
    "latency.p99",
];
/// The metrics that decide the verdict on jobs, unless the user names others.
const DECIDING_OF_JOBS: [&str; 6] = [
    "jobs.started",
    "jobs.completed",
    "jobs.waiting",
    "jobs.deadlocked",
    "jobs.wait.p50",
    "jobs.wait.p99",
];
const MORE_OF_JOBS: [&str; 2] = ["jobs.restarts", "jobs.perSecond"];
const WORK: [&str; 3] = ["work.attempts", "work.nodesFiltered", "work.nodesScored"];
/// With more workloads than this, a comparison shows only their sums.
const MAX_WORKLOADS_SHOWN: usize = 20;
/// The phases of binding. They run concurrently with later scheduling cycles, so they are no part
/// of a run's `timeSpent`.
const BINDING: [&str; 2] = [
    "live.scheduler.extensionPoints.PreBind.total",
    "live.scheduler.extensionPoints.Bind.total",
];

/// Returns the metrics that are compared without being named, in the order of their rows.
pub(super) fn usual_figures(
    samples: &Samples,
    comparability: &Comparability,
) -> IndexMap<String, Subject> {
    let pods_bound = if comparability.has_same_pods() {
        "pods.scheduled"
    } else {
        "pods.scheduledShare"
    };
    let mut figures = IndexMap::new();
    let mut add = |subject: Subject, names: &[&str]| {
        for name in names {
            figures.insert((*name).to_owned(), subject);
        }
    };
    // Half of a job is worth nothing, so figures that count its pods must not decide.
    let example = samples.baseline[0];
    let has_jobs = samples.all_runs().all(|run| run.jobs.is_some());
    let mut groups = example.groups.iter();
    let measures_only_jobs = has_jobs && groups.all(|group| example.is_group_of_jobs(&group.name));
    let unless = |is_about_jobs, subject| {
        if is_about_jobs {
            Subject::Other
        } else {
            subject
        }
    };
    if has_jobs {
        add(Subject::Jobs, &DECIDING_OF_JOBS);
        add(Subject::Other, &MORE_OF_JOBS);
    }
    add(unless(measures_only_jobs, Subject::Speed), &DECIDING_SPEED);
    add(unless(has_jobs, Subject::Pods), &[pods_bound]);
    add(unless(measures_only_jobs, Subject::Speed), &["latency.p50"]);
    add(Subject::Cost, &["live.cpuSecondsPerPod"]);
    if has_one_scheduler(samples) {
        let scheduler = samples.baseline[0].provenance.scheduler_name();
        add(
            Subject::Cost,
            &[&format!("live.processes.{scheduler}.peakMemoryBytes")],
        );
    }
    add(Subject::Cost, &["live.requestsPerPod"]);
    for name in phase_metrics(samples) {
        add(Subject::Phase, &[&name]);
    }
    add(Subject::Other, &BINDING);
    // A short measured window that is far slower hardly moves the figures of the whole run, so each
    // window is compared by itself too.
    let windows = &samples.baseline[0].windows;
    if comparability.has_same_steps() && windows.len() > 1 {
        for window in windows {
            let name = format!("windows.{}.throughput.whileBacklogged", window.name);
            add(unless(measures_only_jobs, Subject::Window), &[&name]);
        }
    }
    add(Subject::Other, &WORK);
    for name in changed_metrics(samples, placement_figures) {
        add(unless(has_jobs, Subject::Placement), &[&name]);
    }
    // These move with the scheduler's speed too, so they are no sign of another placement.
    for name in changed_metrics(samples, figures_over_time) {
        add(Subject::Other, &[&name]);
    }
    figures
}

/// Returns the metric for the time of each phase and extender. A name appears once for each run
/// that has it.
fn phase_metrics(samples: &Samples) -> Vec<String> {
    // Phases cannot be compared if a side's results were trimmed and have none, if one side's are
    // modelled and the other's are real, or if they are those of different schedulers.
    let has_phases = |runs: &[&RunRecord]| runs.iter().any(|run| !run.time_spent.is_empty());
    let has_one_clock = samples.baseline[0].clock == samples.candidate[0].clock;
    if !has_phases(&samples.baseline)
        || !has_phases(&samples.candidate)
        || !has_one_clock
        || !has_one_scheduler(samples)
    {
        return Vec::new();
    }
    let mut names = Vec::new();
    for run in samples.all_runs() {
        for share in &run.time_spent {
            let is_only_sampled = share.kind == TimeKind::Plugin;
            // A simulated run has the extenders' time among its phases too.
            let is_counted_twice =
                share.kind == TimeKind::Extender && run.clock == Clock::Simulated;
            if !is_only_sampled && !is_counted_twice {
                names.push(format!("timeSpent.{}.seconds", share.name));
            }
        }
    }
    names
}

/// Returns those of `figures_of` that every run has, and that are not the same on both sides.
fn changed_metrics(
    samples: &Samples,
    figures_of: fn(&RunRecord) -> IndexMap<String, f64>,
) -> Vec<String> {
    let before: Vec<_> = samples.baseline.iter().copied().map(figures_of).collect();
    let after: Vec<_> = samples.candidate.iter().copied().map(figures_of).collect();
    let values = |side: &[IndexMap<String, f64>], name: &str| -> Option<Vec<f64>> {
        side.iter().map(|run| run.get(name).copied()).collect()
    };
    let mut changed = Vec::new();
    for name in before[0].keys() {
        if let Some(old_values) = values(&before, name)
            && let Some(new_values) = values(&after, name)
            && old_values != new_values
        {
            changed.push(name.clone());
        }
    }
    changed
}

/// Returns a run's figures of where its pods ended, by their names.
fn placement_figures(run: &RunRecord) -> IndexMap<String, f64> {
    let placement = &run.placement;
    let mut figures = IndexMap::new();
    if placement.nodes == 0 {
        return figures;
    }
    let availability = run.availability.as_ref();
    let counts = [
        ("placement.nodesInUse", Some(placement.nodes_in_use)),
        ("placement.pendingPods", Some(placement.pending_pods)),
        ("placement.victims", placement.victims),
        (
            "availability.workloadsDown",
            availability.map(|all| all.workloads_down),
        ),
        (
            "availability.workloadsNotRecovered",
            availability.map(|all| all.workloads_not_recovered),
        ),
        (
            "availability.workloadsInOneZone",
            availability.and_then(|all| all.workloads_in_one_zone),
        ),
    ];
    for (name, count) in counts {
        if let Some(count) = count {
            figures.insert(name.to_owned(), count as f64);
        }
    }
    for (key, skew) in &placement.skew {
        figures.insert(format!("placement.skew.{key}"), *skew as f64);
    }
    for (resource, share) in &placement.stranded {
        figures.insert(format!("placement.stranded.{resource}"), *share);
    }
    for (resource, share) in &placement.allocation {
        figures.insert(format!("placement.allocation.{resource}"), *share);
    }
    figures
}

/// Returns a run's figures of what happened before its end, by their names.
fn figures_over_time(run: &RunRecord) -> IndexMap<String, f64> {
    let mut figures = IndexMap::new();
    if let Some(all) = &run.availability {
        figures.insert("availability.recoveryTime".to_owned(), all.recovery_time);
        if let Some(time) = all.time_below_budget {
            figures.insert("availability.timeBelowBudget".to_owned(), time);
        }
    }
    if let Some(jobs) = &run.jobs {
        let lists = [
            ("heldWhileWaiting", &jobs.all.held_while_waiting),
            ("lostToRestarts", &jobs.all.lost_to_restarts),
            ("heldByDeadlocked", &jobs.all.held_by_deadlocked),
        ];
        for resource in run
            .placement
            .allocation
            .keys()
            .filter(|name| *name != "pods")
        {
            for (list, amounts) in lists {
                let amount = amounts.get(resource).copied().unwrap_or(0.0);
                figures.insert(format!("jobs.{list}.{resource}"), amount);
            }
        }
    }
    if run.workloads.len() <= MAX_WORKLOADS_SHOWN {
        for workload in &run.workloads {
            let name = format!("workloads.{}.fewestReady", workload.name);
            figures.insert(name, workload.fewest_ready as f64);
        }
    }
    if run.was_fuller_before_end() {
        for (name, usage) in &run.usage {
            figures.insert(format!("usage.{name}.mean"), usage.mean);
        }
    }
    figures
}

fn has_one_scheduler(samples: &Samples) -> bool {
    samples.baseline[0].provenance.scheduler == samples.candidate[0].provenance.scheduler
}
