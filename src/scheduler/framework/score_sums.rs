//! A cache of the weighted sum of the scores that need no normalising. For a pod that has no other
//! scores, it finds the best nodes without reading each node's score.
//!
//! Invariant: the sum of a node that is not stale is what the plugins would give now. A block's
//! maximum is either unknown or the true maximum of the sums stored for that block, stale ones
//! included.
//!
//! Sums are cached by *class*, a key shared by the pods that get the same scores, and are stored in
//! *blocks* of 64 consecutive nodes.

use super::score_block::{ScoreBlock, keep_best};
use super::{ClassCache, CycleContext, DynPlugin, Reuse};
use crate::base::Fingerprint;
use crate::scheduler::cluster::{BLOCK, Block, Triggers};

/// A plugin that is enabled at the Score extension point.
#[derive(Clone, Copy)]
pub(crate) struct Scorer {
    /// The plugin's index in its profile.
    pub plugin: usize,
    /// The plugin is skipped unless one of these conditions is true.
    pub triggers: Triggers,
    pub weight: i32,
    /// The plugin's PreScore step is enabled, or the plugin has none.
    pub has_pre_score: bool,
}

/// The highest sum in a block.
#[derive(Clone, Copy, Default)]
struct BlockMaximum {
    top: i32,
    /// The mask of the nodes that have the sum `top`. If it is 0, the maximum is unknown.
    nodes: u64,
}

impl BlockMaximum {
    fn among(lanes: &ScoreBlock, mask: u64) -> Self {
        let mut best = [Block { word: 0, mask }];
        keep_best(std::slice::from_ref(lanes), &mut best);
        Self {
            top: lanes[best[0].mask.trailing_zeros() as usize % BLOCK],
            nodes: best[0].mask,
        }
    }

    /// Records that the node with this bit has a new sum.
    fn update(&mut self, bit: u64, sum: i32) {
        if self.nodes != 0 && sum > self.top {
            *self = Self {
                top: sum,
                nodes: bit,
            };
        } else if self.nodes != 0 && sum == self.top {
            self.nodes |= bit;
        } else {
            self.nodes &= !bit;
        }
    }
}

/// The sums of one class. Only those of the current cycle's feasible nodes are sure to be valid.
pub(crate) struct ScoreSums {
    pub by_block: Vec<ScoreBlock>,
    maxima: Vec<BlockMaximum>,
    /// The highest feasible sum of each block. It is a field so that `best` can reuse its memory.
    tops: Vec<i32>,
}

impl ScoreSums {
    /// Writes the feasible nodes that tie for the highest sum to `best`. Some of its blocks may be
    /// empty.
    #[inline]
    pub fn best(&mut self, feasible: &[Block], best: &mut Vec<Block>) {
        // Which block wins is as good as random, so the loops avoid branching on it.
        let mut top = i32::MIN;
        let tops = &mut self.tops;
        tops.resize(feasible.len(), 0);
        best.clear();
        best.extend_from_slice(feasible);
        for (block, block_top) in best.iter_mut().zip(tops.iter_mut()) {
            let sums = &self.by_block[block.word];
            let maximum = &mut self.maxima[block.word];
            if maximum.nodes == 0 {
                *maximum = BlockMaximum::among(sums, u64::MAX);
            }
            let of_feasible = match maximum.nodes & block.mask {
                // The block's best nodes are not feasible, but its others might still win.
                0 if maximum.top > top => BlockMaximum::among(sums, block.mask),
                nodes => BlockMaximum {
                    top: if nodes == 0 { i32::MIN } else { maximum.top },
                    nodes,
                },
            };
            block.mask = of_feasible.nodes;
            top = top.max(of_feasible.top);
            *block_top = of_feasible.top;
        }
        for (block, block_top) in best.iter_mut().zip(tops) {
            block.mask *= u64::from(*block_top == top);
        }
    }
}

pub(crate) struct CachedScoreSums(ClassCache<ScoreSums>);

impl Default for CachedScoreSums {
    fn default() -> Self {
        // Each node has a sum, and about a byte of stale bits and block maxima.
        Self(ClassCache::new(size_of::<i32>() + 1))
    }
}

impl CachedScoreSums {
    /// Returns the sums of `scorers`, brought up to date for the feasible nodes, or `None` if this
    /// class is not cached.
    #[inline]
    pub fn open(
        &mut self,
        class: Fingerprint,
        scorers: &[Scorer],
        plugins: &[Box<dyn DynPlugin>],
        context: CycleContext<'_>,
        feasible: &[Block],
    ) -> Option<&mut ScoreSums> {
        let blank = |nodes: usize| {
            let blocks = nodes.div_ceil(BLOCK);
            ScoreSums {
                by_block: vec![[0; BLOCK]; blocks],
                maxima: vec![BlockMaximum::default(); blocks],
                tops: Vec::new(),
            }
        };
        let handle = self
            .0
            .open(Reuse::UntilPodsChange(class), context.cluster, blank)?;
        let (stale_nodes, sums) = self.0.get(handle);
        for block in feasible {
            for slot in stale_nodes.take_stale(*block).slots() {
                let node = context.node(slot);
                let weighted = |scorer: &Scorer| {
                    plugins[scorer.plugin]
                        .raw_score(context, node)
                        .wrapping_mul(scorer.weight)
                };
                let sum = scorers.iter().map(weighted).fold(0, i32::wrapping_add);
                sums.by_block[slot.word()][slot.lane()] = sum;
                sums.maxima[slot.word()].update(slot.bit(), sum);
            }
        }
        Some(sums)
    }
}
