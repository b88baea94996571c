//! The cache of plugins' per-node answers. Its key is a *class*: a fingerprint shared by all pods
//! that get the same answers.
//!
//! Invariant: after [`ClassCache::open`], the answer for a node is valid unless the class's
//! [`StaleNodes`] has that node. Whoever takes a node out of `StaleNodes` must store a new answer
//! for it. Answers are thus computed only for the nodes that a cycle visits.

use indexmap::IndexMap;
use multiversion::multiversion;
use rustc_hash::FxBuildHasher;

use super::Reuse;
use crate::base::Fingerprint;
use crate::scheduler::cluster::{
    BLOCK, Block, CandidateMask, Cluster, NodeGeneration, NodeSet, Rearrangement, Slot,
};

/// A cache that grows past this size is emptied.
const BUDGET_BYTES: usize = 48 << 20;
/// The rough size of a class's entry, apart from its per-node answers.
const CLASS_OVERHEAD_BYTES: usize = 256;
/// In a large cluster few blocks have a stale node. So this many are checked at once, by vector
/// instructions, before any is looked at by itself.
const STRETCH: usize = 32;
/// About this many answers can be moved in the time that it takes to compute one.
const MOVES_PER_ANSWER: usize = 12;
/// The number of entries in `ClassCache::recently_seen`.
const RECENTLY_SEEN_LEN: usize = 4096;

/// One class's answers for all nodes, stored by slot.
pub(crate) trait Answers {
    /// Moves the answers of the nodes that have moved, and returns whether it did. If not, they are
    /// computed again.
    fn follow(&mut self, _rearrangement: &Rearrangement) -> bool {
        false
    }
}

/// The nodes whose answers for one class have to be computed again before use.
pub(crate) struct StaleNodes {
    stale: NodeSet,
    /// The node generation up to which changes to nodes have been read into `stale`.
    node_generation: NodeGeneration,
    /// How far the cluster's change log has been read into `stale`.
    log_position: u64,
    /// How many blocks cycles have asked for since the nodes last changed.
    blocks_read: usize,
}

impl StaleNodes {
    fn all(cluster: &Cluster) -> Self {
        Self {
            stale: NodeSet::all(cluster.nodes().len()),
            node_generation: cluster.rearrangements.current(),
            log_position: cluster.changes.position(),
            blocks_read: 0,
        }
    }

    /// Deals with the nodes that have moved or changed since the last call. Returns false if the
    /// answers have to be made anew.
    #[cold]
    fn catch_up_with_nodes(&mut self, cluster: &Cluster, answers: &mut impl Answers) -> bool {
        let Some(rearrangements) = cluster.rearrangements.since(self.node_generation) else {
            return false;
        };
        // Following moves the answers in all blocks, whereas a stale answer costs nothing until a
        // cycle asks for it. So a class that is seldom used does not follow.
        let blocks_to_move = rearrangements.len() * cluster.nodes().len().div_ceil(BLOCK);
        let follows = blocks_to_move <= std::mem::take(&mut self.blocks_read) * MOVES_PER_ANSWER;
        for rearrangement in rearrangements {
            if follows && answers.follow(rearrangement) {
                rearrangement.move_members(&mut self.stale);
            } else {
                for block in rearrangement.destinations() {
                    *self.stale.word_mut(block.word) |= block.mask;
                }
            }
            for slot in &rearrangement.renewed {
                self.stale.insert(*slot);
            }
        }
        self.node_generation = cluster.rearrangements.current();
        true
    }

    /// Marks the nodes whose pods have changed since the last call.
    #[inline]
    fn catch_up_with_pods(&mut self, cluster: &Cluster, have_nodes_changed: bool) {
        let nodes = cluster.nodes().len();
        let changed = cluster.changes.since(self.log_position);
        match changed.filter(|changed| changed.len() <= nodes) {
            Some(changed) if have_nodes_changed => {
                for slot in changed.iter().filter_map(|node| cluster.slot_of(node.id)) {
                    self.stale.insert(slot);
                }
            }
            Some(changed) => {
                for node in changed {
                    self.stale.insert(node.slot);
                }
            }
            None => self.stale = NodeSet::all(nodes),
        }
        self.log_position = cluster.changes.position();
    }

    /// Marks the stale candidates as valid, and calls `compute` for each to store its answer.
    #[inline]
    pub fn renew_candidates(
        &mut self,
        candidates: &CandidateMask<'_>,
        mut compute: impl FnMut(Slot),
    ) {
        self.blocks_read += candidates.words.len();
        let first_words = (candidates.first_word..).step_by(STRETCH);
        for (first_word, masks) in first_words.zip(candidates.words.chunks(STRETCH)) {
            let pairs = masks.iter().zip(self.stale.words_from(first_word));
            if pairs.fold(0, |any, (mask, stale)| any | (mask & stale)) == 0 {
                continue;
            }
            for (word, &mask) in (first_word..).zip(masks) {
                for slot in self.take_stale(Block { word, mask }).slots() {
                    compute(slot);
                }
            }
        }
    }

