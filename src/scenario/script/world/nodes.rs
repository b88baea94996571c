//! A run's record of the nodes that exist, by id, by name and by group (the nodes that a scenario
//! creates under one name).

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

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
    /// How often steps have drained each node.
    drains: FxHashMap<NodeId, u32>,
    /// When each node that has failed returns.
    down_until: FxHashMap<NodeId, Moment>,
    /// The latest of those times, of the nodes that exist and that return at all.
    last_return: Moment,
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
            drains: FxHashMap::default(),
            down_until: FxHashMap::default(),
            last_return: Moment::START,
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

    pub fn times_drained(&self, node: NodeId) -> u32 {
        self.drains.get(&node).copied().unwrap_or(0)
    }

    pub fn mark_drained(&mut self, node: NodeId) {
        *self.drains.entry(node).or_default() += 1;
    }

    pub fn is_down(&self, node: NodeId, now: Moment) -> bool {
        self.down_until.get(&node).is_some_and(|until| now < *until)
    }

    pub fn mark_down(&mut self, nodes: &NodeIds, until: Moment) {
        for node in nodes {
            let latest = self.down_until.entry(*node).or_default();
            *latest = until.max(*latest);
        }
        self.find_last_return();
    }

    /// Returns when the last of the failed nodes returns, of those that ever do.
    #[inline]
    pub(super) fn last_return(&self) -> Moment {
        self.last_return
    }

    fn find_last_return(&mut self) {
        let returns = self
            .down_until
            .values()
            .filter(|until| **until != Moment::NEVER);
        self.last_return = returns.copied().max().unwrap_or(Moment::START);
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

    /// Returns the node of this name, if it is in the group and matches the selector.
    pub fn named_in_group(
        &self,
        name: &str,
        group: NodeGroupId,
        selector: &Labels,
    ) -> Option<NodeId> {
        let node = self.named(name)?;
        // Ids rise with time, so the members are in their order.
        self.groups[group.0].members.binary_search(&node).ok()?;
        has_labels(&self.get(node)?.labels, selector).then_some(node)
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
        self.by_id.insert(node, instance);
    }

    /// Removes nodes, and returns those of them that existed.
    pub(super) fn remove(&mut self, nodes: &[NodeId]) -> NodeIds {
        let mut removed = NodeIds::default();
        for node in nodes {
            if let Some(instance) = self.by_id.remove(node) {
                self.by_name.remove(&instance.name);
                self.down_until.remove(node);
                self.drains.remove(node);
                removed.insert(*node);
            }
        }
        self.find_last_return();
        for group in &mut self.groups {
            if let [node] = nodes {
                if let Ok(position) = group.members.binary_search(node) {
                    group.members.remove(position);
                }
            } else {
                group.members.retain(|member| !removed.contains(member));
            }
        }
        removed
    }
}
