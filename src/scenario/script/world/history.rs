//! Follows how many of an owner's pods are ready, and whether a disruption budget is kept, over a
//! whole run. The time in which pods first come up does not count against either.

use crate::base::{Moment, Span};

/// What has happened to the ready pods of one owner.
#[derive(Default)]
pub(crate) struct ReadyHistory {
    /// The fewest pods that were left ready just after one of them stopped being so.
    pub fewest: Option<u32>,
    /// Whether the owner has lost its last ready pod while it wanted one.
    pub went_down: bool,
    longest_recovery: Span,
    recovery: Option<Recovery>,
}

/// A time in which an owner has fewer ready pods than it had, and than it wants.
#[derive(Clone, Copy)]
struct Recovery {
    since: Moment,
    ready_before: u32,
}

impl ReadyHistory {
    /// Records that a pod is no longer ready, which leaves `ready` of the wanted `replicas`.
    pub(super) fn note_drop(&mut self, ready: u32, replicas: u32, now: Moment) {
        self.fewest = Some(self.fewest.map_or(ready, |fewest| fewest.min(ready)));
        if ready < replicas {
            self.went_down |= ready == 0;
            self.recovery.get_or_insert(Recovery {
                since: now,
                ready_before: ready + 1,
            });
        }
    }

    /// Ends the recovery that is under way, if the owner has its pods back.
    #[inline]
    pub(super) fn note_counts(&mut self, ready: u32, replicas: u32, now: Moment) {
        if let Some(recovery) = self.recovery
            && ready >= recovery.ready_before.min(replicas)
        {
            self.longest_recovery = self.longest_recovery(now);
            self.recovery = None;
        }
    }

    pub fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    /// Returns the longest recovery. One that is under way counts up to `now`.
    pub fn longest_recovery(&self, now: Moment) -> Span {
        let current = self
            .recovery
            .map_or(Span::ZERO, |recovery| now - recovery.since);
        self.longest_recovery.max(current)
    }
}

/// The time for which a disruption budget has had fewer ready pods than it asks for.
#[derive(Default)]
pub(crate) struct BudgetHistory {
    earlier_time: Span,
    below_since: Option<Moment>,
    /// When the budget first lost a ready pod since `below_since`. Until then its pods are only
    /// coming up.
    dropped_at: Option<Moment>,
}

impl BudgetHistory {
    pub(super) fn note(&mut self, is_below: bool, has_lost_pod: bool, now: Moment) {
        if is_below {
            self.below_since.get_or_insert(now);
            if has_lost_pod {
                self.dropped_at.get_or_insert(now);
            }
            return;
        }
        self.below_since = None;
        if let Some(dropped_at) = self.dropped_at.take() {
            self.earlier_time += now - dropped_at;
        }
    }

    pub fn is_below(&self) -> bool {
        self.below_since.is_some()
    }

    /// Returns the time below the budget up to the run's end. Pods that never came up count too.
    pub fn time_below(&self, end: Moment) -> Span {
        let since = self.dropped_at.or(self.below_since);
        self.earlier_time + since.map_or(Span::ZERO, |since| end - since)
    }
}
