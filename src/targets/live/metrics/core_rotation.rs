//! Moves the calling thread from one CPU core to the next, so that the host's speed is sampled on
//! all of them. Left alone, a thread that mostly sleeps stays on one core.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Cycles through the CPU cores. Only Linux lets a thread choose its core. Elsewhere the thread
/// stays where the system puts it.
pub(super) struct CoreRotation {
    #[cfg(target_os = "linux")]
    cores: std::iter::Cycle<std::vec::IntoIter<usize>>,
}

#[cfg(target_os = "linux")]
impl CoreRotation {
    /// The rotation covers the cores that the thread may use now.
    pub fn new() -> Self {
        let allowed = sched_getaffinity(None).unwrap_or_default();
        let cores: Vec<usize> = (0..CpuSet::MAX_CPU)
            .filter(|core| allowed.is_set(*core))
            .collect();
        Self {
            cores: cores.into_iter().cycle(),
        }
    }

    pub fn move_to_next_core(&mut self) {
        let Some(core) = self.cores.next() else {
            return;
        };
        let mut only_that_core = CpuSet::new();
        only_that_core.set(core);
        // A sandbox may forbid this. The readings then come from fewer cores, and explain less of
        // the noise.
        _ = sched_setaffinity(None, &only_that_core);
    }
}

#[cfg(not(target_os = "linux"))]
impl CoreRotation {
    pub fn new() -> Self {
        Self {}
    }

    pub fn move_to_next_core(&mut self) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_rotation_visits_every_core() {
        let cores = sched_getaffinity(None).unwrap().count() as usize;
        let visit = move || {
            let mut rotation = CoreRotation::new();
            let mut visited = BTreeSet::new();
            for _ in 0..cores {
                rotation.move_to_next_core();
                visited.insert(rustix::thread::sched_getcpu());
            }
            visited
        };
        assert_eq!(std::thread::spawn(visit).join().unwrap().len(), cores);
    }
}
