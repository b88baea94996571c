//! Counts and latencies of measured pods. They are kept for each pod group in each measurement
//! window, so that they can be summed by group, by window or for the whole run.

use indexmap::IndexMap;

use super::backlog::{Backlog, per_second};
use super::samples::Samples;
use super::window::Window;
use crate::base::{AttemptTiming, GroupId, Moment, Span, WindowId};
use crate::results::{Latency, PodCounts, PodFigures, Throughput};

/// What became of the measured pods of one group in one window.
pub(super) struct Tally {
    pub window: WindowId,
    pub group: GroupId,
    /// `unscheduled` stays zero here, because [`figures`] derives it from the other counts.
    pub counts: PodCounts,
    last_bind: Moment,
    latency: Samples,
    queue_wait: Samples,
    attempt_latency: Samples,
}

impl Tally {
    pub fn new(window: WindowId, group: GroupId) -> Self {
        Self {
            window,
            group,
            counts: PodCounts::default(),
            last_bind: Moment::START,
            latency: Samples::default(),
            queue_wait: Samples::default(),
            attempt_latency: Samples::default(),
        }
    }

    pub fn note_attempts(&mut self, timing: AttemptTiming, count: u64) {
        self.queue_wait.record_many(timing.queue_wait, count);
        self.attempt_latency.record_many(timing.duration, count);
    }

    #[inline]
    pub fn note_bind(&mut self, now: Moment, latency: Span, timing: Option<AttemptTiming>) {
        self.counts.scheduled += 1;
        self.last_bind = now;
        self.latency.record(latency);
        if let Some(timing) = timing {
            self.note_attempts(timing, 1);
        }
    }
}

/// Sums up `tallies`. `windows` holds every window of the run, in the order of their ids.
pub(super) fn figures<'a>(
    tallies: impl Iterator<Item = &'a Tally>,
    windows: &[Window],
    backlog: &Backlog,
) -> PodFigures {
    let mut pods = PodCounts::default();
    let mut latency = Samples::default();
    let mut queue_wait = Samples::default();
    let mut attempt_latency = Samples::default();
    let mut time_to_last_bind = IndexMap::<WindowId, Span>::new();
    for tally in tallies {
        pods.created += tally.counts.created;
        pods.scheduled += tally.counts.scheduled;
        pods.deleted_before_bind += tally.counts.deleted_before_bind;
        latency.merge(&tally.latency);
        queue_wait.merge(&tally.queue_wait);
        attempt_latency.merge(&tally.attempt_latency);
        let opened = windows[tally.window.index()].opened.unwrap_or_default();
        let longest = time_to_last_bind.entry(tally.window).or_default();
        *longest = (tally.last_bind - opened).max(*longest);
    }
    pods.unscheduled = pods.created - pods.scheduled - pods.deleted_before_bind;
    let binding_time = time_to_last_bind
        .into_values()
        .fold(Span::ZERO, |sum, span| sum + span);
    PodFigures {
        pods,
        throughput: Throughput {
            overall: per_second(pods.scheduled, binding_time),
            while_backlogged: backlog.binds_per_second(),
        },
        latency: Latency {
            censored: pods.created - pods.scheduled,
            samples: latency.summary(),
        },
        queue_wait: queue_wait.summary(),
        attempt_latency: attempt_latency.summary(),
    }
}
