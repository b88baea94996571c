//! Holds one attempt of the real scheduler against the core: whether the core would have tried the
//! pod now, and whether it decides the same.

use rustc_hash::FxHashSet;

use super::{ExtenderBinds, Shadow};
use crate::base::{Error, Failure, FailureKind, Moment, PodId, Result, Span, WorkCounts};
use crate::runner::explain::Explanation;
use crate::runner::verify::agreement::{Difference, Side};
use crate::runner::verify::retries::Events;
use crate::scheduler::cluster::Pod;
use crate::scheduler::{AttemptOptions, BatchAge, NextStep, Placement, Rejected, Trace};
use crate::targets::live::{AttemptOutcome, RealAttempt};

/// The core hears of a rejection only once the cluster is at rest, so by its clock a pod has waited
/// for the periodic flush up to this much less than it really has.
const FLUSH_MARGIN: Span = Span::from_secs(30);

impl Shadow {
    pub(super) fn compare(&mut self, real: &RealAttempt, now: Moment) -> Result<()> {
        self.compare_timing(real, now);
        self.restore_nomination(real.pod, now);
        self.compare_decision(real, now)?;
        self.note_change_to(real.pod, "attempt", Events::One);
        if matches!(&real.outcome, AttemptOutcome::Rejected(message) if lists_errors_in_random_order(message))
        {
            // Each new order is a new message, whose patch requeues a pod that an extender
            // rejected.
            self.agreement.draws += 1;
            self.retries.leave_to_chance(real.pod);
        }
        if real.has_overlapped {
            self.agreement.contests += 1;
            self.core.finish_preemption(real.pod);
            self.retries.leave_to_chance(real.pod);
        }
        // Nothing here reads the calls, so they are dropped to keep their list from growing.
        for _ in self.core.drain_extender_calls() {}
        Ok(())
    }

    /// Counts whether the core, too, would have tried the pod after the changes so far.
    fn compare_timing(&mut self, real: &RealAttempt, now: Moment) {
        let pod = real.pod;
        let wins = real.preempts_on.is_some() || matches!(real.outcome, AttemptOutcome::Chose(_));
        let due = self.retries.note_attempt(pod, wins);
        if due.is_some_and(|due| !due.is_retry) {
            return;
        }
        let agrees = self.core.awaits_turn(pod)
            || self.core.is_due_for_flush(pod, now + FLUSH_MARGIN)
            || self.retries.may_repeat(pod);
        self.agreement.retries.count(agrees);
        if !agrees {
            self.add_difference(Difference::Attempt {
                pod: self.pod_name(pod),
                change: self.retries.latest_change().to_owned(),
                only_by: Side::Real,
            });
        }
    }

    /// Lets the core attempt the pod, counts whether it decides as the real scheduler did, and then
    /// makes the core follow the real decision.
    fn compare_decision(&mut self, real: &RealAttempt, now: Moment) -> Result<()> {
        let popped = self
            .core
            .take(real.pod)
            .ok_or_else(|| Error::run("the scheduler tried a pod that is not pending"))?;
        let pod = popped.pod.clone();
        let mut trace = Trace::default();
        let mut work = WorkCounts::default();
        let attempt = self
            .core
            .attempt(popped, now, options_for(real, &mut trace), &mut work);
        self.agreement.simulated += work;
        self.agreement.draws += u64::from(trace.was_drawn);
        self.agreement.depends_on_clock |= trace.depends_on_clock;

        let mut simulated = Explanation::of(&pod, self.core.cluster());
        let agrees = match attempt.decision {
            Ok(placement) => {
                let agrees = is_same_placement(real, &placement);
                if agrees {
                    self.begin_bind(pod.id, &placement, now);
                    self.compare_wait(pod.id, real.waits_at_permit, now);
                } else {
                    simulated.add_choice(placement.node, &trace, self.core.cluster());
                    self.core.fail_bind(pod.id, now);
                }
                agrees
            }
            Err(failed_attempt) => {
                let rejected = self.core.put_back(pod.id, failed_attempt, now, now);
                simulated.add_rejection(&rejected, self.core.cluster());
                if both_back_off(real, &rejected) {
                    self.expect_retry_after_backoff(pod.id, now);
                }
                if rejected.preemption.is_some() && !self.core.rules.preempts_in_background {
                    // The preemption's own changes may reach the scheduler while the pod is still
                    // in flight, and then requeue it by looser rules.
                    self.retries.allow_repeat(pod.id);
                }
                if self.start_times_may_have_decided(&rejected) {
                    self.agreement.contests += 1;
                }
                is_same_rejection(real, &rejected)
            }
        };
        self.agreement.decisions.count(agrees);
        if !real.victims.is_empty() {
            let victims = real.victims.iter().copied().collect();
            self.victims_left.insert(pod.id, victims);
        }
        if !agrees {
            simulated.add_trace(&trace, self.core.cluster());
            self.add_difference(Difference::Decision {
                number: self.agreement.decisions.compared,
                real: self.describe(real),
                simulated: Box::new(simulated),
            });
            self.adopt(real, pod, now);
        }
        Ok(())
    }

