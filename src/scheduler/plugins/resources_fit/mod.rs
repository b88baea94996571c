//! NodeResourcesFit checks that a node has room for the pod's requests, and scores how full the
//! node would be.

mod args;
mod by_columns;

use smallvec::SmallVec;

use self::args::{FitArgs, ShapePoint, StrategyType};
use crate::base::{Fingerprint, Reason};
use crate::k8s::names::is_extended_resource;
use crate::k8s::{Body, FeatureGate, NodeInstance};
use crate::scheduler::cluster::{Block, CandidateMask, NodeState, Pod, ResourceId};
use crate::scheduler::framework::{
    ClusterEvent, Columns, CycleContext, ExtensionPoint, FilterResult, Handle, MAX_NODE_SCORE,
    Plugin, PreFilter, PreScore, Rejection, Reuse, Scores,
};
use crate::scheduler::plugins::dynamic_resources::BackedResources;
use crate::scheduler::plugins::signatures;

pub(super) struct ResourcesFit {
    /// The extended resources that the filter does not check.
    ignored: Vec<String>,
    ignored_groups: Vec<String>,
    strategy: StrategyType,
    weights: Vec<(ResourceId, i64)>,
    /// The curve of the RequestedToCapacityRatio strategy.
    shape: Vec<ShapePoint>,
    watches_resizes: bool,
    backed: BackedResources,
    /// The cached columns of the filter.
    free_columns: Columns,
    /// The cached columns of the score.
    usage_columns: Columns,
}

/// A request that the filter checks.
#[derive(Clone, Copy)]
pub(super) struct CheckedRequest {
    /// The bit of a rejection that says that this request does not fit.
    reason: u64,
    resource: ResourceId,
    amount: i64,
    /// Devices stand for the resource on a node that has none of it.
    is_backed: bool,
}

type CheckedRequests = SmallVec<[CheckedRequest; 3]>;

/// Bit 0 of a rejection. Bit `i + 1` stands for the pod's `i`-th request.
const TOO_MANY_PODS: u64 = 1;
/// A shape's scores run from 0 to 10, and are scaled up to a node's.
const SHAPE_SCALE: i64 = 10;

impl ResourcesFit {
    fn ignores(&self, name: &str) -> bool {
        let group = name.split('/').next().unwrap_or("");
        is_extended_resource(name)
            && (self.ignored.iter().any(|ignored| ignored == name)
                || self.ignored_groups.iter().any(|ignored| ignored == group))
    }

    /// Yields the pod's requests, apart from those for ignored resources.
    fn checked(&self, context: CycleContext<'_>) -> impl Iterator<Item = CheckedRequest> {
        let requests = (1..).zip(&context.pod.demand.to_fit);
        requests.filter_map(move |(bit, &(resource, amount))| {
            let mut is_backed = false;
            if resource.is_scalar() {
                let name = context.cluster.resources.name(resource);
                if self.ignores(name) {
                    return None;
                }
                is_backed = self.backed.includes(name);
            }
            Some(CheckedRequest {
                reason: 1 << bit,
                resource,
                amount,
                is_backed,
            })
        })
    }

    /// Whether the pod would fit the node if the node had no other pods. This is for the queueing
    /// hint, which unlike the filter does not leave out ignored resources.
    fn fits_empty(&self, context: CycleContext<'_>, node: &NodeInstance) -> bool {
        let mut requests = context.pod.demand.to_fit.iter();
        allocatable(node, "pods") > 0
            && requests.all(|&(resource, amount)| {
                let name = context.cluster.resources.name(resource);
                let allocatable = allocatable(node, name);
                amount <= allocatable || (allocatable == 0 && self.backed.includes(name))
            })
    }

    #[inline(always)]
    fn resource_score(&self, used: i64, allocatable: i64) -> i64 {
        let share = |part: i64| part.wrapping_mul(MAX_NODE_SCORE.into()) / allocatable;
        match self.strategy {
            StrategyType::LeastAllocated => share((allocatable - used).max(0)),
            StrategyType::MostAllocated => share(used.min(allocatable)),
            StrategyType::RequestedToCapacityRatio => {
                self.score_on_shape(share(used.min(allocatable)))
            }
        }
    }

