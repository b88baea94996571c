//! Binds a pod to the node that it won, through an extender or through the simulated API server.

use std::sync::Arc;

use super::Sim;
use super::agenda::{AnsweredBind, BindInFlight, Binding, Due};
use crate::base::{Event, FailedAttempt, Failure, Moment, PodId};
use crate::k8s::Change;
use crate::scheduler::NextStep;

impl Sim<'_> {
    /// Has the pod's bind begin once the current cycle is over.
    #[inline(always)]
    pub(super) fn bind_after_cycle(&mut self, binding: Binding) {
        if self.has_extenders {
            self.agenda.add(self.busy_until, Due::StartBind(binding));
        } else {
            self.send_binding(binding, self.busy_until);
        }
    }

    /// Has the pod's PreBind steps begin once the current cycle is over, and once their calls to
    /// the API server have been made. Some releases first write the chosen node into the pod's
    /// status.
    pub(super) fn pre_bind_after_cycle(&mut self, binding: Binding) {
        let announces_node = self.scheduler.rules.announces_chosen_node
            && self.scheduler.nomination(binding.pod) != Some(binding.node);
        let calls = u32::from(announces_node) + self.scheduler.pre_bind_calls(binding.pod);
        let mut start = self.busy_until;
        for _ in 0..calls {
            start = start.max(self.rate_limiter.take(self.busy_until)) + self.costs.api_call_time();
        }
        self.agenda.add(start, Due::StartPreBind(binding));
    }

    pub(super) fn start_pre_bind(&mut self, binding: Binding) {
        match self.scheduler.pre_bind(binding.pod, self.now) {
            Ok(time) => {
                self.in_pre_bind.insert(binding.pod, binding);
                self.agenda.add(self.now + time, Due::EndPreBind(binding));
            }
            Err(message) => self.fail_bind(binding, Failure::error(message)),
        }
    }

    /// Begins the bind, unless a preemption has cancelled it meanwhile.
    pub(super) fn end_pre_bind(&mut self, binding: Binding) {
        if self.in_pre_bind.get(&binding.pod) == Some(&binding) {
            self.in_pre_bind.remove(&binding.pod);
            self.start_bind(binding);
        }
    }

    /// Sends a victim that is in its PreBind steps back to the queue, if the release does that.
    /// Returns whether it did, so that the victim need not be deleted.
    pub(super) fn cancel_pre_bind(&mut self, victim: PodId) -> bool {
        let release = self.plan.config.release;
        if !self.in_pre_bind.contains_key(&victim)
            || !release.has(Change::VictimsInPreBindAreCancelled)
        {
            return false;
        }
        if let Some(binding) = self.in_pre_bind.remove(&victim) {
            self.fail_bind(binding, Failure::error("preempted by DefaultPreemption"));
        }
        true
    }

    /// Takes the pods that the current cycle has placed on to their next steps, and binds those
    /// whose wait at Permit it has ended.
    pub(super) fn follow_placements(
        &mut self,
        placed: impl IntoIterator<Item = (Binding, NextStep)>,
    ) {
        let mut new_waits = Vec::new();
        for (binding, next) in placed {
            match next {
                NextStep::Bind => self.bind_after_cycle(binding),
                NextStep::PreBind => self.pre_bind_after_cycle(binding),
                NextStep::AwaitPermit { deadlines } => {
                    self.awaiting_permit.insert(binding.pod, binding);
                    new_waits.push((binding.pod, deadlines));
                }
            }
        }
        let permitted: Vec<_> = self.scheduler.drain_permitted().collect();
        for pod in permitted {
            if let Some(binding) = self.awaiting_permit.remove(&pod) {
                self.pre_bind_after_cycle(binding);
                self.tell(&Event::Permitted { pod });
            }
        }
        for (pod, deadlines) in new_waits {
            if self.awaiting_permit.contains_key(&pod) {
                self.await_permit(pod, deadlines);
            }
        }
    }

    fn await_permit(&mut self, pod: PodId, deadlines: Vec<Moment>) {
        for deadline in deadlines {
            // A wait cannot end before the cycle that began it.
            let due = deadline.max(self.busy_until);
            self.agenda.add(due, Due::PermitDeadline(pod));
        }
        // The fellows that the wait has activated must not be taken for settled meanwhile.
        self.report_requeued();
        self.tell(&Event::Reserved { pod });
    }

    /// Fails the pod if it is still waiting at Permit.
    pub(super) fn reach_permit_deadline(&mut self, pod: PodId) {
        if let Some(failure) = self.scheduler.time_out_permit(pod, self.now) {
            self.report_failed_wait(pod, failure);
        } else if !self.scheduler.is_pending(pod) {
            // The pod has been bound, or was deleted while it waited.
            self.awaiting_permit.remove(&pod);
        }
    }

    /// Sends a victim that waits at Permit back to the queue. Returns whether it was waiting, so
    /// that it need not be deleted.
    pub(super) fn cancel_wait_at_permit(&mut self, victim: PodId) -> bool {
        let Some(failure) = self.scheduler.preempt_waiting_pod(victim, self.now) else {
            return false;
        };
        self.report_failed_wait(victim, failure);
        true
    }

    fn report_failed_wait(&mut self, pod: PodId, failure: Failure) {
        if let Some(binding) = self.awaiting_permit.remove(&pod) {
            self.report_rejection(FailedAttempt {
                pod,
                failure: Arc::new(failure),
                timing: binding.timing(self.now),
            });
            self.work.failed_attempts += 1;
            if self.scheduler.keeps_node_for_gang(pod) {
                self.tell(&Event::Reserved { pod });
            }
        }
    }

    /// Hands the pod to the extender that binds it, or else to the API server.
    pub(super) fn start_bind(&mut self, binding: Binding) {
        match self.scheduler.start_extender_bind(binding.pod, self.now) {
            Some(call) => self.extender_binds.push(BindInFlight {
                started: self.now,
                binding,
                call,
            }),
            None => self.send_binding(binding, self.now),
        }
    }

    /// Sends a binding to the API server at `earliest`, or later if the rate limit holds it up.
    #[inline(always)]
    pub(super) fn send_binding(&mut self, binding: Binding, earliest: Moment) {
        let sent = self.rate_limiter.take(earliest);
        self.agenda
            .add(sent + self.costs.api_call_time(), Due::Bound(binding));
    }

    pub(super) fn finish_extender_bind(&mut self, answered: AnsweredBind) {
        let AnsweredBind { bind, reply } = answered;
        let is_bound = self.scheduler.finish_extender_bind(&bind.call, reply);
        self.report_extender_calls();
        match is_bound {
            Ok(true) => self.confirm_bind(bind.binding),
            // An ignorable extender failed, so the default binder takes over.
            Ok(false) => self.send_binding(bind.binding, self.now),
            Err(message) => self.fail_bind(bind.binding, Failure::error(message)),
        }
    }

    #[inline]
    pub(super) fn confirm_bind(&mut self, binding: Binding) {
        if self.scheduler.confirm_bind(binding.pod, self.now) {
            self.tell(&Event::Bound {
                pod: binding.pod,
                node: binding.node,
                timing: Some(binding.timing(self.now)),
            });
        }
    }

    fn fail_bind(&mut self, binding: Binding, failure: Failure) {
        if self.scheduler.fail_bind(binding.pod, self.now) {
            self.tell(&Event::Rejected {
                pod: binding.pod,
                failure: Arc::new(failure),
                timing: Some(binding.timing(self.now)),
            });
        }
    }

    /// Puts on the agenda the extenders' replies that come before the clock reaches `next`, and
    /// returns how far the clock may then move. A real extender answers in real time, so this
    /// blocks until its call has lasted as long as it will have on the simulated clock at `next`.
    pub(super) fn await_extender_binds(&mut self, mut next: Moment) -> Moment {
        let mut index = 0;
        while let Some(bind) = self.extender_binds.get_mut(index) {
            let time_limit = (next != Moment::NEVER).then(|| next - bind.started);
            let Some(reply) = bind.call.reply.wait(time_limit) else {
                index += 1;
                continue;
            };
            let bind = self.extender_binds.remove(index);
            let replied = (bind.started + reply.elapsed).max(self.now);
            next = next.min(replied);
            let answered = Box::new(AnsweredBind { bind, reply });
            self.agenda.add(replied, Due::ExtenderReplied(answered));
        }
        next
    }
}
