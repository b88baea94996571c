//! Records what became of each workload that owns pods, and sums that up for the run.

use crate::base::Moment;
use crate::results::{AvailabilityRecord, RunRecord, WorkloadRecord};
use crate::scenario::{OwnerReport, Script};

/// Fills in the workloads of `run`, which ended at `ended`, and their availability.
pub(crate) fn record_workloads(script: &Script<'_>, ended: Moment, run: &mut RunRecord) {
    for report in script.owner_reports(ended) {
        let group = script.group_name(report.state.owner.group);
        let workload = workload_record(&report, group, ended);
        // A Job is meant to end, and a DaemonSet's pods go with their nodes.
        if report.is_service {
            add_to(run.availability.get_or_insert_default(), &workload);
        }
        run.workloads.push(workload);
    }
}

fn workload_record(report: &OwnerReport<'_>, group: &str, ended: Moment) -> WorkloadRecord {
    let state = report.state;
    let history = &state.history;
    let lacks_every_pod = state.replicas > 0 && state.ready == 0;
    WorkloadRecord {
        name: state.owner.name.clone(),
        kind: state.owner.kind.clone(),
        group: group.to_owned(),
        replicas: state.replicas.into(),
        bound: report.bound.into(),
        pending: (state.active - report.bound).into(),
        ready: state.ready.into(),
        disrupted: state.disrupted,
        finished: state.finished,
        failed: state.has_failed,
        fewest_ready: history
            .fewest
            .unwrap_or(state.ready)
            .min(state.ready)
            .into(),
        went_down: report.is_service && (history.went_down || lacks_every_pod),
        recovery_time: history.longest_recovery(ended).seconds(),
        recovered: !history.is_recovering() && !state.has_failed,
        time_below_budget: report.budget.map(|budget| budget.time_below.seconds()),
        ended_below_budget: report.budget.is_some_and(|budget| budget.is_below),
        zones: report.zones.map(|zones| zones as u64),
        in_one_zone: report.zones.map(|zones| zones == 1),
    }
}

fn add_to(all: &mut AvailabilityRecord, workload: &WorkloadRecord) {
    all.workloads += 1;
    all.workloads_down += u64::from(workload.went_down);
    all.workloads_not_recovered += u64::from(!workload.recovered);
    all.workloads_below_budget += u64::from(workload.ended_below_budget);
    all.recovery_time = all.recovery_time.max(workload.recovery_time);
    if let Some(time) = workload.time_below_budget {
        all.time_below_budget = Some(all.time_below_budget.unwrap_or(0.0).max(time));
    }
    if let Some(is_in_one_zone) = workload.in_one_zone {
        // A single replica cannot be anywhere else.
        let could_spread = workload.replicas > 1;
        *all.workloads_in_one_zone.get_or_insert(0) += u64::from(is_in_one_zone && could_spread);
    }
}
