//! Tells the script when a scheduler has done all that it will with the pending pods.
//!
//! The script takes them for settled once nothing has happened for a *quiet period*. But the API
//! does not show all that a scheduler does. It may be retrying pods without a word, so its metrics
//! can restart that period. It may also leave a pod without a word for good, or try a gang that
//! does not fit for ever, so the run's patience with such pods has a limit.

use super::Driver;
use crate::base::{Event, Moment, Result, Span};
use crate::targets::live::metrics::Progress;

/// After this long without an event, the driver looks at the scheduler's metrics.
const CHECK_DELAY: Span = Span::from_millis(400);
/// The cycle that was under way at the last change may have missed it, and the next one has not.
const CYCLES_TO_SETTLE: u64 = 2;

impl Driver<'_, '_> {
    /// Returns how long after a change the scheduler may still be acting on it.
    fn patience(&self) -> Span {
        let scheduler = &self.testbed.scheduler;
        scheduler.max_backoff + Span::SECOND + scheduler.period + scheduler.period
    }

    pub(super) fn note_progress(&mut self) {
        self.silence.last_event = self.now;
        self.silence.last_progress = self.now;
        self.silence.cycles_after_progress = None;
        self.restart_quiet_period();
    }

    /// Notes another attempt for a pod that the scheduler may go on trying for ever.
    pub(super) fn note_retry(&mut self) {
        // After a long silence something must have woken the scheduler, such as a gang's timeout.
        if self.now - self.silence.last_event > self.patience() {
            self.note_progress();
        }
        self.silence.last_event = self.now;
        if self.now - self.silence.last_progress <= self.patience() {
            self.sinks.script.restart_quiet_period(self.now);
        }
    }

    pub(super) fn note_answer(&mut self, event: &Event) {
        self.silence.has_answered |= matches!(
            event,
            Event::Bound { .. } | Event::Rejected { .. } | Event::Reserved { .. }
        );
    }

    fn restart_quiet_period(&mut self) {
        self.silence.next_check = self.now + CHECK_DELAY;
        self.sinks.script.restart_quiet_period(self.now);
    }

    /// Restarts the quiet period if the scheduler is still at work. If it is not, gives up on the
    /// pods that it has left without an answer.
    pub(super) async fn check_settling(&mut self) -> Result<()> {
        if self.now < self.silence.next_check || self.lockstep.is_some() {
            return Ok(());
        }
        self.silence.next_check = self.now + CHECK_DELAY;
        let awaited = self.pods.awaited();
        if !self.pods.has_pending() || awaited.sure_to_be_tried > 0 {
            return Ok(());
        }
        let Progress { status, cycles } = self.testbed.meter.progress().await?;
        let last_progress = self.silence.last_progress;
        self.catch_up()?;
        if self.silence.last_progress != last_progress {
            return Ok(());
        }
        let is_patient = self.now - last_progress <= self.patience();
        let is_at_work = match (&status, cycles) {
            // Pods that an extender rejects never leave the backoff queue, so that queue counts
            // only for as long as one backoff can last.
            (Some(status), _) => status.active_pods > 0 || (status.backoff_pods > 0 && is_patient),
            (None, Some(cycles)) => {
                cycles
                    < *self.silence.cycles_after_progress.get_or_insert(cycles) + CYCLES_TO_SETTLE
            }
            (None, None) => false,
        };
        if is_at_work {
            self.restart_quiet_period();
        } else if awaited.perhaps_left.is_empty() {
            self.silence.next_check = Moment::NEVER;
        } else if !self.silence.has_answered && status.is_none() {
            // A scheduler that says nothing at all is broken, and the wait is left to time out.
            self.testbed.check_no_kind_is_missing()?;
        } else if !is_patient || cycles.is_some() {
            for pod in awaited.perhaps_left {
                self.pods.give_up_on(pod);
            }
            self.deliver_notifications();
        }
        Ok(())
    }
}
