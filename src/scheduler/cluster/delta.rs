//! The direction of a change, for the functions that handle both an addition and a removal.

/// Whether a pod joins a node or leaves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodDelta {
    Added = 1,
    Removed = -1,
}

impl PodDelta {
    /// Returns what the change adds to a count of pods: 1 or -1.
    #[inline]
    pub const fn sign(self) -> i32 {
        self as i32
    }
}
