//! What the driver knows of one pod, and the events that follow when the pod's phase changes.
//!
//! An order is one action that the scenario asks for, such as creating a pod. It is acknowledged
//! once the watch has shown its effect.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::message::parse_failure_kind;
use crate::base::{
    Event, Failure, Fingerprint, GroupId, Moment, NodeId, PodId, PodPhase, Span, WindowId,
};
use crate::k8s::PodInstance;
use crate::scenario::Origin;
use crate::targets::live::backend::PodView;
use crate::targets::live::client::GracePeriod;

/// Something that the driver has to pass on after a pod has changed.
pub(super) enum Notification {
    /// An event and, if it is a rejection, the name of the pod's nominated node.
    Event(Event, Option<String>),
    /// A pod that existed is gone, so the mock extenders can forget it. This follows its
    /// [`Event::Deleted`].
    Gone(PodInstance),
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
    /// The fingerprint of the last rejection's message and nominated node.
    last_rejection: Option<Fingerprint>,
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
            last_rejection: None,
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
        notifications.push(Notification::Event(event, None));
    }

    /// Reports the pod's failed attempt, unless it reads the same as the last one.
    pub fn note_rejection(
        &mut self,
        pod: PodId,
        view: &PodView,
        notifications: &mut Vec<Notification>,
    ) {
        let Some(condition) = view.rejection() else {
            return;
        };
        let nominated_node = Some(&view.status.nominated_node_name).filter(|name| !name.is_empty());
        let rejection = Some(Fingerprint::of(&(&condition.message, nominated_node)));
        if self.last_rejection == rejection {
            return;
        }
        self.last_rejection = rejection;
        let failure = Arc::new(Failure {
            kind: parse_failure_kind(&condition.reason, &condition.message),
            nominated: nominated_node.is_some(),
        });
        self.phase = if failure.nominated {
            PodPhase::Retrying
        } else {
            PodPhase::Unschedulable
        };
        let event = Event::Rejected {
            pod,
            failure,
            timing: None,
        };
        notifications.push(Notification::Event(event, nominated_node.cloned()));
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
        notifications.push(Notification::Event(event, None));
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
