//! A log of how the nodes have changed and moved between slots. From it a cache learns which of its
//! answers still hold, and where they belong now.

use std::collections::VecDeque;

use super::{BLOCK, Block, NodeSet, Slot};

/// The log is cut once its nodes have moved or changed this often on average. Following a longer
/// one would take about as long as computing all answers again.
const MAX_CHANGES_PER_NODE: usize = 8;

/// How many rearrangements there have been.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeGeneration(u64);

/// Some nodes of one block that have all moved by the same distance, into one block. When a node
/// leaves, all later nodes of its zone move like that.
#[derive(Clone, Copy)]
struct Move {
    from: Block,
    to: Block,
}

impl Move {
    /// Returns by how many lanes a mask has to be rotated to follow the nodes.
    fn rotation(self) -> u32 {
        let [from, to] = [self.from, self.to].map(|block| block.mask.trailing_zeros());
        to.wrapping_sub(from) % u64::BITS
    }
}

/// What has become of the slots between one cycle and the next.
#[derive(Default)]
pub(crate) struct Rearrangement {
    /// These all happen at once, so one node may move to the slot that another leaves.
    moves: Vec<Move>,
    /// The slots, after the moves, of the nodes that are new or have a new manifest.
    pub renewed: Vec<Slot>,
}

impl Rearrangement {
    pub(super) fn add_move(&mut self, from: Slot, to: Slot) {
        let new = Move {
            from: Block::of(from),
            to: Block::of(to),
        };
        if let Some(last) = self.moves.last_mut()
            && (last.from.word, last.to.word) == (from.word(), to.word())
            && last.to.mask.trailing_zeros() as usize + from.lane()
                == last.from.mask.trailing_zeros() as usize + to.lane()
        {
            last.from.mask |= new.from.mask;
            last.to.mask |= new.to.mask;
        } else {
            self.moves.push(new);
        }
    }

    /// Returns how many nodes have moved or changed, and at least 1.
    fn size(&self) -> usize {
        let moved: usize = self.destinations().map(Block::len).sum();
        (moved + self.renewed.len()).max(1)
    }

    /// Yields the slots into which a node has moved.
    pub fn destinations(&self) -> impl Iterator<Item = Block> {
        self.moves.iter().map(|step| step.to)
    }

    /// Lets a set follow its nodes.
    pub fn move_members(&self, set: &mut NodeSet) {
        let before = set.clone();
        for step in &self.moves {
            let members = before.word(step.from.word) & step.from.mask;
            let word = set.word_mut(step.to.word);
            *word = (*word & !step.to.mask) | members.rotate_left(step.rotation());
        }
    }

    /// Lets the values of a table, which has an array for each block, follow their nodes.
    pub fn move_values<T: Copy>(&self, table: &mut [[T; BLOCK]]) {
        let sources = self.moves.iter().flat_map(|step| step.from.slots());
        let mut values = Vec::with_capacity(self.size());
        values.extend(sources.map(|from| table[from.word()][from.lane()]));
        for (to, value) in self.destinations().flat_map(Block::slots).zip(values) {
            table[to.word()][to.lane()] = value;
        }
    }
}

#[derive(Default)]
pub(crate) struct Rearrangements {
    current: NodeGeneration,
    /// The latest rearrangements, of which the last has led to `current`.
    recent: VecDeque<Rearrangement>,
    /// The sum of their sizes.
    size: usize,
}

impl Rearrangements {
    pub fn current(&self) -> NodeGeneration {
        self.current
    }

    pub(super) fn push(&mut self, rearrangement: Rearrangement, nodes: usize) {
        self.current.0 += 1;
        self.size += rearrangement.size();
        self.recent.push_back(rearrangement);
        while self.size > nodes * MAX_CHANGES_PER_NODE
            && let Some(oldest) = self.recent.pop_front()
        {
            self.size -= oldest.size();
        }
    }

    /// Begins a generation that keeps nothing of those before.
    pub(super) fn start_afresh(&mut self) {
        self.current.0 += 1;
        self.recent.clear();
        self.size = 0;
    }

    /// Yields the rearrangements after `known` in their order, or returns `None` if the log does not
    /// reach back that far.
    pub fn since(&self, known: NodeGeneration) -> Option<impl Iterator<Item = &Rearrangement>> {
        let missed = (self.current.0 - known.0) as usize;
        let first = self.recent.len().checked_sub(missed)?;
        Some(self.recent.range(first..))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::SliceRandom;

    use super::*;
    use crate::base::Seed;

    #[test]
    fn sets_and_tables_follow_nodes_that_are_shifted_or_shuffled() {
        const NODES: usize = 3 * BLOCK;
        let mut random = Seed(3).generator();
        for distance in 0..NODES {
            let mut new_slots: Vec<Slot> = (0..NODES).map(Slot::new).collect();
            new_slots.rotate_left(distance);
            new_slots[distance..(distance + 20).min(NODES)].shuffle(&mut random);
            let mut rearrangement = Rearrangement::default();
            let mut table = [[0; BLOCK]; 3];
            let mut set = NodeSet::none(NODES);
            let mut expected = NodeSet::none(NODES);
            for (index, to) in new_slots.iter().enumerate() {
                rearrangement.add_move(Slot::new(index), *to);
                table.as_flattened_mut()[index] = to.index();
                if random.random() {
                    set.insert(Slot::new(index));
                    expected.insert(*to);
                }
            }
            rearrangement.move_members(&mut set);
            rearrangement.move_values(&mut table);
            assert_eq!(set, expected);
            assert_eq!(table.as_flattened(), Vec::from_iter(0..NODES));
        }
    }
}
