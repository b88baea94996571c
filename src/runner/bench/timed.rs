//! Runs a scenario again and again, for a benchmark harness.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::base::{Error, Result};
use crate::results::{RunRecord, SimulatorSpeed, TargetKind};
use crate::runner::{FIRST_REPEAT, Runner};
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
    pub(super) runner: Runner,
    pub(super) plan: Plan,
    pub(super) first_run: RunRecord,
    first_speed: SimulatorSpeed,
    /// How many runs [`Self::time`] has made, and their total time.
    timed: Mutex<(u64, Duration)>,
}

impl Bench {
    /// A benchmark with the seed 1 and the built-in cost model. This runs the scenario once, to
    /// check that it completes and to count its pods.
    pub fn new(scenario: &Scenario) -> Result<Self> {
        Self::with_runner(&Runner::new(), scenario)
    }

    /// Does what [`Self::new`] does, with a runner's seed, cost model and plugins.
    pub fn with_runner(runner: &Runner, scenario: &Scenario) -> Result<Self> {
        if runner.target.kind() != TargetKind::Sim {
            return Err(Error::input(
                "a benchmark times the simulated core; measure a real scheduler with `Runner::run`",
            ));
        }
        let plan = runner.plan(scenario)?;
        let (first_run, first_speed) = run_once(runner, &plan)?;
        Ok(Self {
            runner: runner.clone(),
            plan,
            first_run,
            first_speed,
            timed: Mutex::default(),
        })
    }

    /// A name for the harness: that of the scenario, and its number of nodes, as in `web/1000`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.plan.name, self.nodes())
    }

    /// How many measured pods one run binds within its windows.
    pub fn pods(&self) -> u64 {
        (self.first_speed.pods_per_second * self.first_speed.wall_seconds).round() as u64
    }

    /// Runs the scenario this many times, and gives the wall time of all their measured windows.
    pub fn time(&self, runs: u64) -> Result<Duration> {
        let mut time = Duration::ZERO;
        for _ in 0..runs {
            let (_, speed) = run_once(&self.runner, &self.plan)?;
            time += Duration::from_secs_f64(speed.wall_seconds);
        }
        let mut timed = self.timed.lock().unwrap_or_else(PoisonError::into_inner);
        *timed = (timed.0 + runs, timed.1 + time);
        Ok(time)
    }

    /// Returns how many nodes the cluster has at the end of a run.
    pub(super) fn nodes(&self) -> u64 {
        self.first_run.placement.nodes
    }

    /// Returns the mean speed of the runs that have been timed, unless there has been at most one. A
    /// harness that only tests its benchmarks runs each once.
    pub(super) fn speed_so_far(&self) -> Option<SimulatorSpeed> {
        let (runs, time) = *self.timed.lock().unwrap_or_else(PoisonError::into_inner);
        let wall_seconds = time.as_secs_f64() / runs as f64;
        let speedup = self.first_speed.wall_seconds / wall_seconds;
        (runs > 1).then_some(SimulatorSpeed {
            pods_per_second: self.first_speed.pods_per_second * speedup,
            attempts_per_second: self.first_speed.attempts_per_second * speedup,
            wall_seconds,
        })
    }
}

fn run_once(runner: &Runner, plan: &Plan) -> Result<(RunRecord, SimulatorSpeed)> {
    let run = runner.run_plan(plan, FIRST_REPEAT)?;
    if let Some(error) = run.failure {
        return Err(error);
    }
    match run.record.figures.simulator {
        Some(speed) => Ok((run.record, speed)),
        None => Err(Error::input(format!(
            "the scenario `{}` measures nothing; add a step with pods",
            plan.name
        ))),
    }
}
