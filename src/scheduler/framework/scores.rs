//! Scores of the feasible nodes, laid out in whole blocks so that vector instructions can work on
//! them.
//!
//! A *block* is 64 consecutive nodes, and a *lane* is a node's position in it.

use super::score_block::{ScoreBlock, add_weighted, floor_to_i32, keep_best, range, rescale};
use crate::scheduler::cluster::{BLOCK, Block, Slot};

/// The highest score that a plugin may give a node, after normalising.
pub(crate) const MAX_NODE_SCORE: i32 = 100;

/// Which raw scores a plugin counts as better.
#[derive(Clone, Copy)]
pub(crate) enum Prefer {
    Higher,
    Lower,
}

/// A score for each node of some blocks. Lanes outside a block's mask have unspecified values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scores {
    blocks: Vec<Block>,
    /// The scores of each of `blocks`.
    lanes: Vec<ScoreBlock>,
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

    /// Appends the scores to `list`, in the order in which [`Self::fill`] asks for them.
    pub fn append_to(&self, list: &mut Vec<i32>) {
        for (block, lanes) in self.blocks.iter().zip(&self.lanes) {
            list.extend(block.slots().map(|slot| lanes[slot.lane()]));
        }
    }

    /// Sets each node's score to what `score` returns for it.
    #[inline]
    pub fn fill(&mut self, mut score: impl FnMut(Slot) -> i32) {
        for (block, lanes) in self.blocks.iter().zip(&mut self.lanes) {
            for slot in block.slots() {
                lanes[slot.lane()] = score(slot);
            }
        }
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = (Block, &mut ScoreBlock)> {
        self.blocks.iter().copied().zip(&mut self.lanes)
    }

    /// Starts again with these nodes' scores from a table that has every block of the cluster.
    pub fn copy_table(&mut self, blocks: &[Block], table: &[ScoreBlock]) {
        self.blocks.clear();
        self.blocks.extend_from_slice(blocks);
        self.lanes.resize(blocks.len(), [0; BLOCK]);
        for (lanes, block) in self.lanes.iter_mut().zip(blocks) {
            *lanes = table[block.word];
        }
    }

    /// Adds `weight` times the scores of the same nodes.
    pub fn add(&mut self, other: &Self, weight: i32) {
        add_weighted(
            self.lanes.as_flattened_mut(),
            other.lanes.as_flattened(),
            weight,
        );
    }

    /// Returns the lowest and highest of the scores that are at least `floor`.
    pub fn range(&self, floor: i32) -> Option<(i32, i32)> {
        let (lowest, highest) = range(&self.lanes, &self.blocks, floor);
        (lowest <= highest).then_some((lowest, highest))
    }

    /// Replaces each score in `lowest..=highest` by what `scale` makes of it, rounded down, and any
    /// lower one by 0. Scores are small enough that their quotients round down in `f64` as they do
    /// in upstream's integers.
    #[inline]
    pub fn rescale(&mut self, (lowest, highest): (i32, i32), scale: impl Fn(f64) -> f64) {
        let scores = self.lanes.as_flattened_mut();
        if lowest == highest {
            let only = floor_to_i32(scale(lowest.into()));
            for score in scores {
                *score = only & -i32::from(*score == lowest);
            }
        } else {
            rescale(scores, lowest, scale);
        }
    }

    /// Turns each score into a percentage of the highest, or into 100 less that percentage. This is
    /// upstream's `DefaultNormalizeScore`.
    pub fn normalize_to_highest(&mut self, prefer: Prefer) {
        let Some(range @ (_, highest)) = self.range(0) else {
            return;
        };
        let max_score = f64::from(MAX_NODE_SCORE);
        let (start, direction) = match prefer {
            Prefer::Higher => (0.0, 1.0),
            Prefer::Lower => (max_score, -1.0),
        };
        self.rescale(range, |raw| {
            start + direction * (max_score * raw / f64::from(highest.max(1))).floor()
        });
    }

    /// Writes the nodes that tie for the highest score to `best`.
    pub fn best(&self, best: &mut Vec<Block>) {
        best.clear();
        best.extend_from_slice(&self.blocks);
        keep_best(&self.lanes, best);
    }
}
