//! Stops work before memory runs out. After that point the allocator aborts or the kernel kills the
//! process, and no results can be saved.

mod bytes;
mod linux;

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) use self::bytes::Bytes;

/// The limit that leaves this process too little memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// The machine's own memory, with the amount that is left.
    Machine(Bytes),
    /// A cgroup's limit, with the amount that is left under it.
    Cgroup(Bytes),
    /// A limit on address space, with the size of the whole limit.
    Ulimit(Bytes),
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine(left) => write!(f, "the machine has {left} left"),
            Self::Cgroup(left) => write!(f, "the cgroup's limit leaves {left}"),
            Self::Ulimit(limit) => write!(f, "ulimit allows {limit} in all"),
        }
    }
}

/// The state of this process's memory at one moment. A figure that is unknown or unlimited is
/// `None`.
#[derive(Clone, Copy, Default)]
struct Reading {
    resident: Bytes,
    available: Option<Bytes>,
    left_in_cgroup: Option<Bytes>,
    address_space_limit: Option<Bytes>,
}

impl Reading {
    fn take() -> Self {
        let root = Path::new("/");
        Self {
            resident: linux::resident(root).unwrap_or_default(),
            available: linux::available(root),
            left_in_cgroup: linux::left_in_cgroup(root),
            address_space_limit: linux::address_space_limit(root),
        }
    }

    /// Returns the lesser of what the machine and the cgroup have left.
    fn left(&self) -> Bytes {
        self.available
            .into_iter()
            .chain(self.left_in_cgroup)
            .min()
            .unwrap_or(Bytes(u64::MAX))
    }

    fn check_room(&self, needed: Bytes) -> Result<(), Bound> {
        let left = self.left();
        if left < needed {
            return Err(if self.available == Some(left) {
                Bound::Machine(left)
            } else {
                Bound::Cgroup(left)
            });
        }
        match self.address_space_limit {
            Some(limit) if !can_allocate(needed) => Err(Bound::Ulimit(limit)),
            _ => Ok(()),
        }
    }
}

/// Whether `size` bytes can be reserved. It attempts the allocation, because only the allocator
/// knows how much of the address space that it holds is still free. No page is touched. The memory
/// is asked for in pieces, as a run needs it for several tables.
fn can_allocate(size: Bytes) -> bool {
    const PIECES: usize = 4;
    let Ok(size) = usize::try_from(size.0) else {
        return false;
    };
    let mut pieces: [Vec<u8>; PIECES] = Default::default();
    let fits = pieces
        .iter_mut()
        .all(|piece| piece.try_reserve_exact(size / PIECES).is_ok());
    std::hint::black_box(&pieces);
    fits
}

/// The memory that it takes to write results and a report.
const ROOM_TO_FINISH: Bytes = Bytes(16 << 20);

/// Checks beforehand that this process can allocate `needed` more bytes. A need that is too small
/// to matter passes without a check.
pub(crate) fn check_room(needed: Bytes) -> Result<(), Bound> {
    if needed < ROOM_TO_FINISH {
        Ok(())
    } else {
        Reading::take().check_room(needed)
    }
}

/// Follows the memory of one run, and tells it when to stop so that there is still room for its
/// results.
pub(crate) struct MemoryGuard {
    /// The units of work (see [`Self::count`]) that are left until the clock is next read.
    work_until_clock_read: usize,
    next_reading: Instant,
    /// The process's smallest resident set size in this run. It can fall, as an earlier run's
    /// memory is freed.
    least_resident: Bytes,
    /// The most memory that has been left at any reading of this run.
    most_left: Bytes,
}

impl MemoryGuard {
    /// The clock is read only once for this many units of work, so that reading it does not slow
    /// the simulator.
    const WORK_PER_CLOCK_READ: usize = 256;
    /// An upper bound on how fast a run uses up memory. Readings are spaced by it, so that the free
    /// memory that one reading finds cannot be gone before the next.
    const FASTEST_BYTES_PER_SECOND: f64 = 4e9;
    /// The least and the greatest time between two readings.
    const MIN_PAUSE: Duration = Duration::from_millis(2);
    const MAX_PAUSE: Duration = Duration::from_millis(250);
    /// The run's growth so far is divided by this to give the room that it may need at once, as
    /// when a table doubles or the results are summed up.
    const OWN_GROWTH_DIVISOR: u64 = 4;
    /// The fall in free memory is divided by this to give room for child processes. A real
    /// scheduler's growth shows only in that fall.
    const CHILD_GROWTH_DIVISOR: u64 = 16;

