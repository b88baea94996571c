//! What the scheduler knows of the cluster: the nodes, the pods on them, and the objects around
//! them. It combines the cache and the snapshot of kube-scheduler, which comments call *upstream*.
//! What only some plugins read, such as volumes, is kept by those plugins, in a
//! [`ClusterObserver`].
//!
//! Nodes are stored in the order in which a scan visits them, and a node's position in that order
//! is its [`Slot`]. Each 64 consecutive slots form a *block*, so that one `u64` can say which nodes
//! of a block are still candidates ([`Block`]), and one array can hold their scores.
//!
//! Caches elsewhere are keyed by slot, and learn in two ways that they are out of date:
//!
//! - The *rearrangements* tell which nodes have a new manifest, and which have another slot.
//! - The *change log* lists the nodes whose pods changed.

mod budgets;
mod catalog;
mod change_log;
mod constraints;
mod count_table;
mod counting;
mod delta;
mod domain_counts;
mod estimated_work;
mod images;
mod namespaces;
mod node;
mod node_changes;
mod node_facts;
mod node_set;
mod observer;
mod order;
mod pod;
mod pod_groups;
mod pod_index;
mod query;
mod rearrangements;
mod resources;
mod summary;
mod topology;
mod topology_key;
mod totals;
mod triggers;

use std::cell::{OnceCell, RefCell, RefMut};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

pub(crate) use budgets::{Budgets, BudgetsRead};
pub(crate) use catalog::Catalog;
pub(crate) use constraints::{AffinityTerm, HostPort, TermRole, TopologySpreadConstraint};
pub(crate) use counting::EligibleNodes;
pub(crate) use delta::PodDelta;
pub(crate) use domain_counts::DomainCounts;
pub(crate) use estimated_work::EstimatedWork;
pub(crate) use namespaces::Namespaces;
pub(crate) use node::NodeState;
pub(crate) use node_set::{BLOCK, Block, CandidateMask, NodeSet, Slot, set_bits};
pub(crate) use observer::ClusterObserver;
pub(crate) use pod::{Pod, PodSpec, StartTime, Termination};
pub(crate) use pod_groups::{GroupPolicy, PodGroup, PodGroups};
pub(crate) use query::PodQuery;
pub(crate) use rearrangements::{NodeGeneration, Rearrangement};
pub(crate) use resources::{Amounts, Demand, ResourceId, ResourceTable};
pub(crate) use topology::Topology;
pub(crate) use topology_key::TopologyKey;
pub(crate) use triggers::Triggers;

use self::summary::{NodeSummary, NodeTotals};
use crate::base::{NodeId, PodId, PodTable, prefetch};
use crate::k8s::{Body, Object, ObjectChange};

/// Whether the scheduler may reuse earlier results. The decisions are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caches {
    On,
    /// Every plugin is asked about every node, and every count is made afresh. This is slow, and
    /// serves as the reference for `On`.
    Off,
}

#[derive(Default)]
pub(crate) struct Cluster {
    /// The nodes, indexed by slot.
    nodes: Vec<NodeState>,
    /// The slot of each node, indexed by node id.
    slots: Vec<Option<Slot>>,
    /// Most runs never look a node up by its name, so this is filled on first use.
    ids_by_name: OnceCell<FxHashMap<String, NodeId>>,
    order: order::NodeOrder,
    /// The id of the node in each slot, as of the last refresh.
    scan_order: Vec<NodeId>,
    /// A node has been added or removed since `nodes` was last sorted into scan order.
    needs_reordering: bool,
    /// The nodes that are new or have got a new manifest since the last refresh.
    renewed_nodes: Vec<NodeId>,
    node_totals: NodeTotals,
    /// This is `None` from a change to the nodes until the next refresh.
    summary: Option<NodeSummary>,
    /// The nodes whose copy of the image states has to be updated at the next refresh.
    image_renewals: Vec<NodeId>,
    /// Each bound pod's node, and its index among that node's pods.
    placements: PodTable<(NodeId, u32)>,
    /// The pending pods that are nominated to each node. No list is empty.
    nominated_pods: FxHashMap<NodeId, Vec<Pod>>,
    pod_index: RefCell<pod_index::PodIndex>,
    uses_caches: bool,
    has_device_classes: bool,
    /// The work that kube-scheduler would have done in the current attempt.
    estimated_work: RefCell<EstimatedWork>,
    pub totals: totals::PodTotals,
    pub rearrangements: rearrangements::Rearrangements,
    pub changes: change_log::ChangeLog,
    pub resources: ResourceTable,
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub images: images::Images,
    /// The state that plugins keep about the cluster.
    pub observers: observer::Observers,
}

