//! What the driver knows of one pod, and the events that follow when the pod's phase changes.
//!
//! An order is one action that the scenario asks for, such as creating a pod. It is acknowledged
//! once the watch has shown its effect.

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::message::{fold_names, parse_failure_kind};
use crate::base::{
    Event, Failure, Fingerprint, GroupId, Moment, NodeId, PodId, PodPhase, Span, WindowId,
};
use crate::k8s::PodInstance;
use crate::scenario::Origin;
use crate::targets::live::backend::{Condition, PodView};
use crate::targets::live::client::GracePeriod;

/// Something that the driver has to pass on after a pod has changed.
pub(super) enum Notification {
    Event(Event),
    /// Another attempt for a pod that the scheduler may go on trying for ever.
    Retry(Event),
    /// A pending pod's status names this node as its nomination, or none if the name is empty.
    Nominated(PodId, String),
    /// A pod that existed is gone, so the mock extenders can forget it. This follows its
    /// [`Event::Deleted`].
    Gone(PodId, PodInstance),
    /// An order's effect has been seen, so the scenario can rely on it.
    Acknowledge(Origin),
}

/// The details of the order that created a pod, kept until the watch first shows the pod.
#[derive(Clone, Copy)]
pub(super) struct PodCreation {
    pub group: GroupId,
    pub window: Option<WindowId>,
    /// When the scenario meant the pod to be created.
    pub intended: Moment,
    /// The pod's node, if it is created with `spec.nodeName` set and so bypasses the scheduler.
    pub placed_on: Option<NodeId>,
    /// Whether the scheduler has a profile for the pod.
    pub has_scheduler: bool,
    pub is_in_gang: bool,
    /// Whether the scheduler will bind the pod or reject it, and then leave it until the cluster
    /// changes. Only kube-scheduler is known to do so, and only outside gangs.
    pub is_sure_to_be_answered: bool,
    /// A resource claim of the pod, or its template, does not exist. Nothing in the API shows that
    /// the scheduler holds such a pod back, so it counts as gated until it has been tried.
    pub lacks_claim: bool,
}

/// What the watch must show before a write to a pod is acknowledged.
#[derive(Clone, Copy)]
pub(super) enum AwaitedEffect {
    /// The pod has at least this resource version.
    Version(u64),
    Deletion(GracePeriod),
}

pub(super) struct TrackedPod {
    pub instance: PodInstance,
    pub creation: PodCreation,
    pub phase: PodPhase,
    /// When the server first answered a write to the pod with success.
    pub confirmed_at: Option<Instant>,
    /// The latest resource version that the watch has shown.
    pub version: u64,
    pub has_finalizers: bool,
    /// The fingerprints of the message and of the nominated node that the status last had.
    message: Option<Fingerprint>,
    nomination: Option<Fingerprint>,
    /// Whether the nomination names a node that the pod has won, and not one where it preempts.
    has_won_nomination: bool,
    /// The orders that the server has accepted and whose effect has not been seen yet.
    pub unacknowledged: SmallVec<[(Origin, AwaitedEffect); 1]>,
}

impl TrackedPod {
    pub fn new(instance: PodInstance, creation: PodCreation) -> Self {
        Self {
            instance,
            creation,
            phase: PodPhase::Creating,
            confirmed_at: None,
            version: 0,
            has_finalizers: false,
            message: None,
            nomination: None,
            has_won_nomination: false,
            unacknowledged: SmallVec::new(),
        }
    }

    /// Whether the pod goes through the scheduler and has no node yet.
    pub fn is_pending(&self) -> bool {
        let has_node = matches!(self.phase, PodPhase::Bound | PodPhase::Terminating);
        !has_node && self.creation.placed_on.is_none()
    }

    /// Whether the pod is known to have existed, either from the watch or from an answer that came
    /// before `time`.
    pub fn existed_before(&self, time: Instant) -> bool {
        self.phase != PodPhase::Creating
            || self.confirmed_at.is_some_and(|confirmed| confirmed < time)
    }

    pub fn has_reached(&self, awaited: AwaitedEffect) -> bool {
        let is_leaving = matches!(self.phase, PodPhase::Withdrawn | PodPhase::Terminating);
        match awaited {
            AwaitedEffect::Version(version) => {
                self.phase != PodPhase::Creating && self.version >= version
            }
            AwaitedEffect::Deletion(GracePeriod::Default) => is_leaving,
            // Without a grace period the pod is about to be gone, unless a finalizer keeps it.
            AwaitedEffect::Deletion(GracePeriod::Zero) => is_leaving && self.has_finalizers,
        }
    }

    /// Reports the pod's creation or the removal of its last gate, unless that has been done.
    pub fn note_existence(
        &mut self,
        pod: PodId,
        view: &PodView,
        notifications: &mut Vec<Notification>,
    ) {
        let PodCreation {
            group,
            window,
            intended,
            placed_on,
            has_scheduler,
            lacks_claim,
            ..
        } = self.creation;
        let is_untried = view.spec.node_name.is_empty() && view.status.conditions.is_empty();
        let gated = !view.spec.scheduling_gates.is_empty() || (lacks_claim && is_untried);
        let ungated_phase = if has_scheduler {
            PodPhase::Queued
        } else {
            PodPhase::NoScheduler
        };
        let created = Event::Created {
            pod,
            group,
            window,
            intended,
            gated,
        };
        let (phase, event) = match (self.phase, placed_on) {
            (PodPhase::Creating, Some(node)) => (PodPhase::Bound, Event::Placed { pod, node }),
            (PodPhase::Creating, None) if gated => (PodPhase::Gated, created),
            (PodPhase::Creating, None) => (ungated_phase, created),
            (PodPhase::Gated, _) if !gated => (ungated_phase, Event::Ungated { pod }),
            _ => return,
        };
        self.phase = phase;
        notifications.push(Notification::Event(event));
    }

