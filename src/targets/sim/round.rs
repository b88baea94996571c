//! The record of a round of pod-group cycles, which `pod_groups` repeats without carrying it out.

use rustc_hash::FxHashSet;

use crate::base::{FailedAttempt, PodId, Span, WorkCounts};

/// The cycles in a row that have failed as the ones before them did.
#[derive(Default)]
pub(super) struct Round {
    /// The scheduler's count of changes, which must not have risen since.
    pub changes: u64,
    pub length: Span,
    pub work: WorkCounts,
    pub attempts: Vec<FailedAttempt>,
    pub pods: FxHashSet<PodId>,
}