impl Cluster {
    pub fn new(caches: Caches) -> Self {
        Self {
            uses_caches: caches == Caches::On,
            ..Self::default()
        }
    }

    pub fn uses_caches(&self) -> bool {
        self.uses_caches
    }

    pub fn nodes(&self) -> &[NodeState] {
        &self.nodes
    }

    #[inline]
    pub fn node(&self, slot: Slot) -> &NodeState {
        &self.nodes[slot.index()]
    }

    pub fn slot_of(&self, node: NodeId) -> Option<Slot> {
        *self.slots.get(node.index())?
    }

    pub fn find_node(&self, name: &str) -> Option<&NodeState> {
        let ids_by_name = self.ids_by_name.get_or_init(|| {
            let nodes = self.nodes.iter();
            nodes
                .map(|node| (node.info.name.clone(), node.id))
                .collect()
        });
        Some(self.node(self.slot_of(*ids_by_name.get(name)?)?))
    }

    /// Returns the summary of the nodes. After a node changes, it is empty until [`Self::refresh`].
    pub fn summary(&self) -> &NodeSummary {
        static NO_NODES: LazyLock<NodeSummary> = LazyLock::new(NodeSummary::default);
        self.summary.as_ref().unwrap_or_else(|| &NO_NODES)
    }

    /// Returns the cluster-wide [`Triggers`]: the conditions that decide which plugins have to run.
    #[inline]
    pub fn triggers(&self) -> Triggers {
        self.summary().triggers
            | Triggers::POD_AFFINITY.when(self.totals.with_affinity > 0)
            | Triggers::SPREAD.when(self.catalog.version() > 0)
    }

    /// Yields every pod that is bound or assumed, with its node.
    pub fn bound_pods(&self) -> impl Iterator<Item = (&NodeState, &Pod)> {
        self.nodes
            .iter()
            .flat_map(|node| node.pods.iter().map(move |pod| (node, pod)))
    }

    pub fn bound_pod(&self, pod: PodId) -> Option<(&NodeState, &Pod)> {
        let (node, index) = *self.placements.get(pod)?;
        let node = self.node(self.slot_of(node)?);
        Some((node, &node.pods[index as usize]))
    }

