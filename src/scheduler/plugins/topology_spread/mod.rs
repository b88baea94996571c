//! PodTopologySpread spreads matching pods evenly over zones, nodes or other domains. This file
//! finds the constraints that apply to a pod, and has the queueing hints.

mod args;
mod counting;
mod filtering;
mod scoring;

use std::borrow::Cow;

use smallvec::SmallVec;

use self::args::SpreadArgs;
use self::counting::{Applied, has_keys};
use self::filtering::HardConstraint;
use self::scoring::SoftConstraints;
use crate::base::Fingerprint;
use crate::k8s::api::{SpreadConstraint, WhenUnsatisfiable};
use crate::k8s::{Change, names};
use crate::scheduler::cluster::{
    Block, CandidateMask, NodeState, Pod, PodDelta, PodQuery, Slot, TopologySpreadConstraint,
    Triggers,
};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, Plugin, PreFilter, PreScore,
    Scores,
};

/// The topology key and `maxSkew` of each of upstream's system default constraints.
const SYSTEM_DEFAULTS: [(&str, i32); 2] = [(names::HOSTNAME, 3), (names::ZONE, 5)];

pub(super) struct TopologySpread {
    /// The constraints for pods that have none. Their selectors come from each pod's Services and
    /// controller.
    defaults: Vec<TopologySpreadConstraint>,
    are_defaults_built_in: bool,
    hints_count_nominated_pods: bool,
}

impl TopologySpread {
    /// Returns the pod's hard or soft constraints. The defaults apply only to a pod that has
    /// neither.
    fn constraints<'a>(
        &'a self,
        context: CycleContext<'a>,
        kind: WhenUnsatisfiable,
    ) -> SmallVec<[Applied<'a>; 2]> {
        let is_hard = kind == WhenUnsatisfiable::DoNotSchedule;
        let is_of_kind = |spread: &&TopologySpreadConstraint| spread.is_hard == is_hard;
        let pod = &context.pod.spec;
        let mut applied = SmallVec::new();
        if !pod.spread.is_empty() {
            for spread in pod.spread.iter().filter(is_of_kind) {
                let peers = Cow::Borrowed(&spread.peers);
                applied.push(Applied { spread, peers });
            }
        } else if self.defaults.iter().any(|spread| is_of_kind(&spread))
            && let Some(peers) = context.cluster.catalog.default_peers(pod)
        {
            for spread in self.defaults.iter().filter(is_of_kind) {
                let peers = Cow::Owned(peers.clone());
                applied.push(Applied { spread, peers });
            }
        }
        applied
    }
}

impl Plugin for TopologySpread {
    const NAME: &'static str = "PodTopologySpread";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 2;
    const IS_PRICED: bool = true;
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> =
        Some(r#"error reading "PreScorePodTopologySpread" from cycleState: not found"#);
    const REASONS: &'static [&'static str] = filtering::REASONS;
    const NORMALIZES: bool = true;
    const WATCHES_BINDS: bool = true;

    type Args = SpreadArgs;
    type PreFilterState = SmallVec<[HardConstraint; 2]>;
    type PreScoreState = SoftConstraints;
    type Reservation = ();

    fn new(args: SpreadArgs, handle: &mut Handle<'_>) -> Self {
        let built_in = SYSTEM_DEFAULTS.map(|(key, max_skew)| SpreadConstraint {
            topology_key: key.to_owned(),
            max_skew,
            when_unsatisfiable: Some(WhenUnsatisfiable::ScheduleAnyway),
            ..Default::default()
        });
        let defaults = args.listed_defaults().unwrap_or(&built_in).iter();
        Self {
            defaults: defaults
                .map(|constraint| {
                    TopologySpreadConstraint::compile(constraint, PodQuery::for_spread("", None))
                })
                .collect(),
            are_defaults_built_in: args.listed_defaults().is_none(),
            hints_count_nominated_pods: handle.release.has(Change::HintsCountNominatedPods),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::SPREAD
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        (pod.spec.spread.is_empty() && self.defaults.is_empty()).then(Fingerprint::default)
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        let hard = self.constraints(context, WhenUnsatisfiable::DoNotSchedule);
        if hard.is_empty() {
            return PreFilter::Skip;
        }
        let cluster = context.cluster;
        cluster.estimated_work().walk(cluster.nodes().len(), 0);
        let constraints = hard
            .iter()
            .map(|applied| HardConstraint::new(context, applied, &hard));
        PreFilter::Run(constraints.collect())
    }

    fn filter(
        &self,
        constraints: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        for constraint in constraints {
            constraint.filter(node.slot)?;
        }
        Ok(())
    }

    fn filter_blocks(
        &self,
        constraints: &Self::PreFilterState,
        _: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        for constraint in constraints {
            constraint.filter_blocks(candidates);
        }
    }

    fn apply_pod_delta(
        &self,
        constraints: &mut Self::PreFilterState,
        context: CycleContext<'_>,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
    ) {
        for constraint in constraints {
            constraint.apply_pod_delta(other, node, delta, &context.cluster.namespaces);
        }
    }

    fn pre_score(
        &self,
        context: CycleContext<'_>,
        feasible: &[Block],
    ) -> PreScore<SoftConstraints> {
        let soft = self.constraints(context, WhenUnsatisfiable::ScheduleAnyway);
        if soft.is_empty() {
            return PreScore::Skip;
        }
        let requires_all_keys = !context.pod.spec.spread.is_empty() || !self.are_defaults_built_in;
        PreScore::Run(SoftConstraints::new(
            context,
            &soft,
            requires_all_keys,
            feasible,
        ))
    }

    #[inline]
    fn score(&self, state: &SoftConstraints, _: CycleContext<'_>, node: &NodeState) -> i32 {
        state.score(node)
    }

    fn score_blocks(&self, state: &SoftConstraints, _: CycleContext<'_>, scores: &mut Scores) {
        scoring::score_blocks(state, scores);
    }

    fn normalize(&self, scores: &mut Scores) {
        scoring::normalize(scores);
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let hard = self.constraints(context, WhenUnsatisfiable::DoNotSchedule);
        let is_counted = |applied: &Applied<'_>, pod: &Pod| {
            applied
                .peers
                .matches(pod.spec.metadata(), &context.cluster.namespaces)
        };
        let changes_match = |old, new| {
            hard.iter()
                .any(|applied| is_counted(applied, old) != is_counted(applied, new))
        };
        match event {
            ClusterEvent::PodAssigned(other) | ClusterEvent::PodRemoved(other) => {
                hard.iter().any(|applied| is_counted(applied, other))
            }
            ClusterEvent::NominationDropped(nominee) => {
                (self.hints_count_nominated_pods || nominee.id == context.pod.id)
                    && hard.iter().any(|applied| is_counted(applied, nominee))
            }
            ClusterEvent::AssignedPodUpdated { old, new } => changes_match(old, new),
            ClusterEvent::OwnPodUpdated { old } => {
                changes_match(old, context.pod)
                    || (event.adds_toleration_to(context.pod)
                        && hard.iter().any(|applied| applied.spread.honors_taints))
            }
            ClusterEvent::NodeAdded(node) | ClusterEvent::NodeRemoved(node) => {
                has_keys(node, &hard)
            }
            ClusterEvent::NodeUpdated { old, new } => {
                let has_moved = hard.iter().any(|applied| {
                    let key = &applied.spread.key.label;
                    old.label(key) != new.label(key)
                });
                has_keys(old, &hard) != has_keys(new, &hard)
                    || (has_keys(new, &hard)
                        && (has_moved || old.spec().taints != new.spec().taints))
            }
            _ => false,
        }
    }
}
