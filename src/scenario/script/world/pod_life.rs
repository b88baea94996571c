//! The part of the [`World`] that takes a pod from its creation to its removal, and keeps the
//! counts of its owner and of its disruption budgets in step.

use std::sync::Arc;

use serde_json::Value;

use super::World;
use super::budgets::Count;
use super::known_pod::{KnownPod, Readiness};
use super::owners::Replica;
use super::preemption_loop::{self, PreemptionLoop};
use crate::base::{
    EndCause, Event, GroupId, Moment, NodeId, OwnerId, PodId, PodPhase, Result, WarningCode,
    WindowId,
};
use crate::k8s::PodInstance;
use crate::scenario::plan::{Maker, NewPod, PodSource};
use crate::scenario::script::action::Action;
use crate::scenario::script::change::{Change, EndedPod};
use crate::scenario::script::outbox::Outbox;

/// When and by what a pod or a node is created.
#[derive(Clone, Copy)]
pub(crate) struct Creation {
    /// The object's position within the op (plan instruction) that creates it.
    pub index: u64,
    /// When the scenario wanted the object. The order may go out later.
    pub intended: Moment,
    pub by_endless_churn: bool,
    pub creator: Creator,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Creator {
    Step,
    Owner,
    /// The owner creates the pod in place of one that it has lost.
    OwnerAfterLoss,
}

impl Creation {
    pub fn new(index: u64, intended: Moment) -> Self {
        Self {
            index,
            intended,
            by_endless_churn: false,
            creator: Creator::Step,
        }
    }
}

/// Whether a deleted pod gets its grace period.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Deletion {
    Graceful,
    Immediate,
}

impl World {
    /// Makes the next pod of a group, without creating it.
    #[inline]
    pub fn make_pod(&mut self, group: GroupId, make: &Maker<NewPod>, index: u64) -> Result<NewPod> {
        let draw = self.pods.next_draw(group, index);
        let replacements = self.pods.replacements(group);
        // Most groups have none, and returning the pod untouched spares a copy of it.
        if replacements == 0 {
            return make(draw);
        }
        let mut new = make(draw)?;
        new.instance.ordinal += replacements;
        Ok(new)
    }

    /// Creates the next pod of a source.
    #[inline]
    pub fn create_pod(
        &mut self,
        source: &PodSource,
        creation: Creation,
        outbox: &mut Outbox<'_>,
    ) -> Result<PodId> {
        // A step that runs in the background may be older than the group's latest revision.
        let revised = self.groups[source.group.index()].revised_make.clone();
        let make = revised.as_ref().unwrap_or(&source.make);
        let new = self.make_pod(source.group, make, creation.index)?;
        self.add_pod(new, source.group, source.window, creation, outbox)
    }

    /// Creates a pod for its owner's controller. `replaces` is the pod whose place it takes, if
    /// there is one.
    pub fn add_owned_pod(
        &mut self,
        owner: OwnerId,
        mut new: NewPod,
        replaces: Option<&Replica>,
        outbox: &mut Outbox<'_>,
    ) -> Result<PodId> {
        new.owner = Some(owner);
        let group = self.owners.get(owner).owner.group;
        let is_measured = self
            .owned_pods_measured
            .includes(self.groups[group.index()].measure);
        let window = self.open_window.filter(|_| is_measured);
        let creation = Creation {
            by_endless_churn: replaces.is_some_and(|lost| lost.is_churned),
            creator: match replaces {
                Some(_) => Creator::OwnerAfterLoss,
                None => Creator::Owner,
            },
            ..Creation::new(0, self.now)
        };
        self.add_pod(new, group, window, creation, outbox)
    }

    /// Creates the pod that `new` describes, after its namespace and its volume objects.
    pub fn add_pod(
        &mut self,
        new: NewPod,
        group: GroupId,
        window: Option<WindowId>,
        creation: Creation,
        outbox: &mut Outbox<'_>,
    ) -> Result<PodId> {
        let NewPod {
            mut instance,
            owner,
            lifetime,
            volume_objects,
            labels,
        } = new;
        let template = &instance.template;
        instance.template = match &labels {
            Some(labels) => self.admission.admit_pod_with_labels(template, labels)?,
            None => self.admission.admit_pod(template)?,
        };
        let placed_on = self.node_named_by(&instance)?;
        self.pods.reserve_name(&instance)?;
        if self.latest_template != Some(instance.template.id) {
            self.latest_template = Some(instance.template.id);
            self.ensure_namespace(instance.namespace(), outbox);
        }
        for object in volume_objects {
            // A StatefulSet's claim outlives its pod.
            if !self.claims.contains_key(&object.key) {
                self.put_object(object, outbox);
            }
        }
        let mut known = KnownPod::new(instance.clone(), group, owner, lifetime);
        known.is_churned = creation.by_endless_churn;
        known.is_replacement = creation.creator == Creator::OwnerAfterLoss;
        self.budgets.count(&known, Count::Added);
        self.quotas.add_pod(&instance);
        let intended = creation.intended;
        let pod = self.pods.insert(known, intended)?;
        if let Some(owner) = owner {
            let scales_up = creation.creator == Creator::Step;
            self.owners
                .add_pod(owner, pod, scales_up, &self.pods, self.now);
        }
        outbox.send(Action::CreatePod {
            pod,
            instance,
            group,
            window,
            intended,
            placed_on,
        });
        Ok(pod)
    }

    /// Returns the node in a pod's `nodeName`, if it has one. Fails if there is no such node.
    #[inline]
    fn node_named_by(&self, pod: &PodInstance) -> Result<Option<NodeId>> {
        let name = pod.node_name();
        if name.is_empty() {
            return Ok(None);
        }
        let Some(node) = self.nodes.named(name) else {
            let place = pod.template.place.key("spec").key("nodeName");
            return Err(place.error(format!(
                "no node `{name}` exists; create it in an earlier step"
            )));
        };
        Ok(Some(node))
    }

