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
pub(super) fn range(lanes: &[ScoreBlock], blocks: &[Block], floor: i32) -> (i32, i32) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the function requires only AVX2, which has just been detected.
        #[expect(unsafe_code)]
        return unsafe { avx2::range(lanes, blocks, floor) };
    }
    range_portably(lanes, blocks, floor)
}

fn range_portably(lanes: &[ScoreBlock], blocks: &[Block], floor: i32) -> (i32, i32) {
    let mut lowest = i32::MAX;
    let mut highest = i32::MIN;
    for (scores, block) in lanes.iter().zip(blocks) {
        for slot in block.slots() {
            let score = scores[slot.lane()];
            if score >= floor {
                lowest = lowest.min(score);
            }
            highest = highest.max(score);
        }
    }
    (lowest, highest)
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
    let (_, top) = range_portably(lanes, blocks, i32::MIN);
    for (lanes, block) in lanes.iter().zip(blocks.iter_mut()) {
        block.mask &= lanes
            .iter()
            .rev()
            .fold(0, |ties, score| (ties << 1) | u64::from(*score == top));
    }
}

/// [`range`] and [`keep_best`] with explicit instructions, because the compiler neither keeps their
/// running results in registers nor finds the instruction that turns a comparison into a bit mask.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Block, ScoreBlock};

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(&[a, b, c, d, e, f, g, h]: &[i32; 8]) -> __m256i {
        _mm256_setr_epi32(a, b, c, d, e, f, g, h)
    }

    /// Returns eight scores, with `others` in place of those whose bit in `mask` is clear.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn members(scores: __m256i, mask: u8, others: __m256i) -> __m256i {
        let lane_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        let own_bits = _mm256_and_si256(_mm256_set1_epi32(mask.into()), lane_bits);
        _mm256_blendv_epi8(others, scores, _mm256_cmpeq_epi32(own_bits, lane_bits))
    }

    /// Combines the eight lanes of a register by three shuffles. Every lane gets the result.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn spread(mut lanes: __m256i, combine: impl Fn(__m256i, __m256i) -> __m256i) -> __m256i {
        lanes = combine(lanes, _mm256_permute2x128_si256::<1>(lanes, lanes));
        lanes = combine(lanes, _mm256_shuffle_epi32::<0b0100_1110>(lanes));
        combine(lanes, _mm256_shuffle_epi32::<0b1011_0001>(lanes))
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn range(lanes: &[ScoreBlock], blocks: &[Block], floor: i32) -> (i32, i32) {
        let floor = _mm256_set1_epi32(floor);
        let least = _mm256_set1_epi32(i32::MIN);
        let most = _mm256_set1_epi32(i32::MAX);
        let mut lowest = most;
        let mut highest = least;
        for (lanes, block) in lanes.iter().zip(blocks) {
            for (eight, mask) in lanes.as_chunks().0.iter().zip(block.mask.to_le_bytes()) {
                let scores = load(eight);
                let mut for_lowest =
                    _mm256_blendv_epi8(scores, most, _mm256_cmpgt_epi32(floor, scores));
                let mut for_highest = scores;
                if block.mask != u64::MAX {
                    for_lowest = members(for_lowest, mask, most);
                    for_highest = members(scores, mask, least);
                }
                lowest = _mm256_min_epi32(lowest, for_lowest);
                highest = _mm256_max_epi32(highest, for_highest);
            }
        }
        (
            _mm256_cvtsi256_si32(spread(lowest, |a, b| _mm256_min_epi32(a, b))),
            _mm256_cvtsi256_si32(spread(highest, |a, b| _mm256_max_epi32(a, b))),
        )
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn keep_best(lanes: &[ScoreBlock], blocks: &mut [Block]) {
        let least = _mm256_set1_epi32(i32::MIN);
        // The first pass finds the maximum of each of a register's eight lanes.
        let mut top = least;
        for (lanes, block) in lanes.iter().zip(blocks.iter()) {
            for (eight, mask) in lanes.as_chunks().0.iter().zip(block.mask.to_le_bytes()) {
                let mut scores = load(eight);
                if block.mask != u64::MAX {
                    scores = members(scores, mask, least);
                }
                top = _mm256_max_epi32(top, scores);
            }
        }
        let top = spread(top, |a, b| _mm256_max_epi32(a, b));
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
    fn both_ways_find_the_range_and_keep_exactly_the_best() {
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
            for floor in [i32::MIN, 0] {
                let counted = scored().filter(|(_, score)| *score >= floor);
                let lowest = counted.map(|(_, score)| score).min();
                let expected = (lowest.unwrap_or(i32::MAX), top.unwrap());
                assert_eq!(range(&lanes, &blocks, floor), expected);
                assert_eq!(range_portably(&lanes, &blocks, floor), expected);
            }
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
