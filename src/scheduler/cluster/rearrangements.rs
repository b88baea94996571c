//! A log of how the nodes have changed and moved between slots. From it a cache learns which of its
//! answers still hold, and where they belong now.

use std::collections::VecDeque;

use super::{BLOCK, Block, NodeSet, Slot};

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
    /// Returns by how many lanes the nodes have moved. It is negative if they are now in lower ones.
    fn distance(self) -> i32 {
        self.to.mask.trailing_zeros() as i32 - self.from.mask.trailing_zeros() as i32
    }

    fn is_parallel_to(self, other: Self) -> bool {
        self.from.word == other.from.word
            && self.to.word == other.to.word
            && self.distance() == other.distance()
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
    /// Records one node's move, as a part of the move before it if the two are parallel.
    pub(super) fn add_move(&mut self, from: Slot, to: Slot) {
        let new = Move {
            from: Block::of(from),
            to: Block::of(to),
        };
        if let Some(last) = self.moves.last_mut()
            && last.is_parallel_to(new)
        {
            last.from.mask |= new.from.mask;
            last.to.mask |= new.to.mask;
        } else {
            self.moves.push(new);
        }
    }

    fn entries(&self) -> usize {
        1 + self.moves.len() + self.renewed.len()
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
            let rotation = step.distance().rem_euclid(BLOCK as i32) as u32;
            let word = set.word_mut(step.to.word);
            *word = (*word & !step.to.mask) | members.rotate_left(rotation);
        }
    }

    /// Lets the values of a table, which has an array for each block, follow their nodes.
    pub fn move_values<T: Copy>(&self, table: &mut [[T; BLOCK]]) {
        let sources = self.moves.iter().flat_map(|step| step.from.slots());
        let mut values = Vec::with_capacity(self.destinations().map(Block::len).sum());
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
    /// How many entries they have together.
    entries: usize,
}

impl Rearrangements {
    pub fn current(&self) -> NodeGeneration {
        self.current
    }

    /// Adds to the log, and cuts it to one entry for each node. A cache that has missed more than
    /// that has few answers left that are worth reading the log for.
    pub(super) fn push(&mut self, rearrangement: Rearrangement, nodes: usize) {
        self.current.0 += 1;
        self.entries += rearrangement.entries();
        self.recent.push_back(rearrangement);
        while self.entries > nodes
            && let Some(oldest) = self.recent.pop_front()
        {
            self.entries -= oldest.entries();
        }
    }

    /// Begins a generation that keeps nothing of those before.
    pub(super) fn start_afresh(&mut self) {
        self.current.0 += 1;
        self.recent.clear();
        self.entries = 0;
    }

    /// Yields the rearrangements after `known` in their order, or returns `None` if the log does
    /// not reach back that far.
    pub fn since(
        &self,
        known: NodeGeneration,
    ) -> Option<impl ExactSizeIterator<Item = &Rearrangement>> {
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
