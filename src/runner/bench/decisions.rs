//! Measures the wall time of single decisions, and the share that the user's plugins have in it.
//! Reading the clock around each decision costs time, so these runs are apart from those that a
//! benchmark harness times.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::timed::Bench;
use crate::analysis::Spread;
use crate::base::{Result, Seed, Stopwatch};
use crate::measure::Samples;
use crate::results::DecisionRecord;
use crate::runner::FIRST_REPEAT;
use crate::targets::sim::{DecisionTimes, Sim, Timed};

const MIN_RUNS: usize = 5;
const MAX_RUNS: usize = 200;
/// Runs are added for this long.
const TIME_FOR_RUNS: Duration = Duration::from_millis(500);

impl Bench {
    pub(super) fn measure_decisions(&self) -> Result<DecisionRecord> {
        let clock_reading = Stopwatch::clock_reading().as_secs_f64();
        let runs = self.timed_runs(Timed::Decisions)?;
        let mut all = Samples::default();
        for run in &runs {
            all.merge(&run.samples);
        }
        let means = Spread::of(runs.iter().filter_map(|run| run.samples.summary().mean));
        let plugin_shares = match self.plan.config.user_plugin() {
            Some(_) => plugin_shares(&self.timed_runs(Timed::DecisionsAndPlugins)?, clock_reading),
            None => IndexMap::new(),
        };
        Ok(DecisionRecord {
            wall_time: all.summary(),
            runs: runs.len() as u64,
            least_mean: means.map_or(0.0, |means| means.least),
            most_mean: means.map_or(0.0, |means| means.most),
            clock_reading,
            is_debug_build: cfg!(debug_assertions),
            plugin_shares,
        })
    }

    fn timed_runs(&self, timed: Timed) -> Result<Vec<DecisionTimes>> {
        let runner = &self.runner;
        let seed = Seed(runner.seed).for_repeat(FIRST_REPEAT);
        let started = Instant::now();
        let mut runs = Vec::new();
        while runs.len() < MIN_RUNS || (runs.len() < MAX_RUNS && started.elapsed() < TIME_FOR_RUNS)
        {
            let sim = Sim::new(
                &self.plan,
                seed,
                &runner.costs,
                runner.caches,
                &runner.control,
            )?;
            runs.push(sim.time_decisions(timed)?);
        }
        Ok(runs)
    }
}

/// Returns each plugin's share of the decisions' time, without what the timing itself has cost.
fn plugin_shares(runs: &[DecisionTimes], clock_reading: f64) -> IndexMap<String, f64> {
    let mut of_plugins = IndexMap::<String, f64>::new();
    let mut of_decisions = 0.0;
    for run in runs {
        of_decisions += run.total.as_secs_f64() - run.decisions as f64 * clock_reading;
        for plugin in &run.plugins {
            let readings = plugin.laps as f64 * clock_reading;
            *of_plugins.entry(plugin.name.to_owned()).or_default() +=
                (plugin.total.as_secs_f64() - readings).max(0.0);
            of_decisions -= 2.0 * readings;
        }
    }
    let whole = of_decisions.max(of_plugins.values().sum());
    if whole <= 0.0 {
        return IndexMap::new();
    }
    for time in of_plugins.values_mut() {
        *time /= whole;
    }
    of_plugins
}
