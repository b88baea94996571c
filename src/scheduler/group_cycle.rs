//! The pod-group cycle of 1.36, which tries all pending members of a pod group at once. Each member
//! goes through the usual cycle and counts on its node for those after it. The members keep their
//! nodes only if the group as a whole passes Permit without preempting.

use std::cmp::Reverse;

use super::Scheduler;
use super::attempts::{AttemptOptions, FailedCycle, PoppedPod};
use super::binding::{NextStep, Placement};
use super::cluster::{PodGroup, Slot, Triggers};
use super::cycle::CycleFailure;
use super::framework::PluginSet;
use super::preemption::Nomination;
use super::queue::QueueState;
use crate::base::{Failure, FailureKind, Moment, PodId, Reason, Span, WorkCounts};

const TOO_FEW_FIT: &str = "pod group is unschedulable, waiting for minCount pods from a gang to be scheduled, one or \
     more plugins asked to wait and no plugin rejected pod";
const AWAITS_PREEMPTION: &str =
    "pod group is unschedulable, pod group is waiting for preemption to complete";

/// The outcome of a pod-group cycle.
pub(crate) struct GroupAttempt {
    /// The members in the order in which they were tried.
    pub members: Vec<MemberAttempt>,
    /// How long extenders held up the cycle.
    pub extender_time: Span,
    /// Whether the cycle ends with a patch of the PodGroup's status.
    pub patches_status: bool,
    /// Whether every member had been rejected before, and nothing has happened since.
    pub is_in_vain: bool,
}

pub(crate) struct MemberAttempt {
    pub pod: PodId,
    pub queued_since: Moment,
    pub work: WorkCounts,
    pub decision: Result<Placement, FailedCycle>,
}

/// What one member's own cycle came to.
enum Trial {
    Placed(Slot, Placement),
    /// The member has chosen victims, and counts on their node.
    Preempts(Box<CycleFailure>),
    Failed(Box<CycleFailure>),
    /// An error ended the cycle before this member's turn.
    NotTried,
}

enum GroupOutcome {
    Scheduled,
    Unschedulable,
    /// The group would pass Permit once the victims of its members have gone.
    AwaitsPreemption,
    Error(Reason),
}

impl Scheduler {
    /// Whether the pod is to be passed to [`Self::attempt_group`].
    #[inline]
    pub fn is_tried_with_group(&self, popped: &PoppedPod) -> bool {
        self.rules.has_pod_group_cycle && popped.pod.spec.triggers.contains(Triggers::POD_GROUP)
    }

    /// Runs the cycle of the pod's group. The caller hands each failed member to
    /// [`Self::put_back`].
    pub fn attempt_group(&mut self, first: PoppedPod, now: Moment) -> GroupAttempt {
        let group = self.group_of(first.pod.id);
        let mut members = vec![first];
        if let Some(group) = &group {
            members.extend(self.take_fellows(group));
        }
        members.sort_by_key(|member| {
            let pod = &member.pod;
            (Reverse(pod.spec.priority), pod.id)
        });
        let is_in_vain = members
            .iter()
            .all(|member| self.queue.is_retried_in_vain(member.pod.id));

        let permitted_before = self.permitted.len();
        let (outcome, trials) = self.try_members(&members, now);
        let is_scheduled = matches!(outcome, GroupOutcome::Scheduled);
        if !is_scheduled {
            self.permitted.truncate(permitted_before);
            for (member, (trial, _)) in members.iter().zip(&trials).rev() {
                if matches!(trial, Trial::Placed(..) | Trial::Preempts(_)) {
                    self.take_off_node(member, now);
                }
            }
        }
        let attempts = members.iter().zip(trials).map(|(member, (trial, work))| {
            let decision = decide(trial, &outcome).map_err(FailedCycle);
            MemberAttempt {
                pod: member.pod.id,
                queued_since: member.queued_since,
                work: WorkCounts {
                    attempts: 1,
                    failed_attempts: decision.is_err().into(),
                    ..work
                },
                decision,
            }
        });
        GroupAttempt {
            members: attempts.collect(),
            extender_time: std::mem::take(&mut self.extenders.blocked),
            patches_status: group.is_some_and(|group| set_condition(&group, is_scheduled)),
            is_in_vain,
        }
    }

    /// Returns a number that rises with each change that may help a member that has failed.
    pub fn changes_during_retries(&self) -> u64 {
        self.queue.changes_during_retries()
    }

    /// Whether an idle scheduler would try the pod before its backoff is over.
    pub fn may_be_retried_early(&self, pod: PodId) -> bool {
        self.queue.may_be_popped_early(pod)
    }

    /// Yields the pods that will be tried without any event.
    pub fn pods_awaiting_turn(&self) -> impl Iterator<Item = PodId> {
        self.queue.awaiting_turn()
    }

    /// Returns when the periodic flush next looks at the unschedulable pods, if there are any.
    pub fn next_flush(&self) -> Moment {
        self.queue.next_flush()
    }

    /// Takes note that the pod has failed so many more `times`, which took this long.
    pub fn note_skipped_failures(&mut self, pod: PodId, times: u64, length: Span) {
        if let Some(pending) = self.queue.get_mut(pod) {
            pending.note_skipped_failures(times, length);
        }
    }

    /// Takes the group's other pending members from the queue, except those that are held back.
    fn take_fellows(&mut self, group: &PodGroup) -> Vec<PoppedPod> {
        let mut fellows = Vec::new();
        let all: Vec<PodId> = group.members().all.iter().copied().collect();
        for id in all {
            let is_free = self
                .queue
                .get(id)
                .is_some_and(|pending| match pending.state {
                    QueueState::Queued | QueueState::Backoff => !pending.is_preempting,
                    QueueState::Unschedulable => {
                        !pending.is_preempting && !self.is_held(&pending.pod)
                    }
                    QueueState::Gated | QueueState::InFlight => false,
                });
            if is_free {
                fellows.extend(self.take(id));
            }
        }
        fellows
    }

