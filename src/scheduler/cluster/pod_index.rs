//! Incremental pod counts for spread and affinity, so that no cycle has to visit all pods.
//!
//! Pods on nodes are grouped in two ways. A *label group* has the pods that no selector can tell
//! apart, and a *term group* has the pods that carry one affinity term. Each group counts its pods
//! by node. [`DomainCounts`] are built from the groups when a plugin first asks for them.
//!
//! Invariant: every cached `DomainCounts` is subscribed to each group whose pods it counts, so it
//! always equals a recount. All of them are dropped when a node or a namespace changes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::node_facts::NodeFacts;
use super::query::LabelIndex;
use super::{
    AffinityTerm, DomainCounts, Namespaces, NodeSet, NodeState, Pod, PodDelta, PodQuery, PodSpec,
    Slot, Topology,
};
use crate::base::{Fingerprint, NodeId};

/// When [`Derived`] grows past this size, it is dropped and rebuilt on demand.
const BUDGET_BYTES: usize = 256 << 20;

/// How many pods of one group each node has.
#[derive(Default)]
pub(super) struct PodsByNode {
    by_node: FxHashMap<NodeId, i32>,
    /// The counts that include this group's pods, and are updated with it.
    pub domain_counts: Vec<Rc<DomainCounts>>,
}

impl PodsByNode {
    fn apply(&mut self, node: &NodeState, delta: PodDelta) {
        let count = self.by_node.entry(node.id).or_default();
        *count += delta.sign();
        if *count == 0 {
            self.by_node.remove(&node.id);
        }
        for counts in &self.domain_counts {
            counts.add(node.slot, delta.sign());
        }
    }

    /// Adds the group's pods to `counts`, and keeps `counts` up to date from now on.
    pub fn subscribe(
        &mut self,
        counts: &Rc<DomainCounts>,
        slot_of: impl Fn(NodeId) -> Option<Slot>,
    ) {
        for (node, pods) in &self.by_node {
            if let Some(slot) = slot_of(*node) {
                counts.add(slot, *pods);
            }
        }
        self.domain_counts.push(counts.clone());
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LabelGroupKey {
    /// The fingerprint of the pods' namespace and labels.
    identity: Fingerprint,
    pub is_terminating: bool,
}

#[derive(Default)]
pub(super) struct PodIndex {
    /// Label groups are not kept until the first query, so a run without one pays nothing for them.
    pub has_label_groups: bool,
    /// Each label group, with the spec of one of its pods to match selectors against.
    pub label_groups: FxHashMap<LabelGroupKey, (Rc<PodSpec>, PodsByNode)>,
    /// Finds the label groups that a query may count.
    pub label_group_index: LabelIndex<LabelGroupKey>,
    pub term_groups: FxHashMap<Fingerprint, (Rc<AffinityTerm>, PodsByNode)>,
    /// Finds the term groups whose term may match a pod.
    pub term_group_index: LabelIndex<Fingerprint>,
    pub derived: Derived,
    pub node_facts: NodeFacts,
}

/// The part of the index that depends on the nodes' slots and labels.
#[derive(Default)]
pub(super) struct Derived {
    pub topologies: FxHashMap<Fingerprint, Rc<Topology>>,
    pub node_sets: FxHashMap<Fingerprint, Rc<NodeSet>>,
    pub counts: FxHashMap<Fingerprint, (Rc<PodQuery>, Rc<DomainCounts>)>,
    /// Finds the entries of `counts` that may count a new label group.
    pub count_index: LabelIndex<Fingerprint>,
    /// The rough size of the above. It is 0 only if they are all empty.
    pub bytes: usize,
}

impl PodIndex {
    pub fn forget_derived(&mut self) {
        if self.derived.bytes > 0 {
            self.derived = Derived::default();
            self.node_facts.keep_within_budget();
            for (_, group) in self.label_groups.values_mut() {
                group.domain_counts.clear();
            }
            for (_, group) in self.term_groups.values_mut() {
                group.domain_counts.clear();
            }
        }
    }

    pub fn keep_within_budget(&mut self) {
        if self.derived.bytes > BUDGET_BYTES {
            self.forget_derived();
        }
    }

    /// Adds a pod to its groups, or takes it out of them.
    pub fn apply(&mut self, pod: &Pod, node: &NodeState, delta: PodDelta, namespaces: &Namespaces) {
        if self.has_label_groups {
            self.update_label_group(pod, node, delta, namespaces);
        }
        for term in &pod.spec.affinity_terms {
            let (_, group) = self.term_groups.entry(term.fingerprint).or_insert_with(|| {
                // An anchor is a set of labels of which every matching pod has one. The term can be
                // indexed under any anchor, and the least used one gives the fewest false
                // candidates.
                let anchor = term
                    .term
                    .anchors()
                    .min_by_key(|labels| self.term_group_index.key_count(labels));
                self.term_group_index
                    .insert(anchor.as_deref(), term.fingerprint);
                (term.clone(), PodsByNode::default())
            });
            group.apply(node, delta);
            if group.by_node.is_empty() {
                self.term_groups.remove(&term.fingerprint);
                let labels: Vec<_> = term.term.anchors().flatten().collect();
                self.term_group_index
                    .remove(Some(&labels), term.fingerprint);
            }
        }
    }

    pub fn update_label_group(
        &mut self,
        pod: &Pod,
        node: &NodeState,
        delta: PodDelta,
        namespaces: &Namespaces,
    ) {
        let key = LabelGroupKey {
            identity: pod.spec.identity,
            is_terminating: pod.is_terminating(),
        };
        let labels = &pod.spec.label_hashes;
        let (_, group) = self.label_groups.entry(key).or_insert_with(|| {
            self.label_group_index.insert(Some(labels), key);
            let mut group = PodsByNode::default();
            for count_key in self.derived.count_index.candidates(labels) {
                if let Some((query, counts)) = self.derived.counts.get(&count_key)
                    && query.counts(pod.spec.metadata(), key.is_terminating, namespaces)
                {
                    group.domain_counts.push(counts.clone());
                }
            }
            (pod.spec.clone(), group)
        });
        group.apply(node, delta);
        if group.by_node.is_empty() {
            self.label_groups.remove(&key);
            self.label_group_index.remove(Some(labels), key);
        }
    }
}