    /// Does what [`Self::renew_candidates`] does, for blocks in any order.
    #[inline]
    pub fn renew_blocks(&mut self, blocks: &[Block], mut compute: impl FnMut(Slot)) {
        self.blocks_read += blocks.len();
        for stretch in blocks.chunks(STRETCH) {
            if stretch.len() == STRETCH && are_consecutive_and_valid(stretch, &self.stale) {
                continue;
            }
            for block in stretch {
                for slot in self.take_stale(*block).slots() {
                    compute(slot);
                }
            }
        }
    }

    /// Returns the block's stale nodes and marks them valid. The caller must now compute their
    /// answers.
    #[inline]
    pub fn take_stale(&mut self, block: Block) -> Block {
        let word = self.stale.word_mut(block.word);
        let mask = *word & block.mask;
        if mask != 0 {
            *word &= !mask;
        }
        Block {
            word: block.word,
            mask,
        }
    }
}

/// Whether the blocks are consecutive, and have no stale node. It gathers the bits of all blocks
/// without a branch, so that the loop can be vectorised.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn are_consecutive_and_valid(blocks: &[Block], stale: &NodeSet) -> bool {
    let first_word = blocks[0].word;
    let stale_words = stale.words_from(first_word);
    let mut out_of_place = 0;
    let mut stale_nodes = 0;
    for (offset, (block, stale_word)) in blocks.iter().zip(stale_words).enumerate() {
        out_of_place |= block.word ^ (first_word + offset);
        stale_nodes |= block.mask & stale_word;
    }
    stale_words.len() >= blocks.len() && out_of_place == 0 && stale_nodes == 0
}

/// A `T` for each class, which holds that class's answers for all nodes.
pub(crate) struct ClassCache<T> {
    classes: IndexMap<Fingerprint, (StaleNodes, T), FxBuildHasher>,
    /// A lossy hash set of the classes seen lately. A class is cached only when it is seen again,
    /// so that unique pods cost no allocation.
    recently_seen: Vec<u64>,
    /// The handle of the class that was opened last. The next pod is likely to share it.
    latest: usize,
    bytes_per_node: usize,
}

impl<T: Answers> ClassCache<T> {
    pub fn new(bytes_per_node: usize) -> Self {
        Self {
            classes: IndexMap::default(),
            recently_seen: Vec::new(),
            latest: 0,
            bytes_per_node,
        }
    }

    /// Marks a class's changed nodes as stale, and returns a handle for [`Self::get`] that is valid
    /// until the next call. Returns `None` if the class is not cached. `blank` makes the initial
    /// answers for a number of slots, which is that of whole blocks.
    #[inline]
    pub fn open(
        &mut self,
        reuse: Reuse,
        cluster: &Cluster,
        blank: impl Fn(usize) -> T,
    ) -> Option<usize> {
        let class = reuse.class()?;
        let nodes = cluster.nodes().len();
        let fresh = || {
            (
                StaleNodes::all(cluster),
                blank(nodes.next_multiple_of(BLOCK)),
            )
        };
        let latest = self.classes.get_index(self.latest);
        if latest.is_none_or(|(latest, _)| *latest != class) {
            self.latest = match self.classes.get_index_of(&class) {
                Some(handle) => handle,
                None if !cluster.uses_caches() || !self.check_and_mark_seen(class) => return None,
                None => {
                    let bytes_per_class = nodes * self.bytes_per_node + CLASS_OVERHEAD_BYTES;
                    if self.classes.len() * bytes_per_class > BUDGET_BYTES {
                        self.classes.clear();
                    }
                    self.classes.insert_full(class, fresh()).0
                }
            };
        }
        let entry = &mut self.classes[self.latest];
        let (stale_nodes, answers) = entry;
        let have_nodes_changed = stale_nodes.node_generation != cluster.rearrangements.current();
        if have_nodes_changed && !stale_nodes.catch_up_with_nodes(cluster, answers) {
            *entry = fresh();
        } else if matches!(reuse, Reuse::UntilPodsChange(_)) {
            stale_nodes.catch_up_with_pods(cluster, have_nodes_changed);
        }
        Some(self.latest)
    }

    /// Returns whether the class has been seen lately, and marks it as seen.
    fn check_and_mark_seen(&mut self, class: Fingerprint) -> bool {
        self.recently_seen.resize(RECENTLY_SEEN_LEN, 0);
        let mark = class.low_bits();
        let entry = &mut self.recently_seen[mark as usize % RECENTLY_SEEN_LEN];
        std::mem::replace(entry, mark) == mark
    }

    #[inline]
    pub fn get(&mut self, handle: usize) -> &mut (StaleNodes, T) {
        &mut self.classes[handle]
    }
}
