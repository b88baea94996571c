//! The scheduling queue, which holds every pending pod in one of the states of [`QueueState`].
//!
//! A pod that changes state is not removed from the active or backoff queue. Its entry there goes
//! stale instead, and is skipped when it reaches the front.

mod flush;
mod flush_times;
mod members;
mod min_queue;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub(crate) use self::flush_times::RETRY_PERIOD;
use self::min_queue::MinQueue;
use super::cluster::Pod;
use super::framework::PluginSet;
use super::rules::Rules;
use crate::base::{Moment, NodeId, PodId, PodTable, Span};

/// Backoff stops doubling here, so that the shift cannot overflow.
const MAX_BACKOFF_DOUBLINGS: u16 = 40;

/// The part of the queue that a pending pod is in. This is finer than its `PodPhase`: a pod that is
/// `Retrying` there may be `Queued`, in `Backoff` or `InFlight` here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum QueueState {
    /// A PreEnqueue plugin holds the pod back, or no profile schedules it.
    Gated,
    /// The pod waits for its turn in the active queue.
    Queued,
    /// The pod has been requeued, and waits for its backoff to end.
    Backoff,
    /// The pod was rejected, and waits for a cluster event that may help it.
    Unschedulable,
    /// The pod is being scheduled or bound.
    InFlight,
}

/// A pod in the queue, as upstream's `QueuedPodInfo`.
pub(super) struct PendingPod {
    pub pod: Pod,
    pub state: QueueState,
    pub nominated: Option<NodeId>,
    /// The pod's victims have yet to be deleted. Until then no event requeues it.
    pub is_preempting: bool,
    /// An event would have requeued the pod while it was preempting. From then on it takes notice
    /// only of pods that leave and of its own updates, and the flush passes it over.
    pub is_gated_by_preemption: bool,
    /// An event would have requeued the pod while its gang was incomplete.
    pub is_gated_by_group: bool,
    /// When the pod was first queued, or last failed.
    pub since: Moment,
    /// When the pod's last gate was lifted.
    pub released: Moment,
    /// A number that is new each time the pod is added or fails. It breaks ties in time, and tells
    /// the pod's current queue entry from stale ones.
    sequence: u64,
    /// The plugins that rejected the pod in its last attempt. It is empty after an error.
    unschedulable_plugins: PluginSet,
    unschedulable_count: u16,
    consecutive_errors: u16,
}

/// A pod's place in the order of PrioritySort. The lowest key goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    priority: Reverse<i32>,
    since: Moment,
    sequence: u64,
    pod: PodId,
}

impl PendingPod {
    fn key(&self) -> QueueKey {
        QueueKey {
            priority: Reverse(self.pod.spec.priority),
            since: self.since,
            sequence: self.sequence,
            pod: self.pod.id,
        }
    }

    /// Whether the pod will be tried without any further event.
    pub fn awaits_turn(&self) -> bool {
        matches!(self.state, QueueState::Queued | QueueState::Backoff)
    }

    /// Whether a pod that an event has helped may leave the unschedulable pool. If not, it is
    /// gated.
    fn passes_preemption_gate(&mut self) -> bool {
        self.is_gated_by_preemption |= self.is_preempting;
        !self.is_preempting
    }

    fn unschedulable_key(&self) -> (usize, PluginSet) {
        (self.pod.spec.profile_index(), self.unschedulable_plugins)
    }
}

