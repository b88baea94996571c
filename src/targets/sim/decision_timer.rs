//! Times the simulated core's single decisions on the wall clock, for benchmarks.

use std::time::{Duration, Instant};

use super::Sim;
use super::decision_times::{DecisionTimes, PluginTime};
use crate::base::{Error, Result};
use crate::targets::Ending;

/// What to time. Timing the plugins slows the decisions down, so it takes runs of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timed {
    Decisions,
    DecisionsAndPlugins,
}

impl Sim<'_> {
    /// Runs the scenario only for the times of its decisions.
    pub fn time_decisions(mut self, timed: Timed) -> Result<DecisionTimes> {
        let mut times = DecisionTimes::default();
        if timed == Timed::DecisionsAndPlugins {
            for (name, stopwatch) in self.scheduler.plugin_stopwatches() {
                times.plugins.push(PluginTime {
                    name,
                    laps: 0,
                    total: Duration::ZERO,
                    stopwatch: stopwatch.clone(),
                });
            }
        }
        self.decision_times = Some(Box::new(times));
        match self.step_to_the_end() {
            Ending::Completed => Ok(*self.decision_times.unwrap_or_default()),
            Ending::Failed(error) => Err(error),
            Ending::Interrupted => Err(Error::run("interrupted")),
        }
    }

    /// Returns the time at which a decision starts, if it is to be timed.
    #[inline]
    pub(super) fn start_decision(&self) -> Option<Instant> {
        let times = self.decision_times.as_ref()?;
        self.windows.open_id()?;
        for plugin in &times.plugins {
            plugin.stopwatch.turn_on();
        }
        Some(Instant::now())
    }

    #[inline]
    pub(super) fn end_decision(&mut self, started: Option<Instant>) {
        if let (Some(started), Some(times)) = (started, &mut self.decision_times) {
            times.add(started.elapsed());
        }
    }
}
