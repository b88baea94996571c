//! Coarse facts about a pod and its cluster, by which a cycle passes over plugins that have nothing to do.

use std::ops::BitOr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cues(u16);

impl Cues {
    pub const NONE: Self = Self(0);
    /// Holds in every attempt.
    pub const ALWAYS: Self = Self(1);
    pub const ALL: Self = Self(u16::MAX);
    pub const VOLUMES: Self = Self(1 << 1);
    pub const HOST_PORTS: Self = Self(1 << 2);
    /// The pod selects or prefers some nodes.
    pub const NODE_AFFINITY: Self = Self(1 << 3);
    /// The pod has spread constraints, or some object could give it default ones.
    pub const SPREAD: Self = Self(1 << 4);
    /// The pod, or one on a node, has affinity or anti-affinity terms.
    pub const POD_AFFINITY: Self = Self(1 << 5);
    pub const CORDONED_NODES: Self = Self(1 << 6);
    pub const TAINTED_NODES: Self = Self(1 << 7);
    pub const NODE_IMAGES: Self = Self(1 << 8);

    pub const fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::NONE }
    }

    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Cues {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
