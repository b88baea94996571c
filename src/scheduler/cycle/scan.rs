//! The scan, which filters nodes in order until enough have passed, and the random draw among the
//! best nodes.
//!
//! A [`Block`] is a bit mask over 64 consecutive nodes, and its *word* is its index.

use multiversion::multiversion;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::scheduler::cluster::{BLOCK, Block, CandidateMask, NodeSet, Slot};
use crate::scheduler::framework::Filters;

/// Returns how many feasible nodes to find among `candidates` before scoring, as upstream's
/// `numFeasibleNodesToFind`. A percentage of 0 adapts to the size of the cluster.
#[inline]
pub(super) fn nodes_to_find(candidates: usize, percentage: usize) -> usize {
    const MIN_NODES: usize = 100;
    const BASE_PERCENTAGE: usize = 50;
    const NODES_PER_PERCENT_LESS: usize = 125;
    const MIN_PERCENTAGE: usize = 5;
    let percentage = if percentage == 0 {
        BASE_PERCENTAGE
            .saturating_sub(candidates / NODES_PER_PERCENT_LESS)
            .max(MIN_PERCENTAGE)
    } else {
        percentage
    };
    (candidates * percentage / 100)
        .max(MIN_NODES)
        .min(candidates)
}

/// How many nodes a scan visited, and how many of them it kept as feasible.
#[derive(Clone, Copy, Default)]
pub(super) struct Scan {
    pub visited: usize,
    pub kept: usize,
    /// The scan stopped at the first feasible node beyond those wanted, as upstream's does. That
    /// node counts as visited but is not kept.
    pub stopped_early: bool,
}

/// Visits the nodes from `start` on, wrapping round, until more than `wanted` have passed, and
/// appends the first `wanted` to `kept`. `words` is a buffer, which is passed in to save an
/// allocation.
///
/// Nodes are filtered in batches of blocks. The last batch may reach past the stopping point, but
/// the result is that of a scan node by node.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub(super) fn scan_all<'a>(
    filters: &mut Filters<'a>,
    start: usize,
    wanted: usize,
    kept: &mut Vec<Block>,
    words: &mut Vec<u64>,
) -> Scan {
    /// A batch has at most this many nodes, unless more are sure to be visited.
    const LARGEST_GUESS: usize = 32 * BLOCK;
    let nodes = filters.context.cluster.nodes().len();
    let mut visited = 0;
    let mut found = 0;
    while visited < nodes {
        let from = (start + visited)
            .checked_sub(nodes)
            .unwrap_or(start + visited);
        // The batch is sized to yield the missing nodes at the pass rate so far, so that few nodes
        // are filtered in vain.
        let missing = wanted + 1 - found;
        let likely = if visited == found {
            missing
        } else {
            missing * (visited + 1) / (found + 1)
        };
        let furthest = (from + nodes - visited).min(nodes);
        let to = (from + likely.min(LARGEST_GUESS).max(missing))
            .next_multiple_of(BLOCK)
            .min(furthest);
        // The batch is the slots `from..to`, which may begin and end within a block.
        let first_word = from / BLOCK;
        let last_word = (to - 1) / BLOCK;
        words.clear();
        words.resize(last_word - first_word + 1, u64::MAX);
        words[0] &= u64::MAX << (from % BLOCK);
        words[last_word - first_word] &= u64::MAX >> (BLOCK - 1 - (to - 1) % BLOCK);
        filters.filter_blocks(&mut CandidateMask { first_word, words });
        let block = |(word, &mask)| Block { word, mask };
        // The scan usually stops in a batch's last block, so those before it are kept in one go.
        let before_last = &words[..words.len() - 1];
        let passed: usize = before_last
            .iter()
            .map(|mask| mask.count_ones() as usize)
            .sum();
        let mut words_kept = 0;
        if found + passed <= wanted && !before_last.contains(&0) {
            kept.extend((first_word..).zip(before_last).map(block));
            found += passed;
            words_kept = before_last.len();
        }
        let remaining = (first_word + words_kept..)
            .zip(&words[words_kept..])
            .map(block);
        for block in remaining.filter(|block| block.mask != 0) {
            if found + block.len() > wanted {
                let surplus = block.nth(wanted - found);
                let before_surplus = block.within(surplus.bit() - 1);
                if before_surplus.mask != 0 {
                    kept.push(before_surplus);
                }
                return Scan {
                    visited: visited + surplus.index() + 1 - from,
                    kept: wanted,
                    stopped_early: true,
                };
            }
            found += block.len();
            kept.push(block);
        }
        visited += to - from;
    }
    Scan {
        visited,
        kept: found,
        stopped_early: false,
    }
}