    /// Tries each member in turn, and returns its trial with the work that it took.
    fn try_members(
        &mut self,
        members: &[PoppedPod],
        now: Moment,
    ) -> (GroupOutcome, Vec<(Trial, WorkCounts)>) {
        let mut outcome = match different_scheduler_names(members) {
            Some(message) => GroupOutcome::Error(message.into()),
            None => GroupOutcome::Unschedulable,
        };
        let mut has_preempted = false;
        let mut trials = Vec::with_capacity(members.len());
        for member in members {
            let mut work = WorkCounts::default();
            if matches!(outcome, GroupOutcome::Error(_)) {
                trials.push((Trial::NotTried, work));
                continue;
            }
            if members.len() > 1 {
                // The members share one cycle's number, so none can use a batch of scores.
                self.shared.cycles += 1;
            }
            let (trial, passes_permit) = self.try_member(member, now, &mut work);
            has_preempted |= matches!(trial, Trial::Preempts(_));
            if let Trial::Failed(failed) = &trial
                && failed.failure.is_error()
            {
                let cause = &failed.failure;
                let message = format!("failed to schedule other pod from a pod group: {cause}");
                outcome = GroupOutcome::Error(message.into());
            } else if passes_permit && has_preempted {
                outcome = GroupOutcome::AwaitsPreemption;
            } else if passes_permit {
                outcome = GroupOutcome::Scheduled;
            }
            trials.push((trial, work));
        }
        (outcome, trials)
    }

    /// Runs one member's cycle, and assumes it on the node that it wins or preempts on. Also
    /// returns whether it has passed Permit there.
    fn try_member(
        &mut self,
        member: &PoppedPod,
        now: Moment,
        work: &mut WorkCounts,
    ) -> (Trial, bool) {
        let PoppedPod { pod, nominated, .. } = member;
        let options = AttemptOptions::default();
        let (slot, preemption) = match self.run_cycle(pod, *nominated, now, options, work) {
            Ok(slot) => (slot, None),
            Err(failed) => match &failed.nomination {
                Nomination::Set(candidate) => (candidate.node, Some(failed)),
                _ => return (Trial::Failed(failed), false),
            },
        };
        let placement = self.assume(pod.clone(), *nominated, slot, now);
        let passes_permit = !matches!(placement.next, NextStep::AwaitPermit { .. });
        match preemption {
            Some(failed) => (Trial::Preempts(failed), passes_permit),
            None => (Trial::Placed(slot, placement), passes_permit),
        }
    }

    /// Undoes a member's assumption. No other pod has seen it, so this is no cluster event.
    fn take_off_node(&mut self, member: &PoppedPod, now: Moment) {
        self.unreserve(member.pod.id, now);
        self.cluster.remove_pod(member.pod.id);
        if let Some(node) = member.nominated {
            self.cluster.nominate(member.pod.clone(), node);
        }
    }
}

/// Returns upstream's error if the members name different schedulers.
fn different_scheduler_names(members: &[PoppedPod]) -> Option<String> {
    let mut names = members
        .iter()
        .map(|member| member.pod.spec.api().scheduler_name());
    let first = names.next()?;
    let other = names.find(|name| *name != first)?;
    Some(format!(
        "all pods in a single pod group should have the same .spec.schedulerName set, got: \
         \"{other}\" and \"{first}\""
    ))
}

/// Returns what becomes of a member, given what became of its group.
fn decide(trial: Trial, outcome: &GroupOutcome) -> Result<Placement, Box<CycleFailure>> {
    let with_group = |message: &'static str, nomination| {
        Box::new(CycleFailure {
            failure: Failure {
                kind: FailureKind::Other(message.into()),
                nominated: false,
            },
            unschedulable_plugins: PluginSet::default(),
            nomination,
        })
    };
    let without_nomination = |failed: Box<CycleFailure>| match failed.nomination {
        Nomination::Set(candidate) => Nomination::Forgone(candidate),
        _ => Nomination::Clear,
    };
    match (trial, outcome) {
        (Trial::Failed(failed), GroupOutcome::Error(_)) if failed.failure.is_error() => Err(failed),
        (Trial::Preempts(failed), GroupOutcome::Error(message)) => {
            let mut error = CycleFailure::error(message.clone());
            error.nomination = without_nomination(failed);
            Err(error)
        }
        (_, GroupOutcome::Error(message)) => Err(CycleFailure::error(message.clone())),
        (Trial::Placed(_, placement), GroupOutcome::Scheduled) => Ok(placement),
        (Trial::Placed(slot, _), GroupOutcome::AwaitsPreemption) => {
            Err(with_group(AWAITS_PREEMPTION, Nomination::Kept(slot)))
        }
        (Trial::Failed(failed), _) | (Trial::Preempts(failed), GroupOutcome::AwaitsPreemption) => {
            Err(failed)
        }
        (Trial::Preempts(failed), _) => Err(with_group(TOO_FEW_FIT, without_nomination(failed))),
        (Trial::Placed(..) | Trial::NotTried, _) => Err(with_group(TOO_FEW_FIT, Nomination::Clear)),
    }
}

/// Records a cycle's outcome in the group's condition, which stays true once it is. Returns whether
/// it has changed.
fn set_condition(group: &PodGroup, is_scheduled: bool) -> bool {
    let condition = &mut group.members().is_scheduled;
    let new = Some(is_scheduled || *condition == Some(true));
    std::mem::replace(condition, new) != new
}
