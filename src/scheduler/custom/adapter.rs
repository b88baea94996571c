//! Adapts a user's plugin, which is written against the public contract, to the framework's own
//! [`Plugin`] trait.
//!
//! A *trial* runs the filters on a copy of one node with pods added or removed, for a preemption
//! dry run or to account for nominated pods. A *reservation* is the share of a node's plugin state
//! that one pod uses, such as its devices.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::plugin::{self as public, Node, Pod, Shift};
use super::state::PluginState;
use crate::base::{Error, Lap, PodId, Reason};
use crate::scheduler::cluster::{self, Block, NodeState, PodDelta, Slot};
use crate::scheduler::framework::{
    ClusterEvent, ContractViolation, CycleContext, ExtensionPoint, FilterResult, Handle,
    MAX_NODE_SCORE, Plugin, PluginArgs, PreFilter, PreScore, Rejection, Reuse, Scores,
};

/// The most reasons that a plugin may give, since a rejection has one bit of a `u64` for each.
const MAX_REASONS: usize = 64;

/// A user's plugin, already built. It serves as the adapter's arguments, and needs no check because
/// the user's `build` function has validated the real ones.
pub(super) struct BuiltPlugin<P>(pub P);

impl<P> PluginArgs for BuiltPlugin<P> {}

/// Implements the framework's [`Plugin`] by calling the user's plugin `P`.
pub(super) struct Adapter<P: public::Plugin> {
    plugin: Rc<P>,
    plugin_state: Rc<PluginState<P>>,
    /// The run's first error for a plugin that broke its contract.
    violation: ContractViolation,
    /// Whether the profile calls `pre_filter`. If it does not, `pre_score` has to begin the
    /// attempt.
    is_pre_filtered: bool,
    /// The attempt's state, as `pre_filter` left it.
    cycle: RefCell<P::CycleState>,
    /// The plugin's cache keys for the current pod. They are computed when the attempt begins,
    /// because the framework asks later without the cluster that a [`Pod`] view needs.
    filter_reuse: Cell<Reuse>,
    score_reuse: Cell<Reuse>,
    /// The reasons that the plugin has given so far, indexed by their bit.
    reasons: RefCell<Vec<&'static str>>,
    /// The scores as the plain list that the plugin normalises. It is a field so that its memory is
    /// reused.
    scores: RefCell<Vec<i32>>,
}

/// A trial's copies of one node and of the plugin's state.
pub(super) struct Trial<P: public::Plugin> {
    cycle: P::CycleState,
    node: NodeState,
    state: P::NodeState,
    /// The reservations of nominated pods, which last no longer than the trial.
    nominated_pods: Vec<(PodId, P::Reservation)>,
}

// Deriving this would require `P` itself to be `Clone`.
impl<P: public::Plugin> Clone for Trial<P> {
    fn clone(&self) -> Self {
        let Self {
            cycle,
            node,
            state,
            nominated_pods,
        } = self;
        Self {
            cycle: cycle.clone(),
            node: node.clone(),
            state: state.clone(),
            nominated_pods: nominated_pods.clone(),
        }
    }
}

impl<P: public::Plugin> Trial<P> {
    /// Removes and returns the reservation that a nominated pod got in this trial.
    fn take_reservation(&mut self, pod: PodId) -> Option<P::Reservation> {
        let index = self.nominated_pods.iter().position(|(id, _)| *id == pod)?;
        let (_, reservation) = self.nominated_pods.swap_remove(index);
        Some(reservation)
    }
}

impl<P: public::Plugin> Adapter<P> {
    /// Runs the plugin's `pre_filter` on a fresh cycle state.
    fn begin_attempt(&self, context: CycleContext<'_>) -> public::PreFilter {
        let states = self.plugin_state.states();
        let resources = &context.cluster.resources;
        let nodes = context
            .cluster
            .nodes()
            .iter()
            .map(|node| Node::new(node, resources, &states[node.id.index()]));
        let pod = Pod::new(context.pod, resources);
        let mut cycle = P::CycleState::default();
        let decision = self.plugin.pre_filter(&mut cycle, pod, nodes);
        self.cycle.replace(cycle);
        self.filter_reuse.set(self.plugin.filter_reuse(pod).0);
        self.score_reuse.set(self.plugin.score_reuse(pod).0);
        decision
    }

