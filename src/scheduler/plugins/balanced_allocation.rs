//! NodeResourcesBalancedAllocation prefers nodes whose resources would be used in equal shares.

use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::weighted_resources::WeightedResources;
use crate::base::{Fingerprint, Warnings};
use crate::input::{Faults, Place};
use crate::k8s::{Change, NodeTemplate, Release};
use crate::scheduler::cluster::{Amounts, BLOCK, Block, NodeState, Pod, ResourceId};
use crate::scheduler::framework::{
    ColumnBlock, ColumnSpec, Columns, CycleContext, ExtensionPoint, Handle, MAX_NODE_SCORE, Plugin,
    PluginArgs, PreScore, Reuse, ScoreBlock, Scores, exact_f64, floor_to_i32,
};
use crate::scheduler::plugins::dynamic_resources::BackedResources;
use crate::scheduler::plugins::signatures;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct BalanceArgs {
    resources: WeightedResources,
}

impl PluginArgs for BalanceArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
        let resources = &self.resources.0;
        for (index, (item_place, resource)) in place.key("resources").each(resources).enumerate() {
            faults.require(
                resource.weight <= 1,
                &item_place.key("weight"),
                "this plugin takes only a weight of 1",
            );
            let is_first = resources[..index]
                .iter()
                .all(|earlier| earlier.name != resource.name);
            faults.require(
                is_first,
                &item_place,
                "this resource is listed twice; keep one",
            );
        }
    }

    fn warn(&self, nodes: &[Arc<NodeTemplate>], warnings: &mut Warnings) {
        self.resources.warn_of_unknown(nodes, warnings);
    }
}

pub(super) struct BalancedAllocation {
    resources: Vec<ResourceId>,
    /// The score is for how the pod changes the balance, and not for the balance itself.
    scores_difference: bool,
    backed: BackedResources,
    columns: Columns,
}

/// Returns the standard deviation of the shares.
#[inline(always)]
fn deviation(shares: &[f64]) -> f64 {
    match shares {
        [] | [_] => 0.0,
        [first, second] => ((first - second) / 2.0).abs(),
        _ => {
            let count = shares.len() as f64;
            let mean = shares.iter().sum::<f64>() / count;
            let squares = shares.iter().map(|share| (share - mean) * (share - mean));
            (squares.sum::<f64>() / count).sqrt()
        }
    }
}

/// Limits a share to 1. Unlike `f64::min`, this is a single vector instruction.
#[inline(always)]
fn capped(share: f64) -> f64 {
    if share > 1.0 { 1.0 } else { share }
}

/// Scores a block of nodes by two resources. `columns` has the allocatable and the requested amount
/// of the first resource, and then those of the second.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn score_block(columns: &[ColumnBlock; 4], requests: [f64; 2], scores: &mut ScoreBlock) {
    let [
        first_allocatable,
        first_requested,
        second_allocatable,
        second_requested,
    ] = columns;
    for lane in 0..BLOCK {
        let first = capped((first_requested[lane] + requests[0]) / first_allocatable[lane]);
        let second = capped((second_requested[lane] + requests[1]) / second_allocatable[lane]);
        let has_both = (first_allocatable[lane] != 0.0) & (second_allocatable[lane] != 0.0);
        let deviation = deviation(&[first, second]);
        let deviation = if has_both { deviation } else { 0.0 };
        scores[lane] = floor_to_i32((1.0 - deviation) * f64::from(MAX_NODE_SCORE));
    }
}

/// Scores a change of balance. A pod that changes nothing gets three quarters of the highest score.
#[inline(always)]
fn score_of_difference(with_pod: i32, without_pod: i32) -> i32 {
    const HALF: i32 = MAX_NODE_SCORE / 2;
    HALF + (HALF + with_pod - without_pod) / 2
}