    /// Returns the current attempt's estimates, where plugins record what upstream would have done.
    #[inline]
    pub fn estimated_work(&self) -> RefMut<'_, EstimatedWork> {
        self.estimated_work.borrow_mut()
    }

    #[inline]
    pub fn add_pod(&mut self, pod: Pod, slot: Slot) {
        for observer in self.observers.of_pod(pod.spec.triggers) {
            observer.pod_changed(&pod, self.node(slot), PodDelta::Added, &self.resources);
        }
        self.attach_pod(pod, slot);
    }

    pub fn remove_pod(&mut self, id: PodId) -> Option<Pod> {
        let (pod, slot) = self.detach_pod(id)?;
        for observer in self.observers.of_pod(pod.spec.triggers) {
            observer.pod_changed(&pod, self.node(slot), PodDelta::Removed, &self.resources);
        }
        Some(pod)
    }

    /// Changes a pod that is on a node, and returns its old and its new form. As upstream, the pod
    /// moves to the end of the node's list.
    pub fn update_pod(&mut self, id: PodId, update: impl FnOnce(&mut Pod)) -> Option<(Pod, Pod)> {
        let (old, slot) = self.detach_pod(id)?;
        let mut new = old.clone();
        update(&mut new);
        for observer in self.observers.of_pod(old.spec.triggers | new.spec.triggers) {
            observer.pod_updated(&old, &new, self.node(slot), &self.resources);
        }
        self.attach_pod(new.clone(), slot);
        Some((old, new))
    }

    #[inline]
    fn attach_pod(&mut self, pod: Pod, slot: Slot) {
        self.placements.look_ahead(pod.id);
        if let Some(next_free) = self.nodes[slot.index()].pods.spare_capacity_mut().first() {
            prefetch(next_free);
        }
        self.record_pod_delta(&pod, slot, PodDelta::Added);
        let node = &mut self.nodes[slot.index()];
        self.placements
            .insert(pod.id, (node.id, node.pods.len() as u32));
        node.add_pod(pod);
    }

    fn detach_pod(&mut self, id: PodId) -> Option<(Pod, Slot)> {
        let (node, index) = self.placements.remove(id)?;
        let slot = self.slot_of(node)?;
        let node = &mut self.nodes[slot.index()];
        let pod = node.remove_pod(index as usize);
        if let Some(moved) = node.pods.get(index as usize) {
            self.placements.insert(moved.id, (node.id, index));
        }
        self.record_pod_delta(&pod, slot, PodDelta::Removed);
        Some((pod, slot))
    }

    /// Updates every count and index for a pod that is about to join a node, or has just left it.
    fn record_pod_delta(&mut self, pod: &Pod, slot: Slot, delta: PodDelta) {
        let node = &self.nodes[slot.index()];
        self.changes.record(node.id, slot);
        self.totals.apply(&pod.spec, delta);
        if let Some(view) = &node.images
            && view.version != self.images.version
        {
            self.image_renewals.push(node.id);
        }
        if self.uses_caches {
            self.pod_index
                .get_mut()
                .apply(pod, node, delta, &self.namespaces);
        }
    }

    /// Stores or forgets an object, and returns the one that it replaces.
    pub fn observe(&mut self, object: &Arc<Object>, change: ObjectChange) -> Option<Arc<Object>> {
        if matches!(object.body, Body::Namespace) {
            // A namespace's labels decide which pods a namespace selector counts.
            if self.namespaces.observe(object, change) {
                self.pod_index.get_mut().forget_derived();
            }
        }
        if matches!(object.body, Body::DeviceClass(_)) {
            // A class that answers to an extended resource changes which nodes have room for it.
            self.has_device_classes = true;
            self.note_node_change();
            self.rearrangements.start_afresh();
        }
        for observer in self.observers.all() {
            observer.object_changed(object, change);
        }
        self.catalog.observe(object, change)
    }

    /// The pending pods nominated to a node.
    pub fn nominated_pods(&self, node: NodeId) -> &[Pod] {
        self.nominated_pods.get(&node).map_or(&[], Vec::as_slice)
    }

    /// How many nodes have pods nominated to them.
    pub fn nodes_with_nominated_pods(&self) -> usize {
        self.nominated_pods.len()
    }

    pub fn nominate(&mut self, pod: Pod, node: NodeId) {
        self.nominated_pods.entry(node).or_default().push(pod);
        self.record_nomination_change(node);
    }

    pub fn withdraw_nomination(&mut self, pod: PodId, node: NodeId) {
        let Some(nominated_pods) = self.nominated_pods.get_mut(&node) else {
            return;
        };
        nominated_pods.retain(|nominated_pod| nominated_pod.id != pod);
        if nominated_pods.is_empty() {
            self.nominated_pods.remove(&node);
        }
        self.record_nomination_change(node);
    }

    fn record_nomination_change(&mut self, node: NodeId) {
        let Some(slot) = self.slot_of(node) else {
            return;
        };
        self.changes.record(node, slot);
        if let Some(summary) = &mut self.summary {
            if self.nominated_pods.contains_key(&node) {
                summary.nominated.insert(slot)
            } else {
                summary.nominated.remove(slot)
            }
        }
    }
}
