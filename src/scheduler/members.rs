//! The methods of [`Scheduler`] that keep the members of pod groups in step with the queue. A pod
//! that is held back for the sake of its group is looked at again when the group gains a member,
//! or when the group's object is created.

use std::rc::Rc;

use super::Scheduler;
use super::cluster::{Pod, PodGroup};
use super::framework::ClusterEvent;
use super::queue::QueueState;
use crate::base::{Moment, PodId};
use crate::k8s::{Gang, ObjectKey, PodInstance};

impl Scheduler {
    /// Returns the pod's group, if it has one and the release's feature gates allow groups.
    pub(super) fn group_of(&self, pod: PodId) -> Option<Rc<PodGroup>> {
        self.pod_groups.as_ref()?.of_pod(pod)
    }

    /// Whether a member of a gang that has just been rejected at Permit stays nominated to its node.
    pub fn keeps_node_for_gang(&self, pod: PodId) -> bool {
        self.nomination(pod).is_some() && self.group_of(pod).is_some()
    }

    pub(super) fn join_group(&self, pod: PodId, instance: &PodInstance) {
        // The scheduler does not see a pod that has finished.
        if let (Some(groups), Some(api)) = (&self.pod_groups, self.rules.gang_api)
            && !instance.template.pod.status.is_finished()
            && let Some(key) = api.group_of(instance)
        {
            groups.join(pod, key);
        }
    }

    /// Creates the object of a job's gang.
    pub fn create_gang(&mut self, gang: &Gang, now: Moment) {
        // A gang comes before its pods, so there are none to release.
        if let Some(api) = self.rules.gang_api {
            self.store_object(&api.object_of(gang), now);
        }
    }

    pub fn delete_gang(&mut self, gang: &Gang, now: Moment) {
        if let Some(api) = self.rules.gang_api {
            self.remove_object(&api.object_of(gang), now);
        }
    }

    /// Notes that a member has been held back or rejected, so that its fellows can activate it.
    pub(super) fn park(&self, pod: PodId) {
        if let Some(group) = self.group_of(pod) {
            group.members().parked.insert(pod);
        }
    }

    /// Takes note of a pod that has just gone back to the queue, if it has a group. Where groups
    /// have a cycle of their own, the pod backs off without waiting for an event.
    #[inline]
    pub(super) fn return_to_group(&mut self, pod: PodId, now: Moment) {
        if self.group_of(pod).is_none() {
            return;
        }
        self.park(pod);
        if !self.rules.has_pod_group_cycle {
            return;
        }
        let is_held = self.pod(pod).is_some_and(|pod| self.is_held(pod));
        self.queue.retry_member(pod, is_held, now);
    }

    /// Lets a new member help its fellows.
    pub(super) fn welcome_member(&mut self, pod: &Pod, now: Moment) {
        let Some(group) = self.group_of(pod.id) else {
            return;
        };
        for waiting in &group.members().waiting {
            if let Some(cycle) = self.binding_cycles.get_mut(waiting) {
                cycle.has_seen_new_member = true;
            }
        }
        // What holds the new member back holds its fellows back too, unless it is its own gate.
        if self.is_held(pod) && pod.spec.api().scheduling_gates.is_empty() {
            return;
        }
        self.release_members(&group, now);
        self.handle_event(ClusterEvent::MemberAdded(pod), now);
    }

    /// Releases the pods that have waited for this Workload or PodGroup.
    pub(super) fn release_members_of_object(&mut self, object: &ObjectKey, now: Moment) {
        let groups = self.pod_groups.as_ref().map(|all| all.of_object(object));
        for group in groups.unwrap_or_default() {
            self.release_members(&group, now);
        }
    }

    /// Releases those of a group's held members that nothing holds any longer.
    fn release_members(&mut self, group: &PodGroup, now: Moment) {
        let parked = std::mem::take(&mut group.members().parked);
        for id in parked {
            let Some(pending) = self.queue.get(id) else {
                continue;
            };
            let is_waiting_for_group =
                pending.state == QueueState::Gated || pending.is_gated_by_group;
            if !is_waiting_for_group || self.is_held(&pending.pod) {
                self.park(id);
            } else if pending.state == QueueState::Gated {
                self.queue.release(id, now);
                self.released.push(id);
            } else {
                self.queue.activate(id);
            }
        }
    }

    /// Makes pods active at a plugin's request, except those that are still held back.
    pub(super) fn activate(&mut self, pods: Vec<PodId>) {
        for id in pods {
            let Some(pending) = self.queue.get(id) else {
                continue;
            };
            if pending.is_preempting || self.is_held(&pending.pod) {
                self.park(id);
            } else {
                self.queue.activate(id);
            }
        }
    }
}
