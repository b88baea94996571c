//! How many pods of some set each topology domain holds. PodTopologySpread and InterPodAffinity
//! decide from these counts.
//!
//! Invariant: `occupied`, `total`, `domains_by_count` and `lowest` always agree with `counts`,
//! because [`DomainCounts::add`] is the only way to change any of them.
//!
//! A *block* is 64 consecutive nodes, its *word* is its index, and a *lane* is a node's position in
//! it. See [`Block`].

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::count_table::CountTable;
use super::topology::NO_DOMAIN;
use super::{BLOCK, Block, NodeSet, Slot, Topology};

/// Up to this many nodes, or domains, are quicker to handle one by one than as a whole block.
const FEW: usize = 8;

/// The number of matching pods in each domain. The counts are in cells because the pod index
/// updates them while plugins share them.
#[derive(Debug)]
pub(crate) struct DomainCounts {
    pub topology: Rc<Topology>,
    /// The nodes whose pods are counted, or `None` for all nodes.
    eligible: Option<Rc<NodeSet>>,
    /// The count of each domain.
    counts: CountTable,
    /// A bitset of the nodes of every domain whose count is above zero.
    occupied: Box<[Cell<u64>]>,
    total: Cell<i64>,
    /// How many domains have each count, indexed by the count.
    domains_by_count: RefCell<Vec<u32>>,
    /// The lowest count of any domain.
    lowest: Cell<usize>,
    /// How many domains have an eligible node.
    pub domains: usize,
}

impl DomainCounts {
    pub(super) fn new(topology: Rc<Topology>, eligible: Option<Rc<NodeSet>>) -> Self {
        let domains = match &eligible {
            Some(eligible) => topology.domains_among(&eligible.blocks().collect::<Vec<_>>()),
            None => topology.domains,
        };
        Self {
            counts: CountTable::new(topology.domains),
            occupied: vec![Cell::new(0); topology.domain_of.len().div_ceil(BLOCK)].into(),
            total: Cell::new(0),
            domains_by_count: RefCell::new(vec![domains as u32]),
            lowest: Cell::new(0),
            domains,
            topology,
            eligible,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.counts.bytes() + size_of_val(&*self.occupied)
    }

    /// Whether pods on this node are counted.
    pub fn covers(&self, slot: Slot) -> bool {
        self.topology.domain_of[slot.index()] != NO_DOMAIN
            && self.eligible.as_ref().is_none_or(|set| set.contains(slot))
    }

    /// Adds `pods`, which may be negative, to the count of the node's domain.
    pub(super) fn add(&self, slot: Slot, pods: i32) {
        if !self.covers(slot) {
            return;
        }
        let domain = self.topology.domain_of[slot.index()] as usize;
        let after = self.counts.add(domain, pods);
        let before = after - pods;
        self.total.set(self.total.get() + i64::from(pods));
        if (before == 0) != (after == 0) {
            self.toggle_occupied(domain, slot);
        }
        self.move_domain(before as usize, after as usize);
    }

    /// Flips the bits in `occupied` of every node of a domain, to which `slot` belongs.
    #[inline]
    fn toggle_occupied(&self, domain: usize, slot: Slot) {
        let toggle = |block: Block| self.occupied[block.word].update(|word| word ^ block.mask);
        if self.topology.is_one_to_one() {
            toggle(Block::of(slot));
        } else if let Some(members) = self.topology.member_sets.get(domain) {
            for block in members.blocks() {
                toggle(block);
            }
        } else {
            for member in &self.topology.members[domain] {
                toggle(Block::of(*member));
            }
        }
    }

    /// Records in `domains_by_count` and `lowest` that one domain's count has changed.
    #[inline]
    fn move_domain(&self, before: usize, after: usize) {
        let mut domains_by_count = self.domains_by_count.borrow_mut();
        if domains_by_count.len() <= after {
            domains_by_count.resize(after + 1, 0);
        }
        domains_by_count[before] -= 1;
        domains_by_count[after] += 1;
        // Trailing zeros are dropped, so that the length tells the highest count.
        while domains_by_count.last() == Some(&0) {
            domains_by_count.pop();
        }
        let floor = self.lowest.get().min(after);
        let unused = domains_by_count[floor..]
            .iter()
            .take_while(|domains| **domains == 0)
            .count();
        self.lowest.set(floor + unused);
    }

    /// Returns the count of the node's domain, or 0 if the node is in none.
    #[inline]
    pub fn at(&self, slot: Slot) -> i32 {
        self.counts
            .get(self.topology.domain_of[slot.index()] as usize)
    }

    /// Returns [`Self::at`] for each node of a block, by lane. The values in other lanes are
    /// unspecified.
    #[inline(always)]
    pub fn of_block(&self, block: Block) -> [i32; BLOCK] {
        let mut counts = [0; BLOCK];
        let first = block.word * BLOCK;
        let occupied = block.within(self.occupied(block.word));
        let domains = &self.topology.domain_of[first..][..BLOCK];
        let all_counts = self.counts.as_slice().filter(|_| occupied.len() > FEW);
        if let Some(all_counts) = all_counts
            && self.topology.is_one_to_one()
        {
            for (count, of_domain) in counts.iter_mut().zip(&all_counts[first..]) {
                *count = of_domain.get();
            }
        } else if let Some(all_counts) = all_counts
            && all_counts.len() <= FEW
        {
            for (domain, pods) in (0..).zip(all_counts.iter().map(Cell::get)) {
                for (count, node_domain) in counts.iter_mut().zip(domains) {
                    // A mask in place of a branch lets the loop be vectorised.
                    *count |= pods & -i32::from(*node_domain == domain);
                }
            }
        } else {
            for slot in occupied.slots() {
                counts[slot.lane()] = self.counts.get(domains[slot.lane()] as usize);
            }
        }
        counts
    }

    pub fn total(&self) -> i64 {
        self.total.get()
    }

    /// Returns the mask of a block's nodes whose domain has a count above zero.
    pub fn occupied(&self, word: usize) -> u64 {
        self.occupied[word].get()
    }

    pub fn lowest(&self) -> i32 {
        self.lowest.get() as i32
    }

    /// Returns what the lowest count would be if the domain of a covered node had `change` more
    /// pods.
    pub fn lowest_if(&self, slot: Slot, change: i32) -> i32 {
        let own = self.at(slot);
        let domains_by_count = self.domains_by_count.borrow();
        let has_other_domain =
            |count: &usize| domains_by_count[*count] > u32::from(*count == own as usize);
        let lowest_other = (self.lowest.get()..domains_by_count.len()).find(has_other_domain);
        lowest_other.map_or(own + change, |other| (other as i32).min(own + change))
    }

    /// Returns the mask of the block's nodes whose domain holds at most `limit` pods. Bits outside
    /// the block's own mask are unspecified.
    pub fn at_most(&self, limit: i32, block: Block) -> u64 {
        if limit < 0 {
            return 0;
        }
        if limit == 0 {
            return !self.occupied(block.word);
        }
        let is_above_all_counts = limit as usize + 1 >= self.domains_by_count.borrow().len();
        if is_above_all_counts {
            return u64::MAX;
        }
        let sets = &self.topology.member_sets;
        if sets.is_empty() {
            let occupied = block.within(self.occupied(block.word));
            return !occupied.passing(|slot| self.at(slot) > limit);
        }
        let mut over_limit = 0;
        for (domain, set) in sets.iter().enumerate() {
            if self.counts.get(domain) > limit {
                over_limit |= set.word(block.word);
            }
        }
        !over_limit
    }
}
