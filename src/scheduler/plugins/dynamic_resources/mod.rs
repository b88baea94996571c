//! DynamicResources allocates devices to a pod's resource claims.
//!
//! The `inventory` knows the classes, each `pool` and the claims. For one node, `node_devices`
//! lists the devices in reach, `problem` judges them against the requests, `search` picks some, and
//! `allocation` writes those down. `answers` caches the outcome by node, an `attempt` holds it for
//! one pod, and a `reservation` takes the chosen devices as far as the bind. Beside the plugin, a
//! `census` counts devices for the results.

mod allocation;
mod answers;
mod args;
mod attempt;
mod census;
mod extended;
mod hints;
mod inventory;
mod node_devices;
mod notes;
mod pod_claims;
mod pool;
mod problem;
mod reservation;
mod search;
mod selectors;

use std::cell::RefCell;
use std::rc::Rc;

pub(crate) use self::census::{Census, DeviceCount};
pub(super) use self::extended::BackedResources;
pub(crate) use self::inventory::Inventory;

use self::answers::{AnswerCache, Outcome};
use self::args::DynamicResourcesArgs;
use self::attempt::Attempt;
use self::pod_claims::{PodClaims, find_claims, is_available_on};
use self::reservation::DeviceReservation;
use crate::base::{Fingerprint, Reason, Span};
use crate::k8s::api::{RequestRules, pod_requests};
use crate::k8s::{Change, FeatureGate, Object, Release};
use crate::scheduler::cluster::{Block, CandidateMask, NodeSet, NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ApiClient, Availability, ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle,
    NodeNote, Plugin, PostFilter, PreBind, PreFilter, PreScore, Prefer, Rejection, Scores,
};

const NO_DEVICES: usize = 0;
const TIMED_OUT: usize = 1;
const INVALID_POOLS: usize = 2;
const ALLOCATED_ELSEWHERE: usize = 3;

pub(super) struct DynamicResources {
    release: Release,
    timeout: Span,
    inventory: Rc<RefCell<Inventory>>,
    backed: BackedResources,
    client: ApiClient,
    answers: AnswerCache,
    /// The state of the latest attempt, which the score needs although it has no PreScore step.
    latest: RefCell<Option<Rc<Attempt>>>,
}

