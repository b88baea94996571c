//! Scheduling cycles on the simulated clock. One cycle runs at a time, and the binds and the
//! deletions of victims that it starts overlap with later cycles.

use std::sync::Arc;

use super::Sim;
use super::agenda::{Binding, Due};
use super::api::GracePeriod;
use super::round::FlushRound;
use crate::base::{
    AttemptTiming, Event, ExtenderCall, FailedAttempt, Moment, PodId, Span, Verb, WorkCounts,
};
use crate::results::cost::Extent;
use crate::scheduler::cluster::{Pod, Termination};
use crate::scheduler::{AttemptOptions, FailedCycle, NextStep, Placement, Preemption};

/// One API call sets a victim's DisruptionTarget condition, and a second deletes the victim.
const CALLS_PER_VICTIM: u64 = 2;

impl Sim<'_> {
    /// Runs the next attempt, if a pod is waiting. The attempt is decided now, and takes effect
    /// once its cost has passed on the clock.
    pub(super) fn start_cycle(&mut self) {
        let Some(popped) = self.scheduler.pop() else {
            return;
        };
        let now = self.now;
        let pod = popped.pod.id;
        let queue_wait = now - popped.queued_since;
        let cluster = self.scheduler.cluster();
        self.extent = self.extent.with(Extent {
            nodes: cluster.nodes().len(),
            pods: cluster.totals.pods,
        });

        if self.scheduler.is_tried_with_group(&popped) {
            return self.start_group_cycle(popped);
        }

        let mut work = WorkCounts::default();
        let options = AttemptOptions::default();
        let decision = self.start_decision();
        let attempt = self.scheduler.attempt(popped, now, options, &mut work);
        self.end_decision(decision);
        if self.has_extenders {
            work += self.work_of_extender_calls();
        }
        self.busy_until = now + self.costs.time_of(&work) + attempt.extender_time;

        match attempt.decision {
            Ok(Placement { node, next }) => {
                // Each arm makes its own, so that the usual one can keep it in registers.
                let binding = || Binding {
                    pod,
                    node,
                    attempt_started: now,
                    queue_wait,
                };
                match next {
                    NextStep::Bind if self.awaiting_permit.is_empty() => {
                        self.bind_after_cycle(binding());
                    }
                    next => self.follow_placements([(binding(), next)]),
                }
            }
            Err(failed) => {
                let attempt = self.follow_failure(pod, failed, now, queue_wait);
                if let Some(FlushRound { began, round, .. }) = &mut self.flush_round {
                    round.add([attempt], self.busy_until - *began, work);
                }
            }
        }

        if self.has_extenders {
            self.report_cycle_with_extenders(attempt.extender_time);
        }
        // This comes last, because reading the counts just after they were written stalls the
        // processor.
        self.work += work;
    }

    /// Puts back a pod whose attempt began at `started`, and lets its rejection and any preemption
    /// take effect once the cycle is over.
    pub(super) fn follow_failure(
        &mut self,
        pod: PodId,
        failed: FailedCycle,
        started: Moment,
        queue_wait: Span,
    ) -> FailedAttempt {
        let rejected = self
            .scheduler
            .put_back(pod, failed, started, self.busy_until);
        if rejected.patches_status {
            // The patch is sent inside the cycle, so the cycle waits for the rate limit.
            self.busy_until = self.rate_limiter.take(self.busy_until);
        }
        let attempt = FailedAttempt {
            pod,
            failure: Arc::new(rejected.failure),
            timing: AttemptTiming {
                queue_wait,
                duration: self.busy_until - started,
            },
        };
        self.agenda
            .add(self.busy_until, Due::Rejected(attempt.clone()));
        if let Some(preemption) = &rejected.preemption {
            self.start_preemption(pod, preemption);
        }
        attempt
    }

    /// Reports a failed attempt, at the time when its cycle ends.
    pub(super) fn report_rejection(&mut self, attempt: FailedAttempt) {
        let pod = attempt.pod;
        self.tell(&Event::Rejected {
            pod,
            failure: attempt.failure,
            timing: Some(attempt.timing),
        });
        // A change during the attempt may have requeued the pod already. The deletion of its
        // victims will, even if it is not nominated to their node.
        if !self.scheduler.is_unschedulable(pod) || self.scheduler.is_preempting(pod) {
            self.tell(&Event::Requeued { pod });
        }
    }

    pub(super) fn report_cycle_with_extenders(&mut self, extender_time: Span) {
        self.windows.add_extender_time(extender_time);
        self.tell(&Event::CycleTime(self.busy_until - self.now));
        self.report_extender_calls();
    }

    /// Returns the work that the current cycle's calls to extenders cost the scheduler itself.
    pub(super) fn work_of_extender_calls(&self) -> WorkCounts {
        let mut work = WorkCounts::default();
        for call in self.scheduler.extender_calls() {
            work += self.work_of_call(call);
        }
        work
    }

    /// Returns the work that an extender call costs the scheduler itself. A mock with a delay for
    /// each MiB already charges for the payload, which is then not counted a second time.
    fn work_of_call(&self, call: &ExtenderCall) -> WorkCounts {
        let mut work = WorkCounts {
            estimated_extender_calls: 1,
            ..WorkCounts::default()
        };
        let mock_prices_payload = self
            .plan
            .mocks
            .iter()
            .any(|mock| mock.has_payload_delay() && mock.config.name == *call.extender);
        if !mock_prices_payload {
            work.estimated_extender_names = call.carried.names as u64;
            work.estimated_extender_nodes = call.carried.objects as u64;
            work.estimated_extender_bytes = call.bytes_sent + call.bytes_received;
        }
        work
    }

    pub(super) fn report_extender_calls(&mut self) {
        let calls: Vec<_> = self.scheduler.drain_extender_calls().collect();
        for mut call in calls {
            // A bind runs outside the cycle, so it adds nothing to the cycle's cost.
            if call.verb != Verb::Bind {
                call.overhead = self.costs.time_of(&self.work_of_call(&call));
            }
            self.sinks
                .tell(self.now, &Event::ExtenderCalled(Box::new(call)));
        }
    }

    /// Schedules the deletion of a preemption's victims, for which the API calls run in parallel.
    fn start_preemption(&mut self, preemptor: PodId, preemption: &Preemption) {
        for &pod in &preemption.displaced {
            self.rate_limiter.take(self.busy_until);
            self.report_if_left_waiting(pod);
        }
        let mut chosen = preemption.victims.iter();
        if chosen.all(Pod::is_terminating) {
            // A wait knows when these victims will go. Those of a snapshot never do.
            self.agenda
                .add(self.busy_until, Due::NoNewVictims(preemptor));
        }
        let victims = preemption.to_delete.clone();
        if victims.is_empty() {
            return;
        }
        let mut last_sent = self.busy_until;
        for _ in 0..victims.len() as u64 * CALLS_PER_VICTIM {
            last_sent = last_sent.max(self.rate_limiter.take(self.busy_until));
        }
        let done = last_sent + self.costs.api_call_time().times(CALLS_PER_VICTIM);
        self.agenda
            .add(done, Due::DeleteVictims { preemptor, victims });
        if !self.scheduler.rules.preempts_in_background {
            self.busy_until = done;
        }
    }

    /// Reports that a pod that had preempted waits for any change now, unless it has been requeued.
    pub(super) fn report_if_left_waiting(&mut self, pod: PodId) {
        if self.scheduler.is_unschedulable(pod) {
            self.tell(&Event::LeftWaiting { pod });
        }
    }

    pub(super) fn delete_victims(&mut self, preemptor: PodId, mut victims: Vec<PodId>) {
        victims.retain(|victim| self.scheduler.pod(*victim).is_some());
        if victims.is_empty() {
            self.scheduler.finish_preemption_without_victims(preemptor);
        } else {
            self.scheduler.finish_preemption(preemptor);
        }
        for victim in victims {
            if !self.cancel_pre_bind(victim) && !self.cancel_wait_at_permit(victim) {
                self.delete_pod(victim, GracePeriod::Honor, Termination::Preempted);
            }
        }
    }
}
