//! Tracks all of a run's pods. It turns the watch's updates, which may repeat or skip phases, into
//! events that come once and in order.
//!
//! An order is one action that the scenario asks for, such as creating a pod. It is acknowledged,
//! so that the scenario may go on, once the watch has shown its effect.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::deletion_check::DeletionCheck;
use super::tracked_pod::{AwaitedEffect, Notification, PodCreation, TrackedPod};
use crate::base::{Error, Event, NodeId, PodId, PodPhase, PodTable, Result};
use crate::k8s::PodInstance;
use crate::scenario::Origin;
use crate::targets::live::backend::{PodUpdate, PodView, PodWrite, WriteOutcome};

#[derive(Default)]
pub(super) struct PodTracker {
    table: PodTable<TrackedPod>,
    /// How many pods of `table` are in each [`PodPhase`].
    counts: [usize; PodPhase::COUNT],
    /// The run's nodes by name. A name stays after its node's deletion, because a bind may already
    /// be on its way.
    pub nodes: FxHashMap<String, NodeId>,
    /// What the driver has yet to pass on, oldest first.
    pub notifications: Vec<Notification>,
    /// How many binds the watch has shown.
    pub binds: u64,
    /// This is `None` on an API server of the run's own, where whatever deletes pods is part of
    /// what is measured.
    deletion_check: Option<DeletionCheck>,
}

#[derive(Default)]
pub(super) struct Awaited {
    /// How many pods the scheduler has yet to try, and will.
    pub sure_to_be_tried: usize,
    /// The pods that it may have chosen to leave without a word.
    pub perhaps_left: Vec<PodId>,
}

impl PodTracker {
    /// Returns a tracker for a shared cluster, where a deletion that does not follow from the
    /// scenario fails the run.
    pub fn in_cluster() -> Self {
        Self {
            deletion_check: Some(DeletionCheck::default()),
            ..Self::default()
        }
    }

    pub fn expect_deletion(&mut self, pod: PodId) {
        if let Some(deletion_check) = &mut self.deletion_check {
            deletion_check.expect(pod);
        }
    }

    /// Notes that the scenario deletes a namespace, upon which the cluster deletes the pods in it.
    pub fn expect_deletions_in(&mut self, namespace: &str) {
        let Some(deletion_check) = &mut self.deletion_check else {
            return;
        };
        for (pod, tracked) in self.table.iter() {
            if tracked.instance.namespace() == namespace {
                deletion_check.expect(pod);
            }
        }
    }

    /// Starts tracking a pod whose creation has just been sent.
    pub fn track(&mut self, pod: PodId, instance: PodInstance, creation: PodCreation) {
        let tracked = TrackedPod::new(instance, creation);
        self.counts[tracked.phase as usize] += 1;
        self.table.insert(pod, tracked);
    }

    pub fn instance(&mut self, pod: PodId) -> Option<&mut PodInstance> {
        self.table.get_mut(pod).map(|tracked| &mut tracked.instance)
    }

    pub fn creating(&self) -> usize {
        self.counts[PodPhase::Creating as usize]
    }

    /// Returns how many pods the scheduler has yet to try.
    pub fn active(&self) -> usize {
        self.counts[PodPhase::Queued as usize]
    }

    pub fn nominated(&self) -> usize {
        self.counts[PodPhase::Retrying as usize]
    }

    /// Whether any pod is without a node, and could come to be tried by the scheduler.
    pub fn has_pending(&self) -> bool {
        use PodPhase::{Creating, Gated, Queued, Reserved, Retrying, Unschedulable};
        let phases = [Creating, Gated, Queued, Retrying, Unschedulable, Reserved];
        phases.iter().any(|phase| self.counts[*phase as usize] > 0)
    }

