//! Lowers (translates) a `drain` step into ops, the instructions that a run executes.

use super::lowering::Lowering;
use crate::input::Place;
use crate::scenario::plan::op::{ControllerSpec, Drain, Op};
use crate::scenario::spec::DrainSpec;

impl Lowering<'_> {
    pub(super) fn drain(&mut self, spec: &DrainSpec, place: &Place) -> Option<()> {
        let group = self.node_group(&spec.nodes, place)?.group;
        // The nodes may hold pods of any group, so the step waits for all groups.
        let wait = self.wait_for(self.all_pod_groups(), None, spec.timeout.as_ref(), place)?;
        let drain = Drain {
            group,
            spec: spec.clone(),
            window: self.window_for("drain", spec.measure),
            place: place.clone(),
            snapshots: self.snapshots.clone(),
        };
        self.workload
            .ops
            .push(Op::Start(ControllerSpec::Drain(drain)));
        self.add_wait(wait);
        Some(())
    }
}
