//! A cache of numbers read from nodes, laid out so that vector instructions can work on them. A
//! *column* holds one number, such as the free CPU, for each node of a block (64 consecutive
//! nodes).
//!
//! It serves the resource plugins when no two pods are alike. Their answers cannot be cached then,
//! but what they read of the nodes can.
//!
//! Invariant: for a node that is not stale, either each column holds exactly what
//! [`ColumnSpec::read`] returns, or the node is marked as inexact.

use std::cell::RefCell;

use super::cache::Answers;
use super::score_block::ColumnBlock;
use super::{ClassCache, Reuse};
use crate::base::Fingerprint;
use crate::scheduler::cluster::{BLOCK, Block, Cluster, NodeState};

/// Up to this number, an `f64` holds a hundred times the number exactly, and a percentage of two
/// such numbers rounds down as it does in integers.
const LARGEST_EXACT: i64 = 1 << 45;
/// A block with fewer nodes than this is quicker to handle node by node.
const MIN_NODES_FOR_COLUMNS: usize = 6;
/// The number of columns that the cache's size budget assumes.
const TYPICAL_WIDTH: usize = 6;

/// Returns the number as an `f64`, if arithmetic on columns is exact with it.
pub(crate) fn exact_f64(number: i64) -> Option<f64> {
    (0..=LARGEST_EXACT)
        .contains(&number)
        .then_some(number as f64)
}

struct ColumnTable {
    /// The columns of the first block, then those of the second, and so on.
    numbers: Vec<ColumnBlock>,
    /// For each block, the nodes with a number that is not exact.
    inexact: Vec<u64>,
}

/// Reading a number again costs little more than moving it would.
impl Answers for ColumnTable {}

pub(crate) struct Columns(RefCell<ClassCache<ColumnTable>>);

impl Default for Columns {
    fn default() -> Self {
        Self(RefCell::new(ClassCache::new(
            TYPICAL_WIDTH * size_of::<f64>(),
        )))
    }
}

/// Which numbers to read from each node.
pub(crate) struct ColumnSpec<F: Fn(&NodeState, usize) -> i64> {
    /// The cache key. Specs with the same key must read the same numbers.
    pub key: Fingerprint,
    /// The number of columns.
    pub width: usize,
    /// Returns a node's number in the given column. It may read the node's manifest and pods.
    pub read: F,
}

impl Columns {
    /// Calls `visit` with each block, its item and its columns. The columns are `None` where the
    /// block has to be handled node by node.
    #[inline]
    pub fn visit_blocks<T>(
        &self,
        cluster: &Cluster,
        spec: &ColumnSpec<impl Fn(&NodeState, usize) -> i64>,
        items: impl Iterator<Item = (Block, T)>,
        mut visit: impl FnMut(Block, T, Option<&[ColumnBlock]>),
    ) {
        let mut cache = self.0.borrow_mut();
        let width = spec.width;
        let blank = |nodes: usize| {
            let blocks = nodes.div_ceil(BLOCK);
            ColumnTable {
                numbers: vec![[0.0; BLOCK]; blocks * width],
                inexact: vec![0; blocks],
            }
        };
        let mut cached = cache
            .open(Reuse::UntilPodsChange(spec.key), cluster, blank)
            .map(|handle| cache.get(handle));
        for (block, item) in items {
            let Some((stale_nodes, table)) = cached
                .as_mut()
                .filter(|_| block.len() >= MIN_NODES_FOR_COLUMNS)
            else {
                visit(block, item, None);
                continue;
            };
            let columns = &mut table.numbers[block.word * width..][..width];
            let inexact = &mut table.inexact[block.word];
            for slot in stale_nodes.take_stale(block).slots() {
                *inexact &= !slot.bit();
                for (index, column) in columns.iter_mut().enumerate() {
                    match exact_f64((spec.read)(cluster.node(slot), index)) {
                        Some(number) => column[slot.lane()] = number,
                        None => *inexact |= slot.bit(),
                    }
                }
            }
            let is_exact = *inexact & block.mask == 0;
            visit(block, item, is_exact.then_some(columns));
        }
    }
}
