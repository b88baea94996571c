//! What a simulation needs to tell that the retries of hopeless pods have become periodic.

use rand::rngs::Xoshiro256PlusPlus;

use super::Scheduler;
use crate::base::{Moment, PodId, Span};

/// All that a failed attempt may change in a scheduler, and that a later attempt reads.
#[derive(PartialEq)]
pub(crate) struct IdleState {
    /// How long ago each unschedulable pod was rejected, in the order of the pods' ids.
    ages: Vec<(PodId, Span)>,
    scan_and_draws: (usize, Xoshiro256PlusPlus),
}

impl Scheduler {
    /// Returns `None` unless the scheduler has nothing to do but what its flush gives it.
    pub fn idle_state(&self, now: Moment) -> Option<IdleState> {
        Some(IdleState {
            ages: self.queue.ages_while_idle(now)?,
            scan_and_draws: self.shared.scan_and_draws(),
        })
    }

    /// Takes note that each unschedulable pod has been flushed and rejected so many more `times`.
    pub fn skip_retries(&mut self, times: u64) {
        self.queue.skip_retries(times);
    }
}
