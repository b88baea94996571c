use smallvec::SmallVec;

use crate::manifest::config::{BalanceArgs, PluginName};
use crate::scheduler::cluster::{Block, NodeState, Pod, ResourceId, ResourceTable};
use crate::scheduler::framework::{Attempted, Plugin, PreScore, Reuse};

/// Prefers nodes whose resources would be used in equal shares.
pub(super) struct BalancedAllocation {
    resources: Vec<ResourceId>,
}

impl BalancedAllocation {
    pub fn new(args: &BalanceArgs, table: &mut ResourceTable) -> Self {
        Self { resources: args.resources.or_default().into_iter().filter_map(|(name, _)| table.intern(name)).collect() }
    }
}

#[inline]
fn deviation(shares: &[f64]) -> f64 {
    match shares {
        [] | [_] => 0.0,
        [first, second] => ((first - second) / 2.0).abs(),
        _ => {
            let count = shares.len() as f64;
            let mean = shares.iter().sum::<f64>() / count;
            (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / count).sqrt()
        }
    }
}

impl Plugin for BalancedAllocation {
    const NAME: PluginName = PluginName::NodeResourcesBalancedAllocation;
    type Filtering = ();
    type Scoring = ();

    fn pre_score(&self, at: Attempted<'_>, _: &[Block]) -> PreScore<()> {
        let requests_none = self.resources.iter().all(|resource| at.pod.demand.held.get(*resource) == 0);
        if requests_none { PreScore::Skip } else { PreScore::Run(()) }
    }

    #[inline(always)]
    fn score(&self, (): &(), at: Attempted<'_>, node: &NodeState) -> i32 {
        let share = |resource: &ResourceId| {
            let (request, allocatable) = (at.pod.demand.held.get(*resource), node.allocatable.get(*resource));
            let share = node.requested.get(*resource).wrapping_add(request) as f64 / allocatable as f64;
            (allocatable != 0 && (request != 0 || !resource.is_scalar())).then_some(if share > 1.0 {
                1.0
            } else {
                share
            })
        };
        let deviation = match &self.resources[..] {
            [first, second] => {
                share(first).zip(share(second)).map_or(0.0, |(first, second)| deviation(&[first, second]))
            }
            resources => deviation(&resources.iter().filter_map(share).collect::<SmallVec<[f64; 4]>>()),
        };
        ((1.0 - deviation) * 100.0) as i32
    }

    fn score_reuse(&self, pod: &Pod) -> Reuse {
        Reuse::UntilPodsChange(pod.demand.class)
    }
}
