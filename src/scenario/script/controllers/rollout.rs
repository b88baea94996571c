//! Carries out a rolling update as a Deployment does, within `maxSurge` and `maxUnavailable`. A pod
//! is available once it is bound.

use std::collections::VecDeque;

use super::interface::{Context, Controller};
use crate::base::{PodId, PodPhase, Result};
use crate::scenario::plan::Rollout;
use crate::scenario::script::action::Wake;
use crate::scenario::script::wait;
use crate::scenario::script::world::{Creation, Deletion};
use crate::scenario::spec::PodsOrPercent;

pub(super) struct RolloutController<'a> {
    rollout: &'a Rollout,
    /// The old pods that are left, in the order of deletion: those without a node first, and then
    /// at random, since a ReplicaSet ignores zones.
    old_pods: VecDeque<PodId>,
    /// How many pods the group had at the start, and so how many new ones it gets.
    replicas: u64,
    max_pods: u64,
    min_available: u64,
    created: u64,
}

impl<'a> RolloutController<'a> {
    pub fn start(rollout: &'a Rollout, context: &mut Context<'_>) -> Self {
        let pods = &mut context.world.pods;
        let mut old_pods: Vec<PodId> = pods.in_scope(&rollout.wait.scope).collect();
        let seed = pods.group_seed(rollout.source.group).named("scale-down");
        old_pods.sort_by_key(|pod| (pods.is_bound(*pod), seed.numbered(pod.serial.into()).0));
        pods.start_tally(&rollout.wait, context.now);

        // A Deployment rounds its surge up and its unavailable pods down. If both come to zero, it
        // lets one pod be unavailable.
        let replicas = old_pods.len() as u64;
        let surge = hundredths_of_pods(rollout.max_surge, replicas).div_ceil(100);
        let mut unavailable = hundredths_of_pods(rollout.max_unavailable, replicas) / 100;
        if surge == 0 && unavailable == 0 {
            unavailable = 1;
        }
        Self {
            rollout,
            old_pods: old_pods.into(),
            replicas,
            max_pods: replicas + surge,
            min_available: replicas.saturating_sub(unavailable),
            created: 0,
        }
    }
}

impl Controller for RolloutController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let now = context.now;
        // The tally (the counts of awaited pods by phase) covers the new pods only.
        while let Some(tally) = context.world.pods.tally() {
            if context.outbox.is_full() {
                return Ok(Wake::At(now));
            }
            let old = self.old_pods.len() as u64;
            if self.created < self.replicas && self.created + old < self.max_pods {
                context.create_pod(&self.rollout.source, Creation::new(self.created, now))?;
                self.created += 1;
                continue;
            }

            // New pods that have finished or were preempted count as available and are not made
            // again. Otherwise short lifetimes would never let the rollout end.
            let new_bound = tally.count(PodPhase::Bound);
            let new_gone = self.created.saturating_sub(new_bound + tally.unready());
            let has_spare_pod = old + new_bound + new_gone > self.min_available;
            let can_go = |pod: &mut PodId| has_spare_pod || !context.world.pods.is_bound(*pod);
            if let Some(pod) = self.old_pods.pop_front_if(can_go) {
                context.delete_pod(pod, Deletion::Graceful);
            } else if old == 0 && tally.unready() == 0 {
                context.world.pods.stop_tally();
            } else {
                let last_removal = context.world.last_planned_removal();
                return wait::deadline(&self.rollout.wait, tally, now, last_removal).map(Wake::At);
            }
        }
        Ok(Wake::Finished)
    }
}

/// Returns a limit in hundredths of a pod, so that the caller can round it either way.
fn hundredths_of_pods(limit: PodsOrPercent, replicas: u64) -> u64 {
    match limit {
        PodsOrPercent::Pods(pods) => u64::from(pods) * 100,
        PodsOrPercent::Percent(percent) => u64::from(percent) * replicas,
    }
}
