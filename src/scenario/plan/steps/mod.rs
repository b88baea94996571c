//! Lowers (translates) a scenario's steps into ops, the instructions that a run executes. This file
//! walks the steps, [`Lowering`] is the state carried from one to the next, and the files beside it
//! each translate one or two kinds of step.

mod apply;
mod changes;
mod churn;
mod create;
mod disruptions;
mod fields;
mod jobs;
mod listed;
mod lowering;
mod nodes;
mod pods;
mod revisions;
mod rolling_update;
mod snapshot;
mod trace;
mod waits;
mod windows;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use self::lowering::Lowering;
use super::op::{Op, WaitFor};
use super::workload::Workload;
use crate::input::{Faults, Place};
use crate::scenario::Scenario;
use crate::scenario::spec::{StepSpec, WindowSpec};

/// Adds the ops of all steps to `workload`. `profiles` has the `schedulerName` of each profile in
/// the scheduler config.
pub(super) fn lower(
    scenario: &Scenario,
    profiles: Vec<String>,
    workload: &mut Workload,
    faults: &mut Faults,
) {
    let place = scenario.place.key("steps");
    let all_steps = with_nested_steps(&scenario.spec.steps);
    faults.require(
        !all_steps.is_empty(),
        &place,
        "add at least one step, such as `nodes` or `pods`",
    );
    let some_step_is_measured = all_steps.iter().any(|step| asks_to_be_measured(step));
    let mut lowering = Lowering {
        measures_all: workload.windows.is_empty() && !some_step_is_measured,
        pod_group_names: all_steps
            .iter()
            .filter_map(|step| pod_group_name(step))
            .collect(),
        pod_groups: IndexMap::new(),
        node_groups: IndexMap::new(),
        rolled_groups: all_steps
            .iter()
            .filter_map(|step| rolled_group(step))
            .collect(),
        applied_workloads: FxHashMap::default(),
        applied_objects: FxHashMap::default(),
        unstarted_workloads: FxHashSet::default(),
        listed_claims: FxHashSet::default(),
        quotas: IndexMap::new(),
        min_replicas: FxHashMap::default(),
        profiles,
        open_window: None,
        is_within_window_step: false,
        longest_timeout: Default::default(),
        folder: &scenario.folder,
        workload,
        faults,
    };
    lowering.measure_owned_pods_as_usual();
    lowering.steps(&scenario.spec.steps, &place);
    lowering.finish(&place);
}

/// Returns the steps together with those nested in `window` steps.
fn with_nested_steps(steps: &[StepSpec]) -> Vec<&StepSpec> {
    let mut all = Vec::new();
    for step in steps {
        all.push(step);
        if let StepSpec::Window(window) = step {
            all.extend(with_nested_steps(&window.steps));
        }
    }
    all
}

fn asks_to_be_measured(step: &StepSpec) -> bool {
    let measure = match step {
        StepSpec::Pods(spec) => spec.measure,
        StepSpec::Jobs(spec) => spec.measure,
        StepSpec::Snapshot(spec) => spec.measure,
        StepSpec::Drain(spec) => spec.measure,
        StepSpec::Outage(spec) => spec.measure,
        StepSpec::Create(written) => written["measure"].as_bool(),
        StepSpec::Trace(spec) => spec.measure,
        StepSpec::Churn(spec) => spec.measure,
        StepSpec::RollingUpdate(spec) => spec.measure,
        StepSpec::Window(_) => Some(true),
        _ => None,
    };
    measure == Some(true)
}

/// Returns the name of the step's pod group, if affinity terms can refer to that group.
fn pod_group_name(step: &StepSpec) -> Option<String> {
    match step {
        StepSpec::Pods(spec) => Some(spec.name.clone()),
        StepSpec::Jobs(spec) => Some(spec.name.clone()),
        StepSpec::Trace(spec) => Some(spec.name.clone()),
        _ => None,
    }
}

fn rolled_group(step: &StepSpec) -> Option<String> {
    match step {
        StepSpec::RollingUpdate(spec) => Some(spec.pods.clone()),
        _ => None,
    }
}

impl Lowering<'_> {
    /// Lowers each step in turn. An error in one step does not keep the next from being checked.
    fn steps(&mut self, steps: &[StepSpec], list_place: &Place) {
        for (place, step) in list_place.each(steps) {
            match step {
                StepSpec::Nodes(spec) => self.nodes(spec, &place.key("nodes")),
                StepSpec::Pods(spec) => self.pods(spec, &place.key("pods")),
                StepSpec::Jobs(spec) => self.jobs(spec, &place.key("jobs")),
                StepSpec::Snapshot(spec) => self.snapshot(spec, &place.key("snapshot")),
                StepSpec::Drain(spec) => self.drain(spec, &place.key("drain")),
                StepSpec::Outage(spec) => self.outage(spec, &place.key("outage")),
                StepSpec::Trace(spec) => self.trace(spec, &place.key("trace")),
                StepSpec::Create(written) => self.create(written, &place.key("create")),
                StepSpec::Patch(spec) => self.patch(spec, &place.key("patch")),
                StepSpec::Delete(spec) => self.delete(spec, &place.key("delete")),
                StepSpec::Barrier(spec) => self.barrier(spec, &place.key("barrier")),
                StepSpec::Sleep(duration) => self.sleep(duration, &place.key("sleep")),
                StepSpec::Churn(spec) => self.churn(spec, &place.key("churn")),
                StepSpec::RollingUpdate(spec) => {
                    self.rolling_update(spec, &place.key("rollingUpdate"))
                }
                StepSpec::Window(spec) => self.window(spec, &place.key("window")),
            };
        }
    }

    fn window(&mut self, spec: &WindowSpec, place: &Place) -> Option<()> {
        let first_op = self.begin_window_step(&spec.name, place)?;
        self.steps(&spec.steps, &place.key("steps"));
        self.end_window_step(first_op, place);
        Some(())
    }

    /// Adds the ops that end every scenario: endless churn stops, and the run waits until every pod
    /// is bound, gated or finally rejected, and every job that can end has ended.
    fn finish(&mut self, place: &Place) {
        self.workload.ops.push(Op::StopEndlessTasks);
        let mut wait = WaitFor::until_settled(self.all_pod_groups(), place);
        if !self.workload.job_groups.is_empty() {
            wait.awaits_ends_of_jobs = true;
            // A wait for gangs may last for its whole timeout, so the user has to be able to set it.
            wait.timeout = self.longest_timeout;
        }
        self.add_wait(wait);
        self.close_window();
    }
}
