//! NodeResourcesFit's filter and score for whole blocks of nodes. They serve the pods whose class
//! is not cached, and must give exactly what the functions for one node give.

use multiversion::multiversion;
use smallvec::SmallVec;

use super::args::StrategyType;
use super::{CheckedRequest, CheckedRequests, ResourcesFit, requested_for_scoring};
use crate::scheduler::cluster::{BLOCK, CandidateMask, NodeState, ResourceId};
use crate::scheduler::framework::{
    ColumnBlock, ColumnSpec, CycleContext, MAX_NODE_SCORE, Plugin, ScoreBlock, Scores, exact_f64,
    floor_to_i32,
};

/// The pod's request for one scored resource.
struct ScoredRequest {
    resource: ResourceId,
    request: f64,
    weight: f64,
}

impl ResourcesFit {
    pub(super) fn filter_by_columns(
        &self,
        requests: &CheckedRequests,
        context: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        let passes = |slot| self.filter(requests, context, context.node(slot)).is_ok();
        let Some(amounts) = amounts_to_fit(requests) else {
            return candidates.retain(|block| block.passing(passes));
        };
        // There is a column with the free amount of each requested resource, and a last one that
        // says whether the node has room for another pod.
        let read = |node: &NodeState, column: usize| match requests.get(column) {
            Some(&CheckedRequest { resource, .. }) => {
                let allocatable = node.allocatable.get(resource);
                allocatable
                    .wrapping_sub(node.requested.get(resource))
                    .max(0)
            }
            None => node.max_pods.saturating_sub(node.pods.len()).min(1) as i64,
        };
        let key = ResourceId::fingerprint(requests.iter().map(|request| request.resource));
        let spec = ColumnSpec {
            key,
            width: amounts.len(),
            read,
        };
        self.free_columns.visit_blocks(
            context.cluster,
            &spec,
            candidates.blocks_mut(),
            |block, mask, free| {
                *mask &= match free {
                    Some(free) => with_room(free, &amounts),
                    None => block.passing(passes),
                };
            },
        );
    }

    /// Returns the requests that count in the score, or `None` if columns cannot score this pod.
    #[inline]
    fn scored_requests(&self, context: CycleContext<'_>) -> Option<SmallVec<[ScoredRequest; 4]>> {
        if self.strategy == StrategyType::RequestedToCapacityRatio {
            return None;
        }
        let mut requests = SmallVec::new();
        for &(resource, weight) in &self.weights {
            let request = context.pod.demand.to_score.get(resource);
            if request != 0 || !resource.is_scalar() {
                requests.push(ScoredRequest {
                    resource,
                    request: exact_f64(request)?,
                    weight: weight as f64,
                });
            }
        }
        Some(requests)
    }

    pub(super) fn score_by_columns(&self, context: CycleContext<'_>, scores: &mut Scores) {
        let one_by_one = |slot| self.score(&(), context, context.node(slot));
        let Some(requests) = self.scored_requests(context) else {
            return scores.fill(one_by_one);
        };
        // Each resource has two columns: its allocatable amount, and its requested amount.
        let read =
            |node: &NodeState, column: usize| match (requests[column / 2].resource, column % 2) {
                (resource, 0) => node.allocatable.get(resource),
                (resource, _) => requested_for_scoring(node, resource),
            };
        let key = ResourceId::fingerprint(requests.iter().map(|request| request.resource));
        let spec = ColumnSpec {
            key,
            width: 2 * requests.len(),
            read,
        };
        self.usage_columns.visit_blocks(
            context.cluster,
            &spec,
            scores.blocks_mut(),
            |block, lanes, columns| match columns {
                Some(columns) => {
                    score_block(columns.as_chunks().0, &requests, self.strategy, lanes)
                }
                None => {
                    for slot in block.slots() {
                        lanes[slot.lane()] = one_by_one(slot);
                    }
                }
            },
        );
    }
}

/// Returns what the pod needs in each column of the filter, or `None` if columns cannot decide.
#[inline]
fn amounts_to_fit(requests: &[CheckedRequest]) -> Option<SmallVec<[f64; 4]>> {
    let mut amounts = SmallVec::new();
    for request in requests {
        // The columns hold an overfull node's free amount as 0, which a request of 0 would fit.
        amounts.push(exact_f64(request.amount).filter(|amount| *amount > 0.0)?);
    }
    let one_pod = 1.0;
    amounts.push(one_pod);
    Some(amounts)
}

/// Returns the mask of the nodes that have each amount free.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn with_room(free: &[ColumnBlock], amounts: &[f64]) -> u64 {
    let mut passing = u64::MAX;
    for (free, amount) in free.iter().zip(amounts) {
        passing &= (0..BLOCK).fold(0, |mask, lane| {
            mask | (u64::from(free[lane] >= *amount) << lane)
        });
        if passing == 0 {
            break;
        }
    }
    passing
}

/// Scores a block by LeastAllocated or MostAllocated. `columns` has the allocatable and the
/// requested amounts for each of `requests`.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
fn score_block(
    columns: &[[ColumnBlock; 2]],
    requests: &[ScoredRequest],
    strategy: StrategyType,
    scores: &mut ScoreBlock,
) {
    let prefers_full = strategy == StrategyType::MostAllocated;
    let mut sums = [0.0; BLOCK];
    let mut weights = [0.0; BLOCK];
    for ([allocatable, requested], scored) in columns.iter().zip(requests) {
        let ScoredRequest {
            request, weight, ..
        } = *scored;
        for lane in 0..BLOCK {
            let all = allocatable[lane];
            let used = requested[lane] + request;
            let used = if used < all { used } else { all };
            let part = if prefers_full { used } else { all - used };
            let share = (f64::from(MAX_NODE_SCORE) * part / all).floor();
            sums[lane] += if all > 0.0 { share * weight } else { 0.0 };
            weights[lane] += if all > 0.0 { weight } else { 0.0 };
        }
    }
    for lane in 0..BLOCK {
        let weight = if weights[lane] > 0.0 {
            weights[lane]
        } else {
            1.0
        };
        scores[lane] = floor_to_i32(sums[lane] / weight);
    }
}
