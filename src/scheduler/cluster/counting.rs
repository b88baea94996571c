//! The questions that spreading and affinity ask of the cluster: how many pods of some kind each
//! topology domain has. The answers come from the `pod_index`, or from a recount if caches are off.

use std::rc::Rc;

use smallvec::SmallVec;

use super::node_facts::{ByNode, LabelValues};
use super::pod_index::PodIndex;
use super::{
    AffinityTerm, Cluster, DomainCounts, NodeSet, NodeState, PodDelta, PodQuery, PodSpec, Slot,
    Topology, TopologyKey,
};
use crate::base::{Fingerprint, NodeId};

/// The rough size of a cached node set, apart from its bits.
const NODE_SET_OVERHEAD_BYTES: usize = 64;

/// The nodes on which pods are to be counted. `fingerprint` is the cache key of the set, so it must
/// cover everything about the pod that `includes` reads. Of a node, that may read only its manifest.
pub(crate) struct EligibleNodes<'a> {
    pub fingerprint: Fingerprint,
    pub includes: &'a dyn Fn(&NodeState) -> bool,
}

impl Cluster {
    /// Yields the nodes in scan order, which requires a refresh since they last changed. The ids
    /// come from a list of their own, so that a node whose facts are known need not be read at all.
    fn nodes_with_ids(&self) -> impl ExactSizeIterator<Item = (NodeId, &NodeState)> {
        debug_assert!(!self.needs_reordering);
        self.scan_order.iter().copied().zip(&self.nodes)
    }

    /// Returns the domains into which `key` divides the nodes.
    pub fn topology(&self, key: &TopologyKey) -> Rc<Topology> {
        let PodIndex {
            derived,
            node_facts,
            ..
        } = &mut *self.pod_index.borrow_mut();
        let topology = derived
            .topologies
            .entry(key.fingerprint)
            .or_insert_with(|| {
                let mut afresh = LabelValues::default();
                let values = if self.uses_caches {
                    node_facts.label_values.entry(key.fingerprint).or_default()
                } else {
                    &mut afresh
                };
                let of_nodes = self
                    .nodes_with_ids()
                    .map(|(id, node)| values.of(id, node, key));
                let topology = Topology::new(key, of_nodes);
                // The extra byte marks `derived` as not empty even in a cluster without nodes.
                derived.bytes += topology.bytes() + 1;
                Rc::new(topology)
            });
        topology.clone()
    }

    fn node_set(&self, eligible_nodes: &EligibleNodes<'_>) -> Rc<NodeSet> {
        let EligibleNodes {
            fingerprint,
            includes,
        } = eligible_nodes;
        let build = |known: &mut ByNode<bool>| {
            let mut set = NodeSet::all(self.nodes().len());
            for (index, (id, node)) in self.nodes_with_ids().enumerate() {
                if !known.get_or_insert_with(id, || includes(node)) {
                    set.remove(Slot::new(index));
                }
            }
            Rc::new(set)
        };
        if !self.uses_caches {
            return build(&mut ByNode::default());
        }
        let PodIndex {
            derived,
            node_facts,
            ..
        } = &mut *self.pod_index.borrow_mut();
        let set = derived.node_sets.entry(*fingerprint).or_insert_with(|| {
            // This counts the facts too, which take a byte for each node.
            derived.bytes += self.nodes().len() * 9 / 8 + NODE_SET_OVERHEAD_BYTES;
            build(node_facts.eligibility.entry(*fingerprint).or_default())
        });
        set.clone()
    }

    /// Counts the pods of `query` by domain. Without `eligible_nodes`, it counts on all nodes.
    pub fn count_pods(
        &self,
        query: &Rc<PodQuery>,
        key: &TopologyKey,
        eligible_nodes: Option<&EligibleNodes<'_>>,
    ) -> Rc<DomainCounts> {
        let nodes_key = eligible_nodes
            .map(|eligible_nodes| eligible_nodes.fingerprint)
            .unwrap_or_default();
        let count_key = query.fingerprint.then(key.fingerprint).then(nodes_key);
        if let Some((_, counts)) = self.pod_index.borrow().derived.counts.get(&count_key) {
            return counts.clone();
        }
        let counts = Rc::new(DomainCounts::new(
            self.topology(key),
            eligible_nodes.map(|nodes| self.node_set(nodes)),
        ));
        if !self.uses_caches {
            for (node, pod) in self.bound_pods() {
                if query.counts(pod.spec.metadata(), pod.is_terminating(), &self.namespaces) {
                    counts.add(node.slot, 1);
                }
            }
            return counts;
        }
        let pod_index = &mut *self.pod_index.borrow_mut();
        if !pod_index.has_label_groups {
            pod_index.has_label_groups = true;
            for (node, pod) in self.bound_pods() {
                pod_index.update_label_group(pod, node, PodDelta::Added, &self.namespaces);
            }
        }
        // An anchor is a set of labels of which every matching pod has one. The least used
        // anchor gives the fewest groups to check.
        let anchors = query.anchors().min_by_key(|labels| {
            pod_index.label_group_index.key_count(labels)
                + pod_index.derived.count_index.key_count(labels)
        });
        let candidates = match &anchors {
            Some(anchors) => pod_index.label_group_index.candidates(anchors),
            None => pod_index.label_groups.keys().copied().collect(),
        };
        for group_key in candidates {
            if let Some((sample, group)) = pod_index.label_groups.get_mut(&group_key)
                && query.counts(
                    sample.metadata(),
                    group_key.is_terminating,
                    &self.namespaces,
                )
            {
                group.subscribe(&counts, |node| self.slot_of(node));
            }
        }
        let derived = &mut pod_index.derived;
        derived.bytes += counts.bytes();
        derived.count_index.insert(anchors.as_deref(), count_key);
        derived
            .counts
            .insert(count_key, (query.clone(), counts.clone()));
        counts
    }

    /// Returns the affinity terms of pods on nodes that match `pod` and are `wanted`. Each term
    /// comes with the counts of the pods that carry it.
    pub fn terms_matching(
        &self,
        pod: &PodSpec,
        wanted: impl Fn(&AffinityTerm) -> bool,
    ) -> SmallVec<[(Rc<AffinityTerm>, Rc<DomainCounts>); 2]> {
        let applies = |term: &AffinityTerm| {
            wanted(term) && term.term.matches(pod.metadata(), &self.namespaces)
        };
        let empty_counts =
            |term: &AffinityTerm| Rc::new(DomainCounts::new(self.topology(&term.key), None));
        let mut matching = SmallVec::new();
        if !self.uses_caches {
            for (node, other) in self.bound_pods() {
                let terms = other.spec.affinity_terms.iter();
                for term in terms.filter(|term| applies(term)) {
                    let counts = empty_counts(term);
                    counts.add(node.slot, 1);
                    matching.push((term.clone(), counts));
                }
            }
            return matching;
        }
        let candidates = self
            .pod_index
            .borrow()
            .term_group_index
            .candidates(&pod.label_hashes);
        for key in candidates {
            let (term, cached) = {
                let (term, group) = &self.pod_index.borrow().term_groups[&key];
                (term.clone(), group.domain_counts.first().cloned())
            };
            if applies(&term) {
                let counts = cached.unwrap_or_else(|| {
                    let counts = empty_counts(&term);
                    let pod_index = &mut *self.pod_index.borrow_mut();
                    pod_index.derived.bytes += counts.bytes();
                    if let Some((_, group)) = pod_index.term_groups.get_mut(&key) {
                        group.subscribe(&counts, |node| self.slot_of(node));
                    }
                    counts
                });
                matching.push((term, counts));
            }
        }
        matching
    }
}