impl Plugin for DynamicResources {
    const NAME: &'static str = "DynamicResources";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreEnqueue,
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PostFilter,
        ExtensionPoint::Reserve,
        ExtensionPoint::PreBind,
        ExtensionPoint::Score,
    ];
    const DEFAULT_WEIGHT: i32 = 2;
    const PREPARES_SCORE_AT: ExtensionPoint = ExtensionPoint::PreFilter;
    const ERROR_WITHOUT_PRE_SCORE: Option<&'static str> = Some("not found");
    const REASONS: &'static [&'static str] = &[
        "cannot allocate all claims",
        "timed out trying to allocate devices",
        "invalid resource pools were encountered",
        "resourceclaim not available on the node",
    ];
    const NORMALIZES: bool = true;
    const REVIEWS_SEARCH: bool = true;

    type Args = DynamicResourcesArgs;
    type PreFilterState = Rc<Attempt>;
    /// The attempt, and the part of the score that is the same for every node.
    type PreScoreState = (Rc<Attempt>, i32);
    type Reservation = DeviceReservation;

    fn availability(release: Release) -> Availability {
        if release.enables(FeatureGate::DynamicResourceAllocation) {
            Availability::ByDefault
        } else {
            Availability::OnRequest
        }
    }

    fn points(release: Release) -> &'static [ExtensionPoint] {
        match Self::POINTS {
            [others @ .., ExtensionPoint::Score]
                if !release.has(Change::DynamicResourcesScores) =>
            {
                others
            }
            all => all,
        }
    }

    fn new(args: DynamicResourcesArgs, handle: &mut Handle<'_>) -> Self {
        let release = handle.release;
        Self {
            release,
            timeout: args.filter_timeout(release),
            inventory: handle.shared_state(|| RefCell::new(Inventory::new(release))),
            backed: BackedResources::new(handle, []),
            client: handle.client.clone(),
            answers: AnswerCache::default(),
            latest: RefCell::default(),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::RESOURCE_CLAIMS | Triggers::DEVICE_CLASSES.when(self.backed.are_possible())
    }

    fn pre_enqueue(&self, pod: &Pod) -> Result<(), Reason> {
        find_claims(pod, &self.inventory.borrow())?;
        Ok(())
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        let instance = pod.instance();
        let overrides = instance.overrides();
        let requests = pod_requests(&instance.template.pod, &overrides, RequestRules::default());
        let needs_devices = !pod.spec.api().resource_claims.is_empty()
            || requests.iter().any(|(name, _)| self.backed.includes(name));
        (!needs_devices).then(Fingerprint::default)
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Rc<Attempt>> {
        self.latest.take();
        let inventory = self.inventory.borrow();
        let claims = match PodClaims::new(context.pod, self.backed.requests_of(context), &inventory)
        {
            Ok(claims) if claims.named.is_empty() && claims.backed.is_empty() => {
                return PreFilter::Skip;
            }
            Ok(claims) => claims,
            Err(reason) => return PreFilter::Reject(reason.into()),
        };
        let attempt = Rc::new(Attempt {
            pod: context.pod.id,
            answers: self.answers.open(&claims, &inventory, context.cluster),
            claims,
            reached: RefCell::new(NodeSet::none(context.cluster.nodes().len())),
            timeout: self.timeout,
        });
        self.latest.replace(Some(attempt.clone()));
        PreFilter::Run(attempt)
    }

    fn filter(
        &self,
        attempt: &Rc<Attempt>,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        attempt.fitting(Block::of(node.slot), context, &self.inventory.borrow());
        match attempt.answer(node.slot).outcome {
            Outcome::NoDevices | Outcome::Error => return Rejection::unresolvable(NO_DEVICES),
            Outcome::TimedOut => return Rejection::unresolvable(TIMED_OUT),
            Outcome::InvalidPools => return Rejection::unresolvable(INVALID_POOLS),
            Outcome::NothingToAllocate | Outcome::Allocated => {}
        }
        if attempt
            .claims
            .allocated()
            .any(|claim| !is_available_on(claim, node))
        {
            return Rejection::unresolvable(ALLOCATED_ELSEWHERE);
        }
        Ok(())
    }

    fn filter_blocks(
        &self,
        attempt: &Rc<Attempt>,
        context: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        let inventory = self.inventory.borrow();
        candidates.retain(|block| attempt.fitting(block, context, &inventory));
        for claim in attempt.claims.allocated() {
            candidates
                .retain(|block| block.passing(|slot| is_available_on(claim, context.node(slot))));
        }
    }

    fn review_search(
        &self,
        attempt: &Rc<Attempt>,
        context: CycleContext<'_>,
        visited: &NodeSet,
    ) -> Result<(), String> {
        attempt
            .reached
            .replace_with(|asked| asked.intersection(visited));
        let inventory = self.inventory.borrow();
        let timeout_is_error = self.release.has(Change::AllocatorTimeoutIsError);
        let (work, faulty) = attempt.tally(&inventory, timeout_is_error);
        context.cluster.estimated_work().devices = Some(Box::new(work));
        let Some(slot) = faulty else {
            return Ok(());
        };
        let node = context.node(slot);
        if attempt.answer(slot).outcome == Outcome::TimedOut {
            return Err(format!(
                "node {}: {}",
                node.info.name,
                Self::REASONS[TIMED_OUT]
            ));
        }
        // The error names this pod's claims, so it is not among the answers that pods share.
        inventory.allocate(&attempt.claims.to_allocate(context.pod, node), &node.info)?;
        Ok(())
    }

    fn note(
        &self,
        attempt: &Rc<Attempt>,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> Option<NodeNote> {
        if !attempt.reached.borrow().contains(node.slot) {
            return None;
        }
        if attempt.answer(node.slot).outcome == Outcome::TimedOut {
            let cause = format!(
                "the search would take over filterTimeout ({})",
                self.timeout
            );
            return Some(NodeNote::Cause(cause));
        }
        notes::note_on(&attempt.claims, context.pod, node, &self.inventory.borrow())
    }

    fn post_filter(
        &self,
        attempt: Option<&Rc<Attempt>>,
        context: CycleContext<'_>,
    ) -> Option<PostFilter> {
        let reason = match attempt.map(|attempt| attempt.claim_to_deallocate(context)) {
            None => "no new claims to deallocate",
            Some(None) => "still not schedulable",
            Some(Some(claim)) => {
                let mut claim = claim.clone();
                claim.status = Default::default();
                self.client.put(Object::of_claim(claim));
                "deallocation of ResourceClaim completed"
            }
        };
        Some(PostFilter::Unschedulable(reason.into()))
    }

    fn pre_score(&self, context: CycleContext<'_>, _: &[Block]) -> PreScore<Self::PreScoreState> {
        let latest = self.latest.borrow();
        let Some(attempt) = latest.as_ref().filter(|it| it.pod == context.pod.id) else {
            return PreScore::Same(0);
        };
        let unallocated = attempt.claims.unallocated.len();
        if unallocated == 0 {
            return PreScore::Same(0);
        }
        if unallocated < attempt.claims.named.len()
            && !self.release.has(Change::AllocatedClaimsScore)
        {
            return PreScore::Fail(format!(
                "number of allocations {unallocated} is smaller than number of claims"
            ));
        }
        if !attempt.has_prioritized_list() {
            return PreScore::Same(0);
        }
        PreScore::Run((attempt.clone(), attempt.score_of_allocated_claims()))
    }

    fn score(
        &self,
        (attempt, base): &Self::PreScoreState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> i32 {
        base + attempt.answer(node.slot).score
    }

    fn normalize(&self, scores: &mut Scores) {
        scores.normalize_to_highest(Prefer::Higher);
    }

    fn reserve(
        &self,
        attempt: Option<&Rc<Attempt>>,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> Option<DeviceReservation> {
        let inventory = &mut self.inventory.borrow_mut();
        Some(DeviceReservation::new(
            &attempt?.claims,
            context.pod,
            node,
            inventory,
        ))
    }

    fn pre_bind_calls(&self, reservation: &DeviceReservation) -> u32 {
        reservation.api_calls()
    }

    fn pre_bind(&self, reservation: &mut DeviceReservation) -> PreBind {
        let written = reservation.write(&mut self.inventory.borrow_mut(), &self.client);
        PreBind {
            error: written.err(),
            ..PreBind::default()
        }
    }

    fn unreserve(&self, reservation: DeviceReservation) {
        reservation.revert(&mut self.inventory.borrow_mut(), &self.client);
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        hints::may_help(event, context.pod, &self.inventory.borrow())
    }
}
