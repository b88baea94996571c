//! The inputs of a scheduling cycle, and the state that is carried from one cycle to the next.

use rand::rngs::Xoshiro256PlusPlus;

use super::batch::{Batch, BatchAge};
use super::trace::Trace;
use crate::base::{Moment, NodeId, WorkCounts};
use crate::scheduler::cluster::{Block, Slot};
use crate::scheduler::extenders::Extenders;
use crate::scheduler::framework::{CycleContext, Scores};
use crate::scheduler::rules::Rules;

/// One scheduling cycle for one pod. [`Cycle::run`] carries it out.
pub(crate) struct Cycle<'a> {
    pub context: CycleContext<'a>,
    /// The node that the pod is nominated to.
    pub nominated: Option<NodeId>,
    pub now: Moment,
    pub rules: Rules,
    pub batch_age: BatchAge,
    /// A node to take if it is among the best, in place of a random one of them.
    pub favoured: Option<Slot>,
    pub shared: &'a mut SharedCycleState,
    pub extenders: &'a mut Extenders,
    pub work: &'a mut WorkCounts,
    pub trace: Option<&'a mut Trace>,
}

impl Cycle<'_> {
    /// Returns the node that the pod is nominated to, if that node still exists.
    #[inline]
    pub(super) fn nominated_slot(&self) -> Option<Slot> {
        self.context.cluster.slot_of(self.nominated?)
    }
}

/// What lasts from one cycle to the next, shared by all profiles. The last four fields matter
/// within one cycle only, and are kept so that their memory is reused.
pub(crate) struct SharedCycleState {
    /// The slot at which the next scan starts, as upstream's `nextStartNodeIndex`.
    pub(super) next_start: usize,
    pub(super) random: Xoshiro256PlusPlus,
    /// The number of the current cycle.
    pub(in crate::scheduler) cycles: u64,
    /// The batch of each profile.
    pub(super) batches: Vec<Option<Batch>>,
    /// The masks of the blocks that are being filtered.
    pub(super) scanned: Vec<u64>,
    pub(super) feasible: Vec<Block>,
    /// The feasible nodes that tie for the highest total score.
    pub(super) best: Vec<Block>,
    pub(super) totals: Scores,
}

impl SharedCycleState {
    pub fn new(random: Xoshiro256PlusPlus, profiles: usize) -> Self {
        Self {
            next_start: 0,
            random,
            cycles: 0,
            batches: (0..profiles).map(|_| None).collect(),
            scanned: Vec::new(),
            feasible: Vec::new(),
            best: Vec::new(),
            totals: Scores::default(),
        }
    }

    /// Returns where the next scan starts, and what decides the next random draws.
    pub fn scan_and_draws(&self) -> (usize, Xoshiro256PlusPlus) {
        (self.next_start, self.random.clone())
    }

    pub(super) fn feasible_slots(&self) -> Vec<Slot> {
        self.feasible
            .iter()
            .flat_map(|block| block.slots())
            .collect()
    }
}
