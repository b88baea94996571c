//! InterPodAffinity places pods with, or away from, other pods. It applies both the pod's own terms
//! and those of the pods already on nodes. This file has the scoring.

mod args;
mod estimates;
mod filtering;
mod hints;

use std::rc::Rc;

use smallvec::SmallVec;

use self::args::InterPodAffinityArgs;
use self::estimates::{note_walk_over, note_walk_over_all};
use self::filtering::AffinityCounts;
use self::hints::Hints;
use crate::base::Fingerprint;
use crate::scheduler::cluster::{
    Block, CandidateMask, DomainCounts, NodeState, Pod, PodDelta, Slot, TermRole, Triggers,
};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, MAX_NODE_SCORE, Plugin,
    PreFilter, PreScore, Scores,
};

pub(super) struct InterPodAffinity {
    args: InterPodAffinityArgs,
    hints: Hints,
}

/// Scores whole blocks. The caller makes sure that no sum can overflow.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn sum_weighted_counts(weighted_counts: &[(Rc<DomainCounts>, i32)], scores: &mut Scores) {
    for (block, lanes) in scores.blocks_mut() {
        for (counts, weight) in weighted_counts {
            for (score, pods) in lanes.iter_mut().zip(&counts.of_block(block)) {
                *score += pods * weight;
            }
        }
    }
}

impl Plugin for InterPodAffinity {
    const NAME: &'static str = "InterPodAffinity";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 2;
    const IS_PRICED: bool = true;
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> =
        Some(r#"failed to read "PreScoreInterPodAffinity" from cycleState: not found"#);
    const REASONS: &'static [&'static str] = filtering::REASONS;
    const NORMALIZES: bool = true;
    const WATCHES_BINDS: bool = true;

    type Args = InterPodAffinityArgs;
    type PreFilterState = AffinityCounts;
    /// The counts of each term that scores, with the weight that each counted pod adds.
    type PreScoreState = SmallVec<[(Rc<DomainCounts>, i32); 4]>;
    type Reservation = ();

    fn new(args: InterPodAffinityArgs, handle: &mut Handle<'_>) -> Self {
        let hints = Hints::of(handle.release);
        Self { args, hints }
    }

    fn triggers(&self) -> Triggers {
        Triggers::POD_AFFINITY
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        // Even an empty block of terms keeps upstream from signing, so the manifest is read.
        let affinity = &pod.spec.template.manifest.spec()["affinity"];
        if !affinity["podAffinity"].is_null() || !affinity["podAntiAffinity"].is_null() {
            None
        } else if self.args.ignore_preferred_terms_of_existing_pods {
            Some(Fingerprint::default())
        } else {
            Some(Fingerprint::of(pod.spec.labels()))
        }
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<AffinityCounts> {
        AffinityCounts::new(context).map_or(PreFilter::Skip, PreFilter::Run)
    }

    fn filter(
        &self,
        state: &AffinityCounts,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        state.filter(node.slot)
    }

    fn filter_blocks(
        &self,
        state: &AffinityCounts,
        _: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        state.filter_blocks(candidates);
    }

    fn apply_pod_delta(
        &self,
        state: &mut AffinityCounts,
        context: CycleContext<'_>,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
    ) {
        state.apply_pod_delta(context, other, node, delta);
    }

    fn pre_score(
        &self,
        context: CycleContext<'_>,
        feasible: &[Block],
    ) -> PreScore<Self::PreScoreState> {
        let pod = &context.pod.spec;
        let cluster = context.cluster;
        let mut weighted_counts = Self::PreScoreState::new();
        for term in &pod.affinity_terms {
            if let TermRole::Preferred(weight) = term.role {
                weighted_counts.push((cluster.count_pods(&term.peers, &term.key, None), weight));
            }
        }
        if !weighted_counts.is_empty() {
            note_walk_over_all(context);
        } else if self.args.ignore_preferred_terms_of_existing_pods
            || cluster.totals.with_affinity == 0
        {
            return PreScore::Skip;
        } else {
            note_walk_over(context, cluster.totals.with_affinity);
        }
        let weight_of = |role| match role {
            TermRole::Preferred(weight) => weight,
            TermRole::Required => self.args.hard_pod_affinity_weight,
            TermRole::RequiredAnti => 0,
        };
        let existing = cluster.terms_matching(pod, |term| weight_of(term.role) != 0);
        for (term, counts) in existing {
            weighted_counts.push((counts, weight_of(term.role)));
        }
        weighted_counts.retain(|(counts, _)| counts.total() > 0);
        if weighted_counts.is_empty() {
            return PreScore::Skip;
        }
        let all_counts = || weighted_counts.iter().map(|(counts, _)| counts);
        let mut estimated_work = cluster.estimated_work();
        estimated_work.terms_matched += all_counts().map(|counts| counts.total()).sum::<i64>();
        estimated_work.score_rules += 1;
        // Nodes that share all their domains have equal raw scores, which normalise to 0.
        if cluster.uses_caches()
            && all_counts().all(|counts| counts.topology.has_in_one_domain(feasible))
        {
            return PreScore::Same(0);
        }
        PreScore::Run(weighted_counts)
    }

    #[inline]
    fn score(
        &self,
        weighted_counts: &Self::PreScoreState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> i32 {
        weighted_counts
            .iter()
            .map(|(counts, weight)| counts.at(node.slot).saturating_mul(*weight))
            .fold(0, i32::saturating_add)
    }

    fn score_blocks(
        &self,
        weighted_counts: &Self::PreScoreState,
        context: CycleContext<'_>,
        scores: &mut Scores,
    ) {
        let largest_sum: i64 = weighted_counts
            .iter()
            .map(|(counts, weight)| counts.total() * i64::from(weight.abs()))
            .sum();
        if largest_sum > i32::MAX.into() {
            scores.fill(|slot| self.score(weighted_counts, context, context.node(slot)));
        } else {
            sum_weighted_counts(weighted_counts, scores);
        }
    }

    fn normalize(&self, scores: &mut Scores) {
        let Some((lowest, highest)) = scores.range(i32::MIN) else {
            return;
        };
        let min = f64::from(lowest);
        let span = (f64::from(highest) - min).max(1.0);
        scores.rescale((lowest, highest), |raw| {
            f64::from(MAX_NODE_SCORE) * ((raw - min) / span)
        });
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        self.hints.requeues(context.pod, event)
    }
}
