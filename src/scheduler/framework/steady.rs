//! The sum of the scores that need no normalising and hold until a node changes, kept for classes of pods.

use super::lanes::{Lanes, keep_best};
use super::{Attempted, ClassCache, Hosted, Reuse, Scorer};
use crate::model::Fingerprint;
use crate::scheduler::cluster::{BLOCK, Block};

/// The highest sum in a block, and the nodes that have it. With no such node, it has to be found again.
#[derive(Clone, Copy, Default)]
struct Peak {
    top: i32,
    nodes: u64,
}

impl Peak {
    fn among(lanes: &Lanes, mask: u64) -> Self {
        let mut best = [Block { word: 0, mask }];
        keep_best(std::slice::from_ref(lanes), &mut best);
        Self { top: lanes[best[0].mask.trailing_zeros() as usize % BLOCK], nodes: best[0].mask }
    }

    fn revise(&mut self, bit: u64, sum: i32) {
        if self.nodes != 0 && sum > self.top {
            *self = Self { top: sum, nodes: bit };
        } else if self.nodes != 0 && sum == self.top {
            self.nodes |= bit;
        } else {
            self.nodes &= !bit;
        }
    }
}

/// One class's sums. Those of nodes that were not asked for may be out of date.
pub(crate) struct Sums {
    pub by_block: Vec<Lanes>,
    peaks: Vec<Peak>,
}

impl Sums {
    /// Writes those of the feasible nodes that tie for the highest sum to `best`.
    pub fn best(&mut self, feasible: &[Block], best: &mut Vec<Block>) {
        best.clear();
        let mut top = i32::MIN;
        for block in feasible {
            let (lanes, peak) = (&self.by_block[block.word], &mut self.peaks[block.word]);
            if peak.nodes == 0 {
                *peak = Peak::among(lanes, u64::MAX);
            }
            if peak.top < top {
                continue;
            }
            let own = match peak.nodes & block.mask {
                0 => Peak::among(lanes, block.mask),
                nodes => Peak { top: peak.top, nodes },
            };
            if own.top > top {
                top = own.top;
                best.clear();
            }
            if own.top == top {
                best.push(Block { word: block.word, mask: own.nodes });
            }
        }
    }
}

pub(crate) struct SteadySums(ClassCache<Sums>);

impl Default for SteadySums {
    fn default() -> Self {
        Self(ClassCache::new(size_of::<i32>() + 1))
    }
}

impl SteadySums {
    /// The sums of `scorers`, up to date for the feasible nodes, or `None` if this class is not kept.
    pub fn open(
        &mut self,
        class: Fingerprint,
        scorers: &[Scorer],
        plugins: &[Box<dyn Hosted>],
        at: Attempted<'_>,
        feasible: &[Block],
    ) -> Option<&mut Sums> {
        let blank = |nodes: usize| {
            let blocks = nodes.div_ceil(BLOCK);
            Sums { by_block: vec![[0; BLOCK]; blocks], peaks: vec![Peak::default(); blocks] }
        };
        let handle = self.0.open(Reuse::UntilPodsChange(class), at.cluster, blank)?;
        let (freshness, sums) = self.0.get(handle);
        for block in feasible {
            for slot in freshness.take_stale(*block).slots() {
                let node = at.cluster.node(slot);
                let weighted = |scorer: &Scorer| plugins[scorer.plugin].raw_score(at, node).wrapping_mul(scorer.weight);
                let sum = scorers.iter().map(weighted).fold(0, i32::wrapping_add);
                sums.by_block[slot.word()][slot.lane()] = sum;
                sums.peaks[slot.word()].revise(slot.bit(), sum);
            }
        }
        Some(sums)
    }
}
