//! The plugin's state during one attempt: the pod's claims, and the allocator's answers for the
//! nodes that got as far as this filter.

use std::cell::RefCell;
use std::rc::Rc;

use super::allocation::score_of_rank;
use super::answers::{Answer, Answers, Outcome};
use super::inventory::Inventory;
use super::pod_claims::{PodClaims, is_available_on};
use crate::base::{DeviceWork, PodId, Span};
use crate::k8s::api::ResourceClaim;
use crate::scheduler::cluster::{Block, NodeSet, Slot};
use crate::scheduler::framework::CycleContext;

/// How long kube-scheduler takes for one step of a search, as `docs/devices.md` says it was
/// measured.
const STEP_TIME: Span = Span::from_nanos(220);
/// How many nodes kube-scheduler filters at once.
const PARALLEL_FILTERS: u64 = 16;

pub(crate) struct Attempt {
    pub(super) pod: PodId,
    pub(super) claims: PodClaims,
    pub(super) answers: Rc<RefCell<Answers>>,
    /// The nodes that the filter was asked about. After the review, only those that the scan got
    /// to.
    pub(super) reached: RefCell<NodeSet>,
    pub(super) timeout: Span,
}

impl Attempt {
    /// Returns the mask of the block's nodes on which the allocator finds all that is needed.
    pub(super) fn fitting(
        &self,
        block: Block,
        context: CycleContext<'_>,
        inventory: &Inventory,
    ) -> u64 {
        *self.reached.borrow_mut().word_mut(block.word) |= block.mask;
        let mut answers = self.answers.borrow_mut();
        answers.fitting(block, context.cluster, |node| {
            let claims = self.claims.to_allocate(context.pod, node);
            Answer::of(
                inventory,
                &claims,
                &node.info,
                self.timeout.nanos() / STEP_TIME.nanos(),
            )
        })
    }

    pub(super) fn answer(&self, slot: Slot) -> Answer {
        self.answers.borrow().of(slot)
    }

    /// Sums what the nodes that were reached have cost kube-scheduler, and finds the first of them
    /// that ends the attempt with an error.
    pub(super) fn tally(
        &self,
        inventory: &Inventory,
        timeout_is_error: bool,
    ) -> (DeviceWork, Option<Slot>) {
        let reached = self.reached.borrow();
        let total = self.answers.borrow_mut().total(&reached);
        let mut work = DeviceWork::default();
        let mut rounds = total.timeouts.div_ceil(PARALLEL_FILTERS);
        let mut faulty = None;
        if total.errors > 0 || (timeout_is_error && total.timeouts > 0) {
            faulty = reached
                .slots()
                .find(|slot| match self.answer(*slot).outcome {
                    Outcome::TimedOut => timeout_is_error,
                    outcome => outcome == Outcome::Error,
                });
            // An error calls off the searches on all other nodes.
            rounds = rounds.min(1);
        } else {
            work.searches = total.searches;
            work.devices_read = total.devices;
            work.selector_runs = total.selector_runs;
            work.steps = total.steps;
            if total.fitting > 0 {
                work.claim_writes = self.claims.writes(total.searches > 0);
            }
        }
        work.waited = self.timeout.times(rounds);
        if !self.claims.unallocated.is_empty() || !self.claims.backed.is_empty() {
            work.devices_listed = inventory.devices_in_use;
            work.slices_scanned = slices_scanned(inventory, work.searches);
        }
        (work, faulty)
    }

    /// Finds an allocated claim that has kept the pod off a node, and that no other pod uses.
    pub(super) fn claim_to_deallocate(&self, context: CycleContext<'_>) -> Option<&ResourceClaim> {
        let pod_name = context.pod.name();
        let reached = self.reached.borrow();
        let mut claims = self.claims.allocated();
        let found = claims.find(|claim| {
            let is_blocked =
                |slot| self.answer(slot).fits() && !is_available_on(claim, context.node(slot));
            claim
                .status
                .reserved_for
                .iter()
                .all(|user| user.is_pod(&pod_name))
                && reached.slots().any(is_blocked)
        })?;
        Some(found)
    }

    /// Whether any node can score above 0.
    pub(super) fn has_prioritized_list(&self) -> bool {
        let claims = self.claims.named.iter();
        let mut requests = claims.flat_map(|claim| &claim.spec.devices.requests);
        requests.any(|request| request.exactly.is_none())
    }

    /// Returns what the alternatives of the claims that were allocated earlier add to each score.
    pub(super) fn score_of_allocated_claims(&self) -> i32 {
        let mut score = 0;
        for claim in self.claims.allocated() {
            for devices in claim
                .allocated_devices()
                .chunk_by(|one, next| one.request == next.request)
            {
                if let Some((request, rank)) = claim.alternative_for(&devices[0])
                    && request.exactly.is_none()
                {
                    score += score_of_rank(rank);
                }
            }
        }
        score
    }
}

/// Returns how many slices kube-scheduler looks at in one attempt, to find those of each node.
fn slices_scanned(inventory: &Inventory, searches: u64) -> u64 {
    let slices = inventory.slice_count();
    if !inventory.tries_combinations {
        return slices * (1 + searches);
    }
    // The release that tries combinations also sorts the slices by node first. But it gives every
    // node all slices with counters, and looks through the whole list for the rest of their pools.
    let foreign_pools = inventory.slices_with_counters.saturating_sub(1);
    slices + searches * (1 + foreign_pools * slices)
}
