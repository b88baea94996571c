//! The time up to which something is planned to happen to some pods, such as the end of their
//! lifetime. A plan is void once its pod is gone, and then holds up no wait.

use std::collections::BinaryHeap;

use super::pods::PodStore;
use crate::base::{Moment, PodId};

/// Void plans are pruned once there are twice as many plans as after the last pruning, plus this
/// margin.
const PRUNING_MARGIN: usize = 64;

/// The plans for some pods. Those for the pods of endless churn are kept apart, because that churn
/// always has another to come, and a wait that included them would never end.
#[derive(Clone, Default)]
pub(crate) struct Planned {
    without_churn: Plans,
    of_churn: Plans,
}

/// The latest of the plans is never void.
#[derive(Clone, Default)]
struct Plans {
    /// A plan without a pod is that of a controller, and always stands.
    latest_first: BinaryHeap<(Moment, Option<PodId>)>,
    /// When the last plan that has been dropped was carried out or became void.
    last_ended: Moment,
    kept_at_last_pruning: usize,
}

impl Planned {
    pub fn record(&mut self, due: Moment, pod: Option<PodId>, is_churned: bool) {
        let plans = if is_churned {
            &mut self.of_churn
        } else {
            &mut self.without_churn
        };
        plans.latest_first.push((due, pod));
    }

    /// Drops the plans of pods that are gone. This must follow each removal of a pod.
    #[inline]
    pub(super) fn drop_void(&mut self, pods: &PodStore, now: Moment) {
        self.without_churn.drop_void(pods, now);
        self.of_churn.drop_void(pods, now);
    }

    #[inline]
    pub fn until(&self, counts_churn: bool) -> Moment {
        let until = self.without_churn.until();
        if counts_churn {
            until.max(self.of_churn.until())
        } else {
            until
        }
    }
}

impl Plans {
    #[inline]
    fn until(&self) -> Moment {
        let latest = self.latest_first.peek();
        latest.map_or(self.last_ended, |(due, _)| self.last_ended.max(*due))
    }

    #[inline]
    fn drop_void(&mut self, pods: &PodStore, now: Moment) {
        let is_void = |pod: Option<PodId>| pod.is_some_and(|pod| pods.get(pod).is_none());
        if self.latest_first.len() > self.kept_at_last_pruning * 2 + PRUNING_MARGIN {
            self.last_ended = self.until().min(now);
            self.latest_first
                .retain(|(due, pod)| *due > now && !is_void(*pod));
            self.kept_at_last_pruning = self.latest_first.len();
        }
        while let Some(&(due, pod)) = self.latest_first.peek()
            && is_void(pod)
        {
            self.last_ended = self.last_ended.max(due.min(now));
            self.latest_first.pop();
        }
    }
}
