//! A cache of the weighted sum of the scores that need no normalising. For a pod that has no other
//! scores, it finds the best nodes without reading each node's score.
//!
//! Invariant: the sum of a node that is not stale is what the plugins would give now. A block's
//! maximum is either unknown or the true maximum of the sums stored for that block, stale ones
//! included.
//!
//! Sums are cached by *class*, a key shared by the pods that get the same scores, and are stored in
//! *blocks* of 64 consecutive nodes.

use super::cache::Answers;
use super::score_block::{ScoreBlock, keep_best};
use super::{ClassCache, CycleContext, DynPlugin, Reuse};
use crate::base::Fingerprint;
use crate::scheduler::cluster::{BLOCK, Block, Rearrangement, Triggers};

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

    /// Returns the maximum among the nodes of `mask`, when none of them is known to have that of
    /// the whole block. If they cannot reach `to_beat`, it may spare the search and return no nodes.
    #[cold]
    fn find(&mut self, sums: &ScoreBlock, mask: u64, to_beat: i32) -> Self {
        if self.nodes == 0 {
            *self = Self::among(sums, u64::MAX);
        }
        match self.nodes & mask {
            0 if self.top > to_beat => Self::among(sums, mask),
            0 => Self {
                top: i32::MIN,
                nodes: 0,
            },
            nodes => Self { nodes, ..*self },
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
}

impl Answers for ScoreSums {
    fn follow(&mut self, rearrangement: &Rearrangement) -> bool {
        rearrangement.move_values(&mut self.by_block);
        for block in rearrangement.destinations() {
            self.maxima[block.word] = BlockMaximum::default();
        }
        true
    }
}

impl ScoreSums {
    /// Writes the feasible nodes that tie for the highest sum to `best`.
    #[inline(never)]
    pub fn best(&mut self, feasible: &[Block], best: &mut Vec<Block>) {
        best.resize(feasible.len(), Block { word: 0, mask: 0 });
        let (maxima, winners) = (self.maxima.as_mut_slice(), best.as_mut_slice());
        let mut top = i32::MIN;
        let mut ties = 0;
        for block in feasible {
            let mut maximum = maxima[block.word];
            maximum.nodes &= block.mask;
            if maximum.nodes == 0 {
                maximum = maxima[block.word].find(&self.by_block[block.word], block.mask, top);
            }
            // Which block wins is as good as random, so the loop avoids branching on it. Each block
            // is written after the ties so far, and is counted only if it is one of them.
            ties *= usize::from(maximum.top <= top);
            top = top.max(maximum.top);
            winners[ties] = block.within(maximum.nodes);
            ties += usize::from(maximum.top == top);
        }
        best.truncate(ties);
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
            }
        };
        let handle = self
            .0
            .open(Reuse::UntilPodsChange(class), context.cluster, blank)?;
        let (stale_nodes, sums) = self.0.get(handle);
        stale_nodes.renew_blocks(feasible, |slot| {
            let node = context.node(slot);
            let weighted = |scorer: &Scorer| {
                plugins[scorer.plugin]
                    .raw_score(context, node)
                    .wrapping_mul(scorer.weight)
            };
            let sum = scorers.iter().map(weighted).fold(0, i32::wrapping_add);
            sums.by_block[slot.word()][slot.lane()] = sum;
            sums.maxima[slot.word()].update(slot.bit(), sum);
        });
        Some(sums)
    }
}