    /// Whether a victim shares its priority with another pod, so that start times may have decided.
    fn start_times_may_have_decided(&self, rejected: &Rejected) -> bool {
        let Some(preemption) = &rejected.preemption else {
            return false;
        };
        let nodes = self.core.cluster().nodes();
        preemption.victims.iter().any(|victim| {
            let mut pods = nodes.iter().flat_map(|node| &node.pods);
            pods.any(|pod| pod.id != victim.id && pod.spec.priority == victim.spec.priority)
        })
    }

    fn begin_bind(&mut self, pod: PodId, placement: &Placement, now: Moment) {
        if matches!(placement.next, NextStep::PreBind) {
            self.in_pre_bind.push(pod);
        }
        if !matches!(placement.next, NextStep::AwaitPermit { .. }) {
            self.repeat_extender_bind(pod, now);
        }
    }

    pub(super) fn repeat_extender_bind(&mut self, pod: PodId, now: Moment) {
        if self.extender_binds == ExtenderBinds::Repeat {
            self.core.start_extender_bind(pod, now);
        }
    }

    /// Puts the pod where the real scheduler has put it.
    fn adopt(&mut self, real: &RealAttempt, pod: Pod, now: Moment) {
        if let AttemptOutcome::Chose(node) = real.outcome {
            self.core.remove_pod(pod.id, now);
            self.core.add_bound(pod, node, now);
        } else {
            self.core.renominate(pod.id, real.preempts_on, now);
            if real.victims.is_empty() {
                self.core.finish_preemption(pod.id);
            }
        }
        // What only this correction requeues is not expected of the real scheduler.
        for _ in self.core.drain_requeued() {}
    }

    /// Says what the real scheduler did, in words that continue "The real scheduler ...".
    fn describe(&self, real: &RealAttempt) -> String {
        let message = match &real.outcome {
            AttemptOutcome::Chose(node) => return format!("chose {}", self.node_name(*node)),
            AttemptOutcome::ChoseUnknownNode => return "chose a node".to_owned(),
            AttemptOutcome::Rejected(message) | AttemptOutcome::Error(message) => message,
        };
        let Some(node) = real.preempts_on else {
            return format!("said: {message}");
        };
        let mut victims: Vec<String> = real.victims.iter().map(|pod| self.pod_name(*pod)).collect();
        if victims.is_empty() {
            victims.push("no pod".to_owned());
        }
        format!(
            "nominated it to {}, preempted {}, and said: {message}",
            self.node_name(node),
            victims.join(", ")
        )
    }
}

/// Returns the options that make the core follow the real scheduler where chance or a clock decide.
fn options_for<'a>(real: &RealAttempt, trace: &'a mut Trace) -> AttemptOptions<'a> {
    AttemptOptions {
        favoured: match real.outcome {
            AttemptOutcome::Chose(node) => Some(node),
            _ => real.preempts_on,
        },
        batch_age: if real.batch_has_expired {
            BatchAge::Expired
        } else {
            BatchAge::Fresh
        },
        trace: Some(trace),
    }
}

fn is_same_placement(real: &RealAttempt, placement: &Placement) -> bool {
    match real.outcome {
        AttemptOutcome::Chose(node) => node == placement.node,
        AttemptOutcome::ChoseUnknownNode => true,
        AttemptOutcome::Rejected(_) | AttemptOutcome::Error(_) => false,
    }
}

fn is_same_rejection(real: &RealAttempt, rejected: &Rejected) -> bool {
    let preemption = rejected.preemption.as_ref();
    let mut victims = FxHashSet::default();
    if let Some(preemption) = preemption {
        victims.extend(preemption.to_delete.iter().copied());
    }
    is_same_failure(&real.outcome, &rejected.failure)
        && real.preempts_on == preemption.map(|preemption| preemption.node)
        && (real.has_overlapped || victims == real.victims.iter().copied().collect())
}

/// Whether both sides failed in a way after which a pod backs off, and waits for no event.
fn both_back_off(real: &RealAttempt, rejected: &Rejected) -> bool {
    let failure = &rejected.failure;
    matches!(failure.kind, FailureKind::Error(_) | FailureKind::NoNodes)
        && is_same_failure(&real.outcome, failure)
}

fn is_same_failure(real: &AttemptOutcome, simulated: &Failure) -> bool {
    match real {
        AttemptOutcome::Rejected(message) if lists_errors_in_random_order(message) => {
            sorted_parts(message) == sorted_parts(&simulated.to_string())
        }
        AttemptOutcome::Rejected(message) => *message == simulated.to_string(),
        // An error's text names URLs and sockets, which differ between the two sides.
        AttemptOutcome::Error(_) => simulated.is_error(),
        AttemptOutcome::Chose(_) | AttemptOutcome::ChoseUnknownNode => false,
    }
}

/// Whether a message lists the errors of several nodes, which come in a random order.
fn lists_errors_in_random_order(message: &str) -> bool {
    message.contains("preemption: [")
}

fn sorted_parts(message: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = message.split(['[', ',', ']']).map(str::trim).collect();
    parts.sort_unstable();
    parts
}