impl BalancedAllocation {
    /// Returns how evenly the node would be used with the `added` amounts, from 0 to 100. The pod
    /// decides which resources count.
    #[inline(always)]
    fn balance(&self, pod: &Pod, node: &NodeState, added: &Amounts) -> i32 {
        let share = |resource: &ResourceId| {
            let request = pod.demand.held.get(*resource);
            let mut allocatable = node.allocatable.get(*resource);
            let mut requested = node.requested.get(*resource);
            if allocatable == 0
                && let Some(devices) = self.backed.devices_for(*resource, node)
            {
                allocatable = devices.all;
                requested = devices.in_use;
            }
            let used = requested.wrapping_add(added.get(*resource));
            let counts = allocatable != 0 && (request != 0 || !resource.is_scalar());
            counts.then_some(capped(used as f64 / allocatable as f64))
        };
        let deviation = match &self.resources[..] {
            [first, second] => share(first)
                .zip(share(second))
                .map_or(0.0, |(first, second)| deviation(&[first, second])),
            resources => {
                let shares: SmallVec<[f64; 4]> = resources.iter().filter_map(share).collect();
                deviation(&shares)
            }
        };
        ((1.0 - deviation) * f64::from(MAX_NODE_SCORE)) as i32
    }
}

impl Plugin for BalancedAllocation {
    const NAME: &'static str = "NodeResourcesBalancedAllocation";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreScore, ExtensionPoint::Score];

    type Args = BalanceArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(args: BalanceArgs, handle: &mut Handle<'_>) -> Self {
        let resources = args.resources.or_default().into_iter();
        let resources: Vec<_> = resources
            .filter_map(|(name, _)| handle.resources().intern(name))
            .collect();
        Self {
            backed: BackedResources::new(handle, resources.iter().copied()),
            resources,
            scores_difference: handle.release.has(Change::BalanceScoresTheDifference),
            columns: Columns::default(),
        }
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_requests(pod))
    }

    fn pre_score(&self, context: CycleContext<'_>, _: &[Block]) -> PreScore<()> {
        let requests_none = self
            .resources
            .iter()
            .all(|resource| context.pod.demand.held.get(*resource) == 0);
        if requests_none {
            PreScore::Skip
        } else {
            PreScore::Run(())
        }
    }

    #[inline(always)]
    fn score(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> i32 {
        let pod = context.pod;
        let with_pod = self.balance(pod, node, &pod.demand.held);
        if self.scores_difference {
            score_of_difference(with_pod, self.balance(pod, node, &Amounts::default()))
        } else {
            with_pod
        }
    }

    fn score_blocks(&self, (): &(), context: CycleContext<'_>, scores: &mut Scores) {
        let one_by_one = |slot| self.score(&(), context, context.node(slot));
        let request = |resource: ResourceId| {
            exact_f64(context.pod.demand.held.get(resource))
                .filter(|request| *request != 0.0 || !resource.is_scalar())
        };
        if self.backed.are_scored() {
            return scores.fill(one_by_one);
        }
        // Columns serve only the usual case of two resources that both count.
        let &[first, second] = &self.resources[..] else {
            return scores.fill(one_by_one);
        };
        let Some(requests) = request(first).zip(request(second)) else {
            return scores.fill(one_by_one);
        };
        let read = |node: &NodeState, column: usize| {
            [&node.allocatable, &node.requested][column % 2].get(self.resources[column / 2])
        };
        let spec = ColumnSpec {
            key: Fingerprint::default(),
            width: 4,
            read,
        };
        self.columns.visit_blocks(
            context.cluster,
            &spec,
            scores.blocks_mut(),
            |block, lanes, columns| match columns.and_then(|columns| columns.first_chunk()) {
                Some(columns) => {
                    score_block(columns, requests.into(), lanes);
                    if self.scores_difference {
                        let mut without_pod = [0; BLOCK];
                        score_block(columns, [0.0; 2], &mut without_pod);
                        for (score, without_pod) in lanes.iter_mut().zip(without_pod) {
                            *score = score_of_difference(*score, without_pod);
                        }
                    }
                }
                None => {
                    for slot in block.slots() {
                        lanes[slot.lane()] = one_by_one(slot);
                    }
                }
            },
        );
    }

    fn score_reuse(&self, pod: &Pod) -> Reuse {
        if self.backed.are_scored() {
            return Reuse::Never;
        }
        Reuse::UntilPodsChange(pod.demand.class)
    }
}
