//! Pod-group cycles on the simulated clock.
//!
//! A group that does not fit is tried over and over, because its members go to the backoff queue
//! and an idle scheduler takes them from there at once. Once a *round* has been recorded, in which
//! every waiting group has failed again, the rounds up to the next change in the cluster are
//! counted and not carried out.
//!
//! Each round would also move the start of the next search for nodes, which counted rounds do not.
//! In a real scheduler the number of rounds depends on the machine's speed, so that start is a
//! matter of chance. Unlike `flush_rounds`, this is therefore done without caches and with users'
//! plugins too: a gang that waits for an hour makes millions of rounds.

use super::Sim;
use super::agenda::{Binding, Due};
use super::round::GroupRound;
use crate::base::limits::LONGEST_RUN;
use crate::base::{FailedAttempt, Moment, PodId, RepeatedAttempts, Span, WorkCounts};
use crate::scheduler::{MemberAttempt, PoppedPod};

impl Sim<'_> {
    /// Runs the cycle of the popped pod's group.
    #[inline(never)]
    pub(super) fn start_group_cycle(&mut self, mut popped: PoppedPod) {
        let skipped = self.skip_rounds(popped.pod.id);
        let started = self.now + skipped;
        popped.queued_since = popped.queued_since + skipped;
        let decision = self.start_decision();
        let attempt = self.scheduler.attempt_group(popped, started);
        self.end_decision(decision);
        let mut work = self.work_of_extender_calls();
        let mut length = self.costs.time_of(&work) + attempt.extender_time;
        for member in &attempt.members {
            length += self.costs.time_of(&member.work);
            work += member.work;
        }
        self.busy_until = started + length;

        let mut failures = Vec::new();
        let mut placed = Vec::new();
        for MemberAttempt {
            pod,
            queued_since,
            decision,
            ..
        } in attempt.members
        {
            let queue_wait = started - queued_since;
            match decision {
                Ok(placement) => {
                    let binding = Binding {
                        pod,
                        node: placement.node,
                        attempt_started: started,
                        queue_wait,
                    };
                    placed.push((binding, placement.next));
                }
                Err(failed) => failures.push(self.follow_failure(pod, failed, started, queue_wait)),
            }
        }
        self.follow_placements(placed);
        if attempt.patches_status {
            self.busy_until = self.rate_limiter.take(self.busy_until) + self.costs.api_call_time();
        }
        if self.has_extenders {
            self.report_cycle_with_extenders(attempt.extender_time);
        } else if attempt.is_in_vain && work.attempts == work.failed_attempts {
            self.add_to_round(failures, self.busy_until - started, work);
        }
        self.work += work;
    }

    fn add_to_round(&mut self, attempts: Vec<FailedAttempt>, length: Span, work: WorkCounts) {
        let mut pods = attempts.iter().map(|attempt| attempt.pod);
        // Otherwise the scheduler rests until the group's backoff is over, which is soon simulated.
        if !pods.any(|pod| self.scheduler.may_be_retried_early(pod)) {
            return;
        }
        let changes = self.scheduler.changes_during_retries();
        if self.group_round.changes != changes {
            self.group_round = GroupRound {
                changes,
                ..GroupRound::default()
            };
        }
        let round = &mut self.group_round;
        round.length += length;
        round
            .pods
            .extend(attempts.iter().map(|attempt| attempt.pod));
        round.round.add(attempts, round.length, work);
    }

    /// Counts the rounds that would pass before the next change, if `next` begins another. Returns
    /// how long they take.
    fn skip_rounds(&mut self, next: PodId) -> Span {
        let round = &self.group_round;
        let is_whole = round.changes == self.scheduler.changes_during_retries()
            && round.pods.contains(&next)
            && self
                .scheduler
                .pods_awaiting_turn()
                .all(|pod| round.pods.contains(&pod));
        if !is_whole {
            return Span::ZERO;
        }
        let GroupRound {
            length,
            pods,
            round,
            ..
        } = std::mem::take(&mut self.group_round);
        let next_change = self
            .agenda
            .next_time()
            .min(self.script_due)
            .min(self.scheduler.next_flush())
            .min(Moment::START + LONGEST_RUN);
        // One whole round is left to carry out, so that the change finds the queue in its order.
        let rounds = (next_change - self.now).nanos() / length.nanos().max(1);
        let times = rounds.saturating_sub(1);
        if times == 0 {
            return Span::ZERO;
        }
        let skipped = length.times(times);
        for pod in pods {
            self.scheduler.note_skipped_failures(pod, times, skipped);
        }
        self.work += round.work.times(times);
        let repeated = RepeatedAttempts {
            attempts: round.attempts,
            ends: round.ends,
            period: length,
            times,
            since: self.now,
        };
        self.agenda
            .add(self.now + skipped, Due::Repeated(Box::new(repeated)));
        skipped
    }
}