    /// Changes a pod. `instance` is the pod as the API server would store it after the patch.
    pub fn patch_pod(
        &mut self,
        pod: PodId,
        instance: PodInstance,
        patch: Arc<Value>,
        outbox: &mut Outbox<'_>,
    ) {
        if let Some(known) = self.pods.get_mut(pod) {
            // New labels may move the pod to other budgets.
            self.budgets.count(known, Count::Removed);
            let old = std::mem::replace(&mut known.instance, instance.clone());
            self.budgets.count(known, Count::Added);
            self.quotas.remove_pod(&old);
            self.quotas.add_pod(&instance);
            if let Some(node) = known.node {
                let new = instance.clone();
                self.changes.push(Change::PodPatched { node, old, new });
            }
        }
        outbox.send(Action::PatchPod {
            pod,
            instance,
            patch,
        });
    }

    pub fn set_readiness(&mut self, pod: PodId, readiness: Readiness) {
        let Some(known) = self.pods.get_mut(pod) else {
            return;
        };
        let before = std::mem::replace(&mut known.readiness, readiness);
        if before == readiness {
            return;
        }
        if before == Readiness::NotReady {
            self.budgets.count(known, Count::TurnedReady);
        } else if readiness == Readiness::NotReady {
            self.budgets.count(known, Count::TurnedUnready);
        }
        if let Some(owner) = known.owner {
            self.owners
                .change_readiness(owner, pod, (before, readiness), self.now);
        }
    }

    /// Deletes a pod unless it is gone. It counts as terminating until the target reports
    /// [`Event::Deleted`]. A pod that is terminating already keeps the cause that it has.
    pub fn delete_pod(
        &mut self,
        pod: PodId,
        deletion: Deletion,
        cause: EndCause,
        outbox: &mut Outbox<'_>,
    ) {
        if self.pods.get(pod).is_none() {
            return;
        }
        self.end_pod(pod, cause, self.last_event);
        let at_once = deletion == Deletion::Immediate;
        outbox.send(Action::DeletePod { pod, at_once });
    }

    #[inline]
    pub(super) fn observe_pod(&mut self, now: Moment, event: &Event) {
        match *event {
            // The script ends each pod that it deletes, so one that is still active here has been
            // deleted by the scheduler.
            Event::Terminating { pod, .. } | Event::Withdrawn { pod } => {
                self.end_preempted_pod(pod, now);
            }
            Event::Deleted { pod } => {
                self.end_preempted_pod(pod, now);
                self.remove_pod(pod);
            }
            Event::Bound { pod, .. } if self.preemption_loop.may_have_begun() => {
                if self
                    .pods
                    .get(pod)
                    .is_some_and(|known| !known.is_replacement && !known.is_churned)
                {
                    self.preemption_loop = PreemptionLoop::default();
                }
                self.pods.observe(now, event);
            }
            _ => self.pods.observe(now, event),
        }
    }

    fn end_preempted_pod(&mut self, pod: PodId, now: Moment) {
        if self
            .pods
            .active(pod)
            .is_some_and(|known| known.is_replacement)
        {
            self.preemption_loop
                .note_preempted_replacement(&self.pods, now);
            if self.preemption_loop.is_endless() {
                self.pods.mark_churned(pod);
            }
            if self.preemption_loop.period_of_gang().is_some() {
                self.warnings
                    .raise(WarningCode::EvictedAgain, preemption_loop::WARNING);
            }
        }
        self.end_pod(pod, EndCause::Preempted, now);
    }

    /// Returns whether the pod has an owner in Kubernetes too.
    pub fn has_real_owner(&self, pod: &KnownPod) -> bool {
        let is_real = |owner| self.owners.get(owner).owner.is_real();
        pod.owner.is_some_and(is_real) || self.groups[pod.group.index()].has_jobs
    }

    /// Makes an active pod a terminating one. Waits take `progress_at` for the time of that.
    fn end_pod(&mut self, pod: PodId, cause: EndCause, progress_at: Moment) {
        let Some(known) = self.pods.active(pod) else {
            return;
        };
        if cause.is_disruption() && cause != EndCause::Preempted && !known.is_churned {
            // The preemptions that follow have a cause outside the scheduler.
            self.preemption_loop = PreemptionLoop::default();
        }
        let has_real_owner = self.has_real_owner(known);
        self.changes.push(Change::PodEnded(EndedPod {
            pod,
            group: known.group,
            instance: known.instance.clone(),
            cause,
            was_bound: known.node.is_some(),
            is_owned: has_real_owner || known.instance.template.is_daemon_or_static(),
        }));
        if let Some(owner) = known.owner {
            let replica = Replica::of(known);
            self.owners.end_pod(owner, pod, cause, replica, self.now);
        }
        self.jobs.break_job_of(pod, self.now, self.now);
        self.set_readiness(pod, Readiness::NotReady);
        self.pods.set_phase(pod, PodPhase::Terminating, progress_at);
    }

    fn remove_pod(&mut self, pod: PodId) {
        let Some(known) = self.pods.remove(pod) else {
            return;
        };
        self.budgets.count(&known, Count::Removed);
        self.quotas.remove_pod(&known.instance);
        if known.node.is_some() {
            self.jobs.note_room();
        }
        self.departures.drop_void(&self.pods, self.now);
        self.groups[known.group.index()]
            .starting
            .drop_void(&self.pods, self.now);
        if let Some(owner) = known.owner {
            self.owners.busy_mut(owner).drop_void(&self.pods, self.now);
            self.owners.remove_pod(owner, pod);
        }
    }
}
