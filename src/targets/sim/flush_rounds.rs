//! Counts the retries of hopeless pods without carrying them out.
//!
//! The queue's flush retries each unschedulable pod every five and a half minutes, so a trace of
//! some weeks has millions of attempts that change nothing. One such period is recorded as a
//! *round*. If it leaves the scheduler as it found it, only later by that period, then every round
//! up to the script's next order must go the same way.

use super::Sim;
use super::round::{FlushRound, Round};
use crate::base::limits::LONGEST_RUN;
use crate::base::{Event, Moment, RepeatedAttempts};
use crate::scheduler::RETRY_PERIOD;

impl Sim<'_> {
    /// Ends the round that is being recorded, if its time is over, and begins the next. It is
    /// called just before a flush, and may move the clock to a later one.
    #[inline(never)]
    pub(super) fn skip_flush_rounds(&mut self) {
        let is_under_way = |round: &FlushRound| self.now < round.began + RETRY_PERIOD;
        if self.flush_round.as_ref().is_some_and(is_under_way) {
            return;
        }
        let ended = self.flush_round.take();
        if !self.is_only_retrying() {
            return;
        }
        let Some(state) = self.scheduler.idle_state(self.now) else {
            return;
        };
        if let Some(ended) = ended
            && ended.began + RETRY_PERIOD == self.now
            && ended.state == state
            && ended.round.work.attempts == self.work.attempts - ended.attempts_before
            && ended.rate_limit_wait == self.rate_limiter.total_wait
        {
            self.repeat(ended.round);
        }
        self.flush_round = Some(FlushRound {
            began: self.now,
            state,
            attempts_before: self.work.attempts,
            rate_limit_wait: self.rate_limiter.total_wait,
            round: Round::default(),
        });
    }

    /// Whether nothing but retries is due for some rounds. Extenders and users' plugins have state
    /// of their own, and without caches everything is carried out, as a reference.
    fn is_only_retrying(&self) -> bool {
        self.script_due - self.now > RETRY_PERIOD
            && self.busy_until <= self.now
            && self.agenda.next_time() == Moment::NEVER
            && !self.has_extenders
            && self.plan.config.user_plugin().is_none()
            && self.scheduler.cluster().uses_caches()
    }

    /// Counts as many repeats of the round as end before the script's next order.
    fn repeat(&mut self, round: Round) {
        let next_change = self.script_due.min(Moment::START + LONGEST_RUN);
        let times = (next_change - self.now).nanos().saturating_sub(1) / RETRY_PERIOD.nanos();
        self.scheduler.skip_retries(times);
        self.work += round.work.times(times);
        let repeated = RepeatedAttempts {
            attempts: round.attempts,
            ends: round.ends,
            period: RETRY_PERIOD,
            times,
            since: self.now,
        };
        self.now = self.now + RETRY_PERIOD.times(times);
        let event = Event::Repeated(Box::new(repeated));
        self.sinks.recorder.record(self.now, &event);
    }
}
