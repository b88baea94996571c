//! Tells the core of each change in the cluster, and notes which pods the change requeues.

use super::Shadow;
use crate::base::{Moment, PodId, Result};
use crate::k8s::Body;
use crate::runner::verify::retries::Events;
use crate::scenario::Action;
use crate::scheduler::cluster::Termination;

impl Shadow {
    pub(super) fn carry_out(&mut self, action: Action, now: Moment) -> Result<()> {
        match action {
            Action::CreateNode { node, instance } => {
                self.core.put_node(node, &instance, now);
                let change = format!("the creation of the node {}", instance.name);
                self.note_change(change, Events::One);
                if self.core.cluster().nodes().len() == 1 {
                    // Pods that found no node at all are retried by the clock, and may now fit.
                    self.retries.await_backoffs();
                }
            }
            Action::PatchNode { node, instance, .. } => {
                self.core.put_node(node, &instance, now);
                let change = format!("the change to the node {}", instance.name);
                self.note_change(change, Events::Several);
            }
            Action::DeleteNode { node } => {
                let change = format!("the deletion of the node {}", self.node_name(node));
                self.core.remove_node(node, now);
                self.note_change(change, Events::One);
            }
            Action::CreatePod {
                pod,
                instance,
                placed_on,
                ..
            } => {
                let compiled = self.core.compile(pod, &instance)?;
                let mut is_queued = false;
                match placed_on {
                    None => is_queued = !self.core.add_pending(compiled, now),
                    Some(_) if instance.template.pod.status.is_finished() => {}
                    Some(node) => self.core.add_bound(compiled, node, now),
                }
                self.note_change_to(pod, "creation", Events::One);
                if is_queued {
                    self.retries.expect_first_attempt(pod);
                }
            }
            Action::PatchPod { pod, instance, .. } => {
                let compiled = self.core.compile(pod, &instance)?;
                let has_lost_last_gate = self.core.update_pod(compiled, now);
                self.note_change_to(pod, "update", Events::Several);
                if has_lost_last_gate {
                    self.retries.expect_first_attempt(pod);
                }
            }
            Action::PutObject(object) => {
                self.core.apply_object(&object, now);
                self.note_change(format!("the writing of the {}", object.key), Events::One);
            }
            Action::PatchStatus(object) => {
                self.core.put_object(&object, now);
                self.note_change(format!("the writing of the {}", object.key), Events::One);
            }
            Action::DeleteObject(object) => {
                self.core.delete_object(&object, now);
                self.note_change(format!("the deletion of the {}", object.key), Events::One);
            }
            Action::CreateClaims { pod, claims } => {
                for claim in &claims {
                    self.core.put_object(claim, now);
                }
                self.note_change_to(pod, "claims", Events::Several);
            }
            Action::ChangeClaim(mut change) => {
                let pod = (change.namespace.clone(), change.pod.clone());
                if self.core.claim(&change.namespace, &change.claim).is_none()
                    && let Some(claim) = self.extended_claims.remove(&pod)
                {
                    change.claim = claim;
                }
                self.core.change_claim(&change, now);
                let change = format!(
                    "the change to the claim {}/{}",
                    change.namespace, change.claim
                );
                self.note_change(change, Events::One);
            }
            Action::CreateGang(gang) => self.core.create_gang(&gang, now),
            Action::DeleteGang(gang) => self.core.delete_gang(&gang, now),
            Action::StartPod { .. }
            | Action::DeletePod { .. }
            | Action::OpenWindow(_)
            | Action::Measure { .. }
            | Action::CloseWindow(_) => {}
        }
        for pod in self.core.drain_released() {
            self.retries.expect_first_attempt(pod);
        }
        Ok(())
    }

    pub(super) fn bind_volumes(&mut self, now: Moment) {
        for pod in std::mem::take(&mut self.in_pre_bind) {
            // The real scheduler's bind tells whether the steps have failed.
            _ = self.core.pre_bind(pod, now);
        }
        self.note_change("the binding of a volume".to_owned(), Events::Several);
    }

    /// Runs a pod's PreBind steps, unless they have run.
    pub(super) fn write_claims(&mut self, pod: PodId, now: Moment) {
        if let Some(index) = self.in_pre_bind.iter().position(|other| *other == pod) {
            self.in_pre_bind.remove(index);
            _ = self.core.pre_bind(pod, now);
            for object in self.core.take_written_claims() {
                if let Body::ResourceClaim(claim) = &object.body
                    && claim.pod_entry().is_empty()
                    && let Some(owner) = claim.owning_pod()
                {
                    let pod = (object.key.namespace.clone(), owner.to_owned());
                    self.extended_claims.insert(pod, object.key.name.clone());
                }
            }
            self.note_change_to(pod, "reservation", Events::Several);
        }
    }

    pub(super) fn confirm_bind(&mut self, pod: PodId, now: Moment) {
        self.check_is_permitted(pod);
        self.write_claims(pod, now);
        // The end of a nomination is an event of its own.
        let events = match self.core.nomination(pod) {
            Some(_) => Events::Several,
            None => Events::One,
        };
        self.real_nominations.remove(&pod);
        self.core.move_to_end_of_node(pod);
        self.core.confirm_bind(pod, now);
        self.note_change_to(pod, "bind", events);
    }

    pub(super) fn begin_termination(&mut self, pod: PodId, now: Moment) {
        let mut lists = self.victims_left.values();
        let cause = if lists.any(|victims| victims.contains(&pod)) {
            Termination::Preempted
        } else {
            Termination::Deleted
        };
        self.release_if_last_victim(pod);
        self.core.mark_terminating(pod, cause, now);
        self.note_change_to(pod, "termination", Events::One);
    }

    pub(super) fn remove_pod(&mut self, pod: PodId, now: Moment) {
        let change = format!("the deletion of the pod {}", self.pod_name(pod));
        self.release_if_last_victim(pod);
        self.core.remove_pod(pod, now);
        self.note_change(change, Events::One);
        self.retries.forget(pod);
        self.real_nominations.remove(&pod);
    }

    /// Lets events requeue the preemptors that have no other victim left to delete.
    fn release_if_last_victim(&mut self, victim: PodId) {
        for (preemptor, victims) in &self.victims_left {
            if victims.len() == 1 && victims.contains(&victim) {
                self.core.finish_preemption(*preemptor);
            }
        }
    }

    /// Notes that a victim's deletion is done, which may let its preemptors go.
    pub(super) fn strike_off_victim(&mut self, victim: PodId) {
        let few_enough = self.core.rules.victims_after_release();
        for (preemptor, victims) in &mut self.victims_left {
            if victims.remove(&victim) && victims.len() <= few_enough {
                self.core.finish_preemption(*preemptor);
            }
        }
        self.victims_left.retain(|_, victims| !victims.is_empty());
    }
}
