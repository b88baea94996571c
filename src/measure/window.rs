//! The state of a window, which is a part of a run that is measured, and the figures that belong to
//! windows rather than to pods: the scheduler's work and the simulator's speed.

use std::time::Duration;

use super::backlog::Backlog;
use crate::base::{Moment, WorkCounts};
use crate::results::{Figures, PodFigures, SimulatorSpeed, WorkFigures};

#[derive(Default)]
pub(super) struct Window {
    pub opened: Option<Moment>,
    pub closed: Option<Moment>,
    pub backlog: Backlog,
    /// What the scheduler did in the window, if the target can tell.
    pub work: Option<WorkCounts>,
    /// The wall time that the simulation took for the window.
    pub simulator_time: Option<Duration>,
    /// The binds of measured pods while the window was open.
    pub binds: u64,
}

/// Adds the figures of `windows` to those of the pods that were measured in them.
pub(super) fn figures(windows: &[&Window], measured: PodFigures) -> Figures {
    let mut work = total_work(windows)
        .map(WorkFigures::from)
        .unwrap_or_default();
    if windows.iter().any(|window| window.simulator_time.is_none()) {
        work.forget_estimates();
    }
    Figures {
        measured,
        work,
        simulator: simulator_speed(windows),
    }
}

/// Returns `None` if the work of any window is unknown.
fn total_work(windows: &[&Window]) -> Option<WorkCounts> {
    let mut total = WorkCounts::default();
    for window in windows {
        total += window.work?;
    }
    Some(total)
}

fn simulator_speed(windows: &[&Window]) -> Option<SimulatorSpeed> {
    let wall_time: Option<Duration> = windows.iter().map(|window| window.simulator_time).sum();
    let wall_seconds = wall_time.filter(|time| !time.is_zero())?.as_secs_f64();
    let attempts = total_work(windows)?.attempts;
    let binds: u64 = windows.iter().map(|window| window.binds).sum();
    Some(SimulatorSpeed {
        pods_per_second: binds as f64 / wall_seconds,
        attempts_per_second: attempts as f64 / wall_seconds,
        wall_seconds,
    })
}
