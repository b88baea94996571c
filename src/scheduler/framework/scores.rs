//! Scores of the feasible nodes, laid out in whole blocks so that vector instructions can work on them.

use super::lanes::{Lanes, add_lanes, add_table, keep_best, range};
use crate::scheduler::cluster::{BLOCK, Block, Slot};

/// A score for each node of some blocks. Lanes outside a block's mask hold no meaning.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scores {
    blocks: Vec<Block>,
    lanes: Vec<Lanes>,
}

impl Scores {
    /// Starts again with a zero for each of these nodes.
    pub fn reset(&mut self, blocks: &[Block]) {
        self.blocks.clear();
        self.blocks.extend_from_slice(blocks);
        self.lanes.clear();
        self.lanes.resize(blocks.len(), [0; BLOCK]);
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn iter(&self) -> impl Iterator<Item = (Slot, i32)> {
        let blocks = self.blocks.iter().zip(&self.lanes);
        blocks.flat_map(|(block, lanes)| block.slots().map(|slot| (slot, lanes[slot.lane()])))
    }

    #[inline]
    pub fn fill(&mut self, mut score: impl FnMut(Slot) -> i32) {
        for (block, lanes) in self.blocks.iter().zip(&mut self.lanes) {
            block.slots().for_each(|slot| lanes[slot.lane()] = score(slot));
        }
    }

    pub fn each_block(&mut self) -> impl Iterator<Item = (Block, &mut Lanes)> {
        self.blocks.iter().copied().zip(&mut self.lanes)
    }

    /// Adds `weight` times a table that has every block of the cluster.
    pub fn add_table(&mut self, table: &[Lanes], weight: i32) {
        add_table(&mut self.lanes, &self.blocks, table, weight);
    }

    /// Adds `weight` times the scores of the same nodes.
    pub fn add(&mut self, other: &Self, weight: i32) {
        add_lanes(self.lanes.as_flattened_mut(), other.lanes.as_flattened(), weight);
    }

    /// The lowest and highest of the scores that are at least `floor`.
    pub fn range(&self, floor: i32) -> Option<(i32, i32)> {
        Some(range(&self.lanes, &self.blocks, floor)).filter(|(lowest, highest)| lowest <= highest)
    }

    /// Replaces each score in `lowest..=highest` by what `scale` makes of it, and any lower one by 0.
    #[inline]
    pub fn rescale(&mut self, (lowest, highest): (i32, i32), scale: impl Fn(i64) -> i64) {
        // Raw scores mostly lie close together, and then a table spares a division per node.
        const TABLE: usize = 128;
        let distinct = (i64::from(highest) - i64::from(lowest) + 1) as usize;
        if distinct == 1 {
            let only = scale(lowest.into()) as i32;
            return self
                .lanes
                .as_flattened_mut()
                .iter_mut()
                .for_each(|score| *score = only * i32::from(*score == lowest));
        } else if distinct < TABLE {
            let mut table = [0; TABLE];
            (0..distinct).for_each(|offset| table[offset] = scale(i64::from(lowest) + offset as i64) as i32);
            for score in self.lanes.as_flattened_mut() {
                *score = table[(score.wrapping_sub(lowest) as u32 as usize).min(TABLE - 1)];
            }
            return;
        }
        for (block, lanes) in self.blocks.iter().zip(&mut self.lanes) {
            for slot in block.slots() {
                let score = &mut lanes[slot.lane()];
                *score = if *score < lowest { 0 } else { scale((*score).into()) as i32 };
            }
        }
    }

    /// kube-scheduler's usual normalisation: a share of the highest raw score, or what is left of it.
    pub fn normalize_to_highest(&mut self, reversed: bool) {
        let Some(range @ (_, highest)) = self.range(0) else { return };
        self.rescale(range, |raw| {
            let share = if highest == 0 { 0 } else { 100 * raw / i64::from(highest) };
            if reversed { 100 - share } else { share }
        });
    }

    /// Writes the nodes that tie for the highest score to `best`, and counts them.
    pub fn best(&self, best: &mut Vec<Block>) -> usize {
        best.clear();
        best.extend_from_slice(&self.blocks);
        keep_best(&self.lanes, best)
    }
}
