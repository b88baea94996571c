//! Records the calls that a mock server has served, until a run collects them for its results.

use std::time::Instant;

use crate::base::{ExtenderCall, Span};

#[derive(Default)]
pub(super) struct CallLog {
    pub calls: Vec<ExtenderCall>,
    /// When the latest call that blocked the scheduling cycle ended.
    blocked_until: Option<Instant>,
}

impl CallLog {
    /// Records that a call blocked the scheduling cycle, and returns the part of its time that no
    /// earlier call covers. Concurrent calls block the cycle only once.
    pub fn add_blocking(&mut self, started: Instant, ended: Instant) -> Span {
        let counted_until = self.blocked_until.unwrap_or(started).max(started);
        self.blocked_until = self.blocked_until.max(Some(ended));
        ended.saturating_duration_since(counted_until).into()
    }
}