    /// Records that the plugin broke its contract, unless an earlier violation is on record.
    fn report(&self, violation: impl FnOnce() -> String) {
        self.violation
            .get_or_init(|| Error::run(format!("the plugin {} {}", P::NAME, violation())));
    }

    /// Turns a rejection's reason into a bit, giving a new reason the next free one.
    fn encode(&self, rejection: public::Rejection) -> Rejection {
        let mut reasons = self.reasons.borrow_mut();
        let bit = reasons
            .iter()
            .position(|known| *known == rejection.reason)
            .unwrap_or_else(|| {
                if reasons.len() == MAX_REASONS {
                    self.report(|| format!("gave more than {MAX_REASONS} reasons; merge some"));
                } else {
                    reasons.push(rejection.reason);
                }
                reasons.len() - 1
            });
        Rejection {
            reasons: 1 << bit,
            is_resolvable: rejection.is_resolvable,
        }
    }
}

impl<P: public::Plugin> Plugin for Adapter<P> {
    const NAME: &'static str = P::NAME;
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
        ExtensionPoint::Reserve,
    ];
    const NORMALIZES: bool = true;
    const WATCHES_BINDS: bool = P::WATCHES_BINDS;

    type Args = BuiltPlugin<P>;
    /// This is `None` until a trial adds or removes a pod, so that nothing is copied in vain.
    type PreFilterState = Option<Box<Trial<P>>>;
    type PreScoreState = ();
    /// The user's reservations last as long as their pods, so [`PluginState`] keeps them.
    type Reservation = ();

    fn new(BuiltPlugin(plugin): BuiltPlugin<P>, handle: &mut Handle<'_>) -> Self {
        let plugin = Rc::new(plugin);
        let stopwatch = handle.stopwatches.entry(P::NAME).or_default().clone();
        let plugin_state = handle.shared_state(|| PluginState::new(plugin.clone(), stopwatch));
        plugin_state.add_instance(handle.profile, plugin.clone());
        Self {
            plugin,
            plugin_state,
            violation: handle.violation.clone(),
            is_pre_filtered: handle.points.contains(&ExtensionPoint::PreFilter),
            cycle: RefCell::default(),
            filter_reuse: Cell::new(Reuse::Never),
            score_reuse: Cell::new(Reuse::Never),
            reasons: RefCell::default(),
            scores: RefCell::default(),
        }
    }

    fn lap(&self) -> Option<Lap> {
        self.plugin_state.stopwatch.lap()
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        match self.begin_attempt(context) {
            public::PreFilter::Run => PreFilter::Run(None),
            public::PreFilter::Skip => PreFilter::Skip,
            public::PreFilter::Reject(reason) => PreFilter::Reject(reason.into()),
        }
    }

    fn filter(
        &self,
        trial: &Self::PreFilterState,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let resources = &context.cluster.resources;
        let ask = |cycle: &P::CycleState, state: &P::NodeState| {
            self.plugin.filter(
                cycle,
                Pod::new(context.pod, resources),
                Node::new(node, resources, state),
            )
        };
        let result = match trial {
            Some(trial) => ask(&trial.cycle, &trial.state),
            None => ask(
                &self.cycle.borrow(),
                &self.plugin_state.states()[node.id.index()],
            ),
        };
        result.map_err(|rejection| self.encode(rejection))
    }

    fn filter_reuse(&self, _pod: &cluster::Pod) -> Reuse {
        self.filter_reuse.get()
    }

    fn apply_pod_delta(
        &self,
        trial: &mut Self::PreFilterState,
        context: CycleContext<'_>,
        other: &cluster::Pod,
        slot: Slot,
        delta: PodDelta,
    ) {
        let trial = trial.get_or_insert_with(|| {
            let node = context.node(slot).clone();
            let state = self.plugin_state.states()[node.id.index()].clone();
            Box::new(Trial {
                cycle: self.cycle.borrow().clone(),
                node,
                state,
                nominated_pods: Vec::new(),
            })
        });
        let resources = &context.cluster.resources;
        let view = Pod::new(other, resources);
        let existing = self.plugin_state.reservation(other.id);
        let primary = &self.plugin_state.primary;
        let shift = match delta {
            PodDelta::Added => {
                // A nominated pod is on no node yet, so it holds no reservation.
                let reservation = existing.unwrap_or_else(|| {
                    let node = Node::new(&trial.node, resources, &trial.state);
                    let chosen = self.plugin_state.reserver_for(other).reserve(view, node);
                    trial.nominated_pods.push((other.id, chosen.clone()));
                    chosen
                });
                primary.add_pod(&mut trial.state, view, &reservation);
                trial.node.add_pod(other.clone());
                Shift::Added(view)
            }
            PodDelta::Removed => {
                let index = trial.node.pods.iter().rposition(|pod| pod.id == other.id);
                let reservation = existing.or_else(|| trial.take_reservation(other.id));
                let (Some(reservation), Some(index)) = (reservation, index) else {
                    return;
                };
                primary.remove_pod(&mut trial.state, view, &reservation);
                trial.node.remove_pod(index);
                Shift::Removed(view)
            }
        };
        self.plugin.revise_cycle(
            &mut trial.cycle,
            Pod::new(context.pod, resources),
            shift,
            Node::new(&trial.node, resources, &trial.state),
        );
    }

    fn reason(&self, bit: usize, _context: CycleContext<'_>) -> Reason {
        self.reasons.borrow()[bit].into()
    }

    fn pre_score(&self, context: CycleContext<'_>, feasible: &[Block]) -> PreScore<()> {
        if !self.is_pre_filtered {
            self.begin_attempt(context);
        }
        let states = self.plugin_state.states();
        let resources = &context.cluster.resources;
        let nodes = feasible
            .iter()
            .flat_map(|block| block.slots())
            .map(|slot| context.node(slot));
        let nodes = nodes.map(|node| Node::new(node, resources, &states[node.id.index()]));
        match self.plugin.pre_score(
            &mut self.cycle.borrow_mut(),
            Pod::new(context.pod, resources),
            nodes,
        ) {
            public::PreScore::Run => PreScore::Run(()),
            public::PreScore::Skip => PreScore::Skip,
        }
    }

    fn score(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> i32 {
        let states = self.plugin_state.states();
        let resources = &context.cluster.resources;
        let node = Node::new(node, resources, &states[node.id.index()]);
        self.plugin
            .score(&self.cycle.borrow(), Pod::new(context.pod, resources), node)
    }

    fn score_reuse(&self, _pod: &cluster::Pod) -> Reuse {
        self.score_reuse.get()
    }

    fn normalize(&self, scores: &mut Scores) {
        let mut listed = self.scores.borrow_mut();
        listed.clear();
        scores.append_to(&mut listed);
        self.plugin.normalize(&mut listed);
        if let Some(score) = listed
            .iter()
            .find(|score| !(0..=MAX_NODE_SCORE).contains(*score))
        {
            self.report(|| {
                format!("gave a node the score {score}; bring scores into 0 to 100 in `normalize`")
            });
        }
        let mut normalized = listed.iter();
        scores.fill(|_| {
            normalized
                .next()
                .map_or(0, |score| (*score).clamp(0, MAX_NODE_SCORE))
        });
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let view = |pod| Pod::new(pod, &context.cluster.resources);
        let change = match event {
            ClusterEvent::PodAssigned(pod) if P::WATCHES_BINDS => {
                public::Change::PodBound(view(pod))
            }
            ClusterEvent::PodRemoved(pod) | ClusterEvent::NominationDropped(pod) => {
                public::Change::PodRemoved(view(pod))
            }
            ClusterEvent::AssignedPodUpdated { old, new } if !Rc::ptr_eq(&old.spec, &new.spec) => {
                public::Change::PodUpdated(view(new))
            }
            ClusterEvent::OwnPodUpdated { .. } => public::Change::PodUpdated(view(context.pod)),
            ClusterEvent::NodeAdded(node) => public::Change::NodeAdded(&node.name),
            ClusterEvent::NodeUpdated { new, .. } => public::Change::NodeUpdated(&new.name),
            ClusterEvent::NodeRemoved(node) => public::Change::NodeRemoved(&node.name),
            _ => return false,
        };
        self.plugin.requeues(view(context.pod), change)
    }
}
