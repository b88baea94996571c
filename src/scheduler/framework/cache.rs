//! The cache of plugins' per-node answers. Its key is a *class*: a fingerprint shared by all pods
//! that get the same answers.
//!
//! Invariant: after [`ClassCache::open`], the answer for a node is valid unless the class's
//! [`StaleNodes`] has that node. Whoever takes a node out of `StaleNodes` must store a new answer
//! for it. Answers are thus computed only for the nodes that a cycle visits.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Reuse;
use crate::base::Fingerprint;
use crate::scheduler::cluster::{BLOCK, Block, CandidateMask, Cluster, NodeGeneration, NodeSet};

/// A cache that grows past this size is emptied.
const BUDGET_BYTES: usize = 48 << 20;
/// The rough size of a class's entry, apart from its per-node answers.
const CLASS_OVERHEAD_BYTES: usize = 256;
/// The number of entries in `ClassCache::recently_seen`.
const RECENTLY_SEEN_LEN: usize = 4096;

/// The nodes whose answers for one class have to be computed again before use.
pub(crate) struct StaleNodes {
    stale: NodeSet,
    /// The node generation up to which changes to nodes have been read into `stale`.
    node_generation: NodeGeneration,
    /// How far the cluster's change log has been read into `stale`.
    log_position: u64,
}

impl StaleNodes {
    fn all(cluster: &Cluster) -> Self {
        Self {
            stale: NodeSet::all(cluster.nodes().len()),
            node_generation: cluster.generations.current(),
            log_position: cluster.changes.position(),
        }
    }

    /// Marks the slots whose nodes have changed since the last call. Returns false if the answers
    /// have to be made anew.
    #[cold]
    fn catch_up_with_nodes(&mut self, cluster: &Cluster) -> bool {
        let Some(masks) = cluster.generations.changed_since(self.node_generation) else {
            return false;
        };
        for (word, mask) in masks.enumerate() {
            *self.stale.word_mut(word) |= mask;
        }
        self.node_generation = cluster.generations.current();
        true
    }

    /// Marks the nodes whose pods have changed since the last call.
    #[inline]
    fn catch_up_with_pods(&mut self, cluster: &Cluster) {
        let nodes = cluster.nodes().len();
        match cluster.changes.since(self.log_position) {
            Some(changed) if changed.len() <= nodes => {
                for slot in changed {
                    self.stale.insert(*slot);
                }
            }
            _ => self.stale = NodeSet::all(nodes),
        }
        self.log_position = cluster.changes.position();
    }

    #[inline]
    pub fn has_any_of(&self, candidates: &CandidateMask<'_>) -> bool {
        candidates.intersects(&self.stale)
    }

    /// Returns the block's stale nodes and marks them valid. The caller must now compute their
    /// answers.
    #[inline]
    pub fn take_stale(&mut self, block: Block) -> Block {
        let word = self.stale.word_mut(block.word);
        let mask = *word & block.mask;
        *word &= !mask;
        Block {
            word: block.word,
            mask,
        }
    }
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

impl<T> ClassCache<T> {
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
        let (stale_nodes, _) = entry;
        if stale_nodes.node_generation != cluster.generations.current()
            && !stale_nodes.catch_up_with_nodes(cluster)
        {
            *entry = fresh();
        } else if matches!(reuse, Reuse::UntilPodsChange(_)) {
            stale_nodes.catch_up_with_pods(cluster);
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