/// Does what [`scan_all`] does, over a list of nodes and one node at a time.
pub(super) fn scan_listed(
    filters: &mut Filters<'_>,
    listed: &[Slot],
    wanted: usize,
    kept: &mut Vec<Block>,
) -> Scan {
    for (index, slot) in listed.iter().enumerate() {
        if filters.check(*slot).is_ok() {
            if kept.len() == wanted {
                return Scan {
                    visited: index + 1,
                    kept: wanted,
                    stopped_early: true,
                };
            }
            kept.push(Block::of(*slot));
        }
    }
    Scan {
        visited: listed.len(),
        kept: kept.len(),
        stopped_early: false,
    }
}

/// Draws one of the blocks' nodes, each as likely as any other.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub(super) fn draw(mut blocks: &[Block], random: &mut Xoshiro256PlusPlus) -> Option<Slot> {
    /// A large cluster has hundreds of blocks, which are passed over this many at a time.
    const STRIDE: usize = 32;
    let count = |blocks: &[Block]| blocks.iter().map(|block| block.len()).sum::<usize>();
    let mut rank = random.random_range(0..count(blocks).max(1) as u32) as usize;
    while let Some((first, rest)) = blocks.split_at_checked(STRIDE) {
        match rank.checked_sub(count(first)) {
            Some(rank_in_rest) => (blocks, rank) = (rest, rank_in_rest),
            None => {
                blocks = first;
                break;
            }
        }
    }
    // Counting the blocks that lie wholly before the rank leaves no branch to mispredict.
    let mut blocks_before = 0;
    let mut nodes_before = 0;
    let mut seen = 0;
    for block in blocks {
        seen += block.len();
        let is_before = usize::from(seen <= rank);
        blocks_before += is_before;
        nodes_before += is_before * block.len();
    }
    Some(blocks.get(blocks_before)?.nth(rank - nodes_before))
}

/// Returns the `count` nodes from `start` on, wrapping round.
pub(super) fn wrapped_range(nodes: usize, start: usize, count: usize) -> NodeSet {
    let mut range = NodeSet::none(nodes);
    let end = start + count;
    for (mut from, to) in [(start, end.min(nodes)), (0, end.saturating_sub(nodes))] {
        while from < to {
            let length = (BLOCK - from % BLOCK).min(to - from);
            *range.word_mut(from / BLOCK) |= u64::MAX >> (BLOCK - length) << (from % BLOCK);
            from += length;
        }
    }
    range
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Seed;

    #[test]
    fn a_draw_takes_the_node_of_its_rank_however_many_blocks_there_are() {
        let mut random = Seed(2).generator();
        for count in [1, 31, 32, 33, 64, 100] {
            let block = |word| Block {
                word,
                mask: random.random::<u64>() & random.random::<u64>(),
            };
            let blocks: Vec<Block> = (0..count).map(block).collect();
            let slots: Vec<Slot> = blocks.iter().flat_map(|block| block.slots()).collect();
            for _ in 0..200 {
                let rank = random.clone().random_range(0..slots.len() as u32);
                assert_eq!(draw(&blocks, &mut random), Some(slots[rank as usize]));
            }
        }
    }

    #[test]
    fn sampling_adapts_to_the_cluster() {
        let found = [50, 100, 200, 300, 500, 1000, 5000, 10_000, 20_000]
            .map(|nodes| nodes_to_find(nodes, 0));
        assert_eq!(found, [50, 100, 100, 144, 230, 420, 500, 500, 1000]);
        assert_eq!(
            [nodes_to_find(300, 100), nodes_to_find(5000, 1)],
            [300, 100]
        );
    }
}
