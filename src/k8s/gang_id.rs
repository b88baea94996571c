//! The id by which a pod refers to its job's gang.

use std::num::NonZeroU32;

/// How the name of every pod group that schedbench makes begins.
pub(crate) const GROUP_NAME_PREFIX: &str = "schedbench-group-";

/// A gang of one run. It holds the gang's number plus one, so that it takes no room in a pod that
/// has no gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GangId(NonZeroU32);

impl GangId {
    pub const fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    /// Returns the name of the gang's object, such as its PodGroup.
    pub fn name(self) -> String {
        format!("{GROUP_NAME_PREFIX}{}", self.index())
    }
}