    /// Returns the pods on which a word from the scheduler is due.
    pub fn awaited(&self) -> Awaited {
        let mut awaited = Awaited::default();
        for (pod, tracked) in self.table.iter() {
            match (tracked.phase, tracked.creation.is_sure_to_be_answered) {
                (PodPhase::Queued, true) => awaited.sure_to_be_tried += 1,
                (PodPhase::Queued | PodPhase::Retrying, false) => awaited.perhaps_left.push(pod),
                _ => {}
            }
        }
        awaited
    }

    /// Counts a pod as unschedulable, though the scheduler has not said so.
    pub fn give_up_on(&mut self, pod: PodId) {
        if let Some(tracked) = self.table.get_mut(pod) {
            self.counts[tracked.phase as usize] -= 1;
            tracked.phase = PodPhase::Unschedulable;
            self.counts[tracked.phase as usize] += 1;
            self.notifications
                .push(Notification::Event(Event::LeftWaiting { pod }));
        }
    }

    /// Forgets a pod whose creation failed, unless the watch has shown it all the same.
    pub fn abandon(&mut self, pod: PodId) {
        if let Some(tracked) = self.table.get(pod)
            && tracked.phase == PodPhase::Creating
        {
            self.forget(pod);
        }
    }

    /// Notes that the server has accepted a write. Its order is acknowledged once the watch has
    /// shown the effect.
    pub fn confirm(
        &mut self,
        pod: PodId,
        pod_write: PodWrite,
        written: &WriteOutcome,
        origin: Origin,
    ) {
        let Some(tracked) = self.table.get_mut(pod) else {
            self.notifications.push(Notification::Acknowledge(origin));
            return;
        };
        let awaited = match (pod_write, written) {
            (PodWrite::Deletion(grace), _) => AwaitedEffect::Deletion(grace),
            (_, WriteOutcome::Version(version)) => AwaitedEffect::Version(*version),
            // No version is known, so any update from the watch is enough.
            _ => AwaitedEffect::Version(0),
        };
        tracked.confirmed_at.get_or_insert_with(Instant::now);
        if tracked.has_reached(awaited) {
            self.notifications.push(Notification::Acknowledge(origin));
        } else {
            tracked.unacknowledged.push((origin, awaited));
        }
    }

    /// Reports whatever is new in an update from the watch.
    pub fn observe(&mut self, update: &PodUpdate) -> Result<()> {
        let pod = update.pod;
        let view = &update.view;
        let Some(tracked) = self.table.get_mut(pod) else {
            return Ok(());
        };
        if let Some(deletion_check) = &mut self.deletion_check {
            deletion_check.check_pod_update(update, &tracked.instance)?;
        }
        let old_phase = tracked.phase;
        let was_pending = tracked.is_pending();
        let node_name = &view.spec.node_name;
        let mut newly_bound_to = None;
        if was_pending && !node_name.is_empty() {
            let Some(node) = self.nodes.get(node_name) else {
                return Err(Error::run(format!(
                    "{} was bound to {node_name}, not a node of this run",
                    tracked.instance.name()
                )));
            };
            newly_bound_to = Some(*node);
        }

        // An update from the in-memory API server may have no version, and then counts as the
        // newest.
        tracked.version = view.metadata.resource_version.parse().unwrap_or(u64::MAX);
        tracked.has_finalizers = !view.metadata.finalizers.is_empty();
        tracked.note_existence(pod, view, &mut self.notifications);
        if let Some(node) = newly_bound_to {
            tracked.phase = PodPhase::Bound;
            self.binds += 1;
            let event = Event::Bound {
                pod,
                node,
                timing: None,
            };
            self.notifications.push(Notification::Event(event));
        } else if was_pending && old_phase != PodPhase::Withdrawn {
            tracked.note_answer(pod, view, &self.nodes, &mut self.notifications);
        }
        if !update.is_gone {
            tracked.note_deletion(pod, view, &mut self.notifications);
            tracked.acknowledge_seen_effects(&mut self.notifications);
        }
        self.counts[old_phase as usize] -= 1;
        self.counts[tracked.phase as usize] += 1;
        if update.is_gone {
            self.forget(pod);
        }
        Ok(())
    }