pub(super) struct Queue {
    pods: PodTable<PendingPod>,
    active: MinQueue<QueueKey>,
    /// The pods that back off after a rejection, ordered by the end of their backoff.
    backoff: MinQueue<(Moment, QueueKey)>,
    /// The pods that back off after an error. An idle scheduler does not take these early.
    error_backoff: MinQueue<(Moment, QueueKey)>,
    /// The unschedulable pods, grouped by profile and by the plugins that rejected them, so that an
    /// event can skip whole groups.
    unschedulable: BTreeMap<(usize, PluginSet), IndexSet<PodId, FxBuildHasher>>,
    next_flush: Moment,
    last_sequence: u64,
    initial_backoff: Span,
    max_backoff: Span,
    /// An idle scheduler tries a pod that is still backing off.
    pops_from_backoff: bool,
    /// The pods that the flush requeued, with no reason to expect another outcome.
    flushed: Vec<PodId>,
    /// The members of pod groups that are tried over and over, with no reason to expect another
    /// outcome.
    retried_in_vain: IndexSet<PodId, FxBuildHasher>,
    /// How often something has happened while there were such members.
    changes_during_retries: u64,
    /// The pods that an event has given another chance. The scheduler's caller drains this.
    pub requeued: Vec<PodId>,
}

impl Queue {
    pub fn new(initial_backoff: Span, max_backoff: Span, rules: Rules) -> Self {
        Self {
            pods: PodTable::default(),
            active: MinQueue::new(),
            backoff: MinQueue::new(),
            error_backoff: MinQueue::new(),
            unschedulable: BTreeMap::new(),
            next_flush: Moment::START,
            last_sequence: 0,
            initial_backoff,
            max_backoff,
            pops_from_backoff: rules.pops_from_backoff,
            flushed: Vec::new(),
            retried_in_vain: IndexSet::default(),
            changes_during_retries: 0,
            requeued: Vec::new(),
        }
    }

    pub fn get(&self, pod: PodId) -> Option<&PendingPod> {
        self.pods.get(pod)
    }

    pub fn get_mut(&mut self, pod: PodId) -> Option<&mut PendingPod> {
        self.pods.get_mut(pod)
    }

    /// Adds a new pod. One that is held back waits as `Gated`, and any other is `Queued`.
    #[inline]
    pub fn add(&mut self, pod: Pod, is_held: bool, now: Moment) {
        let state = if is_held {
            QueueState::Gated
        } else {
            QueueState::Queued
        };
        self.last_sequence += 1;
        let pending = PendingPod {
            pod,
            state,
            nominated: None,
            is_preempting: false,
            is_gated_by_preemption: false,
            is_gated_by_group: false,
            since: now,
            released: now,
            sequence: self.last_sequence,
            unschedulable_plugins: PluginSet::default(),
            unschedulable_count: 0,
            consecutive_errors: 0,
        };
        if state == QueueState::Queued {
            self.active.push(pending.key());
        }
        self.pods.insert(pending.pod.id, pending);
    }

    #[inline]
    pub fn remove(&mut self, pod: PodId) -> Option<PendingPod> {
        self.remove_from_unschedulable(pod);
        self.pods.remove(pod)
    }

    /// Takes a pod out of its group of unschedulable pods. Returns whether it was unschedulable.
    fn remove_from_unschedulable(&mut self, pod: PodId) -> bool {
        let key = match self.pods.get(pod) {
            Some(pending) if pending.state == QueueState::Unschedulable => {
                pending.unschedulable_key()
            }
            _ => return false,
        };
        if let Some(members) = self.unschedulable.get_mut(&key) {
            members.swap_remove(&pod);
            if members.is_empty() {
                self.unschedulable.remove(&key);
            }
        }
        true
    }

    /// Makes a gated pod active. It keeps the place in the order that it got when it was added.
    pub fn release(&mut self, pod: PodId, now: Moment) {
        self.activate(pod);
        if let Some(pending) = self.pods.get_mut(pod) {
            pending.released = now;
        }
    }

    /// Makes a gated, unschedulable or backing-off pod active at once.
    pub fn activate(&mut self, pod: PodId) {
        if self.remove_from_unschedulable(pod) {
            self.requeued.push(pod);
        }
        if let Some(pending) = self.pods.get_mut(pod)
            && !matches!(pending.state, QueueState::Queued | QueueState::InFlight)
        {
            pending.state = QueueState::Queued;
            self.active.push(pending.key());
        }
    }

