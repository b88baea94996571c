//! The methods of [`Scheduler`] that offer a cluster event to the unschedulable pods. A pod is
//! requeued if any plugin that rejected it says that the event may help.

use std::rc::Rc;

use super::Scheduler;
use super::cluster::Pod;
use super::framework::{ClusterEvent, CycleContext, PluginSet};
use crate::base::Moment;

impl Scheduler {
    /// Requeues the unschedulable pods that an event may help.
    pub(super) fn handle_event(&mut self, event: ClusterEvent<'_>, now: Moment) {
        self.queue.note_cluster_event();
        if !self.queue.has_unschedulable() {
            return;
        }
        match event {
            ClusterEvent::NominationDropped(nominee) => {
                // A nomination only ever stood in the way of pods of the same or a lower priority.
                // Upstream does not leave the nominee itself out.
                let priority = nominee.spec.priority;
                self.requeue_helped_pods(event, now, |pod| pod.spec.priority <= priority);
            }
            _ => self.requeue_helped_pods(event, now, |_| true),
        }
    }

    /// Requeues each unschedulable pod that `is_concerned` accepts, if a plugin that rejected it
    /// says that the event may help.
    pub(super) fn requeue_helped_pods(
        &mut self,
        event: ClusterEvent<'_>,
        now: Moment,
        is_concerned: impl Fn(&Pod) -> bool,
    ) {
        let profiles = &self.profiles;
        let cluster = &self.cluster;
        // A change to a pod's status alone is of no interest to any plugin.
        let is_status_update = match event {
            ClusterEvent::AssignedPodUpdated { old, new } => {
                Rc::ptr_eq(&old.spec, &new.spec) && Rc::ptr_eq(&old.demand, &new.demand)
            }
            _ => false,
        };
        let may_care = |profile: usize, unschedulable_plugins: PluginSet| match event {
            ClusterEvent::PodAssigned(_) | ClusterEvent::MemberAdded(_) => {
                unschedulable_plugins.intersects(profiles[profile].bind_watchers)
            }
            _ => !is_status_update || unschedulable_plugins.intersects(PluginSet::EXTENDERS),
        };
        let reaches_gated_pods =
            event.departed_pod().is_some() || matches!(event, ClusterEvent::OwnPodUpdated { .. });
        self.queue
            .requeue_unschedulable(now, may_care, |pending, plugins| {
                let pod = &pending.pod;
                let profile = &profiles[pod.spec.profile_index()];
                let is_helped = (reaches_gated_pods || !pending.is_gated_by_preemption)
                    && is_concerned(pod)
                    && profile.requeues(plugins, CycleContext { pod, cluster }, event);
                is_helped && pending.passes_group_gate(profile.holds_back_for_group(&pending.pod))
            });
    }
}
