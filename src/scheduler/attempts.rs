//! The methods of [`Scheduler`] that take a pod from the queue and try it: the attempt, and what
//! follows a failure.

use super::Scheduler;
use super::binding::Placement;
use super::cluster::{Pod, Slot};
use super::cycle::{BatchAge, Cycle, CycleFailure, Trace};
use super::framework::{ClusterEvent, CycleContext};
use super::preemption::Nomination;
use super::queue::PendingPod;
use crate::base::{Failure, Moment, NodeId, PodId, Span, WorkCounts};

/// A pod that has been taken from the queue, to be passed to [`Scheduler::attempt`].
pub(crate) struct PoppedPod {
    pub pod: Pod,
    /// When the pod's wait for this attempt began. Time behind a scheduling gate is left out.
    pub queued_since: Moment,
    pub(super) nominated: Option<NodeId>,
}

impl From<&PendingPod> for PoppedPod {
    #[inline]
    fn from(pending: &PendingPod) -> Self {
        Self {
            pod: pending.pod.clone(),
            queued_since: pending.since.max(pending.released),
            nominated: pending.nominated,
        }
    }
}

/// Options for `explain` and `verify`. A benchmark uses the defaults.
#[derive(Default)]
pub(crate) struct AttemptOptions<'a> {
    /// A node that wins if it ties for the highest score, or for the best preemption.
    pub favoured: Option<NodeId>,
    pub batch_age: BatchAge,
    /// Where to record how the decision came about.
    pub trace: Option<&'a mut Trace>,
}

/// The outcome of one scheduling attempt.
pub(crate) struct Attempt {
    pub decision: Result<Placement, FailedCycle>,
    /// How long extenders held up the cycle.
    pub extender_time: Span,
}

/// A failed attempt, to be handed to [`Scheduler::put_back`] once its length is known.
pub(crate) struct FailedCycle(pub(super) Box<CycleFailure>);

/// Why a pod went back to the queue, and the preemption that its attempt started, if any.
pub(crate) struct Rejected {
    pub failure: Failure,
    pub preemption: Option<Preemption>,
    /// Whether the pod's message or nomination has changed, so that its status has to be patched.
    pub patches_status: bool,
}

/// The pods to evict from a node. The caller calls [`Scheduler::finish_preemption`] and deletes
/// them.
pub(crate) struct Preemption {
    pub node: NodeId,
    pub victims: Vec<Pod>,
    /// The victims without those that the release skips for being on their way out already.
    pub to_delete: Vec<PodId>,
    /// The pods of a lower priority that have lost their nomination to the node.
    pub displaced: Vec<PodId>,
}

impl Scheduler {
    /// Takes the pod whose turn it is.
    #[inline]
    pub fn pop(&mut self) -> Option<PoppedPod> {
        self.queue.pop().map(PoppedPod::from)
    }

    /// Takes a given pending pod out of turn.
    pub fn take(&mut self, pod: PodId) -> Option<PoppedPod> {
        self.queue.take(pod).map(PoppedPod::from)
    }

    /// Runs one scheduling cycle for the pod, and assumes it on the node that the cycle chose. It
    /// counts its work in `work`, which must start empty.
    #[inline]
    pub fn attempt(
        &mut self,
        popped: PoppedPod,
        now: Moment,
        options: AttemptOptions<'_>,
        work: &mut WorkCounts,
    ) -> Attempt {
        let PoppedPod { pod, nominated, .. } = popped;
        let decision = self
            .run_cycle(&pod, nominated, now, options, work)
            .map(|slot| self.assume(pod, nominated, slot, now))
            .map_err(FailedCycle);
        Attempt {
            decision,
            extender_time: std::mem::take(&mut self.extenders.blocked),
        }
    }

    /// Looks for the pod's node, and counts that work.
    #[inline(always)]
    pub(super) fn run_cycle(
        &mut self,
        pod: &Pod,
        nominated: Option<NodeId>,
        now: Moment,
        options: AttemptOptions<'_>,
        work: &mut WorkCounts,
    ) -> Result<Slot, Box<CycleFailure>> {
        self.cluster.refresh();
        work.attempts = 1;
        let profile = &mut self.profiles[pod.spec.profile_index()];
        let cycle = Cycle {
            context: CycleContext {
                pod,
                cluster: &self.cluster,
            },
            nominated,
            now,
            rules: self.rules,
            batch_age: options.batch_age,
            favoured: options.favoured.and_then(|node| self.cluster.slot_of(node)),
            shared: &mut self.shared,
            extenders: &mut self.extenders,
            work,
            trace: options.trace,
        };
        let outcome = cycle.run(profile);
        self.add_estimates(work);
        if let Err(failure) = &outcome {
            work.failed_attempts = 1;
            if let Nomination::Set(candidate) = &failure.nomination {
                work.preemptions = 1;
                work.victims = candidate.victims.len() as u64;
            }
        }
        outcome
    }

    /// Adds to `work` the estimates of what upstream would have done in the cycle that just ran.
    #[inline]
    fn add_estimates(&self, work: &mut WorkCounts) {
        let with_nominated_pods = self.cluster.nodes_with_nominated_pods() as u64;
        if with_nominated_pods > 0 {
            // Upstream copies such a node to add its nominated pods, for a filter or a dry run.
            let visits = work.nodes_filtered + work.estimated_dry_runs;
            let nodes = self.cluster.nodes().len().max(1) as u64;
            work.estimated_nodes_contested = visits * with_nominated_pods / nodes;
        }
        let estimates = std::mem::take(&mut *self.cluster.estimated_work());
        estimates.add_to(work);
    }

