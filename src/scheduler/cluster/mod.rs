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
//! - The *generations* tell which slots have got another node, or whose node has changed.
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
mod generations;
mod images;
mod namespaces;
mod node;
mod node_facts;
mod node_set;
mod observer;
mod order;
mod pod;
mod pod_groups;
mod pod_index;
mod query;
mod resources;
mod topology;
mod topology_key;
mod totals;
mod triggers;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

pub(crate) use budgets::{Budgets, BudgetsRead};
pub(crate) use catalog::Catalog;
pub(crate) use constraints::{AffinityTerm, HostPort, TermRole, TopologySpreadConstraint};
pub(crate) use counting::EligibleNodes;
pub(crate) use delta::PodDelta;
pub(crate) use domain_counts::DomainCounts;
pub(crate) use estimated_work::EstimatedWork;
pub(crate) use generations::NodeGeneration;
pub(crate) use namespaces::Namespaces;
pub(crate) use node::NodeState;
pub(crate) use node_set::{BLOCK, Block, CandidateMask, NodeSet, Slot, set_bits};
pub(crate) use observer::ClusterObserver;
pub(crate) use pod::{Pod, PodSpec, Termination};
pub(crate) use pod_groups::{GroupPolicy, PodGroup, PodGroups};
pub(crate) use query::PodQuery;
pub(crate) use resources::{Amounts, Demand, ResourceId, ResourceTable};
pub(crate) use topology::Topology;
pub(crate) use topology_key::TopologyKey;
pub(crate) use triggers::Triggers;

use crate::base::{NodeId, PodId, PodTable, prefetch};
use crate::k8s::api::TaintEffect;
use crate::k8s::{Body, NodeInstance, Object, ObjectChange};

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
    ids_by_name: FxHashMap<String, NodeId>,
    order: order::NodeOrder,
    /// A node has been added or removed since `nodes` was last sorted into scan order.
    needs_reordering: bool,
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
    pub generations: generations::Generations,
    pub changes: change_log::ChangeLog,
    pub resources: ResourceTable,
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub images: images::Images,
    /// The state that plugins keep about the cluster.
    pub observers: observer::Observers,
}

/// Facts about the nodes as a whole. They are computed anew for each node generation.
#[derive(Default)]
pub(crate) struct NodeSummary {
    pub triggers: Triggers,
    /// Some node has a NoSchedule or NoExecute taint.
    pub any_blocking_taint: bool,
    /// Some node has a PreferNoSchedule taint.
    pub any_soft_taint: bool,
    /// The nodes that pending pods are nominated to.
    pub nominated: NodeSet,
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
        let id = *self.ids_by_name.get(name)?;
        Some(self.node(self.slot_of(id)?))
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

    /// Brings the scan order and what follows from it up to date, as upstream's snapshot does at
    /// the start of a cycle.
    #[inline]
    pub fn refresh(&mut self) {
        if self.needs_reordering || self.summary.is_none() || !self.image_renewals.is_empty() {
            self.refresh_nodes();
        }
        self.pod_index.get_mut().keep_within_budget();
    }

    fn refresh_nodes(&mut self) {
        if std::mem::take(&mut self.needs_reordering) {
            self.begin_generation();
            for (index, id) in self.order.list().into_iter().enumerate() {
                self.slots[id.index()] = Some(Slot::new(index));
            }
            for node in &mut self.nodes {
                node.slot = self.slots[node.id.index()].unwrap_or(node.slot);
            }
            // Each swap puts a node into its slot, and most nodes have not moved.
            for index in 0..self.nodes.len() {
                while self.nodes[index].slot.index() != index {
                    let slot = self.nodes[index].slot;
                    self.nodes.swap(index, slot.index());
                    self.generations.mark(Slot::new(index));
                    self.generations.mark(slot);
                }
            }
        }
        if self.summary.is_none() {
            self.summary = Some(self.summarize());
        }
        if !self.image_renewals.is_empty() {
            self.renew_images();
        }
    }

    fn summarize(&self) -> NodeSummary {
        let mut summary = NodeSummary::default();
        for node in &self.nodes {
            let spec = node.info.spec();
            summary.triggers |= Triggers::CORDONED_NODES.when(spec.unschedulable);
            for taint in &spec.taints {
                summary.triggers |= Triggers::TAINTED_NODES;
                summary.any_blocking_taint |= taint.blocks_scheduling();
                summary.any_soft_taint |= taint.effect == TaintEffect::PreferNoSchedule;
            }
        }
        summary.triggers |= Triggers::DEVICE_CLASSES.when(self.has_device_classes)
            | Triggers::NODE_IMAGES.when(self.images.version > 0);
        let nominated = self
            .nominated_pods
            .keys()
            .filter_map(|node| self.slot_of(*node));
        summary.nominated = NodeSet::of(self.nodes.len(), nominated);
        summary
    }

