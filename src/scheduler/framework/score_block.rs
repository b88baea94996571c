//! The arithmetic on whole blocks of scores, written without branches so that it can be vectorised.
//! Whether to use AVX2 is decided at run time.
//!
//! A *block* is 64 consecutive nodes, and a *lane* is a node's position in it. A block's *members*
//! are the nodes whose bits are set in its mask.

use multiversion::multiversion;

use crate::scheduler::cluster::{BLOCK, Block};

/// A score for each node of a block, indexed by lane.
pub(crate) type ScoreBlock = [i32; BLOCK];
/// A number for each node of a block, indexed by lane.
pub(crate) type ColumnBlock = [f64; BLOCK];

/// [`range`] works on half a block at a time, so that a mask is as wide as a score.
const HALF: usize = BLOCK / 2;

/// Each lane's bit within its half of a block's mask.
const LANE_BITS: [u32; HALF] = {
    let mut bits = [0; HALF];
    let mut lane = 0;
    while lane < HALF {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub(super) fn add_weighted(totals: &mut [i32], scores: &[i32], weight: i32) {
    for (total, score) in totals.iter_mut().zip(scores) {
        *total = total.wrapping_add(score.wrapping_mul(weight));
    }
}

/// Rounds down a number from 0 to 2^31. Adding 2^52 leaves the integer in the low bits of the
/// `f64`, which can be vectorised where a cast cannot.
#[inline(always)]
pub(crate) fn floor_to_i32(number: f64) -> i32 {
    (number.floor() + (1u64 << 52) as f64).to_bits() as i32
}

/// Replaces each score of at least `lowest` by what `scale` makes of it, rounded down, and any
/// other by 0.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub(super) fn rescale<F: Fn(f64) -> f64>(scores: &mut [i32], lowest: i32, scale: F) {
    for score in scores {
        *score = floor_to_i32(scale(f64::from(*score))) & -i32::from(*score >= lowest);
    }
}

/// Returns the lowest and highest of the members' scores that are at least `floor`. If there is no
/// such score, the lowest comes out above the highest.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub(super) fn range(lanes: &[ScoreBlock], blocks: &[Block], floor: i32) -> (i32, i32) {
    let mut lowest = [i32::MAX; HALF];
    let mut highest = [i32::MIN; HALF];
    for (lanes, block) in lanes.iter().zip(blocks) {
        for (scores, mask) in [
            (&lanes[..HALF], block.mask as u32),
            (&lanes[HALF..], (block.mask >> HALF) as u32),
        ] {
            for lane in 0..HALF {
                let counts = (mask & LANE_BITS[lane] != 0) & (scores[lane] >= floor);
                lowest[lane] = lowest[lane].min(if counts { scores[lane] } else { i32::MAX });
                highest[lane] = highest[lane].max(if counts { scores[lane] } else { i32::MIN });
            }
        }
    }
    (
        lowest.into_iter().fold(i32::MAX, i32::min),
        highest.into_iter().fold(i32::MIN, i32::max),
    )
}

/// Narrows the blocks to the nodes with the highest score.
pub(super) fn keep_best(lanes: &[ScoreBlock], blocks: &mut [Block]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the function requires only AVX2, which has just been detected.
        #[expect(unsafe_code)]
        return unsafe { avx2::keep_best(lanes, blocks) };
    }
    keep_best_portably(lanes, blocks)
}

fn keep_best_portably(lanes: &[ScoreBlock], blocks: &mut [Block]) {
    let (_, top) = range(lanes, blocks, i32::MIN);
    for (lanes, block) in lanes.iter().zip(blocks.iter_mut()) {
        block.mask &= lanes
            .iter()
            .rev()
            .fold(0, |ties, score| (ties << 1) | u64::from(*score == top));
    }
}

/// [`keep_best`] with explicit instructions, because the compiler does not find the one that turns
/// a comparison into a bit mask.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Block, ScoreBlock};

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(&[a, b, c, d, e, f, g, h]: &[i32; 8]) -> __m256i {
        _mm256_setr_epi32(a, b, c, d, e, f, g, h)
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn keep_best(lanes: &[ScoreBlock], blocks: &mut [Block]) {
        let lane_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        let lowest = _mm256_set1_epi32(i32::MIN);
        // The first pass finds the maximum of each of a register's eight lanes.
        let mut top = lowest;
        for (lanes, block) in lanes.iter().zip(blocks.iter()) {
            for (eight, mask) in lanes.as_chunks().0.iter().zip(block.mask.to_le_bytes()) {
                let mut scores = load(eight);
                if block.mask != u64::MAX {
                    let is_member = _mm256_cmpeq_epi32(
                        _mm256_and_si256(_mm256_set1_epi32(mask.into()), lane_bits),
                        lane_bits,
                    );
                    scores = _mm256_blendv_epi8(lowest, scores, is_member);
                }
                top = _mm256_max_epi32(top, scores);
            }
        }
        // Three shuffles spread the overall maximum to all eight lanes.
        top = _mm256_max_epi32(top, _mm256_permute2x128_si256::<1>(top, top));
        top = _mm256_max_epi32(top, _mm256_shuffle_epi32::<0b0100_1110>(top));
        top = _mm256_max_epi32(top, _mm256_shuffle_epi32::<0b1011_0001>(top));
        // The second pass keeps the members that have that score.
        for (lanes, block) in lanes.iter().zip(blocks) {
            let mut ties = 0;
            for (index, eight) in lanes.as_chunks().0.iter().enumerate() {
                let is_top = _mm256_cmpeq_epi32(load(eight), top);
                let bits = _mm256_movemask_ps(_mm256_castsi256_ps(is_top)) as u64;
                ties |= bits << (8 * index);
            }
            block.mask &= ties;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Seed;

    #[test]
    fn both_ways_keep_exactly_the_best() {
        let mut random = Seed(5).generator();
        for _ in 0..200 {
            let lanes: Vec<ScoreBlock> = (0..3)
                .map(|_| std::array::from_fn(|_| random.random_range(-40..40)))
                .collect();
            let masks = [
                u64::MAX,
                random.random::<u64>() | 1,
                1 << random.random_range(0..64),
            ];
            let blocks: Vec<Block> = (0..3)
                .map(|word| Block {
                    word,
                    mask: masks[random.random_range(0..3)],
                })
                .collect();
            let scored = || {
                blocks
                    .iter()
                    .flat_map(|block| block.slots())
                    .map(|slot| (slot, lanes[slot.word()][slot.lane()]))
            };
            let top = scored().map(|(_, score)| score).max();
            let expected: Vec<_> = scored()
                .filter(|(_, score)| Some(*score) == top)
                .map(|(slot, _)| slot)
                .collect();
            for keep in [keep_best, keep_best_portably] {
                let mut best = blocks.clone();
                keep(&lanes, &mut best);
                assert_eq!(
                    best.iter()
                        .flat_map(|block| block.slots())
                        .collect::<Vec<_>>(),
                    expected
                );
            }
        }
    }
}
