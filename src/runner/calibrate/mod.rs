//! The `calibrate` command, which fits a cost model to a real scheduler. It times small workloads,
//! called probes, on that scheduler, counts the same probes' work in the simulation, and finds the
//! price of each kind of work that best explains the times.
//!
//! A probe's *window* is the span of a run in which its pods are measured. A *probe set* is one run
//! with several probes, and a *pass* runs every set once.

mod manifests;
mod model;
mod probe_sets;
mod probes;
#[cfg(test)]
mod tests;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use self::model::Reading;
use self::probe_sets::PROBE_SETS;
use self::probes::{Probe, ProbeSet};
use super::target::Target;
use super::{Run, Runner};
use crate::base::{Error, Result};
use crate::results::cost::{Calibration, CostModel, Extent};
use crate::results::{Provenance, WindowRecord};

/// How often each probe is run if there is time. The passes lie far apart, because a host's speed
/// drifts.
const PASSES: u32 = 2;
/// The share of the time that is meant for the probes' windows. The rest goes on starting programs
/// and making objects.
const SHARE_IN_WINDOWS: f64 = 0.67;
/// The time that is reserved for stopping the programs and for the fit.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);
/// A set with fewer nodes and pods than this spends its set-up mostly on starting programs, so it
/// does not show what one object costs.
const MIN_OBJECTS_TO_TIME_SET_UP: f64 = 4000.0;
/// The throughput that is assumed when first guessing how many pods fill a window.
const GUESSED_PODS_PER_SECOND: f64 = 200.0;
/// How often that guess is corrected by a simulated run.
const SIZING_RUNS: usize = 2;

/// Runs the probes within a time limit, and gathers what they measure.
pub(crate) struct Calibrator<'a> {
    real: &'a Runner,
    /// The simulation that counts the probes' work and sizes them. It starts with the built-in cost
    /// model, and gets the fit so far once that covers every kind of work.
    sim: Runner,
    deadline: Instant,
    /// The real time that each probe is meant to take.
    window: Duration,
    /// Real time divided by modelled time, in the latest probe set.
    real_over_modelled: f64,
    /// The time that the latest large probe set took outside its windows, for each node and pod
    /// that it set up.
    set_up_seconds_per_object: f64,
    readings: Vec<Reading>,
    /// The largest cluster that was probed.
    range: Extent,
    /// The provenance of the first real run, which names the scheduler and the host.
    first_run: Option<Provenance>,
}

impl<'a> Calibrator<'a> {
    pub fn new(real: &'a Runner, time_limit: Duration) -> Self {
        let probes: u32 = PROBE_SETS.iter().map(|set| set.probes.len() as u32).sum();
        let windows = PASSES * probes;
        Self {
            real,
            sim: Runner {
                target: Target::Sim,
                ..Runner::new()
            },
            deadline: Instant::now() + time_limit.saturating_sub(TIME_TO_FINISH),
            window: time_limit.mul_f64(SHARE_IN_WINDOWS) / windows,
            real_over_modelled: 1.0,
            set_up_seconds_per_object: 0.0,
            readings: Vec::new(),
            range: Extent::default(),
            first_run: None,
        }
    }

