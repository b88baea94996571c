//! Adds up the wall time of some stretches of code, for benchmarks. A stopwatch reads no clock
//! until it is turned on, and nothing that it measures bears on a decision.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Its clones share one count.
#[derive(Clone, Default)]
pub(crate) struct Stopwatch(Rc<Counters>);

#[derive(Default)]
struct Counters {
    is_on: Cell<bool>,
    laps: Cell<u32>,
    total: Cell<Duration>,
}

/// A stretch of code that is being timed. It ends when this is dropped.
pub(crate) struct Lap {
    counters: Rc<Counters>,
    started: Instant,
}

impl Stopwatch {
    pub fn turn_on(&self) {
        self.0.is_on.set(true);
    }

    /// Turns the stopwatch off, and returns the number and the total time of the laps since it was
    /// turned on.
    pub fn turn_off(&self) -> (u32, Duration) {
        self.0.is_on.set(false);
        (self.0.laps.take(), self.0.total.take())
    }

    /// Starts a lap, unless the stopwatch is off or a lap is under way already.
    #[inline]
    pub fn lap(&self) -> Option<Lap> {
        self.0.is_on.replace(false).then(|| Lap {
            counters: self.0.clone(),
            started: Instant::now(),
        })
    }

    /// Measures how long one reading of the clock takes. A lap's time includes one reading, and the
    /// lap costs the code around it two.
    pub fn clock_reading() -> Duration {
        const BATCHES: usize = 20;
        const READINGS: u32 = 500;
        let mean_of_batch = |_| {
            let started = Instant::now();
            for _ in 1..READINGS {
                std::hint::black_box(Instant::now());
            }
            started.elapsed() / READINGS
        };
        // The fastest batch is one that nothing has interrupted.
        (0..BATCHES).map(mean_of_batch).min().unwrap_or_default()
    }
}

impl Drop for Lap {
    fn drop(&mut self) {
        let elapsed = self.started.elapsed();
        self.counters.total.update(|total| total + elapsed);
        self.counters.laps.update(|laps| laps + 1);
        self.counters.is_on.set(true);
    }
}
