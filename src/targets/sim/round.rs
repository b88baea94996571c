//! Records of failed attempts, which `pod_groups` and `flush_rounds` repeat without carrying them
//! out.

use rustc_hash::FxHashSet;

use crate::base::{FailedAttempt, Moment, PodId, Span, WorkCounts};
use crate::scheduler::IdleState;

#[derive(Default)]
pub(super) struct Round {
    pub work: WorkCounts,
    pub attempts: Vec<FailedAttempt>,
    /// How long after the start of the round each attempt ended.
    pub ends: Vec<Span>,
}

impl Round {
    /// Adds a cycle that ended so long after the start of the round.
    pub fn add(
        &mut self,
        attempts: impl IntoIterator<Item = FailedAttempt>,
        end: Span,
        work: WorkCounts,
    ) {
        self.work += work;
        self.attempts.extend(attempts);
        self.ends.resize(self.attempts.len(), end);
    }
}

/// The pod-group cycles in a row that have failed as the ones before them did.
#[derive(Default)]
pub(super) struct GroupRound {
    /// The scheduler's count of changes, which must not have risen since.
    pub changes: u64,
    pub length: Span,
    pub pods: FxHashSet<PodId>,
    pub round: Round,
}

/// The failed attempts since a flush, with how things stood just before it.
pub(super) struct FlushRound {
    pub began: Moment,
    pub state: IdleState,
    pub attempts_before: u64,
    pub rate_limit_wait: Span,
    pub round: Round,
}
