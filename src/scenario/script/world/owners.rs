//! A run's record of the workloads that own pods: how many pods each wants and has, and the notices
//! that tell its controller what has changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::history::ReadyHistory;
use super::known_pod::{KnownPod, Readiness};
use super::planned::Planned;
use super::pods::PodStore;
use crate::base::{EndCause, GroupId, Moment, NodeId, OwnerId, PodId, Span};
use crate::k8s::PodInstance;
use crate::k8s::api::UpdateKind;
use crate::scenario::plan::{ControllerKind, Desired, Owner};

/// An owner's list of pods is pruned once it is twice as long as it need be, plus this margin.
const PRUNING_MARGIN: usize = 8;

/// Something that an owner's controller has to know.
pub(crate) enum Notice {
    Applied(Arc<Desired>),
    /// The owner is to create no pod that it does not have yet.
    Stopped,
    /// A step has created a pod. A ReplicaSet is not told, as it only counts its pods.
    Added(PodId, PodInstance),
    AvailabilityChanged(PodId),
    /// A pod is no longer active. Its object may linger until it is [`Self::Gone`].
    Ended(PodId, EndCause, Replica),
    Gone(PodId),
    /// A node was created, patched or deleted. Only DaemonSets are told.
    NodeChanged(NodeId),
}

/// What a replacement takes over from the pod that it replaces.
#[derive(Clone)]
pub(crate) struct Replica {
    pub instance: PodInstance,
    pub lifetime: Option<Span>,
    pub is_churned: bool,
}

impl Replica {
    pub fn of(pod: &KnownPod) -> Self {
        Self {
            instance: pod.instance.clone(),
            lifetime: pod.lifetime(),
            is_churned: pod.is_churned,
        }
    }
}

/// One owner's pods. As in Kubernetes, a pod is active unless it is terminating, and available once
/// it has been ready for the owner's `minReadySeconds`.
pub(crate) struct OwnerState {
    pub owner: Owner,
    pub controller: ControllerKind,
    /// How many pods the owner wants. For a Job, this is how many are still to complete.
    pub replicas: u32,
    pub active: u32,
    pub terminating: u32,
    pub ready: u32,
    pub available: u32,
    pub finished: u64,
    pub disrupted: u64,
    pub min_ready: Span,
    pub is_rolling_out: bool,
    /// Whether the owner is a Job that has failed.
    pub has_failed: bool,
    /// When the rollout last deleted an old pod, or had more pods available than since it did.
    pub last_progress: Moment,
    available_at_last_progress: u32,
    /// Until when one of the pods, or the controller, has something planned.
    pub busy: Planned,
    pub history: ReadyHistory,
    is_unfinished: bool,
    /// The pods, oldest first. This may include some that are gone.
    pods: Vec<PodId>,
}

impl OwnerState {
    fn new(owner: &Owner) -> Self {
        Self {
            owner: owner.clone(),
            controller: owner.controller(),
            replicas: 0,
            active: 0,
            terminating: 0,
            ready: 0,
            available: 0,
            finished: 0,
            disrupted: 0,
            min_ready: Span::ZERO,
            is_rolling_out: false,
            has_failed: false,
            last_progress: Moment::START,
            available_at_last_progress: 0,
            busy: Planned::default(),
            history: ReadyHistory::default(),
            is_unfinished: false,
            pods: Vec::new(),
        }
    }

    /// Returns the active pods, oldest first.
    pub fn active_pods(&self, store: &PodStore) -> Vec<PodId> {
        let pods = self.pods.iter().copied();
        pods.filter(|pod| store.active(*pod).is_some()).collect()
    }

    fn record_progress(&mut self, now: Moment) {
        self.last_progress = now;
        self.available_at_last_progress = self.available;
    }
}

pub(crate) struct OwnerStore {
    states: Vec<OwnerState>,
    /// The notices that each kind of controller has yet to take.
    inboxes: [Vec<(OwnerId, Notice)>; ControllerKind::COUNT],
    /// The DaemonSets that have been applied.
    daemon_sets: BTreeSet<OwnerId>,
    /// The owners that lack pods or are rolling out.
    unfinished: BTreeSet<OwnerId>,
}

impl OwnerStore {
    pub(super) fn new(owners: &[Owner]) -> Self {
        Self {
            states: owners.iter().map(OwnerState::new).collect(),
            inboxes: Default::default(),
            daemon_sets: BTreeSet::new(),
            unfinished: BTreeSet::new(),
        }
    }

    #[inline]
    pub fn get(&self, owner: OwnerId) -> &OwnerState {
        &self.states[owner.index()]
    }

    pub fn iter(&self) -> impl Iterator<Item = (OwnerId, &OwnerState)> {
        let states = self.states.iter().enumerate();
        states.map(|(index, state)| (OwnerId::new(index), state))
    }

    /// Returns the owners in these groups that lack pods or are rolling out.
    pub fn unfinished_in(&self, groups: &[GroupId]) -> impl Iterator<Item = &OwnerState> {
        let states = self.unfinished.iter().map(|owner| self.get(*owner));
        states.filter(|state| groups.contains(&state.owner.group))
    }

    #[inline]
    pub fn has_notices(&self) -> bool {
        !self.states.is_empty() && self.inboxes.iter().any(|inbox| !inbox.is_empty())
    }

    /// Moves a kind of controller's notices into `notices`, which must be empty.
    pub fn take_notices(&mut self, kind: ControllerKind, notices: &mut Vec<(OwnerId, Notice)>) {
        std::mem::swap(&mut self.inboxes[kind as usize], notices);
    }