    fn renew_images(&mut self) {
        // Nodes of one template list the same images, and share one view of them.
        let mut views = FxHashMap::default();
        for id in std::mem::take(&mut self.image_renewals) {
            let Some(slot) = self.slot_of(id) else {
                continue;
            };
            let node = &mut self.nodes[slot.index()];
            let view = views
                .entry(node.info.template.id)
                .or_insert_with(|| Rc::new(self.images.view(&node.info)));
            let has_images = !node.info.template.node.status.images.is_empty();
            node.images = has_images.then(|| view.clone());
        }
    }

    /// Starts a new node generation. The caller marks the slots that it changes.
    fn begin_generation(&mut self) {
        self.generations.advance();
        // ImageLocality scores a node by the share of all nodes that hold an image.
        if self.images.version > 0 {
            self.generations.mark_all();
        }
        self.summary = None;
        self.pod_index.get_mut().forget_derived();
    }

    /// Adds the node or replaces its manifest. Returns the manifest that it had before.
    pub fn put_node(&mut self, id: NodeId, info: Arc<NodeInstance>) -> Option<Arc<NodeInstance>> {
        self.begin_generation();
        self.image_renewals.push(id);
        let slot = self.slot_of(id).unwrap_or(Slot::new(self.nodes.len()));
        let generation = self.generations.current();
        let fresh = NodeState::new(id, slot, generation, info.clone(), &mut self.resources);
        let Some(node) = self.nodes.get_mut(slot.index()) else {
            self.append_node(fresh);
            return None;
        };
        self.pod_index.get_mut().node_facts.forget(id);
        self.generations.mark(slot);
        node.generation = generation;
        node.allocatable = fresh.allocatable;
        node.max_pods = fresh.max_pods;
        let old = std::mem::replace(&mut node.info, info.clone());
        for observer in self.observers.all() {
            observer.node_put(node, &self.resources);
        }
        self.order.update(id, &old, &info);
        self.images.remove_node(&old);
        self.images.add_node(&info);
        Some(old)
    }

    /// Adds a new node in the last slot. The next refresh moves it to its place in the scan order.
    fn append_node(&mut self, node: NodeState) {
        let index = node.id.index();
        self.slots.resize(self.slots.len().max(index + 1), None);
        self.slots[index] = Some(node.slot);
        self.ids_by_name.insert(node.info.name.clone(), node.id);
        self.order.add(node.id, &node.info);
        self.images.add_node(&node.info);
        for observer in self.observers.all() {
            observer.node_put(&node, &self.resources);
        }
        self.generations.resize(self.nodes.len() + 1);
        self.generations.mark(node.slot);
        self.nodes.push(node);
        self.needs_reordering = true;
    }

    /// Removes the node together with its pods, and returns its manifest.
    pub fn remove_node(&mut self, id: NodeId) -> Option<Arc<NodeInstance>> {
        let slot = self.slot_of(id)?;
        self.begin_generation();
        while let Some(pod) = self.node(slot).pods.last().map(|pod| pod.id) {
            self.remove_pod(pod);
        }
        let node = self.nodes.swap_remove(slot.index());
        self.generations.mark(slot);
        self.generations.resize(self.nodes.len());
        self.slots[id.index()] = None;
        if let Some(moved) = self.nodes.get_mut(slot.index()) {
            moved.slot = slot;
            self.slots[moved.id.index()] = Some(slot);
        }
        for observer in self.observers.all() {
            observer.node_removed(id);
        }
        self.ids_by_name.remove(&node.info.name);
        self.order.remove(id, &node.info);
        self.images.remove_node(&node.info);
        self.needs_reordering = true;
        Some(node.info)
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
        self.changes.record(slot);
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
            self.begin_generation();
            self.generations.mark_all();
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
        self.changes.record(slot);
        if let Some(summary) = &mut self.summary {
            if self.nominated_pods.contains_key(&node) {
                summary.nominated.insert(slot)
            } else {
                summary.nominated.remove(slot)
            }
        }
    }
}
