//! NodeUnschedulable keeps pods off cordoned nodes, unless they tolerate the cordon's taint.

use std::sync::LazyLock;

use crate::base::Fingerprint;
use crate::k8s::api::{Taint, TaintEffect};
use crate::scheduler::cluster::{NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin, PreFilter,
    Rejection, Reuse,
};
use crate::scheduler::plugins::signatures;

/// The index of the only entry of `REASONS`.
const CORDONED: usize = 0;

pub(super) struct NodeUnschedulable;

fn tolerates_cordon(pod: &Pod) -> bool {
    static CORDON: LazyLock<Taint> = LazyLock::new(|| Taint {
        key: "node.kubernetes.io/unschedulable".to_owned(),
        effect: TaintEffect::NoSchedule,
        ..Taint::default()
    });
    CORDON.is_tolerated_by(&pod.spec.api().tolerations)
}

impl Plugin for NodeUnschedulable {
    const NAME: &'static str = "NodeUnschedulable";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::Filter];
    const REASONS: &'static [&'static str] = &["node(s) were unschedulable"];

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn triggers(&self) -> Triggers {
        Triggers::CORDONED_NODES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_tolerations(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<()> {
        let triggers = context.cluster.summary().triggers;
        if triggers.intersects(Triggers::CORDONED_NODES) && !tolerates_cordon(context.pod) {
            PreFilter::Run(())
        } else {
            PreFilter::Skip
        }
    }

    fn filter(&self, (): &(), _: CycleContext<'_>, node: &NodeState) -> FilterResult {
        if node.info.spec().unschedulable {
            Rejection::unresolvable(CORDONED)
        } else {
            Ok(())
        }
    }

    fn filter_reuse(&self, _: &Pod) -> Reuse {
        // The filter reads nothing of the pod, so all pods that reach it are of one class.
        Reuse::UntilNodeChanges(Fingerprint::default())
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        (event.adds_toleration_to(context.pod) && tolerates_cordon(context.pod))
            || event.adds_passing_node(|node| !node.spec().unschedulable)
    }
}
