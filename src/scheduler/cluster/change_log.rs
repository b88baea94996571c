//! A log of the nodes whose pods or nominated pods changed, from which caches learn what to compute
//! again.
//!
//! A cache remembers the log's position when it was last brought up to date. The entries since then
//! name the slots in which pods have changed. `generations` tells which slots have got another node.

use super::Slot;

#[derive(Default)]
pub(crate) struct ChangeLog {
    recent: Vec<Slot>,
    /// How many older entries have been dropped from the front of `recent`.
    dropped: u64,
}

impl ChangeLog {
    /// The log always holds at least this many of the latest entries.
    const KEPT: usize = 8192;

    pub(super) fn record(&mut self, slot: Slot) {
        if self.recent.len() == 2 * Self::KEPT {
            self.recent.drain(..Self::KEPT);
            self.dropped += Self::KEPT as u64;
        }
        self.recent.push(slot);
    }

    pub fn position(&self) -> u64 {
        self.dropped + self.recent.len() as u64
    }

    /// Returns the entries from `position` on, or `None` if the log no longer reaches back that
    /// far.
    pub fn since(&self, position: u64) -> Option<&[Slot]> {
        position
            .checked_sub(self.dropped)
            .map(|offset| &self.recent[offset as usize..])
    }
}
