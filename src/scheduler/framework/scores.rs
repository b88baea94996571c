//! Scores of the feasible nodes, laid out in whole blocks so that the compiler can use vector instructions.
//! The widest ones that the processor has are chosen at run time.

use multiversion::multiversion;

use crate::scheduler::cluster::{BLOCK, Block, Slot};

pub(crate) type Lanes = [i32; BLOCK];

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
        if distinct < TABLE {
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

    /// Writes the nodes that tie for the highest score to `best`.
    pub fn best(&self, best: &mut Vec<Block>) {
        best.clear();
        best.extend_from_slice(&self.blocks);
        keep_best(&self.lanes, best);
    }
}

/// Each lane's bit within its half of a block's mask.
const LANE_BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[inline(always)]
fn halves(lanes: &Lanes, mask: u64) -> [(&[i32], u32); 2] {
    [(&lanes[..32], mask as u32), (&lanes[32..], (mask >> 32) as u32)]
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn add_lanes(totals: &mut [i32], scores: &[i32], weight: i32) {
    for (total, score) in totals.iter_mut().zip(scores) {
        *total = total.wrapping_add(score.wrapping_mul(weight));
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn add_table(totals: &mut [Lanes], blocks: &[Block], table: &[Lanes], weight: i32) {
    for (totals, block) in totals.iter_mut().zip(blocks) {
        for (total, score) in totals.iter_mut().zip(&table[block.word]) {
            *total = total.wrapping_add(score.wrapping_mul(weight));
        }
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn range(lanes: &[Lanes], blocks: &[Block], floor: i32) -> (i32, i32) {
    let (mut lowest, mut highest) = ([i32::MAX; 32], [i32::MIN; 32]);
    for (lanes, block) in lanes.iter().zip(blocks) {
        for (scores, mask) in halves(lanes, block.mask) {
            for lane in 0..32 {
                let counts = (mask & LANE_BITS[lane] != 0) & (scores[lane] >= floor);
                lowest[lane] = lowest[lane].min(if counts { scores[lane] } else { i32::MAX });
                highest[lane] = highest[lane].max(if counts { scores[lane] } else { i32::MIN });
            }
        }
    }
    (lowest.into_iter().fold(i32::MAX, i32::min), highest.into_iter().fold(i32::MIN, i32::max))
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn keep_best(lanes: &[Lanes], blocks: &mut [Block]) {
    let mut highest = [i32::MIN; 32];
    for (lanes, block) in lanes.iter().zip(blocks.iter()) {
        for (scores, mask) in halves(lanes, block.mask) {
            for lane in 0..32 {
                highest[lane] = highest[lane].max(if mask & LANE_BITS[lane] != 0 { scores[lane] } else { i32::MIN });
            }
        }
    }
    let top = highest.into_iter().fold(i32::MIN, i32::max);
    for (lanes, block) in lanes.iter().zip(blocks) {
        let [low, high] = halves(lanes, 0).map(|(scores, _)| {
            scores.iter().zip(LANE_BITS).fold(0, |ties, (score, bit)| ties | if *score == top { bit } else { 0 })
        });
        block.mask &= u64::from(low) | (u64::from(high) << 32);
    }
}
