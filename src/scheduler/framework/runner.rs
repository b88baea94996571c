//! Runs one plugin over many nodes. A [`PluginRunner`] holds the plugin's typed state and its
//! caches, and a profile calls it through [`DynPlugin`].
//!
//! The caches hold what `filter` and `score` would return now, for as long as the plugin's
//! [`Reuse`] allows. Their key is the pod's *class*, which it shares with all pods that get the
//! same results. Scores are cached raw, because normalising depends on which other nodes are
//! feasible.
//!
//! A runner holds a PreFilter state only if the current attempt made it. What outlasts an attempt
//! is the pod's reservation: the value that the plugin's `reserve` returned.
//!
//! A *trial* runs the filters on a copy of one node with pods added or removed, for a preemption
//! dry run or to account for nominated pods.

use rustc_hash::FxHashMap;

use super::cache::Answers;
use super::filter_results::RESULT_BYTES_PER_NODE;
use super::score_block::ScoreBlock;
use super::{
    ClassCache, ClusterEvent, CycleContext, ExtensionPoint, FilterResult, FilterResults, NodeNote,
    Permit, Plugin, PostFilter, PreBind, PreFilter, PreScore, RejectedNodes, Rejection, Reuse,
    Scores,
};
use crate::base::{Fingerprint, Moment, PodId, Reason};
use crate::scheduler::cluster::{
    BLOCK, Block, CandidateMask, NodeSet, NodeState, Pod, PodDelta, Rearrangement, Slot, Triggers,
};