    /// Takes the next pod to try: the first active one, or else the first that is backing off.
    pub fn pop(&mut self) -> Option<&PendingPod> {
        loop {
            let (key, state) = match self.active.pop() {
                Some(key) => (key, QueueState::Queued),
                None if self.pops_from_backoff => (self.backoff.pop()?.1, QueueState::Backoff),
                None => return None,
            };
            self.pods.look_ahead(key.pod);
            self.active.prefetch_upcoming();
            if self.advance(key, state, QueueState::InFlight) {
                return self.pods.get(key.pod);
            }
        }
    }

    /// Takes a pod out of turn, as when following a real scheduler's order.
    pub fn take(&mut self, pod: PodId) -> Option<&PendingPod> {
        self.remove_from_unschedulable(pod);
        let pending = self.pods.get_mut(pod)?;
        pending.state = QueueState::InFlight;
        Some(pending)
    }

    /// Moves the pod of a queue entry from one state to another. Returns false if the entry is
    /// stale.
    fn advance(&mut self, key: QueueKey, from: QueueState, to: QueueState) -> bool {
        match self.pods.get_mut(key.pod) {
            Some(pending) if pending.sequence == key.sequence && pending.state == from => {
                pending.state = to;
                true
            }
            _ => false,
        }
    }

    /// Puts back a pod whose attempt ends at `ended`. If no plugin rejected the pod, the attempt
    /// was an error, and the pod backs off without waiting for an event.
    pub fn fail(&mut self, pod: PodId, unschedulable_plugins: PluginSet, ended: Moment) {
        let Some(pending) = self.pods.get_mut(pod) else {
            return;
        };
        self.last_sequence += 1;
        pending.since = ended;
        pending.sequence = self.last_sequence;
        pending.unschedulable_plugins = unschedulable_plugins;
        pending.is_gated_by_preemption = false;
        pending.is_gated_by_group = false;
        if unschedulable_plugins.is_empty() {
            pending.consecutive_errors = pending.consecutive_errors.saturating_add(1);
            self.requeue(pod, ended);
            return;
        }
        pending.consecutive_errors = 0;
        pending.unschedulable_count = pending.unschedulable_count.saturating_add(1);
        pending.state = QueueState::Unschedulable;
        if self.unschedulable.is_empty() {
            // No earlier flush could find a pod to requeue.
            self.next_flush = flush_times::first_flush_for(ended);
        }
        self.unschedulable
            .entry(pending.unschedulable_key())
            .or_default()
            .insert(pod);
    }

    /// Moves a pod to a backoff queue, or to the active queue if its backoff is over. As upstream,
    /// it compares whole seconds if pods may be taken from backoff early.
    fn requeue(&mut self, pod: PodId, now: Moment) {
        let Some(pending) = self.pods.get_mut(pod) else {
            return;
        };
        let failures = if pending.consecutive_errors > 0 {
            pending.consecutive_errors
        } else {
            pending.unschedulable_count
        };
        let doublings = failures.saturating_sub(1).min(MAX_BACKOFF_DOUBLINGS);
        let delay = self
            .initial_backoff
            .times(1 << doublings)
            .min(self.max_backoff);
        let rounded = |time: Moment| {
            if self.pops_from_backoff {
                time.floor(Span::SECOND)
            } else {
                time
            }
        };
        let expiry = rounded(pending.since + delay);
        if expiry < rounded(now) {
            pending.state = QueueState::Queued;
            self.active.push(pending.key());
        } else {
            pending.state = QueueState::Backoff;
            let heap = if pending.unschedulable_plugins.is_empty() {
                &mut self.error_backoff
            } else {
                &mut self.backoff
            };
            heap.push((expiry, pending.key()));
        }
    }

