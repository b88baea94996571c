//! The cache of the allocator's answers. Pods whose claims ask for the same form a *class*, and a
//! node's answer holds for that class until the node or one of its devices changes.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::inventory::Inventory;
use super::pod_claims::PodClaims;
use super::problem::Problem;
use super::search::{Effort, Stop};
use crate::base::Fingerprint;
use crate::k8s::NodeInstance;
use crate::k8s::api::{ResourceClaim, ResourceClaimSpec};
use crate::scheduler::cluster::{BLOCK, Block, Cluster, NodeGeneration, NodeSet, NodeState, Slot};

/// The cache is emptied when it has room for this many answers.
const MAX_ANSWERS: usize = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The pod needs no allocation on the node, so the allocator does not run.
    #[default]
    NothingToAllocate,
    Allocated,
    NoDevices,
    /// No devices were found, and a pool that might have had some is invalid.
    InvalidPools,
    TimedOut,
    Error,
}

/// What the allocator says of one node.
#[derive(Clone, Copy, Default)]
pub(super) struct Answer {
    pub outcome: Outcome,
    pub score: i32,
    /// How many devices the node's slices have.
    pub devices: u32,
    pub effort: Effort,
}

impl Answer {
    pub fn of(
        inventory: &Inventory,
        claims: &[Arc<ResourceClaim>],
        node: &NodeInstance,
        max_steps: u64,
    ) -> Self {
        if claims.is_empty() {
            return Self::default();
        }
        let Ok(problem) = Problem::new(inventory, claims, node) else {
            return Self {
                outcome: Outcome::Error,
                ..Self::default()
            };
        };
        let (solution, effort) = problem.solve(max_steps);
        let outcome = match solution {
            Ok(_) => Outcome::Allocated,
            Err(Stop::Exhausted)
                if problem.devices.has_invalid_pool && inventory.skips_broken_pools =>
            {
                Outcome::InvalidPools
            }
            Err(Stop::Exhausted) => Outcome::NoDevices,
            Err(Stop::TimedOut) => Outcome::TimedOut,
            Err(Stop::Error(_)) => Outcome::Error,
        };
        Self {
            outcome,
            score: solution.map_or(0, |picks| problem.score(&picks)),
            devices: problem.devices.candidates.len() as u32,
            effort,
        }
    }

    pub fn fits(self) -> bool {
        matches!(
            self.outcome,
            Outcome::NothingToAllocate | Outcome::Allocated
        )
    }
}

/// The sum of the answers for some nodes.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub fitting: u64,
    pub timeouts: u64,
    pub errors: u64,
    /// This and the rest leave out the searches that timed out or failed with an error.
    pub searches: u64,
    pub devices: u64,
    pub selector_runs: u64,
    pub steps: u64,
}

impl Total {
    fn add_answer(&mut self, answer: Answer) {
        match answer.outcome {
            Outcome::TimedOut => self.timeouts += 1,
            Outcome::Error => self.errors += 1,
            Outcome::NothingToAllocate => self.fitting += 1,
            Outcome::Allocated | Outcome::NoDevices | Outcome::InvalidPools => {
                self.fitting += u64::from(answer.fits());
                self.searches += 1;
                self.devices += u64::from(answer.devices);
                self.selector_runs += u64::from(answer.effort.selector_runs);
                self.steps += answer.effort.steps;
            }
        }
    }

    fn add(&mut self, other: Self) {
        self.fitting += other.fitting;
        self.timeouts += other.timeouts;
        self.errors += other.errors;
        self.searches += other.searches;
        self.devices += other.devices;
        self.selector_runs += other.selector_runs;
        self.steps += other.steps;
    }
}

/// The answers for one class.
pub(super) struct Answers {
    /// Each answer by its node's id, with the generation of the node's manifest. Unlike `slots`,
    /// this outlasts a change to another node, which may give every node a new slot.
    by_node: Vec<Option<(NodeGeneration, Answer)>>,
    slots: AnswersBySlot,
    inventory_generation: u64,
    /// How far the inventory's log of changed pools has been read.
    log_position: usize,
}

struct AnswersBySlot {
    answers: Vec<Answer>,
    /// The nodes whose entry in `answers` is valid.
    known: NodeSet,
    fitting: NodeSet,
    /// For each block, the mask of the nodes that were summed last and their total.
    totals: Vec<(u64, Total)>,
    generation: NodeGeneration,
}

impl AnswersBySlot {
    fn blank(cluster: &Cluster) -> Self {
        let slots = cluster.nodes().len().next_multiple_of(BLOCK);
        Self {
            answers: vec![Answer::default(); slots],
            known: NodeSet::none(slots),
            fitting: NodeSet::none(slots),
            totals: vec![Default::default(); slots / BLOCK],
            generation: cluster.rearrangements.current(),
        }
    }

