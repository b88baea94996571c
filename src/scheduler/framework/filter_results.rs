//! Which nodes passed a filter and why the others did not, as sets of nodes.

use super::cache::Answers;
use crate::scheduler::cluster::{Block, NodeSet, Rearrangement, Slot};

/// The rough size of [`FilterResults`] for each node, for a cache's memory budget.
pub(super) const RESULT_BYTES_PER_NODE: usize = 1;

/// The nodes that failed for each cause.
pub(crate) struct RejectedNodes<Cause>(pub Vec<(Cause, NodeSet)>);

impl<Cause> Default for RejectedNodes<Cause> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Cause: PartialEq> RejectedNodes<Cause> {
    /// Records that a node failed. `nodes` is the number of nodes in the cluster.
    pub fn insert(&mut self, cause: Cause, slot: Slot, nodes: usize) {
        match self.0.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, set)) => set.insert(slot),
            None => self.0.push((cause, NodeSet::of(nodes, [slot]))),
        }
    }
}

/// The cached filter results of one class, a set of pods that get the same results. A node that has
/// a result is either in `passed` or in exactly one set of `rejected`.
pub(crate) struct FilterResults<Cause> {
    nodes: usize,
    passed: NodeSet,
    rejected: RejectedNodes<Cause>,
}

impl<Cause> Answers for FilterResults<Cause> {
    fn follow(&mut self, rearrangement: &Rearrangement) -> bool {
        rearrangement.move_members(&mut self.passed);
        for (_, nodes) in &mut self.rejected.0 {
            rearrangement.move_members(nodes);
        }
        true
    }
}

impl<Cause: Copy + PartialEq> FilterResults<Cause> {
    pub fn blank(nodes: usize) -> Self {
        Self {
            nodes,
            passed: NodeSet::none(nodes),
            rejected: RejectedNodes::default(),
        }
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, result: Result<(), Cause>) {
        for (_, nodes) in &mut self.rejected.0 {
            nodes.remove(slot);
        }
        match result {
            Ok(()) => self.passed.insert(slot),
            Err(cause) => {
                self.passed.remove(slot);
                self.rejected.insert(cause, slot, self.nodes);
            }
        }
    }

    #[inline]
    pub fn passing(&self, block: Block) -> u64 {
        self.passed.word(block.word) & block.mask
    }

    pub fn passed(&self) -> &NodeSet {
        &self.passed
    }

    /// Returns those of `nodes` that failed, by cause.
    pub fn rejected_among(&self, nodes: &NodeSet) -> RejectedNodes<Cause> {
        let mut among = Vec::new();
        for (cause, rejected) in &self.rejected.0 {
            let rejected = rejected.intersection(nodes);
            if !rejected.is_empty() {
                among.push((*cause, rejected));
            }
        }
        RejectedNodes(among)
    }
}
