//! Why each node failed. A diagnosis is made only for an attempt that finds no node, or for a
//! trace, so a successful attempt does not pay for reasons.

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::{Filters, PluginRejection, PluginSet};
use crate::base::{Reason, ReasonCounts};
use crate::scheduler::cluster::{NodeSet, Slot};

/// A node that an extender's filter rejected.
pub(crate) struct ExtenderRejection {
    pub node: Slot,
    pub reason: Reason,
    pub is_resolvable: bool,
}

/// Nodes that failed for the same reasons.
pub(crate) struct FailedNodes {
    pub nodes: NodeSet,
    pub reasons: SmallVec<[Reason; 2]>,
    /// The index of the plugin that rejected the nodes, or `None` for an extender.
    pub plugin: Option<usize>,
    pub is_resolvable: bool,
}

#[derive(Default)]
pub(crate) struct Diagnosis {
    pub groups: Vec<FailedNodes>,
}

impl Diagnosis {
    /// Diagnoses the nodes that a scan visited, and those that a PreFilter plugin excluded. Each
    /// node is attributed to the first plugin that rejects it.
    pub fn of(filters: &mut Filters<'_>, mut visited: NodeSet) -> Self {
        let cluster = filters.context.cluster;
        let nodes = cluster.nodes().len();
        let mut diagnosis = Self::default();
        if let Some((plugin, allowed)) = &filters.allowed_nodes {
            let mut outside = NodeSet::all(nodes);
            outside.subtract(&visited);
            for slot in allowed {
                outside.remove(*slot);
            }
            let reason = format!(
                "node(s) didn't satisfy plugin(s) [{}]",
                filters.plugins[*plugin].name()
            );
            diagnosis.groups.push(FailedNodes {
                nodes: outside,
                reasons: [reason.into()].into_iter().collect(),
                plugin: Some(*plugin),
                is_resolvable: false,
            });
        }
        if cluster.nodes_with_nominated_pods() > 0 {
            let with_nominated_pods = visited.intersection(&cluster.summary().nominated);
            visited.subtract(&with_nominated_pods);
            for (rejected, nodes) in filters.diagnose_with_nominated_pods(with_nominated_pods).0 {
                diagnosis.add(filters, rejected, nodes);
            }
        }
        for plugin in filters.active.clone() {
            let rejected = filters.plugins[plugin].diagnose(filters.context, &mut visited);
            for (rejection, nodes) in rejected.0 {
                diagnosis.add(filters, PluginRejection { plugin, rejection }, nodes);
            }
        }
        diagnosis
    }

    fn add(&mut self, filters: &Filters<'_>, rejected: PluginRejection, nodes: NodeSet) {
        self.groups.push(FailedNodes {
            nodes,
            reasons: filters.reasons(rejected).collect(),
            plugin: Some(rejected.plugin),
            is_resolvable: rejected.rejection.is_resolvable,
        });
    }

    /// Adds the nodes that extenders rejected. The last reason given for a node replaces any
    /// earlier one.
    pub fn add_refusals(&mut self, refusals: &[ExtenderRejection], nodes: usize) {
        let mut not_refused = NodeSet::all(nodes);
        let mut groups = IndexMap::<(&str, bool), FailedNodes>::new();
        for refused in refusals.iter().rev() {
            if !not_refused.contains(refused.node) {
                continue;
            }
            not_refused.remove(refused.node);
            let group = groups
                .entry((&refused.reason, refused.is_resolvable))
                .or_insert_with(|| FailedNodes {
                    nodes: NodeSet::none(nodes),
                    reasons: [refused.reason.clone()].into_iter().collect(),
                    plugin: None,
                    is_resolvable: refused.is_resolvable,
                });
            group.nodes.insert(refused.node);
        }
        if !groups.is_empty() {
            for group in &mut self.groups {
                group.nodes = group.nodes.intersection(&not_refused);
            }
            self.groups.extend(groups.into_values());
        }
    }

    pub fn reason_counts(&self) -> ReasonCounts {
        let mut counts = ReasonCounts::default();
        for group in &self.groups {
            let nodes = group.nodes.len();
            for reason in &group.reasons {
                counts.add(reason.clone(), nodes);
            }
        }
        counts
    }

    pub fn unschedulable_plugins(&self) -> PluginSet {
        let mut plugins = PluginSet::default();
        for plugin in self.groups.iter().filter_map(|group| group.plugin) {
            plugins.add(PluginSet::of(plugin));
        }
        plugins
    }

    /// Returns the nodes on which preemption might help.
    pub fn resolvable(&self, nodes: usize) -> NodeSet {
        let mut set = NodeSet::none(nodes);
        for group in self.groups.iter().filter(|group| group.is_resolvable) {
            set.add(&group.nodes);
        }
        set
    }

    /// Whether the node failed for a reason that preemption cannot remove.
    pub fn rules_out(&self, node: Slot) -> bool {
        self.groups
            .iter()
            .any(|group| !group.is_resolvable && group.nodes.contains(node))
    }
}