    /// Runs the probes and fits the model. `announce` is told of each probe set as it starts.
    /// Returns `None` if the user interrupts.
    pub fn run(mut self, announce: impl Fn(&str)) -> Result<Option<CostModel>> {
        let control = &self.real.control;
        let deadline = self.deadline;
        // A timer thread interrupts the probes at the deadline. Nothing is sent on this channel:
        // dropping the sender, even in a panic, tells the timer to stop waiting.
        let (sender, receiver) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let time_left = deadline.saturating_duration_since(Instant::now());
                if receiver.recv_timeout(time_left) == Err(mpsc::RecvTimeoutError::Timeout) {
                    control.interrupt();
                }
            });
            let _keeps_timer_waiting = sender;
            self.run_passes(announce)
        })?;
        let user_interrupted = control.is_interrupted() && Instant::now() < deadline;
        if user_interrupted {
            return Ok(None);
        }
        self.fit_model().map(Some)
    }

    /// Runs each probe set in each pass. Once every kind of work is covered, a set that would
    /// overrun the deadline is skipped.
    fn run_passes(&mut self, announce: impl Fn(&str)) -> Result<()> {
        for pass in 1..=PASSES {
            for set in &PROBE_SETS {
                let started = Instant::now();
                let objects = f64::from(set.nodes + set.set_up_pods());
                let expected_set_up =
                    Duration::from_secs_f64(self.set_up_seconds_per_object * objects);
                let expected = self.window * set.probes.len() as u32 + expected_set_up;
                if self.real.control.is_interrupted()
                    || (self.covers_all_work() && started + expected > self.deadline)
                {
                    continue;
                }
                announce(&format!("pass {pass} of {PASSES}: {}", set.name()));
                let seconds_in_windows = self.run_set(set, &self.pod_counts(set)?)?;
                if objects >= MIN_OBJECTS_TO_TIME_SET_UP {
                    let set_up_seconds = started.elapsed().as_secs_f64() - seconds_in_windows;
                    self.set_up_seconds_per_object = set_up_seconds.max(0.0) / objects;
                }
            }
        }
        Ok(())
    }

    fn covers_all_work(&self) -> bool {
        model::unmeasured_work(&self.readings).is_none()
    }

    /// Returns, for each probe of the set, the number of pods that should fill its window.
    fn pod_counts(&self, set: &ProbeSet) -> Result<Vec<u32>> {
        let wanted_seconds = self.window.as_secs_f64() / self.real_over_modelled;
        let first_guess = GUESSED_PODS_PER_SECOND * wanted_seconds;
        let mut counts: Vec<u32> = set
            .probes
            .iter()
            .map(|probe| probe.clamp_count(first_guess, set))
            .collect();
        // Pods slow down those that follow them, so one correction is not enough.
        for _ in 0..SIZING_RUNS {
            let sizing_run = self.sim.run(&set.scenario(&counts))?;
            let probes_and_windows = set.probes.iter().zip(&sizing_run.record.windows);
            for (count, (probe, window)) in counts.iter_mut().zip(probes_and_windows) {
                let simulated_seconds = window.closed_at - window.opened_at;
                let scaled = f64::from(*count) * wanted_seconds / simulated_seconds;
                *count = probe.clamp_count(scaled, set);
            }
        }
        Ok(counts)
    }

    /// Runs one probe set on the simulation and on the real scheduler, and keeps a reading of each
    /// probe. Returns the real seconds that its windows took.
    fn run_set(&mut self, set: &ProbeSet, counts: &[u32]) -> Result<f64> {
        let scenario = set.scenario(counts);
        let simulated = self.sim.run(&scenario)?;
        let real = self.real.run(&scenario)?;
        if let Some(error) = simulated.failure.as_ref().or(real.failure.as_ref()) {
            return Err(Error::run(format!(
                "the probes on {} could not finish: {error}",
                set.name()
            )));
        }

        let mut modelled_seconds = 0.0;
        let mut real_seconds = 0.0;
        let windows = simulated.record.windows.iter().zip(finished_windows(&real));
        for (probe, (simulated_window, real_window)) in set.probes.iter().zip(windows) {
            let Some(seconds) = backlogged_seconds(real_window) else {
                continue;
            };
            let Some(work) = simulated_window.figures.work.counts() else {
                continue;
            };
            modelled_seconds += backlogged_seconds(simulated_window).unwrap_or(seconds);
            real_seconds += seconds;
            let measured = &real_window.figures.measured;
            let unqueued_latency = if *probe == Probe::Unhurried {
                measured.latency.samples.p50
            } else {
                None
            };
            self.readings.push(Reading {
                probe: format!("{}: {}", set.name(), probe.name()),
                work,
                binds: measured.pods.scheduled,
                seconds,
                unqueued_latency,
            });
        }

        if real.completed() {
            let binds: u64 = real.record.timeline.binds.iter().sum();
            self.range = self.range.with(Extent {
                nodes: set.nodes as usize,
                pods: binds as usize + set.existing.count() as usize,
            });
            self.real_over_modelled = real_seconds / modelled_seconds;
        }
        if self.covers_all_work() {
            // With the fitted prices, the simulation's times need no scaling.
            self.sim.costs.seconds = model::fit_terms(&self.readings);
            self.real_over_modelled = 1.0;
        }
        self.first_run.get_or_insert(real.record.provenance);
        Ok(real_seconds)
    }

    /// Fits the model to the readings so far. It fails if some kind of work was never measured.
    fn fit_model(self) -> Result<CostModel> {
        if let Some(work) = model::unmeasured_work(&self.readings) {
            return Err(Error::run(format!(
                "time ran out before any probe measured {work}; raise --time-limit"
            )));
        }
        let Provenance {
            scheduler_version,
            tool_version,
            started_at,
            host,
            ..
        } = self.first_run.unwrap_or_default();
        let (probes, error) = model::compare_with_fit(&self.readings);
        let target = self.real.target.kind();
        let cpu = host.cpu.as_deref().unwrap_or(&host.arch);
        Ok(CostModel {
            origin: format!(
                "kube-scheduler {scheduler_version} as the target {}, on {} cores of {cpu}",
                target.name(),
                host.cores
            ),
            seconds: model::fit_terms(&self.readings),
            calibration: Some(Calibration {
                target,
                scheduler_version,
                tool_version,
                started_at,
                host,
                range: self.range,
                error,
                probes,
            }),
            ..CostModel::default()
        })
    }
}

/// Returns the run's windows, without the last one if the run was cut short.
fn finished_windows(run: &Run) -> &[WindowRecord] {
    let windows = &run.record.windows;
    if run.completed() {
        windows
    } else {
        &windows[..windows.len().saturating_sub(1)]
    }
}

/// Returns the time within the window in which some pod was waiting for the scheduler.
fn backlogged_seconds(window: &WindowRecord) -> Option<f64> {
    let measured = &window.figures.measured;
    Some(measured.pods.scheduled as f64 / measured.throughput.while_backlogged?)
}
