//! Lets another thread interrupt a run and read its progress.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

#[derive(Debug, Default)]
pub(crate) struct Control {
    is_interrupted: AtomicBool,
    binds: AtomicU64,
    /// Stands in for a bug, in the test of what a panic leaves behind.
    #[cfg(test)]
    panics_at_bind: bool,
}

impl Control {
    #[cfg(all(test, feature = "live"))]
    pub fn panicking_at_first_bind() -> Self {
        Self {
            panics_at_bind: true,
            ..Self::default()
        }
    }

    #[cfg(feature = "cli")]
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    /// Publishes how many pods the current run has bound so far.
    #[inline]
    pub(super) fn set_binds(&self, binds: u64) {
        #[cfg(test)]
        assert!(!self.panics_at_bind || binds == 0, "a bug");
        self.binds.store(binds, Ordering::Relaxed);
    }

    /// Returns how many pods the current run has bound so far.
    #[cfg(feature = "cli")]
    pub fn binds(&self) -> u64 {
        self.binds.load(Ordering::Relaxed)
    }
}
