//! The periodic flush, which retries the pods that no event has helped for five minutes.

use super::flush_times::{FLUSH_PERIOD, MAX_TIME_UNSCHEDULABLE, RETRY_PERIOD};
use super::{PendingPod, Queue};
use crate::base::{Moment, PodId, Span};
use crate::scheduler::cluster::Pod;

impl PendingPod {
    /// Whether the pod has been unschedulable for so long that the next flush requeues it.
    pub fn is_due_for_flush(&self, now: Moment) -> bool {
        !self.is_gated_by_preemption && now - self.since > MAX_TIME_UNSCHEDULABLE
    }
}

impl Queue {
    pub fn next_flush(&self) -> Moment {
        if self.unschedulable.is_empty() {
            Moment::NEVER
        } else {
            self.next_flush
        }
    }

    /// Requeues the pods that have been unschedulable too long, except those for which
    /// `is_held_by_group` is true.
    pub(super) fn flush(&mut self, now: Moment, is_held_by_group: impl Fn(&Pod) -> bool) {
        self.next_flush = now.floor(FLUSH_PERIOD) + FLUSH_PERIOD;
        let earlier = self.requeued.len();
        self.requeue_unschedulable(
            now,
            |_, _| true,
            |pending, _| {
                pending.is_due_for_flush(now)
                    && pending.passes_group_gate(is_held_by_group(&pending.pod))
            },
        );
        self.forget_flushed_that_were_tried();
        self.flushed.extend(self.requeued.drain(earlier..));
    }

    pub(super) fn forget_flushed_that_were_tried(&mut self) {
        self.flushed
            .retain(|pod| self.pods.get(*pod).is_some_and(PendingPod::awaits_turn));
    }

    /// Returns how long ago each unschedulable pod was rejected. It returns `None` if a pod awaits
    /// its turn, or if a backoff could grow until it outlasts the wait for the flush.
    pub fn ages_while_idle(&self, now: Moment) -> Option<Vec<(PodId, Span)>> {
        if self.awaiting_turn().next().is_some()
            || self.max_backoff + FLUSH_PERIOD > MAX_TIME_UNSCHEDULABLE
        {
            return None;
        }
        let mut ages = Vec::new();
        for &pod in self.unschedulable.values().flatten() {
            ages.push((pod, now - self.pods.get(pod)?.since));
        }
        ages.sort_unstable();
        Some(ages)
    }

    /// Moves on by so many [`RETRY_PERIOD`]s, in each of which every unschedulable pod fails once.
    pub fn skip_retries(&mut self, times: u64) {
        let skipped = RETRY_PERIOD.times(times);
        let failures = times.try_into().unwrap_or(u16::MAX);
        for &pod in self.unschedulable.values().flatten() {
            if let Some(pending) = self.pods.get_mut(pod) {
                pending.since = pending.since + skipped;
                pending.unschedulable_count = pending.unschedulable_count.saturating_add(failures);
            }
        }
        self.next_flush = self.next_flush + skipped;
    }
}
