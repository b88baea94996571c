//! Bitsets of nodes, in scan order: the order in which the scheduler visits nodes to filter them.
//!
//! A set is a list of `u64` *words*, one for each block of 64 nodes. A node's *word* is the index
//! of its block, and its *lane* is its position within the block.

/// A node's position in the scan order. It is valid until a node is added or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);

/// Nodes are filtered and scored in blocks of this many, one bit each in a word.
pub(crate) const BLOCK: usize = 64;

/// Yields the positions of the bits that are set, lowest first.
#[inline]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let position = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(position)
    })
}

impl Slot {
    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn word(self) -> usize {
        self.index() / BLOCK
    }

    pub const fn lane(self) -> usize {
        self.index() % BLOCK
    }

    pub const fn bit(self) -> u64 {
        1 << self.lane()
    }
}

/// Some of the nodes of one block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// The index of the block.
    pub word: usize,
    /// A bit for each lane, set if its node is a member.
    pub mask: u64,
}

impl Block {
    pub fn of(slot: Slot) -> Self {
        Self {
            word: slot.word(),
            mask: slot.bit(),
        }
    }

    /// Returns the members that are also in `mask`.
    #[inline(always)]
    pub fn within(self, mask: u64) -> Self {
        Self {
            word: self.word,
            mask: self.mask & mask,
        }
    }

    #[inline]
    pub fn contains(self, slot: Slot) -> bool {
        self.word == slot.word() && self.mask & slot.bit() != 0
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.mask.count_ones() as usize
    }

    #[inline]
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        set_bits(self.mask).map(move |lane| Slot::new(self.word * BLOCK + lane))
    }

    /// Returns the member that has `rank` members before it, by a binary search without branches.
    #[inline(always)]
    pub fn nth(self, rank: usize) -> Slot {
        let mut lane = 0;
        let mut rank = rank as u32;
        for width in [32, 16, 8, 4, 2, 1] {
            let below = ((self.mask >> lane) & ((1 << width) - 1)).count_ones();
            let is_above = u32::from(rank >= below);
            lane += width * is_above;
            rank -= below * is_above;
        }
        Slot::new(self.word * BLOCK + lane as usize)
    }

    /// Returns the mask of the members that pass the test.
    #[inline]
    pub fn passing(self, mut passes: impl FnMut(Slot) -> bool) -> u64 {
        self.slots().fold(0, |kept, slot| {
            kept | (u64::from(passes(slot)) << slot.lane())
        })
    }
}

/// The nodes of some consecutive blocks that no filter has rejected yet. Filters only clear bits.
pub(crate) struct CandidateMask<'a> {
    pub first_word: usize,
    pub words: &'a mut [u64],
}

impl CandidateMask<'_> {
    /// Yields the blocks that are not yet empty, each with its mask to change.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = (Block, &mut u64)> {
        let blocks = (self.first_word..)
            .zip(self.words.iter_mut())
            .filter(|(_, mask)| **mask != 0);
        blocks.map(|(word, mask)| (Block { word, mask: *mask }, mask))
    }

    #[inline]
    pub fn keep_only(&mut self, set: &NodeSet) {
        for (word, other) in self.words.iter_mut().zip(&set.0[self.first_word..]) {
            *word &= other;
        }
    }

    /// Narrows each block that is not yet empty to the nodes in the mask that `passing` returns.
    #[inline]
    pub fn retain(&mut self, mut passing: impl FnMut(Block) -> u64) {
        for (word, mask) in (self.first_word..).zip(self.words.iter_mut()) {
            if *mask != 0 {
                *mask &= passing(Block { word, mask: *mask });
            }
        }
    }
}

/// A set of the cluster's nodes. Its constructors take the number of nodes in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeSet(Vec<u64>);

impl NodeSet {
    pub fn none(nodes: usize) -> Self {
        Self(vec![0; nodes.div_ceil(BLOCK)])
    }

    pub fn all(nodes: usize) -> Self {
        let mut words = vec![u64::MAX; nodes / BLOCK];
        let rest = nodes % BLOCK;
        if rest > 0 {
            words.push((1 << rest) - 1);
        }
        Self(words)
    }

    pub fn of(nodes: usize, slots: impl IntoIterator<Item = Slot>) -> Self {
        let mut set = Self::none(nodes);
        for slot in slots {
            set.insert(slot);
        }
        set
    }

    pub fn word(&self, word: usize) -> u64 {
        self.0[word]
    }

    pub fn words_from(&self, first_word: usize) -> &[u64] {
        &self.0[first_word..]
    }

    pub fn word_mut(&mut self, word: usize) -> &mut u64 {
        &mut self.0[word]
    }

    pub fn insert(&mut self, slot: Slot) {
        self.0[slot.word()] |= slot.bit();
    }

    pub fn remove(&mut self, slot: Slot) {
        self.0[slot.word()] &= !slot.bit();
    }

    pub fn contains(&self, slot: Slot) -> bool {
        self.0[slot.word()] & slot.bit() != 0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn add(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= !other;
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(pairs.map(|(word, other)| word & other).collect())
    }

    /// Yields the blocks that have a member.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.0
            .iter()
            .enumerate()
            .map(|(word, mask)| Block { word, mask: *mask })
            .filter(|block| block.mask != 0)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.blocks().flat_map(Block::slots)
    }

    pub fn as_candidate_mask(&mut self) -> CandidateMask<'_> {
        CandidateMask {
            first_word: 0,
            words: &mut self.0,
        }
    }
}
