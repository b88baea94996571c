//! Measures `throughput.whileBacklogged`: the binds in the time in which at least one pod was
//! waiting for the scheduler, divided by that time.

use crate::base::{Moment, Span};

/// How many periods are kept while no pod waits. A real cluster can show a pod late, and that pod's
/// wait then reaches back into them.
const RECENT_PERIODS: usize = 256;

/// How a pod's wait ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitEnd {
    /// The pod was bound. Both the wait and the bind count.
    Bound,
    /// The pod was deleted or got a node reserved, or the run ended. The wait counts, but there is
    /// no bind.
    CutShort,
    /// The pod was rejected without a nomination. The wait does not count, because a pod that fits
    /// nowhere says nothing about the scheduler's capacity.
    Rejected,
}

/// The union of the waits of a set of pods, and how many of those pods were bound.
///
/// A wait is added only when it ends, because until then it is not known whether it counts.
#[derive(Default)]
pub(super) struct Backlog {
    waiting_pods: u64,
    binds: u64,
    /// When pods were bound that had been rejected before. Such a bind counts only if it falls
    /// within a wait that counts, which is not known until that wait ends.
    retried_binds: Vec<Moment>,
    /// The start and end of each period in which some pod waited. They are disjoint and in order.
    periods: Vec<(Moment, Moment)>,
    /// The total length of earlier periods, which no later wait can overlap.
    earlier_time: Span,
}

impl Backlog {
    /// Starts a pod's wait.
    pub fn join(&mut self) {
        self.waiting_pods += 1;
    }

    pub fn has_waiting_pods(&self) -> bool {
        self.waiting_pods > 0
    }

    /// Records the bind of a pod whose own wait ended with a rejection. The scheduler spent time on
    /// it, for which the pods that wait now had to wait longer.
    pub fn note_retried_bind(&mut self, now: Moment) {
        if self.has_waiting_pods() {
            self.retried_binds.push(now);
        }
    }

    /// Records the bind of a pod whose wait has counted, and ended when it got a node reserved.
    pub fn note_reserved_bind(&mut self) {
        self.binds += 1;
    }

    /// Ends a wait that lasted from `since` until `now`.
    pub fn leave(&mut self, mut since: Moment, now: Moment, wait_end: WaitEnd) {
        self.waiting_pods -= 1;
        match wait_end {
            WaitEnd::Bound => self.binds += 1,
            WaitEnd::CutShort => {}
            WaitEnd::Rejected => return,
        }
        while self.retried_binds.pop_if(|bound| *bound > since).is_some() {
            self.binds += 1;
        }
        // The wait absorbs the periods that it overlaps.
        while let Some((start, _)) = self.periods.pop_if(|(_, end)| *end >= since) {
            since = since.min(start);
        }
        if self.waiting_pods == 0 && self.periods.len() >= 2 * RECENT_PERIODS {
            let old_periods = self.periods.len() - RECENT_PERIODS;
            for (start, end) in self.periods.drain(..old_periods) {
                self.earlier_time += end - start;
            }
        }
        self.periods.push((since, now));
    }

    pub fn binds_per_second(&self) -> Option<f64> {
        let mut time = self.earlier_time;
        for &(start, end) in &self.periods {
            time += end - start;
        }
        per_second(self.binds, time)
    }
}

/// Returns the rate of binds, or `None` if there was no bind or no time passed.
pub(super) fn per_second(binds: u64, time: Span) -> Option<f64> {
    (binds > 0 && time > Span::ZERO).then(|| binds as f64 / time.seconds())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_is_reported_late_counts_no_time_twice() {
        let at = |seconds| Moment::START + Span::from_secs(seconds);
        let mut backlog = Backlog::default();
        for (since, until) in [(0, 2), (4, 6), (1, 12)] {
            backlog.join();
            backlog.leave(at(since), at(until), WaitEnd::Bound);
        }
        assert_eq!(backlog.binds_per_second(), Some(3.0 / 12.0));
    }

    #[test]
    fn a_retried_pod_counts_if_it_is_bound_during_a_wait_that_counts() {
        let at = |seconds| Moment::START + Span::from_secs(seconds);
        let mut backlog = Backlog::default();
        for (since, wait_end) in [(0, WaitEnd::Rejected), (10, WaitEnd::Bound)] {
            backlog.join();
            backlog.note_retried_bind(at(since + 1));
            backlog.leave(at(since), at(since + 4), wait_end);
            backlog.note_retried_bind(at(since + 5));
        }
        assert_eq!(backlog.binds_per_second(), Some(2.0 / 4.0));
    }
}
