//! Checks of a plan that depend on how it will be run. They are made before any run starts.
//!
//! A *plan* is a checked scenario, a *target* is the simulated or real scheduler that it runs
//! against, and a *gate* is a pass/fail bound on a metric.

use crate::analysis::{Metric, PlannedRun, Unit};
use crate::base::{Error, ErrorKind, Result, Verb};
use crate::input::Faults;
use crate::results::TargetKind;
use crate::scenario::Plan;

/// Checks that each gate's metric exists on the targets that the gate is for, and that only times
/// have durations as bounds. A gate that names no targets is checked for `own_target`.
pub(super) fn check_gates(plan: &Plan, own_target: TargetKind, faults: &mut Faults) {
    for (gate, place) in &plan.gates {
        let Some(metric) = faults.at(&place.key("metric"), Metric::parse(&gate.metric)) else {
            continue;
        };
        let targets = if gate.targets.is_empty() {
            std::slice::from_ref(&own_target)
        } else {
            &gate.targets
        };
        for target in targets {
            let checked = check_metric(plan, *target, &metric);
            faults.at(&place.key("metric"), checked);
        }
        faults.require(
            !gate.has_duration || metric.unit() == Unit::Seconds,
            place,
            format_args!("a bound is a duration, but {metric} is no time; write a plain number"),
        );
    }
}

/// Refuses extenders that would be told to bind a snapshot's pods. Even a port on loopback may be
/// forwarded to a real cluster's extender, which would find pods of those names there.
pub(super) fn refuse_binds_of_snapshot_pods(plan: &Plan, faults: &mut Faults) {
    for extender in &plan.config.extenders {
        if extender.has(Verb::Bind) {
            faults.require(
                !plan.workload.has_snapshot,
                &extender.place.key("bindVerb"),
                "the extender would be told to bind the snapshot's pods, which have the names of \
                 real ones; remove this verb, or pass --allow-remote-extenders if the extender \
                 cannot reach their cluster",
            );
        }
    }
}

/// Checks that the plan's runs on `target` can have a value for `metric`. An error names the fix.
pub(crate) fn check_metric(plan: &Plan, target: TargetKind, metric: &Metric) -> Result<(), String> {
    let workload = &plan.workload;
    let mut extenders = Vec::new();
    for extender in plan.extenders() {
        let verbs = extender.verbs.iter().map(|(verb, _)| *verb).collect();
        extenders.push((extender.name.as_str(), verbs));
    }
    let owners = workload.owners.iter().filter(|owner| owner.is_real());
    let run = PlannedRun {
        target,
        scheduler: plan.scheduler.as_deref(),
        windows: workload.windows.iter().map(String::as_str).collect(),
        groups: workload.pod_groups.iter().map(String::as_str).collect(),
        measured_groups: workload.measured_groups(),
        workloads: owners.map(|owner| owner.name.as_str()).collect(),
        job_groups: workload
            .job_groups
            .iter()
            .map(|group| workload.pod_groups[group.index()].as_str())
            .collect(),
        extenders,
    };
    run.check_metric(metric)
}

/// Refuses a plan that enables a user's plugin on any target but the simulation.
pub(super) fn refuse_user_plugins(plan: &Plan, target: TargetKind) -> Result<()> {
    if target == TargetKind::Sim {
        return Ok(());
    }
    let Some(plugin) = plan.config.user_plugin() else {
        return Ok(());
    };
    let message = format!(
        "the plugin {plugin} is written in Rust, which the target `{}` cannot load; run on `sim`, \
         or disable it",
        target.name()
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}
