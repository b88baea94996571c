//! A run's record of the nodes that exist, by id, by name and by group (the nodes that a scenario
//! creates under one name).

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::group::Group;
use crate::base::{Moment, NodeId, Result, Seed};
use crate::k8s::{Labels, NodeInstance, Quantity, has_labels};
use crate::scenario::plan::{Draw, NodeGroupId, Workload};

/// A set of nodes that keeps their order.
pub(crate) type NodeIds = IndexSet<NodeId, FxBuildHasher>;

pub(crate) struct NodeStore {
    by_id: BTreeMap<NodeId, Arc<NodeInstance>>,
    by_name: FxHashMap<String, NodeId>,
    groups: Vec<Group<NodeId>>,
    /// The nodes that a step has drained, and that are still cordoned.
    drained: FxHashSet<NodeId>,
    /// When each node that has failed returns.
    down_until: FxHashMap<NodeId, Moment>,
    /// How many nodes there have ever been. Ids are never reused.
    created: usize,
}

impl NodeStore {
    pub(super) fn new(workload: &Workload, run_seed: Seed) -> Self {
        Self {
            by_id: BTreeMap::new(),
            by_name: FxHashMap::default(),
            groups: (0..workload.node_groups.len())
                .map(|group| Group::new(workload.node_group_seed(NodeGroupId(group), run_seed)))
                .collect(),
            drained: FxHashSet::default(),
            down_until: FxHashMap::default(),
            created: 0,
        }
    }

    pub fn get(&self, node: NodeId) -> Option<&Arc<NodeInstance>> {
        self.by_id.get(&node)
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &NodeInstance)> {
        self.by_id.iter().map(|(id, node)| (*id, &**node))
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    #[inline]
    pub fn was_deleted(&self, node: NodeId) -> bool {
        // Most runs delete no node, and so need no look-up.
        self.by_id.len() < self.created && !self.by_id.contains_key(&node)
    }

    pub fn is_drained(&self, node: NodeId) -> bool {
        self.drained.contains(&node)
    }

    pub fn mark_drained(&mut self, node: NodeId) {
        self.drained.insert(node);
    }

    pub fn is_down(&self, node: NodeId, now: Moment) -> bool {
        self.down_until.get(&node).is_some_and(|until| now < *until)
    }

    pub fn mark_down(&mut self, node: NodeId, until: Moment) {
        let latest = self.down_until.entry(node).or_default();
        *latest = until.max(*latest);
    }

    /// Returns the nodes of a group that match a selector, oldest first.
    pub fn in_group<'a>(
        &'a self,
        group: NodeGroupId,
        selector: &'a Labels,
    ) -> impl Iterator<Item = NodeId> {
        let members = self.groups[group.0].members.iter().copied();
        members.filter(|node| {
            self.get(*node)
                .is_some_and(|node| has_labels(&node.labels, selector))
        })
    }

    /// Returns how much of a resource all nodes offer together.
    pub fn total_allocatable(&self, resource: &str) -> Quantity {
        let nodes = self.by_id.values();
        let amounts = nodes.filter_map(|node| node.template.node.allocatable().get(resource));
        amounts.fold(Quantity::ZERO, |sum, amount| sum + *amount)
    }

    pub fn group_seed(&self, group: NodeGroupId) -> Seed {
        self.groups[group.0].seed
    }

    /// Returns the inputs from which the group's next node is generated.
    pub(super) fn next_draw(&mut self, group: NodeGroupId, index: u64) -> Draw {
        self.groups[group.0].next_draw(index)
    }

    /// Adds a node and gives it an id. Fails if its name is taken.
    pub(super) fn insert(
        &mut self,
        instance: Arc<NodeInstance>,
        group: NodeGroupId,
    ) -> Result<NodeId> {
        let name = &instance.name;
        if self.by_name.contains_key(name) {
            let problem = format!("the node `{name}` already exists; give each its own name");
            return Err(instance.template.place.error(problem));
        }
        let node = NodeId::new(self.created);
        self.created += 1;
        self.by_name.insert(name.clone(), node);
        self.by_id.insert(node, instance);
        self.groups[group.0].members.push_back(node);
        Ok(node)
    }

    /// Stores a changed form of an existing node, which keeps its name.
    pub(super) fn replace(&mut self, node: NodeId, instance: Arc<NodeInstance>) {
        if !instance.spec().unschedulable {
            self.drained.remove(&node);
        }
        self.by_id.insert(node, instance);
    }

    /// Removes nodes, and returns those of them that existed.
    pub(super) fn remove(&mut self, nodes: &[NodeId]) -> NodeIds {
        let mut removed = NodeIds::default();
        for node in nodes {
            if let Some(instance) = self.by_id.remove(node) {
                self.by_name.remove(&instance.name);
                removed.insert(*node);
            }
        }
        for group in &mut self.groups {
            group.members.retain(|member| !removed.contains(member));
        }
        removed
    }
}
