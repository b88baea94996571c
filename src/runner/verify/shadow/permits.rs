//! Holds the waits of pods at Permit against the core: which pods wait, and when they time out.

use super::Shadow;
use crate::base::{Moment, NodeId, PodId, Span};
use crate::runner::verify::agreement::{Difference, Standing};
use crate::runner::verify::retries::Events;

/// The core hears of an attempt only once the cluster is at rest, so by its clock a wait begins up
/// to this much later than it really did.
const DEADLINE_MARGIN: Span = Span::from_secs(30);
const WAITING: &str = "waiting at Permit";
const NOT_WAITING: &str = "not waiting at Permit";
const TIMED_OUT: &str = "timed out at Permit";

impl Shadow {
    /// Compares whether a pod that has won a node has to wait, and lets go those that it ends the
    /// wait of.
    pub(super) fn compare_wait(&mut self, pod: PodId, really_waits: bool, now: Moment) {
        let permitted: Vec<PodId> = self.core.drain_permitted().collect();
        for pod in permitted {
            self.in_pre_bind.push(pod);
            self.repeat_extender_bind(pod, now);
        }
        let waits = self.core.permit_deadline(pod).is_some();
        if waits || really_waits {
            let describe = |waits| if waits { WAITING } else { NOT_WAITING };
            self.count_permit(pod, describe(really_waits), describe(waits));
        }
        if waits {
            self.at_permit.push(pod);
        }
    }

    /// Notes that the real scheduler has ended a pod's wait, by a timeout or by a preemption.
    pub(super) fn reject_at_permit(&mut self, pod: PodId, has_timed_out: bool, now: Moment) {
        let deadline = self.core.permit_deadline(pod);
        match deadline {
            _ if !has_timed_out => _ = self.core.preempt_waiting_pod(pod, now),
            Some(deadline) if deadline <= now + DEADLINE_MARGIN => {
                self.count_permit(pod, TIMED_OUT, TIMED_OUT);
                self.latest_timeout = self.latest_timeout.max(deadline);
                self.core.time_out_permit(pod, now.max(deadline));
            }
            _ => {
                self.count_permit(pod, TIMED_OUT, deadline.map_or(NOT_WAITING, |_| WAITING));
                self.core.fail_bind(pod, now);
            }
        }
        // Each pod that gives up its node requeues the others anew. The pod itself is retried at
        // once if its attempt began before the scheduler had dealt with its gang's last pod.
        self.retries.allow_all_repeats();
        self.retries.allow_repeat(pod);
        self.note_change_to(pod, "rejection at Permit", Events::Several);
        self.lapsed.insert(pod, self.core.nomination(pod));
        self.renominate_quietly(pod, None, now);
    }

    /// Follows a write to the status of a pod that was rejected at Permit. The node that the status
    /// names is kept for the pod only from then on, and other pods may have been tried before.
    pub(super) fn follow_status(&mut self, pod: PodId, node: Option<NodeId>, now: Moment) {
        if let Some(in_status) = self.lapsed.get_mut(&pod) {
            *in_status = node;
            if self.core.permit_deadline(pod).is_none() {
                self.renominate_quietly(pod, node, now);
            }
        }
    }

    /// Lets a pod that was rejected at Permit try the node in its status first.
    pub(super) fn restore_nomination(&mut self, pod: PodId, now: Moment) {
        if let Some(&node) = self.lapsed.get(&pod) {
            self.renominate_quietly(pod, node, now);
        }
    }

    /// The real scheduler may retry the pods that the change requeues, and need not.
    fn renominate_quietly(&mut self, pod: PodId, node: Option<NodeId>, now: Moment) {
        self.core.renominate(pod, node, now);
        for requeued in self.core.drain_requeued() {
            self.retries.allow_repeat(requeued);
        }
    }

    /// Counts the pods that wait on one side only, now that the cluster is at rest.
    pub(super) fn compare_waits_at_rest(&mut self, now: Moment) {
        self.lapsed.clear();
        for pod in std::mem::take(&mut self.at_permit) {
            match self.core.permit_deadline(pod) {
                Some(deadline) if deadline + DEADLINE_MARGIN < now => {
                    self.count_permit(pod, WAITING, TIMED_OUT);
                }
                Some(_) if !self.at_permit.contains(&pod) => self.at_permit.push(pod),
                // Nothing but the pod's own attempt keeps it out of the queue, so it was let go.
                None if self.in_pre_bind.contains(&pod) && self.core.is_pending(pod) => {
                    self.count_permit(pod, WAITING, NOT_WAITING);
                }
                _ => {}
            }
        }
        self.agreement.depends_on_clock |= !self.at_permit.is_empty();
    }

    /// Counts a bind of a pod that the core would still keep waiting.
    pub(super) fn check_is_permitted(&mut self, pod: PodId) {
        if self.core.permit_deadline(pod).is_some() {
            self.count_permit(pod, "bound", WAITING);
        }
    }

    fn count_permit(&mut self, pod: PodId, real: &str, simulated: &str) {
        self.agreement.permits.count(real == simulated);
        if real != simulated {
            self.add_difference(Difference::Permit(Standing {
                pod: self.pod_name(pod),
                real: real.to_owned(),
                simulated: simulated.to_owned(),
            }));
        }
    }
}