    /// Returns a pod to the queue after an attempt that began at `now` and lasts until `ended`.
    /// Events in between can then requeue it, as upstream's replay of in-flight events would.
    pub fn put_back(
        &mut self,
        pod: PodId,
        failed: FailedCycle,
        now: Moment,
        ended: Moment,
    ) -> Rejected {
        let CycleFailure {
            mut failure,
            unschedulable_plugins,
            nomination,
        } = *failed.0;
        let was_nominated_to = self.nomination(pod);
        let (nominated, candidate) = match nomination {
            Nomination::Keep => (was_nominated_to, None),
            Nomination::Clear
                if unschedulable_plugins.is_empty() && !self.rules.error_clears_nomination =>
            {
                (was_nominated_to, None)
            }
            Nomination::Clear => (None, None),
            Nomination::Set(candidate) => {
                (Some(self.cluster.node(candidate.node).id), Some(candidate))
            }
            Nomination::Forgone(candidate) => (None, Some(candidate)),
            Nomination::Kept(slot) => (Some(self.cluster.node(slot).id), None),
        };
        failure.nominated = nominated.is_some();
        self.queue.fail(pod, unschedulable_plugins, ended);
        self.store_writes(ended);
        let preemption = candidate.map(|candidate| {
            let node = self.cluster.node(candidate.node).id;
            self.begin_preemption(pod, node, candidate.victims, now)
        });
        if !failure.is_error() {
            self.return_to_group(pod, ended);
        }

        // The scheduler sees its own patch like any other update, once the pod is back in the
        // queue.
        self.renominate(pod, nominated, ended);
        let has_new_message = self.messages.replace(pod, &failure);
        let patches_status = has_new_message || nominated != was_nominated_to;
        if patches_status {
            self.queue.note_status_update(pod, ended);
        }
        Rejected {
            failure,
            preemption,
            patches_status,
        }
    }

    /// Holds the preemptor back if upstream would, and clears the node of lower nominations.
    fn begin_preemption(
        &mut self,
        pod: PodId,
        node: NodeId,
        victims: Vec<Pod>,
        now: Moment,
    ) -> Preemption {
        let is_skipped =
            |victim: &Pod| self.rules.skips_terminating_victims && victim.is_terminating();
        let to_delete: Vec<PodId> = victims
            .iter()
            .filter(|victim| !is_skipped(victim))
            .map(|victim| victim.id)
            .collect();
        let in_background = self.rules.preempts_in_background;
        if let Some(pending) = self.queue.get_mut(pod) {
            pending.is_preempting =
                in_background && to_delete.len() > self.rules.victims_after_release();
        }
        // The background task that clears the nominations is started only to delete a victim.
        let displaced = if to_delete.is_empty() && in_background {
            Vec::new()
        } else {
            self.clear_lower_priority_nominations(pod, node, now)
        };
        Preemption {
            node,
            victims,
            to_delete,
            displaced,
        }
    }

    /// The node that a pending pod is nominated to.
    pub fn nomination(&self, pod: PodId) -> Option<NodeId> {
        self.queue.get(pod)?.nominated
    }

    /// Sets or clears the node that a pending pod is nominated to.
    pub fn renominate(&mut self, pod: PodId, node: Option<NodeId>, now: Moment) {
        let Some(pending) = self.queue.get_mut(pod) else {
            return;
        };
        if pending.nominated == node {
            return;
        }
        let previous = std::mem::replace(&mut pending.nominated, node);
        let pod = pending.pod.clone();
        if let Some(previous) = previous {
            self.cluster.withdraw_nomination(pod.id, previous);
            self.handle_event(ClusterEvent::NominationDropped(&pod), now);
        }
        if let Some(node) = node {
            self.cluster.nominate(pod, node);
        }
    }

    /// Takes the node away from the pods of lower priority than `pod` that are nominated to it, and
    /// returns those pods.
    fn clear_lower_priority_nominations(
        &mut self,
        pod: PodId,
        node: NodeId,
        now: Moment,
    ) -> Vec<PodId> {
        let priority = self.queue.get(pod).map(|pending| pending.pod.spec.priority);
        let nominated = self.cluster.nominated_pods(node).iter();
        let displaced: Vec<PodId> = nominated
            .filter(|other| Some(other.spec.priority) < priority)
            .map(|other| other.id)
            .collect();
        for &other in &displaced {
            self.renominate(other, None, now);
            self.queue.note_status_update(other, now);
        }
        displaced
    }

    /// Whether the pod is held back until its victims have been deleted.
    pub fn is_preempting(&self, pod: PodId) -> bool {
        self.queue
            .get(pod)
            .is_some_and(|pending| pending.is_preempting)
    }

    /// Lets events requeue a preempting pod again. Call it just before the victims are deleted.
    pub fn finish_preemption(&mut self, pod: PodId) {
        if let Some(pending) = self.queue.get_mut(pod) {
            pending.is_preempting = false;
        }
    }

    /// Ends a preemption whose victims all turned out to be gone. No deletion will requeue the pod
    /// then, so a release that cares makes it active.
    pub fn finish_preemption_without_victims(&mut self, pod: PodId) {
        self.finish_preemption(pod);
        if self.rules.preempts_in_background && !self.rules.holds_preemptor_to_the_end {
            self.queue.activate(pod);
        }
    }
}