/// A [`Plugin`] with its types erased. Calls apply to the pod of the latest `pre_filter` or
/// `pre_score`.
pub(crate) trait DynPlugin {
    fn name(&self) -> &'static str;
    fn works_without_pre_filter(&self) -> bool;
    fn error_without_pre_score(&self) -> Option<&'static str>;
    fn watches_binds(&self) -> bool;
    fn reviews_search(&self) -> bool;
    fn triggers(&self) -> Triggers;
    fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason>;
    fn sign(&self, pod: &Pod) -> Option<Fingerprint>;
    /// Runs the PreFilter step, and returns whether the filter has work to do for this pod.
    fn pre_filter(&mut self, context: CycleContext<'_>) -> Result<bool, Reason>;
    /// Drops the state of an earlier attempt, when this attempt does not call `pre_filter`.
    fn forget_attempt(&mut self);
    fn allowed_node_names<'a>(&self, pod: &'a Pod) -> Option<Result<Vec<&'a str>, Reason>>;
    fn filter_reuse(&self, pod: &Pod) -> Reuse;
    fn filter_blocks(&mut self, context: CycleContext<'_>, candidates: &mut CandidateMask<'_>);
    /// Takes the nodes that fail out of `remaining`, and returns them by cause.
    fn diagnose(
        &mut self,
        context: CycleContext<'_>,
        remaining: &mut NodeSet,
    ) -> RejectedNodes<Rejection>;
    fn reason(&self, bit: usize, context: CycleContext<'_>) -> Reason;
    /// Starts a trial, with a copy of the state that `pre_filter` left.
    fn begin_trial(&mut self);
    fn apply_in_trial(
        &mut self,
        context: CycleContext<'_>,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
    );
    fn filter_in_trial(&self, context: CycleContext<'_>, node: &NodeState) -> FilterResult;
    fn review_search(&self, context: CycleContext<'_>, visited: &NodeSet) -> Result<(), String>;
    fn note(&self, context: CycleContext<'_>, node: &NodeState) -> Option<NodeNote>;
    fn post_filter(&self, context: CycleContext<'_>) -> Option<PostFilter>;
    /// Runs the PreScore step. `Run` holds the pod's class if the plugin's scores can be cached and
    /// need no normalising.
    fn pre_score(
        &mut self,
        context: CycleContext<'_>,
        feasible: &[Block],
    ) -> PreScore<Option<Fingerprint>>;
    fn raw_score(&self, context: CycleContext<'_>, node: &NodeState) -> i32;
    /// Adds `weight` times the final scores to `totals`. With `without_pods`, each node is scored
    /// as if it had no pods.
    fn add_scores(
        &mut self,
        context: CycleContext<'_>,
        without_pods: bool,
        weight: i32,
        totals: &mut Scores,
    );
    /// Runs the Reserve step, and returns whether the plugin now holds a reservation for the pod.
    fn reserve(&mut self, context: CycleContext<'_>, node: &NodeState) -> bool;
    fn permit(&self, context: CycleContext<'_>, node: &NodeState, now: Moment) -> Permit;
    fn pre_bind_calls(&self, pod: PodId) -> u32;
    fn pre_bind(&mut self, pod: PodId) -> PreBind;
    fn unreserve(&mut self, pod: PodId);
    /// Drops the reservation of a pod that has been bound.
    fn forget_reservation(&mut self, pod: PodId);
    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool;
}

pub(crate) struct PluginRunner<P: Plugin> {
    plugin: P,
    /// The state for the current pod, or `None` if the filter skips it.
    pre_filter_state: Option<P::PreFilterState>,
    /// The current trial's copy of `pre_filter_state`.
    trial_state: Option<P::PreFilterState>,
    pre_score_state: Option<P::PreScoreState>,
    /// The reservation of each pod that is between its Reserve step and the end of its bind.
    reservations: FxHashMap<PodId, P::Reservation>,
    filter_results: ClassCache<FilterResults<Rejection>>,
    /// The handle of the current pod's class in `filter_results`, if that class is cached.
    filter_results_handle: Option<usize>,
    raw_scores: ClassCache<Vec<ScoreBlock>>,
    /// The plugin's scores in the current cycle. It is a field so that its memory is reused.
    scratch: Scores,
}

impl Answers for Vec<ScoreBlock> {
    fn follow(&mut self, rearrangement: &Rearrangement) -> bool {
        rearrangement.move_values(self);
        true
    }
}

impl<P: Plugin> PluginRunner<P> {
    pub fn boxed(plugin: P) -> Box<dyn DynPlugin> {
        Box::new(Self {
            plugin,
            pre_filter_state: None,
            trial_state: None,
            pre_score_state: None,
            reservations: FxHashMap::default(),
            filter_results: ClassCache::new(RESULT_BYTES_PER_NODE),
            filter_results_handle: None,
            raw_scores: ClassCache::new(size_of::<i32>()),
            scratch: Scores::default(),
        })
    }
}

impl<P: Plugin> DynPlugin for PluginRunner<P> {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn works_without_pre_filter(&self) -> bool {
        P::WORKS_WITHOUT_PRE_FILTER || !P::POINTS.contains(&ExtensionPoint::PreFilter)
    }

    fn error_without_pre_score(&self) -> Option<&'static str> {
        P::ERROR_WITHOUT_PRE_SCORE
    }

    fn watches_binds(&self) -> bool {
        P::WATCHES_BINDS
    }

    fn reviews_search(&self) -> bool {
        P::REVIEWS_SEARCH
    }

    fn triggers(&self) -> Triggers {
        self.plugin.triggers()
    }

    fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason> {
        self.plugin.pre_enqueue(pod)
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        self.plugin.sign(pod)
    }

    fn pre_filter(&mut self, context: CycleContext<'_>) -> Result<bool, Reason> {
        let _lap = self.plugin.lap();
        self.pre_filter_state = match self.plugin.pre_filter(context) {
            PreFilter::Skip => None,
            PreFilter::Reject(reason) => return Err(reason),
            PreFilter::Run(state) => {
                self.filter_results_handle = self.filter_results.open(
                    self.plugin.filter_reuse(context.pod),
                    context.cluster,
                    FilterResults::blank,
                );
                Some(state)
            }
        };
        Ok(self.pre_filter_state.is_some())
    }

    fn forget_attempt(&mut self) {
        self.pre_filter_state = None;
    }

    fn allowed_node_names<'a>(&self, pod: &'a Pod) -> Option<Result<Vec<&'a str>, Reason>> {
        self.plugin.allowed_node_names(pod)
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        self.plugin.filter_reuse(pod)
    }

    fn filter_blocks(&mut self, context: CycleContext<'_>, candidates: &mut CandidateMask<'_>) {
        let _lap = self.plugin.lap();
        let Some(state) = &self.pre_filter_state else {
            return;
        };
        let filter = |slot| self.plugin.filter(state, context, context.node(slot));
        let Some(handle) = self.filter_results_handle else {
            if context.cluster.uses_caches() {
                self.plugin.filter_blocks(state, context, candidates);
            } else {
                candidates.retain(|block| block.passing(|slot| filter(slot).is_ok()));
            }
            return;
        };
        let (stale_nodes, filter_results) = self.filter_results.get(handle);
        stale_nodes.renew_candidates(candidates, |slot| filter_results.set(slot, filter(slot)));
        candidates.keep_only(filter_results.passed());
    }

    fn diagnose(
        &mut self,
        context: CycleContext<'_>,
        remaining: &mut NodeSet,
    ) -> RejectedNodes<Rejection> {
        let _lap = self.plugin.lap();
        let mut failed = remaining.clone();
        self.filter_blocks(context, &mut remaining.as_candidate_mask());
        failed.subtract(remaining);
        let Some(state) = &self.pre_filter_state else {
            return RejectedNodes::default();
        };
        if let Some(handle) = self.filter_results_handle {
            let (_, filter_results) = self.filter_results.get(handle);
            return filter_results.rejected_among(&failed);
        }
        let mut rejected = RejectedNodes::default();
        for slot in failed.slots() {
            if let Err(rejection) = self.plugin.filter(state, context, context.node(slot)) {
                rejected.insert(rejection, slot, context.cluster.nodes().len());
            }
        }
        rejected
    }

    fn reason(&self, bit: usize, context: CycleContext<'_>) -> Reason {
        self.plugin.reason(bit, context)
    }

    fn begin_trial(&mut self) {
        self.trial_state.clone_from(&self.pre_filter_state);
    }

    fn apply_in_trial(
        &mut self,
        context: CycleContext<'_>,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
    ) {
        let _lap = self.plugin.lap();
        if let Some(state) = &mut self.trial_state {
            self.plugin
                .apply_pod_delta(state, context, other, node, delta);
        }
    }

    fn filter_in_trial(&self, context: CycleContext<'_>, node: &NodeState) -> FilterResult {
        let _lap = self.plugin.lap();
        self.trial_state
            .as_ref()
            .map_or(Ok(()), |state| self.plugin.filter(state, context, node))
    }

    fn review_search(&self, context: CycleContext<'_>, visited: &NodeSet) -> Result<(), String> {
        let state = self.pre_filter_state.as_ref();
        state.map_or(Ok(()), |state| {
            self.plugin.review_search(state, context, visited)
        })
    }

    fn note(&self, context: CycleContext<'_>, node: &NodeState) -> Option<NodeNote> {
        self.plugin
            .note(self.pre_filter_state.as_ref()?, context, node)
    }

    fn post_filter(&self, context: CycleContext<'_>) -> Option<PostFilter> {
        self.plugin
            .post_filter(self.pre_filter_state.as_ref(), context)
    }

    fn pre_score(
        &mut self,
        context: CycleContext<'_>,
        feasible: &[Block],
    ) -> PreScore<Option<Fingerprint>> {
        let _lap = self.plugin.lap();
        self.pre_score_state = match self.plugin.pre_score(context, feasible) {
            PreScore::Skip => return PreScore::Skip,
            PreScore::Same(score) => return PreScore::Same(score),
            PreScore::Fail(error) => return PreScore::Fail(error),
            PreScore::Run(state) => Some(state),
        };
        let class = self.plugin.score_reuse(context.pod).class();
        PreScore::Run(if P::NORMALIZES { None } else { class })
    }

    fn raw_score(&self, context: CycleContext<'_>, node: &NodeState) -> i32 {
        self.pre_score_state
            .as_ref()
            .map_or(0, |state| self.plugin.score(state, context, node))
    }

    fn add_scores(
        &mut self,
        context: CycleContext<'_>,
        without_pods: bool,
        weight: i32,
        totals: &mut Scores,
    ) {
        let _lap = self.plugin.lap();
        let Some(state) = &self.pre_score_state else {
            return;
        };
        let score = |slot| self.plugin.score(state, context, context.node(slot));
        let blank = |nodes: usize| vec![[0; BLOCK]; nodes.div_ceil(BLOCK)];
        if without_pods {
            self.scratch.reset(totals.blocks());
            self.scratch.fill(|slot| {
                self.plugin
                    .score(state, context, &context.node(slot).without_pods())
            });
        } else if let Some(handle) =
            self.raw_scores
                .open(self.plugin.score_reuse(context.pod), context.cluster, blank)
        {
            let (stale_nodes, table) = self.raw_scores.get(handle);
            stale_nodes.renew_blocks(totals.blocks(), |slot| {
                table[slot.word()][slot.lane()] = score(slot);
            });
            self.scratch.copy_table(totals.blocks(), table);
        } else {
            self.scratch.reset(totals.blocks());
            if context.cluster.uses_caches() {
                self.plugin.score_blocks(state, context, &mut self.scratch);
            } else {
                self.scratch.fill(score);
            }
        }
        self.plugin.normalize(&mut self.scratch);
        totals.add(&self.scratch, weight);
    }

    fn reserve(&mut self, context: CycleContext<'_>, node: &NodeState) -> bool {
        let state = self.pre_filter_state.as_ref();
        let Some(reservation) = self.plugin.reserve(state, context, node) else {
            return false;
        };
        self.reservations.insert(context.pod.id, reservation);
        true
    }

    fn permit(&self, context: CycleContext<'_>, node: &NodeState, now: Moment) -> Permit {
        self.plugin.permit(context, node, now)
    }

    fn pre_bind_calls(&self, pod: PodId) -> u32 {
        let reservation = self.reservations.get(&pod);
        reservation.map_or(0, |reservation| self.plugin.pre_bind_calls(reservation))
    }

    fn pre_bind(&mut self, pod: PodId) -> PreBind {
        match self.reservations.get_mut(&pod) {
            Some(reservation) => self.plugin.pre_bind(reservation),
            None => PreBind::default(),
        }
    }

    fn unreserve(&mut self, pod: PodId) {
        if let Some(reservation) = self.reservations.remove(&pod) {
            self.plugin.unreserve(reservation);
        }
    }

    fn forget_reservation(&mut self, pod: PodId) {
        self.reservations.remove(&pod);
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        self.plugin.requeues(context, event)
    }
}
