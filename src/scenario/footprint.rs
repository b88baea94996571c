//! Estimates and monitors the memory that pods and nodes take, so that a scenario step which cannot
//! fit is refused before it exhausts the machine's memory.

use crate::host::memory::{self, Bytes, MemoryGuard};

/// The advice that ends every message about a lack of memory.
pub(super) const MEMORY_FIX: &str = "use fewer pods or nodes, or give schedbench more memory";

/// Watches free memory while a plan makes a known number of items of unknown size.
pub(super) struct MemoryWatch {
    guard: MemoryGuard,
    made: usize,
    total: usize,
    plural: &'static str,
}

impl MemoryWatch {
    /// Starts counting towards `total` items. `plural` names them in the error message.
    pub fn for_items(total: usize, plural: &'static str) -> Self {
        Self {
            guard: MemoryGuard::new(),
            made: 0,
            total,
            plural,
        }
    }

    /// Counts one more item, and fails if memory is running out.
    pub fn add_one(&mut self) -> Result<(), String> {
        self.made += 1;
        self.guard.count(1).map_err(|bound| {
            format!(
                "memory is running out at {} of {} {}: {bound}; {MEMORY_FIX}",
                self.made, self.total, self.plural
            )
        })
    }
}

/// The memory that one object of a kind needs.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    plural: &'static str,
    size: Bytes,
}

impl Footprint {
    /// An underestimate of even the smallest pod, so that no step that could fit is refused. The
    /// run also monitors memory as the pods are created.
    pub const POD: Self = Self {
        plural: "pods",
        size: Bytes(200),
    };
    /// An underestimate of even the smallest node, for the same reason as [`Self::POD`].
    pub const NODE: Self = Self {
        plural: "nodes",
        size: Bytes(1000),
    };
    /// A pod of a snapshot or a trace. The list of these pods is built all at once, with no memory
    /// check along the way, so this estimate errs on the high side.
    pub const LISTED_POD: Self = Self {
        plural: "pods",
        size: Bytes(500),
    };

    /// Fails if `count` such objects do not fit in the memory that is left.
    pub fn check_room(self, count: u64) -> Result<(), String> {
        let needed = self.size.times(count);
        memory::check_room(needed).map_err(|bound| {
            format!(
                "{count} {} need at least {needed} of memory, and {bound}; {MEMORY_FIX}",
                self.plural
            )
        })
    }
}
