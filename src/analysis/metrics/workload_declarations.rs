//! Declares the figures of a run's workloads, in the way that `declarations` describes.

use super::properties::Direction::{Higher, Lower};
use super::properties::Period::WholeRun;
use super::properties::{List, Topic};
use super::tree::{Entry, MaybeInfinite, figure, list, part};
use crate::analysis::units::Unit::{Count, Seconds};
use crate::results::{AvailabilityRecord, LostPods, WorkloadRecord};

pub(super) fn workloads(records: &[WorkloadRecord]) -> Entry {
    let items = records.iter().map(|record| (&record.name, record));
    list("workloads", List::Workloads, items, workload)
        .about(Topic::Workloads)
        .over(WholeRun)
}

fn workload(name: &str, record: &WorkloadRecord) -> Entry {
    let entries = [
        figure("replicas", Count, Higher, record.replicas),
        figure("bound", Count, Higher, record.bound),
        figure("pending", Count, Lower, record.pending),
        figure("ready", Count, Higher, record.ready),
        figure("disrupted", Count, Lower, record.disrupted),
        figure("finished", Count, Higher, record.finished),
        figure("failed", Count, Lower, record.failed),
        figure("fewestReady", Count, Higher, record.fewest_ready),
        figure("wentDown", Count, Lower, record.went_down),
        time("recoveryTime", Some(record.recovery_time), record.recovered),
        figure("recovered", Count, Higher, record.recovered),
        time(
            "timeBelowBudget",
            record.time_below_budget,
            !record.ended_below_budget,
        ),
        figure("endedBelowBudget", Count, Lower, record.ended_below_budget),
        figure("zones", Count, Higher, record.zones),
        figure("inOneZone", Count, Lower, record.in_one_zone),
    ];
    part(name, entries)
}

pub(super) fn availability(record: &AvailabilityRecord) -> Entry {
    let entries = [
        figure("workloads", Count, Higher, record.workloads),
        figure("workloadsDown", Count, Lower, record.workloads_down),
        figure(
            "workloadsNotRecovered",
            Count,
            Lower,
            record.workloads_not_recovered,
        ),
        figure(
            "workloadsBelowBudget",
            Count,
            Lower,
            record.workloads_below_budget,
        ),
        figure(
            "workloadsInOneZone",
            Count,
            Lower,
            record.workloads_in_one_zone,
        ),
        time(
            "recoveryTime",
            Some(record.recovery_time),
            record.workloads_not_recovered == 0,
        ),
        time(
            "timeBelowBudget",
            record.time_below_budget,
            record.workloads_below_budget == 0,
        ),
    ];
    part("availability", entries)
        .about(Topic::Workloads)
        .over(WholeRun)
}

/// Declares a time that is infinite unless it had ended when the run did. The stored time would
/// otherwise let a short run pass for a quick recovery.
fn time(name: &str, seconds: Option<f64>, has_ended: bool) -> Entry {
    let seconds = seconds.map(|seconds| if has_ended { seconds } else { f64::INFINITY });
    figure(name, Seconds, Lower, MaybeInfinite(seconds))
}

pub(super) fn lost_pods(lost: &LostPods) -> Entry {
    let entries = [
        figure("total", Count, Lower, lost.total),
        figure("preempted", Count, Lower, lost.preempted),
        figure("drained", Count, Lower, lost.drained),
        figure("tainted", Count, Lower, lost.tainted),
        figure("nodeDeleted", Count, Lower, lost.node_deleted),
    ];
    part("lostPods", entries)
        .about(Topic::Placement)
        .over(WholeRun)
}
