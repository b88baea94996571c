//! The rules of the queue and the scheduling cycle that depend on the release and its feature
//! gates. They are looked up once, because some are needed for every pod. Plugins look up their
//! own.

use crate::k8s::{Change, FeatureGate, GangApi, Release};

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// The top of a heap wins among the best nodes, in place of a random one.
    pub ties_follow_heap_order: bool,
    /// A pod may take the next best node of the pod before it, without a search of its own.
    pub batches: bool,
    /// An idle scheduler tries a pod that is still backing off.
    pub pops_from_backoff: bool,
    /// The next cycle may start while a preemption's victims are still being deleted.
    pub preempts_in_background: bool,
    /// A preemptor is held back until the last of its victims is deleted, and not only the others.
    pub holds_preemptor_to_the_end: bool,
    pub skips_terminating_victims: bool,
    pub error_clears_nomination: bool,
    /// A failed attempt clears the pod's nomination in a profile that has no PostFilter step.
    pub lack_of_post_filter_clears_nomination: bool,
    /// To the pods in the unschedulable pool, the bind of a nominated pod looks like a deletion.
    pub bind_drops_nomination: bool,
    /// A pod that has to wait for its bind gets its node written into `nominatedNodeName`.
    pub announces_chosen_node: bool,
    /// The objects that describe pod groups, or `None` if the feature gates allow none.
    pub gang_api: Option<GangApi>,
    /// The pending members of a pod group are tried together, and never wait for an event.
    pub has_pod_group_cycle: bool,
    /// A victim that waits at Permit backs off as after an error, and does not wait for an event.
    pub waiting_victims_back_off: bool,
}

impl Rules {
    pub fn of(release: Release) -> Self {
        let announces_chosen_node = release.enables(FeatureGate::NominatedNodeNameForExpectation);
        let failures_clear_nomination = release.has(Change::FailuresClearNomination);
        let gang_api =
            GangApi::of(release).filter(|_| release.enables(FeatureGate::GenericWorkload));
        Self {
            ties_follow_heap_order: release.has(Change::TiesFollowHeapOrder),
            batches: release.enables(FeatureGate::OpportunisticBatching),
            pops_from_backoff: release.enables(FeatureGate::SchedulerPopFromBackoffQ),
            preempts_in_background: release.enables(FeatureGate::SchedulerAsyncPreemption),
            holds_preemptor_to_the_end: release.has(Change::PreemptorWaitsForLastVictim),
            skips_terminating_victims: release.has(Change::TerminatingVictimsAreSkipped),
            error_clears_nomination: failures_clear_nomination || !announces_chosen_node,
            lack_of_post_filter_clears_nomination: failures_clear_nomination,
            bind_drops_nomination: !release.has(Change::BindOfNomineeIsNoDeletion),
            announces_chosen_node,
            gang_api,
            has_pod_group_cycle: gang_api == Some(GangApi::PodGroup),
            waiting_victims_back_off: release.has(Change::VictimsInPreBindAreCancelled),
        }
    }

    /// Returns how many of a preemptor's victims are still to be deleted when it is let go.
    pub fn victims_after_release(&self) -> usize {
        usize::from(!self.holds_preemptor_to_the_end)
    }
}
