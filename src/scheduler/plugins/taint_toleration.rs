//! TaintToleration keeps pods off nodes whose taints they do not tolerate. A PreferNoSchedule taint
//! only lowers the node's score.

use crate::base::Fingerprint;
use crate::k8s::api::TaintEffect;
use crate::scheduler::cluster::{Block, NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, MAX_NODE_SCORE, NoArgs,
    Plugin, PreFilter, PreScore, Prefer, Rejection, Reuse, Scores,
};
use crate::scheduler::plugins::signatures;

/// The index of the only entry of `REASONS`.
const UNTOLERATED_TAINT: usize = 0;

pub(super) struct TaintToleration;

impl Plugin for TaintToleration {
    const NAME: &'static str = "TaintToleration";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 3;
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> =
        Some(r#"failed to read "PreScoreTaintToleration" from cycleState: not found"#);
    const REASONS: &'static [&'static str] = &["node(s) had untolerated taint(s)"];
    const NORMALIZES: bool = true;

    type Args = NoArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, _: &mut Handle<'_>) -> Self {
        Self
    }

    fn triggers(&self) -> Triggers {
        Triggers::TAINTED_NODES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_tolerations(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<()> {
        if context.cluster.summary().any_blocking_taint {
            PreFilter::Run(())
        } else {
            PreFilter::Skip
        }
    }

    fn filter(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> FilterResult {
        if context.pod.spec.tolerates(&node.info) {
            Ok(())
        } else {
            Rejection::unresolvable(UNTOLERATED_TAINT)
        }
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilNodeChanges(pod.spec.classes.tolerations)
    }

    fn pre_score(&self, context: CycleContext<'_>, _: &[Block]) -> PreScore<()> {
        if context.cluster.summary().any_soft_taint {
            PreScore::Run(())
        } else {
            PreScore::Same(MAX_NODE_SCORE)
        }
    }

    /// The raw score is the number of PreferNoSchedule taints that the pod does not tolerate.
    fn score(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> i32 {
        let tolerations = &context.pod.spec.api().tolerations;
        let taints = node.info.spec().taints.iter();
        taints
            .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule)
            .filter(|taint| !taint.is_tolerated_by(tolerations))
            .count() as i32
    }

    fn score_reuse(&self, pod: &Pod) -> Reuse {
        self.filter_reuse(pod)
    }

    fn normalize(&self, scores: &mut Scores) {
        scores.normalize_to_highest(Prefer::Lower);
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        event.adds_toleration_to(context.pod)
            || event.adds_passing_node(|node| context.pod.spec.tolerates(node))
    }
}
