//! When each slot last got another node, or its node another manifest. From this a cache learns
//! which of its answers have outlasted a change to the nodes.

use super::{BLOCK, Slot};

/// A number that rises whenever a node is added, changed, moved or removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeGeneration(u64);

#[derive(Default)]
pub(crate) struct Generations {
    current: NodeGeneration,
    /// The generation in which each slot last changed. It is padded to whole blocks.
    of_slot: Vec<NodeGeneration>,
    /// The latest generation that kept nothing of the one before.
    of_all: NodeGeneration,
}

impl Generations {
    pub fn current(&self) -> NodeGeneration {
        self.current
    }

    pub(super) fn advance(&mut self) {
        self.current.0 += 1;
    }

    pub(super) fn mark(&mut self, slot: Slot) {
        self.of_slot[slot.index()] = self.current;
    }

    pub(super) fn mark_all(&mut self) {
        self.of_all = self.current;
    }

    /// Takes note of the number of nodes. Caches have room for whole blocks, so they have to be
    /// made anew only when the number of blocks changes.
    pub(super) fn resize(&mut self, nodes: usize) {
        let slots = nodes.next_multiple_of(BLOCK);
        if slots != self.of_slot.len() {
            self.of_slot.resize(slots, self.current);
            self.mark_all();
        }
    }

    /// Yields for each block the mask of the slots that have changed after `known`. Returns `None`
    /// if nothing of that generation holds any more.
    pub fn changed_since(&self, known: NodeGeneration) -> Option<impl Iterator<Item = u64>> {
        let mask_of = move |block: &[NodeGeneration]| {
            let mut mask = 0;
            for (lane, generation) in block.iter().enumerate() {
                mask |= u64::from(*generation > known) << lane;
            }
            mask
        };
        (known >= self.of_all).then(|| self.of_slot.chunks(BLOCK).map(mask_of))
    }
}