    /// Interpolates between the points of the shape. Beyond its ends, the nearest point's score
    /// holds.
    fn score_on_shape(&self, utilization: i64) -> i64 {
        match self
            .shape
            .iter()
            .position(|point| utilization <= point.utilization)
        {
            Some(index @ 1..) => {
                let from = self.shape[index - 1];
                let to = self.shape[index];
                let rise = (to.score - from.score) * SHAPE_SCALE * (utilization - from.utilization);
                from.score * SHAPE_SCALE + rise / (to.utilization - from.utilization)
            }
            Some(_) => self.shape[0].score * SHAPE_SCALE,
            None => self
                .shape
                .last()
                .map_or(0, |point| point.score * SHAPE_SCALE),
        }
    }
}

/// Returns what the node's pods request, with a small default for CPU and memory where they request
/// none.
#[inline(always)]
fn requested_for_scoring(node: &NodeState, resource: ResourceId) -> i64 {
    match resource {
        ResourceId::CPU => node.requested_non_zero[0],
        ResourceId::MEMORY => node.requested_non_zero[1],
        _ => node.requested.get(resource),
    }
}

fn allocatable(node: &NodeInstance, resource: &str) -> i64 {
    node.template
        .node
        .allocatable()
        .get(resource)
        .map_or(0, |quantity| quantity.scheduler_amount(resource))
}

