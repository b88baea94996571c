//! Decides where among a plan's ops (instructions) windows open and close. A window is a span of
//! the run whose pods count in the results. At most one is open at a time, in one of three ways:
//!
//! - A `window` step has a window around its steps.
//! - A step with `measure: true` opens a window, which closes once its pods have been waited for.
//! - If no step asks to be measured, the window `all` lasts from the first pods to the end.

use std::collections::BTreeSet;

use super::lowering::{Lowering, check_new_name};
use crate::base::{GroupId, WindowId};
use crate::input::Place;
use crate::scenario::plan::op::{ControllerSpec, Op, WaitFor, Work};
use crate::scenario::plan::owner::OwnedPodsMeasured;

impl Lowering<'_> {
    /// Opens the window of a `window` step. Returns the index of the first op within it.
    pub(super) fn begin_window_step(&mut self, name: &str, step: &Place) -> Option<usize> {
        if self.is_within_window_step {
            self.faults
                .add(step, "windows cannot nest; move this one out");
            return None;
        }
        let windows = &self.workload.windows;
        let checked = check_new_name(name, |name| windows.contains(name));
        self.faults.at(&step.key("name"), checked);
        self.close_window();
        self.open_window = Some(self.workload.open_window(name));
        self.is_within_window_step = true;
        self.measure_owned_pods_as_usual();
        Some(self.workload.ops.len())
    }

    /// Closes the window of a `window` step, after a wait for the pods that it measures.
    pub(super) fn end_window_step(&mut self, first_op: usize, step: &Place) {
        let ops = &self.workload.ops[first_op..];
        let mut groups: Vec<GroupId> = ops.iter().filter_map(Op::measured_group).collect();
        groups.extend(self.groups_with_only_owned_pods_to_come());
        groups.sort();
        groups.dedup();
        self.workload
            .ops
            .push(Op::Wait(WaitFor::until_settled(groups, step)));
        self.is_within_window_step = false;
        self.close_window();
        self.measure_owned_pods_as_usual();
    }

    /// Returns the groups in which owners may be replacing lost pods, and in which no step creates
    /// pods in the background.
    fn groups_with_only_owned_pods_to_come(&self) -> BTreeSet<GroupId> {
        let mut groups: BTreeSet<GroupId> = self
            .workload
            .owners
            .iter()
            .map(|owner| owner.group)
            .collect();
        for op in &self.workload.ops {
            if let Op::Run {
                task,
                in_background: true,
            } = op
                && let Work::Create(source) | Work::Replace { source, .. } = &task.work
                && let Some(group) = source.pod_group()
            {
                groups.remove(&group);
            }
        }
        groups
    }

    /// Says which of the pods that owners create are measured at this point of the scenario, unless
    /// a step decides that itself.
    pub(super) fn measure_owned_pods_as_usual(&mut self) {
        let measured = if self.measures_all || self.is_within_window_step {
            OwnedPodsMeasured::UnlessDeclined
        } else {
            OwnedPodsMeasured::IfAsked
        };
        self.workload.ops.push(Op::MeasureOwnedPods(measured));
    }

    /// Opens the window `all`, if the scenario has it, for a step that may cause owners to create
    /// pods.
    pub(super) fn expect_owned_pods(&mut self) {
        if self.measures_all && !self.workload.owners.is_empty() {
            self.window_for("", None);
        }
    }

    /// Returns the window that a step's pods count in, or `None` if they are not measured. If no
    /// window is open, this opens one, named after the group.
    pub(super) fn window_for(&mut self, group: &str, measure: Option<bool>) -> Option<WindowId> {
        let is_measured = measure.unwrap_or(self.measures_all || self.is_within_window_step);
        if !is_measured {
            return None;
        }
        if self.open_window.is_none() {
            let name = if self.measures_all { "all" } else { group };
            self.open_window = Some(self.workload.open_window(name));
        }
        self.open_window
    }

    pub(super) fn close_window(&mut self) {
        if let Some(window) = self.open_window.take() {
            self.workload.ops.push(Op::CloseWindow(window));
        }
    }

    /// Closes a window that `measure: true` opened, if all of its pods have now been waited for.
    pub(super) fn close_window_if_done(&mut self) {
        if self.is_within_window_step || self.measures_all {
            return;
        }
        let Some(window) = self.open_window else {
            return;
        };
        let ops = &self.workload.ops;
        let opens_it = |op: &Op| matches!(op, Op::OpenWindow(opened) if *opened == window);
        let first_op = ops.iter().rposition(opens_it).unwrap_or(0);
        if waits_for_all_measured_pods(&ops[first_op..]) {
            self.close_window();
        }
    }
}

/// Returns whether each op that creates measured pods has an end, and is followed by a wait for
/// those pods or includes such a wait itself.
fn waits_for_all_measured_pods(ops: &[Op]) -> bool {
    ops.iter().enumerate().all(|(index, op)| {
        let Some(group) = op.measured_group() else {
            return true;
        };
        !op.is_endless()
            && ops[index..]
                .iter()
                .any(|later| waits_for_group(later, group))
    })
}

fn waits_for_group(op: &Op, group: GroupId) -> bool {
    let wait = match op {
        Op::Wait(wait) | Op::Start(ControllerSpec::RolloutStatus(wait)) => wait,
        _ => return false,
    };
    wait.scope.groups.contains(&group)
}
