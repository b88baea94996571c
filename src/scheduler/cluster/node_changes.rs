//! Adds, changes and removes the cluster's nodes. A change is made at once, but the nodes are put
//! back into scan order only before the next cycle, however many changes there have been.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rearrangements::Rearrangement;
use super::{BLOCK, Cluster, NodeSet, NodeState, Slot, Triggers};
use crate::base::NodeId;
use crate::k8s::NodeInstance;

impl Cluster {
    /// Brings the scan order and what follows from it up to date, as upstream's snapshot does at
    /// the start of a cycle.
    #[inline]
    pub fn refresh(&mut self) {
        if self.summary.is_none() {
            self.refresh_nodes();
        }
        if !self.image_renewals.is_empty() {
            self.renew_images();
        }
        self.pod_index.get_mut().keep_within_budget();
    }

    fn refresh_nodes(&mut self) {
        let mut rearrangement = Rearrangement::default();
        // Caches have room for whole blocks, so they last only while there are as many blocks.
        let has_as_many_blocks =
            self.scan_order.len().div_ceil(BLOCK) == self.nodes.len().div_ceil(BLOCK);
        if std::mem::take(&mut self.needs_reordering) {
            let old_order = std::mem::replace(&mut self.scan_order, self.order.list());
            self.move_nodes_into_scan_order();
            rearrangement = self.moves_since(&old_order);
        }
        let renewed = std::mem::take(&mut self.renewed_nodes);
        if has_as_many_blocks {
            rearrangement.renewed = renewed.iter().filter_map(|id| self.slot_of(*id)).collect();
            self.rearrangements.push(rearrangement, self.nodes.len());
        } else {
            self.rearrangements.start_afresh();
        }

        let nominated = self.nominated_pods.keys();
        let nominated = nominated.filter_map(|node| self.slot_of(*node));
        let nominated = NodeSet::of(self.nodes.len(), nominated);
        let triggers = Triggers::DEVICE_CLASSES.when(self.has_device_classes)
            | Triggers::NODE_IMAGES.when(self.images.version > 0);
        self.summary = Some(self.node_totals.summary(triggers, nominated));
    }

    fn move_nodes_into_scan_order(&mut self) {
        for index in 0..self.scan_order.len() {
            let slot = Slot::new(index);
            if let Some(present) = self.slot_of(self.scan_order[index])
                && present != slot
            {
                self.nodes.swap(index, present.index());
                self.note_slot(slot);
                self.note_slot(present);
            }
        }
    }

    /// Updates both records of a node's slot, after the node has been moved into `slot`.
    fn note_slot(&mut self, slot: Slot) {
        let node = &mut self.nodes[slot.index()];
        node.slot = slot;
        self.slots[node.id.index()] = Some(slot);
    }

    fn moves_since(&self, old_order: &[NodeId]) -> Rearrangement {
        let mut moves = Rearrangement::default();
        for (index, id) in old_order.iter().enumerate() {
            let from = Slot::new(index);
            if let Some(to) = self.slot_of(*id)
                && to != from
            {
                moves.add_move(from, to);
            }
        }
        moves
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

    /// Drops what has been worked out from the nodes as a whole.
    pub(super) fn note_node_change(&mut self) {
        self.summary = None;
        self.pod_index.get_mut().forget_derived();
    }

    /// Adds the node or replaces its manifest. Returns the manifest that it had before.
    pub fn put_node(&mut self, id: NodeId, info: Arc<NodeInstance>) -> Option<Arc<NodeInstance>> {
        self.note_node_change();
        self.renewed_nodes.push(id);
        self.image_renewals.push(id);
        self.node_totals.add(&info);
        let slot = self.slot_of(id).unwrap_or(Slot::new(self.nodes.len()));
        let generation = self.rearrangements.current();
        let fresh = NodeState::new(id, slot, generation, info.clone(), &mut self.resources);
        let Some(node) = self.nodes.get_mut(slot.index()) else {
            self.append_node(fresh);
            return None;
        };
        self.pod_index.get_mut().node_facts.forget(id);
        node.generation = generation;
        node.allocatable = fresh.allocatable;
        node.max_pods = fresh.max_pods;
        let old = std::mem::replace(&mut node.info, info.clone());
        for observer in self.observers.all() {
            observer.node_put(node, &self.resources);
        }
        self.node_totals.remove(&old);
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
        if let Some(ids_by_name) = self.ids_by_name.get_mut() {
            ids_by_name.insert(node.info.name.clone(), node.id);
        }
        self.order.add(node.id, &node.info);
        self.images.add_node(&node.info);
        for observer in self.observers.all() {
            observer.node_put(&node, &self.resources);
        }
        self.nodes.push(node);
        self.needs_reordering = true;
    }

    /// Removes the node together with its pods, and returns its manifest.
    pub fn remove_node(&mut self, id: NodeId) -> Option<Arc<NodeInstance>> {
        let slot = self.slot_of(id)?;
        self.note_node_change();
        while let Some(pod) = self.node(slot).pods.last().map(|pod| pod.id) {
            self.remove_pod(pod);
        }
        let node = self.nodes.swap_remove(slot.index());
        self.slots[id.index()] = None;
        if slot.index() < self.nodes.len() {
            self.note_slot(slot);
        }
        for observer in self.observers.all() {
            observer.node_removed(id);
        }
        if let Some(ids_by_name) = self.ids_by_name.get_mut() {
            ids_by_name.remove(&node.info.name);
        }
        self.node_totals.remove(&node.info);
        self.order.remove(id, &node.info);
        self.images.remove_node(&node.info);
        self.needs_reordering = true;
        Some(node.info)
    }
}
