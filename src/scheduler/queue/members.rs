//! What the queue does only for the members of pod groups.

use super::{PendingPod, Queue, QueueState};
use crate::base::{Moment, PodId, Span};

impl PendingPod {
    /// Whether a pod that is due for a retry may leave the unschedulable pool. If not, it is gated.
    pub fn passes_group_gate(&mut self, is_held: bool) -> bool {
        self.is_gated_by_group = is_held;
        !is_held
    }

    /// Counts failures like the last one, which were not carried out and would have taken `length`.
    pub fn note_skipped_failures(&mut self, times: u64, length: Span) {
        let count = if self.consecutive_errors > 0 {
            &mut self.consecutive_errors
        } else {
            &mut self.unschedulable_count
        };
        *count = count.saturating_add(times.try_into().unwrap_or(u16::MAX));
        self.released = self.since.max(self.released) + length;
    }
}

impl Queue {
    /// Lets a member that has just been rejected back off, unless it is held or is preempting.
    pub fn retry_member(&mut self, pod: PodId, is_held: bool, now: Moment) {
        let Some(pending) = self.pods.get_mut(pod) else {
            return;
        };
        if pending.state == QueueState::Unschedulable {
            if !pending.passes_group_gate(is_held) || !pending.passes_preemption_gate() {
                return;
            }
            self.remove_from_unschedulable(pod);
            self.requeue(pod, now);
        }
        self.retried_in_vain.insert(pod);
    }

    pub fn is_retried_in_vain(&self, pod: PodId) -> bool {
        self.retried_in_vain.contains(&pod)
    }

    /// Counts the members that were retried in vain as requeued, since a change may help them.
    #[inline]
    pub fn note_change_for_members(&mut self) {
        if !self.retried_in_vain.is_empty() {
            self.changes_during_retries += 1;
            self.requeued.extend(self.retried_in_vain.drain(..));
        }
    }

    pub fn changes_during_retries(&self) -> u64 {
        self.changes_during_retries
    }

    /// Whether an idle scheduler would take the pod before its backoff is over.
    pub fn may_be_popped_early(&self, pod: PodId) -> bool {
        self.pops_from_backoff
            && self.pods.get(pod).is_some_and(|pending| {
                pending.state == QueueState::Backoff && !pending.unschedulable_plugins.is_empty()
            })
    }

    /// Yields the pods that are active or back off, some of them more than once.
    pub fn awaiting_turn(&self) -> impl Iterator<Item = PodId> {
        let backing_off = self.backoff.iter().chain(self.error_backoff.iter());
        let keys = self.active.iter().chain(backing_off.map(|(_, key)| key));
        keys.map(|key| key.pod)
            .filter(|pod| self.pods.get(*pod).is_some_and(PendingPod::awaits_turn))
    }
}
