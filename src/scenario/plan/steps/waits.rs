//! Lowers (translates) the `barrier` and `sleep` steps into ops, the instructions that a run
//! executes. It also plans the wait for pods with which other steps end.

use super::lowering::Lowering;
use crate::base::{GroupId, Span};
use crate::input::{Place, Written};
use crate::scenario::plan::op::{Op, WaitFor};
use crate::scenario::spec::{BarrierSpec, Wait};

impl Lowering<'_> {
    pub(super) fn barrier(&mut self, spec: &BarrierSpec, place: &Place) -> Option<()> {
        // Every name is looked up before returning, so that all unknown names are reported.
        let mut named_groups = Vec::new();
        for name in &spec.pods.0 {
            named_groups.push(
                self.pod_group(name, place)
                    .map(|group| group.id_and_parts()),
            );
        }
        let groups = if named_groups.is_empty() {
            self.all_pod_groups()
        } else {
            named_groups
                .into_iter()
                .collect::<Option<Vec<_>>>()?
                .concat()
        };
        self.faults.require(
            spec.until != Some(Wait::None),
            &place.key("until"),
            "use bound, attempted or settled",
        );
        let wait = self.wait_for(groups, spec.until, spec.timeout.as_ref(), place)?;
        self.add_wait(wait);
        Some(())
    }

    pub(super) fn sleep(&mut self, duration: &Written<Span>, place: &Place) -> Option<()> {
        let duration = self.faults.at(place, duration.value())?;
        self.workload.ops.push(Op::Sleep(duration));
        Some(())
    }

    /// Checks a step's settings of a wait, and returns that wait without adding it.
    pub(super) fn wait_for(
        &mut self,
        groups: Vec<GroupId>,
        until: Option<Wait>,
        timeout: Option<&Written<Span>>,
        step: &Place,
    ) -> Option<WaitFor> {
        let mut wait = WaitFor::until_settled(groups, step);
        if let Some(until) = until {
            wait.until = until;
        }
        if let Some(timeout) = timeout {
            wait.timeout = self.faults.at(&step.key("timeout"), timeout.value())?;
        }
        self.longest_timeout = self.longest_timeout.max(wait.timeout);
        Some(wait)
    }

    /// Adds the op for a wait, unless the step waits for nothing.
    pub(super) fn add_wait(&mut self, wait: WaitFor) {
        if wait.until != Wait::None {
            self.workload.ops.push(Op::Wait(wait));
            self.close_window_if_done();
        }
    }
}
