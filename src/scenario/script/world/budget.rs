//! One PodDisruptionBudget during a run: the counts of its pods, and what it allows by the rules of
//! Kubernetes' disruption controller and of its Eviction API.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use super::history::BudgetHistory;
use super::owners::OwnerStore;
use crate::base::{Moment, OwnerId};
use crate::k8s::api::{DisruptionBudgetSpec, UnhealthyPodEvictionPolicy};
use crate::k8s::{Body, Object, PodsOrPercent};
use crate::scenario::plan::ControllerKind;

pub(crate) struct Budget {
    pub object: Arc<Object>,
    pub(super) spec: DisruptionBudgetSpec,
    /// The pods that the budget selects, terminating ones included.
    pub(super) pods: i64,
    /// Those of the pods that are ready.
    pub(super) healthy: i64,
    /// How many of the pods each owner has. An owner stays listed when it has none left.
    pub pods_by_owner: IndexMap<OwnerId, i64>,
    /// Whether a pod has stopped being ready since the last refresh.
    pub(super) has_lost_pod: bool,
    /// The `disruptionsAllowed` that the target was last told.
    pub(super) published: Option<i64>,
    pub history: BudgetHistory,
}

/// How many pods a budget expects, and how many of those it wants to be ready.
#[derive(Clone, Copy, Default)]
struct Goal {
    expected: i64,
    desired_healthy: i64,
}

impl Budget {
    pub(super) fn new(object: Arc<Object>, spec: DisruptionBudgetSpec) -> Self {
        Self {
            object,
            spec,
            pods: 0,
            healthy: 0,
            pods_by_owner: IndexMap::new(),
            has_lost_pod: false,
            published: None,
            history: BudgetHistory::default(),
        }
    }

    /// Returns why the budget does not let one of its pods be evicted, if it does not.
    pub(super) fn reason_to_block(&self, is_ready: bool, owners: &OwnerStore) -> Option<String> {
        let goal = self.goal(owners);
        let is_kept = goal.desired_healthy > 0 && self.healthy >= goal.desired_healthy;
        let evicts_unready = is_kept
            || self.spec.unhealthy_pod_eviction_policy == UnhealthyPodEvictionPolicy::AlwaysAllow;
        if self.disruptions_allowed(goal) > 0 || (!is_ready && evicts_unready) {
            return None;
        }
        let why = if goal.expected > 0 {
            format!(
                "the number of its ready pods is {} and must be at least {}",
                self.healthy, goal.desired_healthy
            )
        } else if self.spec.min_available.is_none() && self.spec.max_unavailable.is_none() {
            "it has neither `minAvailable` nor `maxUnavailable`".to_owned()
        } else {
            "`maxUnavailable` and percentages work only for the pods of a Deployment or a \
             StatefulSet"
                .to_owned()
        };
        Some(format!(
            "the {} allows no disruption, as {why}",
            self.object.key
        ))
    }

    /// Brings the history up to date. Returns the budget with its new status, if the number of
    /// disruptions that it allows has changed.
    pub(super) fn refresh(&mut self, owners: &OwnerStore, now: Moment) -> Option<Arc<Object>> {
        let goal = self.goal(owners);
        let has_lost_pod = std::mem::take(&mut self.has_lost_pod);
        self.history
            .note(self.healthy < goal.desired_healthy, has_lost_pod, now);
        let allowed = self.disruptions_allowed(goal);
        if self.published.replace(allowed) == Some(allowed) {
            return None;
        }
        let mut object = Object::clone(&self.object);
        object.manifest["status"] = json!({"disruptionsAllowed": allowed, "disruptedPods": null});
        if let Body::DisruptionBudget(budget) = &mut object.body {
            budget.status.disruptions_allowed = allowed as i32;
            budget.status.disrupted_pods.clear();
        }
        Some(Arc::new(object))
    }

    fn disruptions_allowed(&self, goal: Goal) -> i64 {
        if goal.expected == 0 {
            return 0;
        }
        (self.healthy - goal.desired_healthy).max(0)
    }

    fn goal(&self, owners: &OwnerStore) -> Goal {
        let of_scale = |limit: PodsOrPercent| {
            let scale = self.scale(owners);
            (scale as i64, limit.rounded_up(scale) as i64)
        };
        let (expected, desired_healthy) = match (self.spec.max_unavailable, self.spec.min_available)
        {
            (Some(limit), _) => {
                let (scale, unavailable) = of_scale(limit);
                (scale, (scale - unavailable).max(0))
            }
            (None, Some(PodsOrPercent::Pods(pods))) => (self.pods, pods.into()),
            (None, Some(percent)) => of_scale(percent),
            (None, None) => (0, 0),
        };
        Goal {
            expected,
            desired_healthy,
        }
    }

    /// Returns the replicas of the owners that have some of the pods. A DaemonSet or a Job has no
    /// such number, and makes the budget allow nothing.
    fn scale(&self, owners: &OwnerStore) -> u64 {
        let mut scale = 0;
        for (owner, pods) in &self.pods_by_owner {
            let state = owners.get(*owner);
            if *pods == 0 || !state.owner.is_real() {
                continue;
            }
            if matches!(
                state.controller,
                ControllerKind::DaemonSet | ControllerKind::Job
            ) {
                return 0;
            }
            scale += u64::from(state.replicas);
        }
        scale
    }
}