impl Plugin for ResourcesFit {
    const NAME: &'static str = "NodeResourcesFit";
    const POINTS: &'static [ExtensionPoint] = &[
        ExtensionPoint::PreFilter,
        ExtensionPoint::Filter,
        ExtensionPoint::PreScore,
        ExtensionPoint::Score,
    ];

    type Args = FitArgs;
    type PreFilterState = CheckedRequests;
    type PreScoreState = ();
    type Reservation = ();

    fn new(args: FitArgs, handle: &mut Handle<'_>) -> Self {
        let managed = handle
            .extenders
            .iter()
            .flat_map(|extender| &extender.managed_resources);
        let left_to_extenders: Vec<String> = managed
            .filter(|resource| resource.ignored_by_scheduler)
            .map(|resource| resource.name.clone())
            .collect();
        let strategy = &args.scoring_strategy;
        let weights = strategy.resources.or_default().into_iter();
        let weights: Vec<_> = weights
            .filter_map(|(name, weight)| Some((handle.resources().intern(name)?, weight)))
            .collect();
        Self {
            backed: BackedResources::new(handle, weights.iter().map(|(resource, _)| *resource)),
            watches_resizes: handle
                .release
                .enables(FeatureGate::InPlacePodVerticalScaling),
            // Upstream replaces the configured list; it does not add to it.
            ignored: if left_to_extenders.is_empty() {
                args.ignored_resources
            } else {
                left_to_extenders
            },
            ignored_groups: args.ignored_resource_groups,
            strategy: strategy.r#type,
            weights,
            shape: strategy.shape().to_vec(),
            free_columns: Columns::default(),
            usage_columns: Columns::default(),
        }
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_requests(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        let mut checked = CheckedRequests::new();
        for request in self.checked(context) {
            checked.push(request);
        }
        PreFilter::Run(checked)
    }

    #[inline(always)]
    fn filter(
        &self,
        requests: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let mut rejection = Rejection {
            reasons: TOO_MANY_PODS * u64::from(node.pods.len() >= node.max_pods),
            is_resolvable: true,
        };
        // Multiplying by the conditions spares this loop branches that are hard to predict.
        for &CheckedRequest {
            reason,
            resource,
            amount,
            is_backed,
        } in requests
        {
            let allocatable = node.allocatable.get(resource);
            if is_backed && allocatable == 0 {
                continue;
            }
            let free = allocatable.wrapping_sub(node.requested.get(resource));
            rejection.reasons |= reason * u64::from(amount > free);
            rejection.is_resolvable &= amount <= allocatable;
        }
        if rejection.reasons == 0 {
            Ok(())
        } else {
            Err(rejection)
        }
    }

    fn filter_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilPodsChange(pod.demand.class)
    }

    fn filter_blocks(
        &self,
        requests: &CheckedRequests,
        context: CycleContext<'_>,
        candidates: &mut CandidateMask<'_>,
    ) {
        if requests.iter().any(|request| request.is_backed) {
            let passes = |slot| self.filter(requests, context, context.node(slot)).is_ok();
            candidates.retain(|block| block.passing(passes));
        } else {
            self.filter_by_columns(requests, context, candidates);
        }
    }

    fn reason(&self, bit: usize, context: CycleContext<'_>) -> Reason {
        if 1 << bit == TOO_MANY_PODS {
            return "Too many pods".into();
        }
        let (resource, _) = context.pod.demand.to_fit[bit - 1];
        context.cluster.resources.shortage(resource)
    }

    fn pre_score(&self, _: CycleContext<'_>, _: &[Block]) -> PreScore<()> {
        PreScore::Run(())
    }

    #[inline(always)]
    fn score(&self, (): &(), context: CycleContext<'_>, node: &NodeState) -> i32 {
        let is_shaped = self.strategy == StrategyType::RequestedToCapacityRatio;
        let mut sum = 0i64;
        let mut weights = 0;
        for &(resource, weight) in &self.weights {
            let request = context.pod.demand.to_score.get(resource);
            if request == 0 && resource.is_scalar() {
                continue;
            }
            let mut allocatable = node.allocatable.get(resource);
            let mut requested = requested_for_scoring(node, resource);
            if allocatable == 0 {
                let Some(devices) = self.backed.devices_for(resource, node) else {
                    continue;
                };
                allocatable = devices.all;
                requested = devices.in_use;
            }
            let used = requested.saturating_add(request).max(0);
            let score = self.resource_score(used, allocatable);
            if score > 0 || !is_shaped {
                sum = sum.wrapping_add(score.wrapping_mul(weight));
                weights += weight;
            }
        }
        match weights {
            0 => 0,
            _ if is_shaped => (sum as f64 / weights as f64).round() as i32,
            // The default weights sum to 2, and dividing by a constant is cheaper.
            2 => sum as i32 / 2,
            _ => sum as i32 / weights as i32,
        }
    }

    fn score_blocks(&self, (): &(), context: CycleContext<'_>, scores: &mut Scores) {
        if self.backed.are_scored() {
            scores.fill(|slot| self.score(&(), context, context.node(slot)));
        } else {
            self.score_by_columns(context, scores);
        }
    }

    fn score_reuse(&self, pod: &Pod) -> Reuse {
        if self.backed.are_scored() {
            return Reuse::Never;
        }
        self.filter_reuse(pod)
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let to_fit = &context.pod.demand.to_fit;
        let wanted = || to_fit.iter().map(|(resource, _)| *resource);
        match event {
            ClusterEvent::PodRemoved(_) | ClusterEvent::NominationDropped(_) => true,
            ClusterEvent::AssignedPodUpdated { .. } | ClusterEvent::OwnPodUpdated { .. }
                if !self.watches_resizes =>
            {
                false
            }
            ClusterEvent::AssignedPodUpdated { old, new } => wanted()
                .any(|resource| new.demand.held.get(resource) < old.demand.held.get(resource)),
            ClusterEvent::OwnPodUpdated { old } => old
                .demand
                .held
                .iter()
                .any(|(resource, was)| context.pod.demand.held.get(resource) < was),
            ClusterEvent::ObjectPut { new, .. } if matches!(new.body, Body::DeviceClass(_)) => {
                wanted().any(|resource| {
                    self.backed
                        .includes(context.cluster.resources.name(resource))
                })
            }
            ClusterEvent::NodeAdded(node) => self.fits_empty(context, node),
            ClusterEvent::NodeUpdated { old, new } => {
                let mut names = wanted()
                    .map(|resource| context.cluster.resources.name(resource))
                    .chain(["pods"]);
                event.reopens_node()
                    || (names.any(|name| allocatable(new, name) > allocatable(old, name))
                        && self.fits_empty(context, new))
            }
            _ => false,
        }
    }
}
