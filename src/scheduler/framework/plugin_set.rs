//! A set of plugins that fits in one word.

use crate::scheduler::cluster::set_bits;

/// Some plugins of a profile, and possibly the extenders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PluginSet(u64);

impl PluginSet {
    pub const EXTENDERS: Self = Self(1 << 63);

    /// Returns the set of the one plugin that has this index in its profile.
    pub fn of(plugin: usize) -> Self {
        Self(1 << plugin)
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, plugin: usize) -> bool {
        self.intersects(Self::of(plugin))
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Yields the index of each plugin in the set.
    pub fn plugins(self) -> impl Iterator<Item = usize> {
        set_bits(self.0 & !Self::EXTENDERS.0)
    }
}