    /// Reports the deletion of the pods that a fresh list lacks, which were deleted while the watch
    /// was interrupted.
    pub fn remove_unlisted(&mut self, present: &[PodId], requested_at: Instant) -> Result<()> {
        let present: FxHashSet<&PodId> = present.iter().collect();
        let mut missing = Vec::new();
        for (pod, tracked) in self.table.iter() {
            if tracked.existed_before(requested_at) && !present.contains(&pod) {
                missing.push(pod);
            }
        }
        for pod in missing {
            if let Some(tracked) = self.table.get_mut(pod) {
                if let Some(deletion_check) = &self.deletion_check {
                    deletion_check.check_missing(pod, &tracked.instance)?;
                }
                // The watch never showed this pod, so its creation has to be reported first.
                if tracked.phase == PodPhase::Creating {
                    tracked.note_existence(pod, &PodView::default(), &mut self.notifications);
                    self.counts[PodPhase::Creating as usize] -= 1;
                    self.counts[tracked.phase as usize] += 1;
                }
            }
            self.forget(pod);
        }
        Ok(())
    }

    /// Reports a pod's deletion, and acknowledges the orders that were still waiting on it.
    fn forget(&mut self, pod: PodId) {
        if let Some(deletion_check) = &mut self.deletion_check {
            deletion_check.forget(pod);
        }
        let Some(tracked) = self.table.remove(pod) else {
            return;
        };
        self.counts[tracked.phase as usize] -= 1;
        self.notifications
            .push(Notification::Event(Event::Deleted { pod }));
        if tracked.phase != PodPhase::Creating {
            self.notifications
                .push(Notification::Gone(pod, tracked.instance));
        }
        for (origin, _) in tracked.unacknowledged {
            self.notifications.push(Notification::Acknowledge(origin));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::base::{GroupId, Moment};
    use crate::input::{Decoding, Document, Place};
    use crate::k8s::PodTemplate;
    use crate::targets::live::client::GracePeriod;

    const POD: PodId = PodId { serial: 0, slot: 0 };

    fn one_ordered_pod() -> PodTracker {
        one_pod(false)
    }

    fn one_pod(is_in_gang: bool) -> PodTracker {
        let spec = json!({"containers": [{"name": "c"}]});
        let document = Document {
            value: json!({"kind": "Pod", "metadata": {"name": "p"}, "spec": spec}),
            place: Place::described("a test"),
        };
        let template = PodTemplate::decode(document, Decoding::Lenient).unwrap();
        let creation = PodCreation {
            group: GroupId::new(0),
            window: None,
            intended: Moment::START,
            placed_on: None,
            has_scheduler: true,
            is_in_gang,
            is_sure_to_be_answered: !is_in_gang,
            lacks_claim: false,
        };
        let mut pods = PodTracker::default();
        pods.nodes.insert("n".into(), NodeId::new(0));
        pods.track(POD, PodInstance::of(template, 0), creation);
        pods
    }

    fn observe(pods: &mut PodTracker, stored: &Value) -> Result<()> {
        let view = serde_json::from_value(stored.clone()).unwrap();
        pods.observe(&PodUpdate {
            pod: POD,
            view,
            is_gone: false,
            seen_at: Instant::now(),
        })
    }

    fn notifications(pods: &mut PodTracker) -> Vec<String> {
        let name = |notification| match notification {
            Notification::Event(event) | Notification::Retry(event) => {
                format!("{event:?}").split(' ').next().map(str::to_owned)
            }
            Notification::Acknowledge(_) => Some("acknowledged".to_owned()),
            Notification::Gone(..) | Notification::Nominated(..) => None,
        };
        pods.notifications.drain(..).filter_map(name).collect()
    }

    #[test]
    fn a_state_seen_twice_is_reported_once() {
        let mut pods = one_ordered_pod();
        let condition = json!({
                "type": "PodScheduled",
                "status": "False",
                "reason": "Unschedulable",
                "message": "no",
        });
        let rejected = json!({"status": {"conditions": [condition]}});
        let bound = json!({"spec": {"nodeName": "n"}});
        for stored in [&rejected, &rejected, &bound, &bound] {
            observe(&mut pods, stored).unwrap();
        }
        pods.remove_unlisted(&[POD], Instant::now()).unwrap();
        assert_eq!(notifications(&mut pods), ["Created", "Rejected", "Bound"]);
        assert!(!pods.has_pending());
    }

    fn pending(message: Option<&str>, nominated: &str) -> Value {
        let condition = |message| json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        let conditions: Value = message.into_iter().map(condition).collect();
        json!({"status": {"conditions": conditions, "nominatedNodeName": nominated}})
    }

    #[test]
    fn a_nomination_beside_an_old_condition_is_no_rejection() {
        let message =
            Some("0/1 nodes are available: 1 Insufficient cpu. preemption: not eligible.");
        let mut pods = one_ordered_pod();
        for nominated in ["", "n"] {
            observe(&mut pods, &pending(message, nominated)).unwrap();
        }
        assert_eq!(notifications(&mut pods), ["Created", "Rejected"]);
    }

    #[test]
    fn a_member_of_a_gang_holds_a_node_for_as_long_as_it_is_nominated() {
        let timeout = Some("0/1 nodes are available: 1 rejected due to timeout.");
        let mut pods = one_pod(true);
        observe(&mut pods, &pending(None, "n")).unwrap();
        assert_eq!(notifications(&mut pods), ["Created", "Reserved"]);
        // It keeps the nomination, but has not preempted, so no retry is due.
        observe(&mut pods, &pending(timeout, "n")).unwrap();
        assert_eq!(
            (notifications(&mut pods), pods.nominated()),
            (vec!["Rejected".to_owned(), "Reserved".to_owned()], 0)
        );
        for nominated in ["other", ""] {
            observe(&mut pods, &pending(timeout, nominated)).unwrap();
        }
        assert_eq!(notifications(&mut pods), ["Reserved", "Rejected"]);
    }

    #[test]
    fn an_order_is_acknowledged_only_after_its_effect_is_seen() {
        let mut pods = one_ordered_pod();
        pods.confirm(POD, PodWrite::Creation, &WriteOutcome::Done, Origin::Step);
        pods.confirm(
            POD,
            PodWrite::Deletion(GracePeriod::Default),
            &WriteOutcome::Done,
            Origin::Step,
        );
        assert!(notifications(&mut pods).is_empty());
        observe(&mut pods, &json!({"spec": {"nodeName": "n"}})).unwrap();
        assert_eq!(
            notifications(&mut pods),
            ["Created", "Bound", "acknowledged"]
        );
        let metadata = json!({"deletionTimestamp": "t", "deletionGracePeriodSeconds": 30});
        observe(
            &mut pods,
            &json!({"metadata": metadata, "spec": {"nodeName": "n"}}),
        )
        .unwrap();
        assert_eq!(notifications(&mut pods), ["Terminating", "acknowledged"]);
    }

    #[test]
    fn a_list_shows_a_pod_gone_only_if_it_existed_beforehand() {
        let mut pods = one_ordered_pod();
        let before_creation = Instant::now();
        pods.confirm(POD, PodWrite::Creation, &WriteOutcome::Done, Origin::Step);
        pods.remove_unlisted(&[], before_creation).unwrap();
        assert!(notifications(&mut pods).is_empty());
        pods.remove_unlisted(&[], Instant::now() + std::time::Duration::from_secs(1))
            .unwrap();
        assert_eq!(
            notifications(&mut pods),
            ["Created", "Deleted", "acknowledged"]
        );
        assert!(!pods.has_pending());
    }

    #[test]
    fn a_bind_to_a_foreign_node_ends_the_run() {
        let error = observe(
            &mut one_ordered_pod(),
            &json!({"spec": {"nodeName": "real"}}),
        )
        .unwrap_err();
        assert_eq!(
            error.to_string(),
            "p was bound to real, not a node of this run"
        );
    }
}
