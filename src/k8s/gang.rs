//! A *gang* is a set of pods that a scheduler must place all together or not at all. Each scheduler
//! has objects of its own that say so, so a scenario gives its target a [`Gang`], and the target
//! makes those objects.

use std::num::NonZeroU32;

use super::instance::PodInstance;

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
        format!("schedbench-gang-{}", self.index())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Gang {
    pub id: GangId,
    /// How many pods must have a node before any is bound.
    pub size: u32,
    /// A pod like those of the gang, which all have its namespace, priority and requests.
    pub member: PodInstance,
}
