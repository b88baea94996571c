//! Lowers (translates) the `drain` and `outage` steps into ops, the instructions that a run
//! executes. Both take pods off some nodes of a group, and wait for the pods that replace them.

use super::lowering::Lowering;
use crate::base::Span;
use crate::input::{Place, Written};
use crate::scenario::plan::op::{ControllerSpec, Drain, NodeChoice, Op, Outage, WaitFor};
use crate::scenario::plan::owner::OwnedPodsMeasured;
use crate::scenario::spec::{DrainSpec, OutageSpec};

/// How long a node may be silent before Kubernetes takes it for unreachable. This is the default of
/// kube-controller-manager's `--node-monitor-grace-period`.
const DEFAULT_NOTICE: Span = Span::from_secs(50);

impl Lowering<'_> {
    pub(super) fn drain(&mut self, spec: &DrainSpec, place: &Place) -> Option<()> {
        let nodes = NodeChoice {
            group: self.node_group(&spec.nodes, place)?.group,
            group_name: spec.nodes.clone(),
            selector: spec.selector.clone(),
            zone: spec.zone.clone(),
            node: spec.node.clone(),
            count: spec.count,
            place: place.clone(),
        };
        // The nodes may hold pods of any group, so the step waits for all groups.
        let wait = self.wait_for(self.all_pod_groups(), None, spec.timeout.as_ref(), place)?;
        let drain = Drain {
            nodes,
            removes_nodes: spec.remove,
            timeout: wait.timeout,
        };
        self.disrupt(ControllerSpec::Drain(drain), "drain", spec.measure, wait);
        Some(())
    }

    pub(super) fn outage(&mut self, spec: &OutageSpec, place: &Place) -> Option<()> {
        let nodes = NodeChoice {
            group: self.node_group(&spec.nodes, place)?.group,
            group_name: spec.nodes.clone(),
            selector: spec.selector.clone(),
            zone: spec.zone.clone(),
            node: spec.node.clone(),
            count: spec.count,
            place: place.clone(),
        };
        let duration = spec.r#for.as_ref().map(Written::value).transpose();
        let notice = spec.noticed_after.as_ref().map(Written::value).transpose();
        let outage = ControllerSpec::Outage(Outage {
            nodes,
            duration: self.faults.at(&place.key("for"), duration)?,
            notice: self
                .faults
                .at(&place.key("noticedAfter"), notice)?
                .unwrap_or(DEFAULT_NOTICE),
            in_background: spec.background,
        });
        let wait = self.wait_for(self.all_pod_groups(), None, spec.timeout.as_ref(), place)?;
        if !spec.background {
            self.disrupt(outage, "outage", spec.measure, wait);
            return Some(());
        }
        self.faults.require(
            spec.measure.is_none(),
            &place.key("measure"),
            "a step in the background has no window of its own; put it into a `window` step",
        );
        self.expect_owned_pods();
        self.workload.ops.push(Op::Start(outage));
        Some(())
    }

    /// Adds a controller and the wait after it. Meanwhile the step's `measure` decides for the pods
    /// of every owner.
    fn disrupt(
        &mut self,
        controller: ControllerSpec,
        name: &str,
        measure: Option<bool>,
        wait: WaitFor,
    ) {
        let measured = match self.window_for(name, measure) {
            Some(_) => OwnedPodsMeasured::All,
            None => OwnedPodsMeasured::None,
        };
        self.workload.ops.push(Op::MeasureOwnedPods(measured));
        self.workload.ops.push(Op::Start(controller));
        self.add_wait(wait);
        self.measure_owned_pods_as_usual();
    }
}
