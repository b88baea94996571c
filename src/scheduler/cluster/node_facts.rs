//! What spreading and affinity have read from each node's labels and taints. It is kept by node id,
//! so that it outlasts a change to another node, which may give every node a new slot.

use rustc_hash::FxHashMap;

use super::{NodeState, TopologyKey};
use crate::base::{Fingerprint, NodeId};

/// When the tables have grown past this size, they are dropped and filled again on demand.
const BUDGET_BYTES: usize = 64 << 20;
/// The number of the empty text among a label's values.
pub(super) const EMPTY_VALUE: u32 = 0;

/// One fact for each node that it has been worked out for.
pub(super) struct ByNode<T>(Vec<Option<T>>);

impl<T> Default for ByNode<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> ByNode<T> {
    #[inline]
    pub fn get_or_insert_with(&mut self, node: NodeId, work_out: impl FnOnce() -> T) -> T {
        match self.0.get(node.index()) {
            Some(Some(fact)) => *fact,
            _ => self.insert_with(node, work_out),
        }
    }

    #[cold]
    fn insert_with(&mut self, node: NodeId, work_out: impl FnOnce() -> T) -> T {
        if self.0.len() <= node.index() {
            self.0.resize(node.index() + 1, None);
        }
        *self.0[node.index()].insert(work_out())
    }

    fn forget(&mut self, node: NodeId) {
        if let Some(fact) = self.0.get_mut(node.index()) {
            *fact = None;
        }
    }

    fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

/// The values that nodes have for one label, each with a number.
#[derive(Default)]
pub(super) struct LabelValues {
    numbers: FxHashMap<String, u32>,
    of_node: ByNode<Option<u32>>,
}

impl LabelValues {
    /// Returns the number of the node's value, or `None` if it lacks the label.
    #[inline]
    pub fn of(&mut self, id: NodeId, node: &NodeState, key: &TopologyKey) -> Option<u32> {
        self.of_node.get_or_insert_with(id, || {
            let value = node.info.label(&key.label)?;
            if value.is_empty() {
                return Some(EMPTY_VALUE);
            }
            let next = self.numbers.len() as u32 + 1;
            Some(*self.numbers.entry(value.to_owned()).or_insert(next))
        })
    }
}

#[derive(Default)]
pub(super) struct NodeFacts {
    /// These go by the fingerprint of a [`TopologyKey`].
    pub label_values: FxHashMap<Fingerprint, LabelValues>,
    /// These go by the fingerprint of a set of [`EligibleNodes`](super::EligibleNodes).
    pub eligibility: FxHashMap<Fingerprint, ByNode<bool>>,
}

impl NodeFacts {
    /// Forgets a node whose manifest has changed.
    pub fn forget(&mut self, node: NodeId) {
        for values in self.label_values.values_mut() {
            values.of_node.forget(node);
        }
        for eligibility in self.eligibility.values_mut() {
            eligibility.forget(node);
        }
    }

    pub fn keep_within_budget(&mut self) {
        let of_labels = self
            .label_values
            .values()
            .map(|values| values.of_node.bytes());
        let of_sets = self.eligibility.values().map(ByNode::bytes);
        if of_labels.chain(of_sets).sum::<usize>() > BUDGET_BYTES {
            *self = Self::default();
        }
    }
}
