//! Builds a run's timeline: binds, failed attempts, pending pods and latency in equal intervals.
//! The intervals grow with the run, so the timeline's size is bounded.

use crate::base::{Moment, Span};
use crate::results::Timeline;

/// When a run reaches this many intervals, neighbouring intervals are merged in pairs.
const MAX_INTERVALS: usize = 240;
/// Intervals start at 1/128 of a second, so that doubling it reaches a quarter, a half and a whole
/// second.
const FIRST_INTERVAL_LENGTH: Span = Span::from_nanos(7_812_500);

#[derive(Clone, Copy, Default)]
struct Interval {
    binds: u64,
    failed_attempts: u64,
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
            max_pending: first.max_pending.max(second.max_pending),
            total_latency: first.total_latency + second.total_latency,
            longest_latency: first.longest_latency.max(second.longest_latency),
        }
    }
}

pub(super) struct TimelineBuilder {
    interval_length: Span,
    done: Vec<Interval>,
    current: Interval,
    current_ends: Moment,
    /// The pods that are without a node right now.
    pending: u64,
}

impl Default for TimelineBuilder {
    fn default() -> Self {
        Self {
            interval_length: FIRST_INTERVAL_LENGTH,
            done: Vec::new(),
            current: Interval::default(),
            current_ends: Moment::START + FIRST_INTERVAL_LENGTH,
            pending: 0,
        }
    }
}

impl TimelineBuilder {
    /// Advances to the interval that holds `now`, and returns it.
    #[inline]
    fn interval_at(&mut self, now: Moment) -> &mut Interval {
        while now > self.current_ends {
            self.next_interval();
        }
        &mut self.current
    }

    fn next_interval(&mut self) {
        self.done.push(self.current);
        self.current = Interval {
            max_pending: self.pending,
            ..Interval::default()
        };
        if self.done.len() == MAX_INTERVALS {
            let (pairs, _) = self.done.as_chunks();
            self.done = pairs.iter().map(Interval::merged).collect();
            self.interval_length = self.interval_length.times(2);
        }
        self.current_ends = self.current_ends + self.interval_length;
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

    pub fn finish(mut self, ended: Moment) -> Timeline {
        let last = *self.interval_at(ended);
        self.done.push(last);
        let column = |value: fn(&Interval) -> u64| self.done.iter().map(value).collect();
        let latency_column = |value: fn(&Interval) -> f64| {
            let if_any_bind = |interval: &Interval| (interval.binds > 0).then(|| value(interval));
            self.done.iter().map(if_any_bind).collect()
        };
        Timeline {
            interval: self.interval_length.seconds(),
            binds: column(|interval| interval.binds),
            failed_attempts: column(|interval| interval.failed_attempts),
            pending: column(|interval| interval.max_pending),
            latency_mean: latency_column(|interval| interval.total_latency / interval.binds as f64),
            latency_max: latency_column(|interval| interval.longest_latency.seconds()),
        }
    }
}