    pub fn set_replicas(&mut self, owner: OwnerId, replicas: u32, now: Moment) {
        self.states[owner.index()].replicas = replicas;
        self.refresh(owner, now);
    }

    pub fn set_rolling_out(&mut self, owner: OwnerId, is_rolling_out: bool, now: Moment) {
        self.states[owner.index()].is_rolling_out = is_rolling_out;
        self.refresh(owner, now);
    }

    pub fn mark_failed(&mut self, owner: OwnerId) {
        self.states[owner.index()].has_failed = true;
    }

    /// Returns what the owner has planned, to add to it or to cancel it.
    pub fn busy_mut(&mut self, owner: OwnerId) -> &mut Planned {
        &mut self.states[owner.index()].busy
    }

    pub(super) fn apply(
        &mut self,
        owner: OwnerId,
        group: GroupId,
        desired: &Arc<Desired>,
        now: Moment,
    ) {
        let state = &mut self.states[owner.index()];
        // A `create` step may take over the owner from a snapshot or a `pods` step.
        state.owner.group = group;
        state.replicas = desired.replicas.unwrap_or(state.replicas);
        state.min_ready = desired.spec.min_ready();
        state.is_rolling_out |=
            desired.outdates_pods && desired.strategy.r#type != UpdateKind::OnDelete;
        state.record_progress(now);
        if state.controller == ControllerKind::DaemonSet {
            self.daemon_sets.insert(owner);
        }
        self.notify(owner, Notice::Applied(desired.clone()));
        self.refresh(owner, now);
    }

    /// Keeps the owners of a group from wanting more pods than they have.
    pub fn stop(&mut self, group: GroupId, now: Moment) {
        for index in 0..self.states.len() {
            let state = &self.states[index];
            if state.owner.group == group {
                let owner = OwnerId::new(index);
                self.set_replicas(owner, state.active, now);
                self.notify(owner, Notice::Stopped);
            }
        }
    }

    pub(super) fn note_node(&mut self, node: NodeId) {
        let inbox = &mut self.inboxes[ControllerKind::DaemonSet as usize];
        inbox.extend(
            self.daemon_sets
                .iter()
                .map(|owner| (*owner, Notice::NodeChanged(node))),
        );
    }

    /// Counts a new pod. One that a step creates, and not the owner, scales the owner up.
    pub(super) fn add_pod(
        &mut self,
        owner: OwnerId,
        pod: PodId,
        scales_up: bool,
        store: &PodStore,
        now: Moment,
    ) {
        let state = &mut self.states[owner.index()];
        state.active += 1;
        state.pods.push(pod);
        if state.pods.len() > (state.active + state.terminating) as usize * 2 + PRUNING_MARGIN {
            state.pods.retain(|member| store.get(*member).is_some());
        }
        if scales_up {
            state.replicas += 1;
            if state.controller != ControllerKind::ReplicaSet
                && let Some(known) = store.get(pod)
            {
                self.notify(owner, Notice::Added(pod, known.instance.clone()));
            }
        }
        self.refresh(owner, now);
    }

    pub(super) fn end_pod(
        &mut self,
        owner: OwnerId,
        pod: PodId,
        cause: EndCause,
        replica: Replica,
        now: Moment,
    ) {
        let state = &mut self.states[owner.index()];
        state.active -= 1;
        state.terminating += 1;
        state.finished += u64::from(cause == EndCause::Finished);
        state.disrupted += u64::from(cause.is_disruption());
        if cause.scales_down() || (cause.is_disruption() && !state.owner.is_real()) {
            state.replicas = state.replicas.saturating_sub(1);
        }
        if cause == EndCause::DeletedByOwner {
            state.record_progress(now);
            // The pod is still counted as available, if it was.
            state.available_at_last_progress = state.available.saturating_sub(1);
        }
        self.notify(owner, Notice::Ended(pod, cause, replica));
        self.refresh(owner, now);
    }

    pub(super) fn remove_pod(&mut self, owner: OwnerId, pod: PodId) {
        self.states[owner.index()].terminating -= 1;
        self.notify(owner, Notice::Gone(pod));
    }

    pub(super) fn change_readiness(
        &mut self,
        owner: OwnerId,
        pod: PodId,
        (from, to): (Readiness, Readiness),
        now: Moment,
    ) {
        let state = &mut self.states[owner.index()];
        if from == Readiness::NotReady {
            state.ready += 1;
        } else if to == Readiness::NotReady {
            state.ready -= 1;
            state.history.note_drop(state.ready, state.replicas, now);
        }
        if to == Readiness::Available {
            state.available += 1;
        } else if from == Readiness::Available {
            state.available -= 1;
        }
        if state.available > state.available_at_last_progress {
            state.record_progress(now);
        }
        // A ReplicaSet or a Job does nothing about its pods' readiness, except in a rollout.
        if state.is_rolling_out || state.controller == ControllerKind::StatefulSet {
            self.notify(owner, Notice::AvailabilityChanged(pod));
        }
        self.refresh(owner, now);
    }

    fn notify(&mut self, owner: OwnerId, notice: Notice) {
        let controller = self.get(owner).controller;
        self.inboxes[controller as usize].push((owner, notice));
    }

    /// Updates what follows from an owner's counts.
    #[inline]
    fn refresh(&mut self, owner: OwnerId, now: Moment) {
        let state = &mut self.states[owner.index()];
        state.history.note_counts(state.ready, state.replicas, now);
        let is_unfinished = state.replicas > state.active || state.is_rolling_out;
        if is_unfinished != state.is_unfinished {
            state.is_unfinished = is_unfinished;
            if is_unfinished {
                self.unfinished.insert(owner);
            } else {
                self.unfinished.remove(&owner);
            }
        }
    }
}
