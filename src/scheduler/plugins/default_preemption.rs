//! DefaultPreemption has the framework look for pods to evict when no node is feasible.
//!
//! Upstream's PreEnqueue step holds a pod back while its victims are being deleted. Here the queue
//! does that, because it knows when the deletions end.

use serde::Deserialize;

use crate::input::{Faults, Place};
use crate::k8s::Release;
use crate::scheduler::cluster::Triggers;
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, EnoughCandidates, ExtensionPoint, Handle, Plugin, PluginArgs,
    PostFilter,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PreemptionArgs {
    min_candidate_nodes_percentage: u32,
    min_candidate_nodes_absolute: u32,
}

impl Default for PreemptionArgs {
    fn default() -> Self {
        Self {
            min_candidate_nodes_percentage: 10,
            min_candidate_nodes_absolute: 100,
        }
    }
}

impl PluginArgs for PreemptionArgs {
    fn check(&self, _: Release, place: &Place, faults: &mut Faults) {
        let percentage = self.min_candidate_nodes_percentage;
        faults.require(
            percentage <= 100,
            &place.key("minCandidateNodesPercentage"),
            "use 0 to 100",
        );
        let fix = "minCandidateNodesPercentage and minCandidateNodesAbsolute are both 0; raise one";
        faults.require(
            percentage > 0 || self.min_candidate_nodes_absolute > 0,
            place,
            fix,
        );
    }
}

pub(super) struct DefaultPreemption {
    enough: EnoughCandidates,
}

impl Plugin for DefaultPreemption {
    const NAME: &'static str = "DefaultPreemption";
    const POINTS: &'static [ExtensionPoint] =
        &[ExtensionPoint::PreEnqueue, ExtensionPoint::PostFilter];
    const IS_PRICED: bool = true;

    type Args = PreemptionArgs;
    type PreFilterState = ();
    type PreScoreState = ();
    type Reservation = ();

    fn new(args: PreemptionArgs, _: &mut Handle<'_>) -> Self {
        let enough = EnoughCandidates {
            percentage: args.min_candidate_nodes_percentage as usize,
            absolute: args.min_candidate_nodes_absolute as usize,
        };
        Self { enough }
    }

    fn triggers(&self) -> Triggers {
        Triggers::empty()
    }

    fn post_filter(&self, _: Option<&()>, _: CycleContext<'_>) -> Option<PostFilter> {
        Some(PostFilter::Preempt(self.enough))
    }

    /// The plugin rejects only a victim that was waiting at Permit.
    fn requeues(&self, _: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        event.departed_pod().is_some()
    }
}