    /// Forgets the slots that have got another node.
    fn catch_up(&mut self, cluster: &Cluster) {
        if self.generation == cluster.rearrangements.current() {
            return;
        }
        let Some(rearrangements) = cluster.rearrangements.since(self.generation) else {
            *self = Self::blank(cluster);
            return;
        };
        for rearrangement in rearrangements {
            let renewed = rearrangement.renewed.iter().copied();
            let destinations = rearrangement.destinations().flat_map(Block::slots);
            for slot in destinations.chain(renewed) {
                self.known.remove(slot);
            }
        }
        self.generation = cluster.rearrangements.current();
    }
}

impl Answers {
    fn blank(inventory: &Inventory, cluster: &Cluster) -> Self {
        Self {
            by_node: Vec::new(),
            slots: AnswersBySlot::blank(cluster),
            inventory_generation: inventory.generation,
            log_position: inventory.changed_pools.len(),
        }
    }

    /// Forgets the answers of the nodes that have changed, or whose devices may have.
    fn catch_up(&mut self, inventory: &Inventory, cluster: &Cluster) {
        if self.inventory_generation != inventory.generation {
            *self = Self::blank(inventory, cluster);
        }
        self.slots.catch_up(cluster);
        let changed = &inventory.changed_pools[self.log_position..];
        self.log_position += changed.len();
        for pools in changed.chunk_by(|one, next| one == next) {
            let pool = inventory.pool(pools[0]);
            if pool.is_shared {
                *self = Self::blank(inventory, cluster);
                return;
            }
            for node in pool.nodes.iter().filter_map(|name| cluster.find_node(name)) {
                self.slots.known.remove(node.slot);
                if let Some(answer) = self.by_node.get_mut(node.id.index()) {
                    *answer = None;
                }
            }
        }
    }

    fn of_node(&mut self, node: &NodeState, ask: impl FnOnce(&NodeState) -> Answer) -> Answer {
        let index = node.id.index();
        if self.by_node.len() <= index {
            self.by_node.resize(index + 1, None);
        }
        let known = &mut self.by_node[index];
        known.take_if(|(generation, _)| *generation != node.generation);
        known.get_or_insert_with(|| (node.generation, ask(node))).1
    }

    /// Returns the mask of the block's nodes that fit. `ask` is called for those without an answer.
    pub fn fitting(
        &mut self,
        block: Block,
        cluster: &Cluster,
        ask: impl Fn(&NodeState) -> Answer,
    ) -> u64 {
        for slot in block.within(!self.slots.known.word(block.word)).slots() {
            let answer = self.of_node(cluster.node(slot), &ask);
            self.slots.answers[slot.index()] = answer;
            self.slots.known.insert(slot);
            self.slots.totals[block.word] = Default::default();
            if answer.fits() {
                self.slots.fitting.insert(slot);
            } else {
                self.slots.fitting.remove(slot);
            }
        }
        block.mask & self.slots.fitting.word(block.word)
    }

    /// Sums the answers of nodes that [`Self::fitting`] has been called for in this attempt.
    pub fn total(&mut self, nodes: &NodeSet) -> Total {
        let mut total = Total::default();
        for block in nodes.blocks().filter(|block| block.mask != 0) {
            let (mask, of_block) = &mut self.slots.totals[block.word];
            if *mask != block.mask {
                *mask = block.mask;
                *of_block = Total::default();
                for slot in block.slots() {
                    of_block.add_answer(self.slots.answers[slot.index()]);
                }
            }
            total.add(*of_block);
        }
        total
    }

    /// Returns the answer of a node that [`Self::fitting`] has been called for in this attempt.
    pub fn of(&self, slot: Slot) -> Answer {
        self.slots.answers[slot.index()]
    }
}

#[derive(Default)]
pub(super) struct AnswerCache {
    classes: RefCell<FxHashMap<Fingerprint, Rc<RefCell<Answers>>>>,
    /// The spec that was hashed last. The claims of one template share theirs.
    latest_spec: RefCell<Option<(Arc<ResourceClaimSpec>, Fingerprint)>>,
}

impl AnswerCache {
    /// Returns a key that is equal for pods to which the allocator gives the same answers.
    fn class_of(&self, claims: &PodClaims) -> Fingerprint {
        let mut class = Fingerprint::of(&claims.backed);
        let mut latest = self.latest_spec.borrow_mut();
        for claim in &claims.unallocated {
            latest.take_if(|(spec, _)| !Arc::ptr_eq(spec, &claim.spec));
            let (_, key) =
                latest.get_or_insert_with(|| (claim.spec.clone(), Fingerprint::of(&claim.spec)));
            class = class.then(*key);
        }
        class
    }

    /// Returns the answers for a pod's claims, without those that are out of date.
    pub fn open(
        &self,
        claims: &PodClaims,
        inventory: &Inventory,
        cluster: &Cluster,
    ) -> Rc<RefCell<Answers>> {
        let class = self.class_of(claims);
        let mut classes = self.classes.borrow_mut();
        if !cluster.uses_caches() || classes.len() * cluster.nodes().len() > MAX_ANSWERS {
            classes.clear();
        }
        let answers = classes
            .entry(class)
            .or_insert_with(|| Rc::new(RefCell::new(Answers::blank(inventory, cluster))));
        answers.borrow_mut().catch_up(inventory, cluster);
        answers.clone()
    }
}
