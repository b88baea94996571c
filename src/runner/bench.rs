//! [`Bench`], which lets a benchmark harness such as criterion time the simulator on a scenario.

use std::time::Duration;

use super::{FIRST_REPEAT, Runner};
use crate::base::{Error, Result};
use crate::scenario::{Plan, Scenario};

/// A scenario ready for a benchmark harness. It times the simulator's own loop in the measured
/// windows, so set-up is left out.
///
/// With criterion:
///
/// ```no_run
/// # fn bench(criterion: &mut criterion::Criterion) {
/// let scenario = schedbench::Scenario::load("builtin:quickstart", &[]).unwrap();
/// let bench = schedbench::Bench::new(&scenario).unwrap();
/// criterion
///     .benchmark_group("scheduling")
///     .throughput(criterion::Throughput::Elements(bench.pods()))
///     .bench_function("quickstart", |bencher| {
///         bencher.iter_custom(|runs| bench.time(runs).unwrap())
///     });
/// # }
/// ```
pub struct Bench {
    runner: Runner,
    plan: Plan,
    pods: u64,
}

/// What one run did within its measured windows.
struct Measurement {
    pods_bound: u64,
    wall_time: Duration,
}

impl Bench {
    /// Runs the scenario once, to check that it completes and to count its pods.
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let runner = Runner::new();
        let mut bench = Self {
            plan: runner.plan(scenario)?,
            runner,
            pods: 0,
        };
        bench.pods = bench.run_once()?.pods_bound;
        Ok(bench)
    }

    /// How many measured pods one run binds within its windows.
    pub fn pods(&self) -> u64 {
        self.pods
    }

    /// Runs the scenario this many times, and gives the wall time of all their measured windows.
    pub fn time(&self, runs: u64) -> Result<Duration> {
        (0..runs).map(|_| Ok(self.run_once()?.wall_time)).sum()
    }

    fn run_once(&self) -> Result<Measurement> {
        let run = self.runner.run_plan(&self.plan, FIRST_REPEAT)?;
        if let Some(error) = run.failure {
            return Err(error);
        }
        let Some(speed) = run.record.figures.simulator else {
            return Err(Error::input(format!(
                "the scenario `{}` measures nothing; add a step with pods",
                self.plan.name
            )));
        };
        Ok(Measurement {
            pods_bound: (speed.pods_per_second * speed.wall_seconds).round() as u64,
            wall_time: Duration::from_secs_f64(speed.wall_seconds),
        })
    }
}
