//! Measures how fast the host itself is during a measurement window.
//!
//! On a shared host, other tenants slow the CPU cores down for seconds at a time, and the scheduler
//! with them. A thread times a small, fixed task two hundred times a second, so that a comparison
//! can tell a slow host from a slow scheduler. It visits the cores in turn, because each is shared
//! with different tenants. It takes less than a hundredth of one core.

use std::hint::black_box;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rand::RngExt;

use super::core_rotation::CoreRotation;
use crate::base::{Error, Result, Seed};
use crate::results::live::HostSpeed;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
const MIN_SAMPLES: usize = 8;
const NUMBERS_TO_SORT: usize = 1500;
const SYSTEM_CALLS: usize = 5;

/// A thread that times the reference task until this is stopped or dropped.
pub(super) struct HostSampler {
    /// Dropping this sender stops the thread.
    stop: Sender<()>,
    sampler: JoinHandle<Vec<Duration>>,
    ticks_at_start: Option<CpuTicks>,
}

/// The samples and CPU ticks of all windows so far.
#[derive(Default)]
pub(super) struct HostReadings {
    samples: Vec<Duration>,
    ticks: CpuTicks,
}

/// The time of all cores together, as Linux counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct CpuTicks {
    /// The ticks in which the hypervisor ran something else.
    stolen: u64,
    all: u64,
}

impl HostSampler {
    pub fn start() -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let take_samples = move || {
            let mut samples = Vec::new();
            let mut cores = CoreRotation::new();
            while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                samples.push(time_reference_task());
                cores.move_to_next_core();
            }
            samples
        };
        let sampler = std::thread::Builder::new()
            .spawn(take_samples)
            .map_err(|error| Error::run(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            stop,
            sampler,
            ticks_at_start: CpuTicks::read(),
        })
    }

    /// Stops the thread, and adds what it has sampled to `readings`.
    pub fn stop(self, readings: &mut HostReadings) {
        drop(self.stop);
        readings
            .samples
            .extend(self.sampler.join().unwrap_or_default());
        if let (Some(start), Some(end)) = (self.ticks_at_start, CpuTicks::read()) {
            readings.ticks.stolen += end.stolen.saturating_sub(start.stolen);
            readings.ticks.all += end.all.saturating_sub(start.all);
        }
    }
}

impl HostReadings {
    /// Returns the host's speed, or `None` if there are too few samples. A scheduler's throughput
    /// follows the host's mean speed, so the reference time is the harmonic mean of the samples. A
    /// sample that was interrupted then has little weight, however long it took.
    pub fn speed(&self) -> Option<HostSpeed> {
        if self.samples.len() < MIN_SAMPLES {
            return None;
        }
        let sum_of_speeds: f64 = self
            .samples
            .iter()
            .map(|sample| 1.0 / sample.as_secs_f64())
            .sum();
        Some(HostSpeed {
            reference_seconds: self.samples.len() as f64 / sum_of_speeds,
            stolen_share: self.ticks.stolen as f64 / self.ticks.all.max(1) as f64,
        })
    }
}

/// Times a fixed task that, like a scheduler, spends its time partly computing and partly in the
/// kernel.
fn time_reference_task() -> Duration {
    let started = Instant::now();
    let mut generator = black_box(Seed(0)).generator();
    let mut numbers: [u32; NUMBERS_TO_SORT] = std::array::from_fn(|_| generator.random());
    numbers.sort_unstable();
    black_box(numbers);
    for _ in 0..SYSTEM_CALLS {
        black_box(std::fs::metadata("/proc/self").is_ok());
    }
    started.elapsed()
}

impl CpuTicks {
    fn read() -> Option<Self> {
        Self::parse(&std::fs::read_to_string("/proc/stat").ok()?)
    }

    /// Parses the first line of `/proc/stat`. Its fields are user, nice, system, idle, iowait, irq,
    /// softirq and steal. Any later fields are already counted in those.
    fn parse(stat: &str) -> Option<Self> {
        const STEAL: usize = 7;
        let first_line = stat.lines().next()?;
        let fields = first_line.split_whitespace().skip(1).take(STEAL + 1);
        let ticks: Vec<u64> = fields
            .map(|field| field.parse().ok())
            .collect::<Option<_>>()?;
        Some(Self {
            stolen: *ticks.get(STEAL)?,
            all: ticks.iter().sum(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_time_is_that_at_the_mean_speed() {
        let samples = [20, 20, 20, 20, 60, 60, 60, 9_000_000]
            .map(Duration::from_micros)
            .to_vec();
        let ticks = CpuTicks::parse("cpu  50 0 10 30 0 0 0 10 7 0\ncpu0 1 2 3").unwrap();
        let speed = HostReadings { samples, ticks }.speed().unwrap();
        assert!((speed.reference_seconds - 32e-6).abs() < 1e-9, "{speed:?}");
        assert_eq!(speed.stolen_share, 0.1);
    }
}
