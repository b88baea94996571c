//! Scheduler plugins in Rust, for the simulated scheduler.
//!
//! Implement [`Plugin`], add it with [`Runner::plugin`](crate::Runner::plugin), and enable it by
//! name in the scenario's scheduler config. It then runs beside the default plugins, in preemption
//! too.
//!
//! ```
//! use schedbench::plugin::{Node, Plugin, Pod};
//! use schedbench::{Nodes, Pods, Runner, Scenario};
//!
//! /// Prefers nodes that have a pod already.
//! struct Huddle;
//!
//! impl Plugin for Huddle {
//!     const NAME: &'static str = "Huddle";
//!     type CycleState = ();
//!     type NodeState = ();
//!     type Reservation = ();
//!
//!     fn score(&self, _: &(), _: Pod<'_>, node: Node<'_, ()>) -> i32 {
//!         if node.pods().len() > 0 { 100 } else { 0 }
//!     }
//! }
//!
//! let plugins = serde_json::json!({"score": {"enabled": [{"name": "Huddle", "weight": 5}]}});
//! let scenario = Scenario::new("huddle")
//!     .scheduler(serde_json::json!({"profiles": [{"plugins": plugins}]}))
//!     .step(Nodes::new("worker", 20).capacity("cpu", 4))
//!     .step(Pods::new("web", 10).request("cpu", 1));
//! let run = Runner::new().plugin(|()| Ok(Huddle)).run(&scenario)?;
//! assert_eq!(run.metric("placement.nodesInUse"), Some(3.0));
//! # Ok::<(), schedbench::Error>(())
//! ```

use std::hash::Hash;

pub use super::views::{Node, Pod};
use crate::base::Fingerprint;
use crate::scheduler::framework;

/// A plugin, written for one pod and one node at a time. Every method has a default that does
/// nothing.
///
/// The framework holds all state that changes, so that it can copy it for a *dry run*, which
/// filters a node with nominated pods added or with preemption victims removed. It skips and
/// repeats calls as it sees fit: an answer must follow from the arguments and from `self` alone.
pub trait Plugin: 'static {
    /// The plugin's name in scheduler configs.
    const NAME: &'static str;

    /// Whether [`requeues`](Self::requeues) is to be asked about [`Change::PodBound`]. Binds are
    /// frequent, so by default it is not.
    const WATCHES_BINDS: bool = false;

    /// State that is computed once for each scheduling attempt. It starts as the default, and
    /// passes through [`pre_filter`](Self::pre_filter) and then [`pre_score`](Self::pre_score).
    type CycleState: Clone + Default;

    /// What is kept for each node, such as the free share of each device.
    type NodeState: Clone + Default;

    /// The share of its node's state that one pod uses, such as the devices that it was given.
    type Reservation: Clone + Default;

    /// The state of a node without pods. When a node's manifest changes this is called again, and
    /// its pods are added back with the reservations that they had.
    fn node_state(&self, _node: Node<'_, ()>) -> Self::NodeState {
        Default::default()
    }

    /// Begins an attempt to schedule the pod. `nodes` are all the nodes of the cluster.
    fn pre_filter<'a>(
        &self,
        _cycle: &mut Self::CycleState,
        _pod: Pod<'a>,
        _nodes: impl Iterator<Item = Node<'a, Self::NodeState>>,
    ) -> PreFilter {
        PreFilter::Run
    }

    /// Whether the pod may go to the node.
    fn filter(
        &self,
        _cycle: &Self::CycleState,
        _pod: Pod<'_>,
        _node: Node<'_, Self::NodeState>,
    ) -> Result<(), Rejection> {
        Ok(())
    }

    /// Prepares for scoring the `feasible` nodes. With fewer than two, nothing is scored.
    fn pre_score<'a>(
        &self,
        _cycle: &mut Self::CycleState,
        _pod: Pod<'a>,
        _feasible: impl Iterator<Item = Node<'a, Self::NodeState>>,
    ) -> PreScore {
        PreScore::Run
    }

    /// Scores a node, where higher is better. After [`normalize`](Self::normalize) the score must
    /// lie from 0 to 100, or the run fails.
    fn score(
        &self,
        _cycle: &Self::CycleState,
        _pod: Pod<'_>,
        _node: Node<'_, Self::NodeState>,
    ) -> i32 {
        0
    }

    /// Rescales the scores of the feasible nodes, which come in the order in which they were
    /// filtered.
    fn normalize(&self, _scores: &mut [i32]) {}

    /// Chooses the pod's reservation on a node. The node's state does not include the pod yet.
    ///
    /// This is also called for pods that never passed [`filter`](Self::filter) there, and that may
    /// not fit: those that were created with `spec.nodeName` set, those that another profile
    /// scheduled, and those nominated to a node whose preemption victims have not left yet.
    fn reserve(&self, _pod: Pod<'_>, _node: Node<'_, Self::NodeState>) -> Self::Reservation {
        Default::default()
    }

    /// Updates a node's state for a pod that joins it, in fact or in a dry run.
    fn add_pod(
        &self,
        _state: &mut Self::NodeState,
        _pod: Pod<'_>,
        _reservation: &Self::Reservation,
    ) {
    }

    /// Undoes [`add_pod`](Self::add_pod).
    fn remove_pod(
        &self,
        _state: &mut Self::NodeState,
        _pod: Pod<'_>,
        _reservation: &Self::Reservation,
    ) {
    }

    /// In a dry run for `pod`, another pod has joined or left `node`. A plugin whose
    /// [`pre_filter`](Self::pre_filter) counts pods corrects its copy of the counts here.
    fn revise_cycle(
        &self,
        _cycle: &mut Self::CycleState,
        _pod: Pod<'_>,
        _shift: Shift<'_>,
        _node: Node<'_, Self::NodeState>,
    ) {
    }

    /// Whether a change may help a pod that this plugin rejected. By default every change may.
    fn requeues(&self, _pod: Pod<'_>, _change: Change<'_>) -> bool {
        true
    }

    /// How long the results of [`filter`](Self::filter) may be cached, and under which key.
    fn filter_reuse(&self, _pod: Pod<'_>) -> Reuse {
        Reuse::NEVER
    }

    /// How long the results of [`score`](Self::score) may be cached, and under which key.
    fn score_reuse(&self, _pod: Pod<'_>) -> Reuse {
        Reuse::NEVER
    }
}

