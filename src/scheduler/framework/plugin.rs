//! The contract between the framework and a plugin. Users' plugins have a public contract of their
//! own, in `custom`, which is adapted to this one.
//!
//! A *trial* runs the filters on a copy of one node with pods added or removed, for a preemption
//! dry run or to account for nominated pods. A *block* is 64 consecutive nodes. *Upstream* is
//! kube-scheduler.

use super::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NodeNote, Permit, PluginArgs,
    PostFilter, PreBind, PreFilter, PreScore, Reuse, Scores,
};
use crate::base::{Fingerprint, Lap, Moment, Reason};
use crate::k8s::Release;
use crate::scheduler::cluster::{
    Block, CandidateMask, NodeSet, NodeState, Pod, PodDelta, Slot, Triggers,
};

/// A scheduler plugin, written for one pod and one node at a time. Batching and caching are the
/// framework's job.
///
/// The methods come in the order in which they are called for a pod, and each has a default that
/// does nothing.
pub(crate) trait Plugin: 'static {
    /// The plugin's name in scheduler configs.
    const NAME: &'static str;
    /// The points at which a config can enable the plugin.
    const POINTS: &'static [ExtensionPoint];
    /// The weight of the plugin's score, unless the config sets another.
    const DEFAULT_WEIGHT: i32 = 1;
    /// Whether the work counts cover all that the plugin costs a real scheduler, so that the cost
    /// model can tell what turning it off would save.
    const IS_PRICED: bool = false;
    /// Whether upstream's plugin can filter when a config disables its PreFilter step. Most fail
    /// with an error.
    const WORKS_WITHOUT_PRE_FILTER: bool = false;
    /// The error with which upstream's plugin fails to score when a config disables its PreScore
    /// step, or `None` if it scores all the same.
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> = None;
    /// The step that makes the state for `score`. A plugin without a PreScore step may name
    /// another.
    const PREPARES_SCORE_AT: ExtensionPoint = ExtensionPoint::PreScore;
    /// The text of each reason, indexed by its bit in a [`Rejection`].
    const REASONS: &'static [&'static str] = &[];
    /// Whether `normalize` does anything.
    const NORMALIZES: bool = false;
    /// Whether `requeues` can be true of [`ClusterEvent::PodAssigned`]. Binds are frequent, so only
    /// the plugins that set this are asked about them.
    const WATCHES_BINDS: bool = false;
    /// Whether `review_search` and `note` do anything.
    const REVIEWS_SEARCH: bool = false;

    /// The plugin's entry in a profile's `pluginConfig`.
    type Args: PluginArgs;
    /// What `pre_filter` computes for the rest of the attempt. It is cloned for each trial.
    type PreFilterState: Clone;
    /// What `pre_score` computes for `score`.
    type PreScoreState;
    /// What `reserve` set aside for one pod. The framework keeps it until that pod's bind has
    /// ended, while other pods are being tried.
    type Reservation;

    fn availability(_release: Release) -> Availability {
        Availability::ByDefault
    }

    /// Returns those of [`Self::POINTS`] that the plugin has in a release.
    fn points(_release: Release) -> &'static [ExtensionPoint] {
        Self::POINTS
    }

    /// Builds the plugin for one profile.
    fn new(args: Self::Args, handle: &mut Handle<'_>) -> Self;

    /// Starts to time a stretch of the plugin's work, if a benchmark asks for that.
    #[inline(always)]
    fn lap(&self) -> Option<Lap> {
        None
    }

    /// Returns the conditions under which the plugin has to be called. If none is true, every node
    /// must pass and all must score the same.
    fn triggers(&self) -> Triggers {
        Triggers::ALWAYS
    }

    /// Runs when a pending pod is added or updated. An error keeps the pod out of the active queue,
    /// and says why. Only the triggers that the pod itself sets count here.
    fn pre_enqueue(&self, _pod: &Pod) -> Result<(), Reason> {
        Ok(())
    }

    /// Returns a fingerprint of all that the plugin's filter and score read of the pod, for
    /// OpportunisticBatching. `None` keeps the pod from being batched.
    fn sign(&self, _pod: &Pod) -> Option<Fingerprint> {
        None
    }

    /// Runs once in a cycle, before any node is filtered.
    fn pre_filter(&self, _context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        PreFilter::Skip
    }

    /// Returns the names of the only nodes that can pass, if the pod names them, as upstream's
    /// `PreFilterResult`. An error rejects the pod.
    fn allowed_node_names<'a>(&self, _pod: &'a Pod) -> Option<Result<Vec<&'a str>, Reason>> {
        None
    }

    fn filter(
        &self,
        _state: &Self::PreFilterState,
        _context: CycleContext<'_>,
        _node: &NodeState,
    ) -> FilterResult {
        Ok(())
    }

    /// Says how long the framework may cache the results of `filter`.
    fn filter_reuse(&self, _pod: &Pod) -> Reuse {
        Reuse::Never
    }

    /// Clears the nodes that `filter` would reject. Override it where whole blocks can be decided
    /// at once.
    fn filter_blocks(
        &self,
        state: &Self::PreFilterState,
        context: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        candidates.retain(|block| {
            block.passing(|slot| {
                self.filter(state, context, context.cluster.node(slot))
                    .is_ok()
            })
        });
    }

    /// Updates a trial's state after `other` has been added to the node or taken off it, as
    /// upstream's `AddPod` and `RemovePod`.
    fn apply_pod_delta(
        &self,
        _state: &mut Self::PreFilterState,
        _context: CycleContext<'_>,
        _other: &Pod,
        _node: Slot,
        _delta: PodDelta,
    ) {
    }

    /// Returns the text for one bit of a [`Rejection`].
    fn reason(&self, bit: usize, _context: CycleContext<'_>) -> Reason {
        Self::REASONS[bit].into()
    }

    /// Runs after the search for feasible nodes. The filter may have been asked about more nodes
    /// than upstream's scan has `visited`, so this is where it counts its work and reports an
    /// error.
    fn review_search(
        &self,
        _state: &Self::PreFilterState,
        _context: CycleContext<'_>,
        _visited: &NodeSet,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Returns what a trace is to say of a visited node, beyond whether it passed.
    fn note(
        &self,
        _state: &Self::PreFilterState,
        _context: CycleContext<'_>,
        _node: &NodeState,
    ) -> Option<NodeNote> {
        None
    }

    /// Runs when no node is feasible, whatever the triggers. There is a `state` if `pre_filter`
    /// made one in this attempt.
    fn post_filter(
        &self,
        _state: Option<&Self::PreFilterState>,
        _context: CycleContext<'_>,
    ) -> Option<PostFilter> {
        None
    }

    /// Runs once in a cycle, before the feasible nodes are scored.
    fn pre_score(
        &self,
        _context: CycleContext<'_>,
        _feasible: &[Block],
    ) -> PreScore<Self::PreScoreState> {
        PreScore::Skip
    }

    /// Returns the node's raw score.
    fn score(
        &self,
        _state: &Self::PreScoreState,
        _context: CycleContext<'_>,
        _node: &NodeState,
    ) -> i32 {
        0
    }

    /// Fills `scores`, which starts as zeros, with what `score` returns. Override it where whole
    /// blocks can be scored at once.
    fn score_blocks(
        &self,
        state: &Self::PreScoreState,
        context: CycleContext<'_>,
        scores: &mut Scores,
    ) {
        scores.fill(|slot| self.score(state, context, context.cluster.node(slot)));
    }

    /// Says how long the framework may cache the results of `score`.
    fn score_reuse(&self, _pod: &Pod) -> Reuse {
        Reuse::Never
    }

    /// Brings raw scores into the range from 0 to 100.
    fn normalize(&self, _scores: &mut Scores) {}

    /// Sets aside what the pod needs on the node that was chosen for it, so that later pods cannot
    /// take it. There is a `state` if `pre_filter` made one in this attempt.
    fn reserve(
        &self,
        _state: Option<&Self::PreFilterState>,
        _context: CycleContext<'_>,
        _node: &NodeState,
    ) -> Option<Self::Reservation> {
        None
    }

    /// Decides whether the pod's bind may begin. The pod does not count on the node yet.
    fn permit(&self, _context: CycleContext<'_>, _node: &NodeState, _now: Moment) -> Permit {
        Permit::Allow(Vec::new())
    }

    /// Returns how many calls to the API server pass before `pre_bind` takes effect.
    fn pre_bind_calls(&self, _reservation: &Self::Reservation) -> u32 {
        0
    }

    /// Does what has to precede the bind of a pod with a reservation.
    fn pre_bind(&self, _reservation: &mut Self::Reservation) -> PreBind {
        PreBind::default()
    }

    /// Takes back the reservation of a pod that was not bound after all.
    fn unreserve(&self, _reservation: Self::Reservation) {}

    /// Whether the event may help a pod that this plugin rejected.
    fn requeues(&self, _context: CycleContext<'_>, _event: ClusterEvent<'_>) -> bool {
        false
    }
}

/// Whether a release has a plugin, and whether profiles run it without being told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Availability {
    Absent,
    OnRequest,
    ByDefault,
}