    /// Reports what is new in a pending pod's status. `nodes` has the names of the run's nodes.
    ///
    /// A rejection for the same reasons as the last changes nothing there, or only the nomination.
    /// From 1.35 on, a pod also gets a nomination when it has won a node and must wait for its bind.
    pub fn note_answer(
        &mut self,
        pod: PodId,
        view: &PodView,
        nodes: &FxHashMap<String, NodeId>,
        notifications: &mut Vec<Notification>,
    ) {
        let condition = view.rejection();
        let node_name = &view.status.nominated_node_name;
        let message = condition.map(|condition| Fingerprint::of(&condition.message));
        let nomination = (!node_name.is_empty()).then(|| Fingerprint::of(node_name));
        let has_new_message = std::mem::replace(&mut self.message, message) != message;
        let has_new_nomination = std::mem::replace(&mut self.nomination, nomination) != nomination;
        if !has_new_message && !has_new_nomination {
            return;
        }
        self.has_won_nomination &= !has_new_nomination;
        let failure = condition.map(|condition| self.failure_in(condition, nodes));
        let is_nominated = nomination.is_some();
        let was_reserved = self.phase == PodPhase::Reserved;
        let is_in_gang = self.creation.is_in_gang;
        let is_rejection = |failure: &Failure| {
            has_new_message
                || (was_reserved && !is_nominated)
                || (!is_in_gang && failure.has_preempted())
        };
        let (phase, event) = match failure.filter(is_rejection) {
            Some(failure) => {
                let phase = if failure.nominated {
                    PodPhase::Retrying
                } else {
                    PodPhase::Unschedulable
                };
                let failure = Arc::new(failure);
                (
                    phase,
                    Event::Rejected {
                        pod,
                        failure,
                        timing: None,
                    },
                )
            }
            None if !is_nominated && self.phase == PodPhase::Queued => return,
            None if !is_nominated => (PodPhase::Unschedulable, Event::LeftWaiting { pod }),
            None => {
                self.has_won_nomination = true;
                if !is_in_gang {
                    return;
                }
                (PodPhase::Reserved, Event::Reserved { pod })
            }
        };
        if self.phase.is_tried() && !self.creation.is_sure_to_be_answered {
            notifications.push(Notification::Retry(event));
        } else {
            notifications.push(Notification::Event(event));
        }
        notifications.push(Notification::Nominated(pod, node_name.clone()));
        self.phase = phase;
        // A member that is rejected at Permit may stay nominated, which keeps others off its node.
        if is_in_gang && self.has_won_nomination && phase != PodPhase::Reserved {
            self.phase = PodPhase::Reserved;
            notifications.push(Notification::Retry(Event::Reserved { pod }));
        }
    }

    fn failure_in(&self, condition: &Condition, nodes: &FxHashMap<String, NodeId>) -> Failure {
        let Condition {
            reason, message, ..
        } = condition;
        let kind = if self.creation.is_sure_to_be_answered {
            parse_failure_kind(reason, message)
        } else {
            let is_node = |name: &str| nodes.contains_key(name);
            parse_failure_kind(reason, &fold_names(message, &self.instance.name(), is_node))
        };
        let nominated = self.nomination.is_some() && !self.has_won_nomination;
        Failure { kind, nominated }
    }

    /// Reports that the pod is terminating: it has been deleted, and its object still exists. A pod
    /// without a grace period or finalizers gets its deletion timestamp just before it goes, which
    /// is not worth an event.
    pub fn note_deletion(
        &mut self,
        pod: PodId,
        view: &PodView,
        notifications: &mut Vec<Notification>,
    ) {
        let grace = Span::from_secs(view.metadata.deletion_grace_period_seconds);
        let lingers = view.metadata.deletion_timestamp.is_some()
            && (grace > Span::ZERO || self.has_finalizers);
        if !lingers {
            return;
        }
        let (phase, event) = match self.phase {
            PodPhase::Withdrawn | PodPhase::Terminating => return,
            PodPhase::Bound => (PodPhase::Terminating, Event::Terminating { pod, grace }),
            _ => (PodPhase::Withdrawn, Event::Withdrawn { pod }),
        };
        self.phase = phase;
        notifications.push(Notification::Event(event));
    }

    /// Acknowledges the orders whose effect has now been seen.
    pub fn acknowledge_seen_effects(&mut self, notifications: &mut Vec<Notification>) {
        for (origin, awaited) in std::mem::take(&mut self.unacknowledged) {
            if self.has_reached(awaited) {
                notifications.push(Notification::Acknowledge(origin));
            } else {
                self.unacknowledged.push((origin, awaited));
            }
        }
    }
}
