//! Builds a run's timeline: binds, failed attempts, pending pods and latency in equal intervals.

use indexmap::IndexMap;

use super::intervals::Intervals;
use crate::base::{Moment, RepeatedAttempts, Span};
use crate::results::Timeline;

#[derive(Clone, Copy, Default)]
struct Interval {
    binds: u64,
    failed_attempts: u64,
    extender_errors: u64,
    max_pending: u64,
    /// The sum of the latencies of the binds, in seconds.
    total_latency: f64,
    longest_latency: Span,
}

impl Interval {
    fn merged([first, second]: &[Self; 2]) -> Self {
        Self {
            binds: first.binds + second.binds,
            failed_attempts: first.failed_attempts + second.failed_attempts,
            extender_errors: first.extender_errors + second.extender_errors,
            max_pending: first.max_pending.max(second.max_pending),
            total_latency: first.total_latency + second.total_latency,
            longest_latency: first.longest_latency.max(second.longest_latency),
        }
    }
}

#[derive(Default)]
pub(super) struct TimelineBuilder {
    intervals: Intervals<Interval>,
    current: Interval,
    /// The pods that are without a node right now.
    pending: u64,
}

impl TimelineBuilder {
    /// Advances to the interval that holds `now`, and returns it.
    #[inline]
    fn interval_at(&mut self, now: Moment) -> &mut Interval {
        while now > self.intervals.current_ends {
            self.next_interval();
        }
        &mut self.current
    }

    fn next_interval(&mut self) {
        self.intervals.push(self.current, Interval::merged);
        self.current = Interval {
            max_pending: self.pending,
            ..Interval::default()
        };
    }

    pub fn note_created(&mut self, now: Moment) {
        let pending = self.pending + 1;
        let interval = self.interval_at(now);
        interval.max_pending = interval.max_pending.max(pending);
        self.pending = pending;
    }

    pub fn note_bound(&mut self, now: Moment, latency: Span) {
        let interval = self.interval_at(now);
        interval.binds += 1;
        interval.total_latency += latency.seconds();
        interval.longest_latency = interval.longest_latency.max(latency);
        self.pending -= 1;
    }

    /// Notes that a pod was deleted before it was bound.
    pub fn note_withdrawn(&mut self, now: Moment) {
        self.interval_at(now);
        self.pending -= 1;
    }

    pub fn note_failed_attempt(&mut self, now: Moment) {
        self.interval_at(now).failed_attempts += 1;
    }

    pub fn note_extender_error(&mut self, now: Moment) {
        self.interval_at(now).extender_errors += 1;
    }

    /// Notes failed attempts of which the last ended no later than `now`.
    pub fn note_repeated(&mut self, repeated: &RepeatedAttempts, now: Moment) {
        let mut counted = 0;
        self.interval_at(repeated.since);
        while self.intervals.current_ends < now {
            let so_far = repeated.ended_by(self.intervals.current_ends);
            self.current.failed_attempts += so_far - counted;
            counted = so_far;
            self.next_interval();
        }
        self.current.failed_attempts += repeated.ended_by(now) - counted;
    }

    pub fn finish(mut self, ended: Moment) -> Timeline {
        let last = *self.interval_at(ended);
        let mut all = self.intervals.done;
        all.push(last);
        let column = |value: fn(&Interval) -> u64| all.iter().map(value).collect();
        let latency_column = |value: fn(&Interval) -> f64| {
            let if_any_bind = |interval: &Interval| (interval.binds > 0).then(|| value(interval));
            all.iter().map(if_any_bind).collect()
        };
        let has_extender_errors = all.iter().any(|interval| interval.extender_errors > 0);
        Timeline {
            extender_errors: if has_extender_errors {
                column(|interval| interval.extender_errors)
            } else {
                Vec::new()
            },
            interval: self.intervals.length.seconds(),
            binds: column(|interval| interval.binds),
            failed_attempts: column(|interval| interval.failed_attempts),
            pending: column(|interval| interval.max_pending),
            latency_mean: latency_column(|interval| interval.total_latency / interval.binds as f64),
            latency_max: latency_column(|interval| interval.longest_latency.seconds()),
            usage: IndexMap::new(),
        }
    }
}
