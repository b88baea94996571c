//! Refuses, before the run, a workload that would reach the limit on pods or nodes only after
//! hours.

use super::op::{Op, Pace, Task, Work};
use super::source::Source;
use super::workload::Workload;
use crate::base::limits::{MAX_CHURNED_NODES, MAX_PODS};
use crate::input::{Faults, Place};

/// Reports an error if the steps, or churn in the background, would exceed a limit.
pub(super) fn check(workload: &Workload, scenario: &Place, faults: &mut Faults) {
    let pods = workload.expected_pods;
    let problem = format_args!("the steps create {pods} pods; the limit is {MAX_PODS} in a run");
    faults.require(pods <= MAX_PODS, scenario, problem);
    let mut seconds_of_later_ops = 0.0;
    for op in workload.ops.iter().rev() {
        if let Op::Run {
            task,
            in_background: true,
        } = op
        {
            faults.at(scenario, check_churn(task, seconds_of_later_ops));
        }
        seconds_of_later_ops += min_seconds(op);
    }
}

/// Checks a background task, which goes on for the `seconds` that the later ops take.
fn check_churn(task: &Task, seconds: f64) -> Result<(), String> {
    let changes_per_turn = match &task.work {
        Work::Replace { count, .. } => *count as usize,
        Work::Cycle { sources, .. } => sources.len(),
        _ => return Ok(()),
    };
    let limit = match &task.work {
        Work::Replace {
            source: Source::Nodes(_),
            ..
        } => MAX_CHURNED_NODES,
        _ => MAX_PODS,
    };
    let Pace::Even { per_second, .. } = task.pace else {
        return Ok(());
    };
    let turns = (seconds * per_second).min(task.count.unwrap_or(u64::MAX) as f64);
    let changes = turns * changes_per_turn.max(1) as f64;
    if changes <= limit as f64 {
        return Ok(());
    }
    Err(format!(
        "churn would make {changes:.0} changes in the {seconds:.0} seconds that the later steps \
         take; the limit is {limit}, so slow it or shorten them"
    ))
}

/// Returns how long an op (plan instruction) blocks the next one, however fast the scheduler is.
fn min_seconds(op: &Op) -> f64 {
    match op {
        Op::Sleep(duration) | Op::Repeat { duration, .. } => duration.seconds(),
        Op::Run {
            task,
            in_background: false,
        } => min_task_seconds(task),
        _ => 0.0,
    }
}

fn min_task_seconds(task: &Task) -> f64 {
    // The other kinds of work may have fewer repetitions than their count.
    let (Work::Create(_) | Work::CreateJobs(_) | Work::Replace { .. } | Work::Update(_)) =
        task.work
    else {
        return 0.0;
    };
    let gaps = task.count.unwrap_or(0).saturating_sub(1) as f64;
    match task.pace {
        Pace::AtOnce => 0.0,
        Pace::Even { per_second, .. } | Pace::Poisson { per_second } => gaps / per_second,
        Pace::Ramp { from, to, .. } => gaps / from.max(to),
    }
}