    pub fn new() -> Self {
        Self {
            work_until_clock_read: Self::WORK_PER_CLOCK_READ,
            next_reading: Instant::now() + Self::MIN_PAUSE,
            least_resident: Bytes(u64::MAX),
            most_left: Bytes(0),
        }
    }

    /// Counts units of work, such as the creation of a pod, each of which may have taken a little
    /// memory. Now and then it checks the memory, and fails if too little is left.
    #[inline]
    pub fn count(&mut self, work: usize) -> Result<(), Bound> {
        if work < self.work_until_clock_read {
            self.work_until_clock_read -= work;
            return Ok(());
        }
        self.read_if_due()
    }

    #[cold]
    fn read_if_due(&mut self) -> Result<(), Bound> {
        self.work_until_clock_read = Self::WORK_PER_CLOCK_READ;
        if Instant::now() < self.next_reading {
            return Ok(());
        }
        let pause = self.check(&Reading::take())?;
        self.next_reading = Instant::now() + pause;
        Ok(())
    }

    /// Fails if too little memory is left, and otherwise returns how long the next reading can
    /// safely wait.
    fn check(&mut self, reading: &Reading) -> Result<Duration, Bound> {
        let left = reading.left();
        self.least_resident = self.least_resident.min(reading.resident);
        self.most_left = self.most_left.max(left);
        let own_growth = reading.resident.0 - self.least_resident.0;
        let fall_in_left = self.most_left.0 - left.0;
        let for_own_growth = own_growth / Self::OWN_GROWTH_DIVISOR;
        let for_children = fall_in_left / Self::CHILD_GROWTH_DIVISOR;
        let needed = Bytes(ROOM_TO_FINISH.0 + for_own_growth + for_children);
        reading.check_room(needed)?;
        // How much address space is left is not known, so only the shortest pause is safe.
        if reading.address_space_limit.is_some() {
            return Ok(Self::MIN_PAUSE);
        }
        let spare_bytes = (left.0 - needed.0) as f64;
        let pause = Duration::from_secs_f64(spare_bytes / Self::FASTEST_BYTES_PER_SECOND);
        Ok(pause.clamp(Self::MIN_PAUSE, Self::MAX_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: Bytes = Bytes(1 << 20);

    fn in_cgroup(limit: u64, resident: u64) -> Reading {
        Reading {
            resident: MIB.times(resident),
            available: Some(MIB.times(64_000)),
            left_in_cgroup: Some(MIB.times(limit - resident)),
            address_space_limit: None,
        }
    }

    #[test]
    fn a_run_that_keeps_growing_is_stopped_with_room_to_spare() {
        let mut guard = MemoryGuard::new();
        let stopped_at = (20..1000)
            .find(|resident| guard.check(&in_cgroup(1000, *resident)).is_err())
            .unwrap();
        assert!((700..800).contains(&stopped_at), "{stopped_at}");
        assert_eq!(
            guard.check(&in_cgroup(1000, 900)),
            Err(Bound::Cgroup(MIB.times(100)))
        );
    }

    #[test]
    fn memory_that_the_process_held_before_the_run_is_not_held_against_it() {
        let mut guard = MemoryGuard::new();
        assert!((900..920).all(|resident| guard.check(&in_cgroup(1000, resident)).is_ok()));
    }

    #[test]
    fn a_machine_that_others_fill_stops_the_run_too() {
        let with_left = |left| Reading {
            available: Some(MIB.times(left)),
            ..Reading::default()
        };
        let mut guard = MemoryGuard::new();
        assert_eq!(guard.check(&with_left(8000)), Ok(MemoryGuard::MAX_PAUSE));
        assert_eq!(
            guard.check(&with_left(300)),
            Err(Bound::Machine(MIB.times(300)))
        );
    }
}