    /// Takes note of an update to a pod's own status. That requeues it if an extender rejected it,
    /// because an extender is asked again after any change.
    pub fn note_status_update(&mut self, pod: PodId, now: Moment) {
        let pending = self.pods.get(pod);
        let plugins = pending.map(|pending| pending.unschedulable_plugins);
        if plugins.is_some_and(|plugins| plugins.intersects(PluginSet::EXTENDERS)) {
            self.retry_after_backoff(pod, now);
        }
    }

    /// Requeues a pod if it is unschedulable, as an event that helps it would.
    pub fn retry_after_backoff(&mut self, pod: PodId, now: Moment) {
        if let Some(pending) = self.pods.get_mut(pod)
            && pending.state == QueueState::Unschedulable
            && pending.passes_preemption_gate()
        {
            self.remove_from_unschedulable(pod);
            self.requeued.push(pod);
            self.requeue(pod, now);
        }
    }

    pub fn has_unschedulable(&self) -> bool {
        !self.unschedulable.is_empty()
    }

    /// Requeues the unschedulable pods that `should_requeue` picks. It is asked only about the
    /// groups whose profile and rejecting plugins pass `may_care`.
    pub fn requeue_unschedulable(
        &mut self,
        now: Moment,
        may_care: impl Fn(usize, PluginSet) -> bool,
        mut should_requeue: impl FnMut(&mut PendingPod, PluginSet) -> bool,
    ) {
        let first_new = self.requeued.len();
        self.unschedulable
            .retain(|&(profile, unschedulable_plugins), members| {
                if may_care(profile, unschedulable_plugins) {
                    members.retain(|pod| {
                        let Some(pending) = self.pods.get_mut(*pod) else {
                            return true;
                        };
                        let is_helped = should_requeue(pending, unschedulable_plugins);
                        let leaves = is_helped && pending.passes_preemption_gate();
                        if leaves {
                            self.requeued.push(*pod);
                        }
                        !leaves
                    });
                }
                !members.is_empty()
            });
        for index in first_new..self.requeued.len() {
            self.requeue(self.requeued[index], now);
        }
    }

    /// Counts the flushed pods that still await their turn as requeued, since the event may help
    /// them after all.
    pub fn note_cluster_event(&mut self) {
        if !self.flushed.is_empty() {
            self.forget_flushed_that_were_tried();
            self.requeued.append(&mut self.flushed);
        }
        self.note_change_for_members();
    }

    /// Returns when [`Self::tick`] next has something to do.
    #[inline]
    pub fn next_tick(&self) -> Moment {
        if self.backoff.is_empty() && self.error_backoff.is_empty() && self.unschedulable.is_empty()
        {
            return Moment::NEVER;
        }
        let expiry = |heap: &MinQueue<(Moment, QueueKey)>| {
            heap.peek().map_or(Moment::NEVER, |(expiry, _)| expiry)
        };
        let first_expiry = expiry(&self.backoff).min(expiry(&self.error_backoff));
        (first_expiry.floor(Span::SECOND) + Span::SECOND).min(self.next_flush())
    }

    /// Ends the backoffs that are over, and flushes the pods that have been unschedulable too long,
    /// except those for which `is_held_by_group` is true.
    pub fn tick(&mut self, now: Moment, is_held_by_group: impl Fn(&Pod) -> bool) {
        let pop_expired = |heap: &mut MinQueue<(Moment, QueueKey)>| {
            let (expiry, _) = heap.peek()?;
            if expiry < now.floor(Span::SECOND) {
                heap.pop()
            } else {
                None
            }
        };
        while let Some((_, key)) =
            pop_expired(&mut self.backoff).or_else(|| pop_expired(&mut self.error_backoff))
        {
            if self.advance(key, QueueState::Backoff, QueueState::Queued) {
                self.active.push(key);
            }
        }
        if now >= self.next_flush {
            self.flush(now, is_held_by_group);
        }
    }
}
