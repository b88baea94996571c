//! The wall times of a run's decisions, which `decision_timer` measures.

use std::time::Duration;

use crate::base::{Span, Stopwatch};
use crate::measure::Samples;

/// The wall times of one run's measured scheduling cycles.
#[derive(Default)]
pub(crate) struct DecisionTimes {
    pub samples: Samples,
    pub decisions: u64,
    pub total: Duration,
    pub plugins: Vec<PluginTime>,
}

/// The time that one of the user's plugins took within those cycles.
pub(crate) struct PluginTime {
    pub name: &'static str,
    /// How many separate stretches were timed.
    pub laps: u64,
    pub total: Duration,
    pub(super) stopwatch: Stopwatch,
}

impl DecisionTimes {
    #[inline(never)]
    pub(super) fn add(&mut self, time: Duration) {
        self.samples.record(Span::from_secs_f64(time.as_secs_f64()));
        self.decisions += 1;
        self.total += time;
        for plugin in &mut self.plugins {
            let (laps, total) = plugin.stopwatch.turn_off();
            plugin.laps += u64::from(laps);
            plugin.total += total;
        }
    }
}