/// What [`Plugin::pre_filter`] decided.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PreFilter {
    /// Call [`Plugin::filter`] for each node.
    Run,
    /// Every node would pass.
    Skip,
    /// No node can pass, and preemption would not help. The text becomes part of the pod's message.
    Reject(String),
}

/// What [`Plugin::pre_score`] decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PreScore {
    /// Call [`Plugin::score`] for each feasible node.
    Run,
    /// The plugin has no preference.
    Skip,
}

/// Why a plugin rejects a node. A plugin may use up to 64 different reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub(super) reason: &'static str,
    pub(super) is_resolvable: bool,
}

impl Rejection {
    /// Taking pods off the node might help, so preemption tries it.
    pub const fn resolvable(reason: &'static str) -> Self {
        Self {
            reason,
            is_resolvable: true,
        }
    }

    /// The node would fail without its pods too.
    pub const fn unresolvable(reason: &'static str) -> Self {
        Self {
            reason,
            is_resolvable: false,
        }
    }
}

/// What a dry run did to the node that it is trying.
#[derive(Clone, Copy, Debug)]
pub enum Shift<'a> {
    /// The dry run added this pod to the node.
    Added(Pod<'a>),
    /// The dry run took this pod off the node.
    Removed(Pod<'a>),
}

/// Something that happened while a rejected pod waited.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Change<'a> {
    /// This pod was bound. See [`Plugin::WATCHES_BINDS`].
    PodBound(Pod<'a>),
    /// This pod left its node, or lost its nomination to one.
    PodRemoved(Pod<'a>),
    /// The manifest of this pod changed. It is either a bound pod or the rejected pod itself.
    PodUpdated(Pod<'a>),
    /// A node of this name was added.
    NodeAdded(&'a str),
    /// The manifest of the node of this name changed.
    NodeUpdated(&'a str),
    /// The node of this name was removed.
    NodeRemoved(&'a str),
}

/// The cache key and lifetime of a plugin's result for a node. The framework reuses the result for
/// later pods with the same key.
///
/// The key, `class`, is any value that includes everything that the result depends on in the pod
/// and in the cycle's state. An incomplete key, or too long a lifetime, gives wrong decisions: test
/// it with [`Runner::check_plugin_caching`](crate::Runner::check_plugin_caching).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reuse(pub(super) framework::Reuse);

impl Reuse {
    /// Nothing is cached, so the plugin is called in each attempt.
    pub const NEVER: Self = Self(framework::Reuse::Never);

    /// Caches a result that depends on nothing of the node but its manifest.
    pub fn until_node_changes(class: impl Hash) -> Self {
        Self(framework::Reuse::UntilNodeChanges(Fingerprint::of(&class)))
    }

    /// Caches a result that also depends on the node's state, or on the pods on that node.
    pub fn until_pods_change(class: impl Hash) -> Self {
        Self(framework::Reuse::UntilPodsChange(Fingerprint::of(&class)))
    }
}

impl std::fmt::Debug for Reuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.0 {
            framework::Reuse::UntilNodeChanges(_) => "UntilNodeChanges",
            framework::Reuse::UntilPodsChange(_) => "UntilPodsChange",
            _ => "Never",
        })
    }
}
