//! A log of the nodes whose pods or nominated pods changed, from which caches learn what to compute
//! again.
//!
//! A cache remembers the log's position when it was last brought up to date. The entries since then
//! name the nodes on which pods have changed.

use super::Slot;
use crate::base::NodeId;

#[derive(Clone, Copy)]
pub(crate) struct ChangedNode {
    pub id: NodeId,
    /// The node's slot at the time, which saves a look-up unless nodes have moved since.
    pub slot: Slot,
}

#[derive(Default)]
pub(crate) struct ChangeLog {
    recent: Vec<ChangedNode>,
    /// How many older entries have been dropped from the front of `recent`.
    dropped: u64,
}

impl ChangeLog {
    /// The log always holds at least this many of the latest entries.
    const KEPT: usize = 8192;

    pub(super) fn record(&mut self, id: NodeId, slot: Slot) {
        if self.recent.len() == 2 * Self::KEPT {
            self.recent.drain(..Self::KEPT);
            self.dropped += Self::KEPT as u64;
        }
        self.recent.push(ChangedNode { id, slot });
    }

    pub fn position(&self) -> u64 {
        self.dropped + self.recent.len() as u64
    }

    /// Returns the entries from `position` on, or `None` if the log no longer reaches back that
    /// far.
    pub fn since(&self, position: u64) -> Option<&[ChangedNode]> {
        position
            .checked_sub(self.dropped)
            .map(|offset| &self.recent[offset as usize..])
    }
}
