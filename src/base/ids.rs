//! The ids by which a run refers to its pods, nodes, pod groups and measured windows (the periods
//! for which results are reported).

use std::num::NonZeroU32;

/// A pod of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PodId {
    /// The number of the pod in order of creation.
    pub serial: u32,
    /// The pod's index in tables. A slot is reused once its pod is gone, so that a table's size
    /// follows the number of pods that exist at one time.
    pub slot: u32,
}

/// A workload of one run that owns pods, such as a Deployment. It holds the workload's index plus
/// one, so that a pod without an owner takes no more memory than one with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct OwnerId(NonZeroU32);

impl OwnerId {
    pub const fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// Declares an id that is an index into a list.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type!(
    /// A node of one run, numbered in order of creation.
    NodeId
);
index_type!(
    /// A pod group of a scenario.
    GroupId
);
index_type!(
    /// A measured window of a scenario.
    WindowId
);
