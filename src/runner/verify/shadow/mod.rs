//! Follows a real scheduler's run with a simulated core. `changes` tells the core what has happened
//! in the cluster, and `attempts` and `permits` compare what the two schedulers do.

mod attempts;
mod changes;
mod permits;

use rustc_hash::{FxHashMap, FxHashSet};

use super::agreement::{Agreement, Difference, Side, Standing};
use super::retries::{Events, Retries};
use crate::base::{Moment, NodeId, PodId, Result, Span};
use crate::scheduler::Scheduler;
use crate::scheduler::cluster::Pod;
use crate::targets::live::{Observation, Observer};

/// How long after its backoff a pod may be tried. Backoffs end on a tick that comes each second.
const BACKOFF_MARGIN: Span = Span::from_secs(3);

/// A simulated core that sees every change that the real scheduler sees. After each comparison it
/// adopts the real scheduler's choice, so that one difference does not cause others.
pub(super) struct Shadow {
    core: Scheduler,
    extender_binds: ExtenderBinds,
    /// The longest that a pod can wait for its retry after an error.
    longest_backoff: Span,
    retries: Retries,
    /// The pods that have won a node, and whose PreBind steps have yet to take effect.
    in_pre_bind: Vec<PodId>,
    /// The pods that the core has made wait at Permit. Some may have been let go since.
    at_permit: Vec<PodId>,
    /// The core's deadline for the latest wait that has really timed out. Its clock must not seem
    /// to be before that.
    latest_timeout: Moment,
    /// The pods that were rejected at Permit since the cluster was last at rest, each with the node
    /// that its status names.
    lapsed: FxHashMap<PodId, Option<NodeId>>,
    /// The claim that the core has made for a pod's extended resources, by the pod's namespace and
    /// name. The real scheduler's has another name.
    extended_claims: FxHashMap<(String, String), String>,
    /// The victims that each preemptor has yet to delete.
    victims_left: FxHashMap<PodId, FxHashSet<PodId>>,
    /// The real nomination of each pod that has been rejected and is still pending.
    real_nominations: FxHashMap<PodId, Option<NodeId>>,
    agreement: Agreement,
}

/// Whether the core calls an extender's bind verb for a pod that has won a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExtenderBinds {
    /// All extenders are mocks. The core has its own copies of them, which need the call to keep
    /// their pools in step.
    Repeat,
    /// The config names a real extender, which would bind the pod twice.
    Skip,
}

impl Observer for Shadow {
    fn observe(&mut self, now: Moment, observation: Observation) -> Result<()> {
        let now = now.max(self.latest_timeout);
        match observation {
            Observation::Ordered(action) => self.carry_out(action, now)?,
            Observation::Started(pod, time) => {
                self.core.mark_started(pod, time, now);
                self.note_change_to(pod, "start", Events::One);
            }
            Observation::Attempted(attempt) => self.compare(&attempt, now)?,
            Observation::VolumesBound => self.bind_volumes(now),
            Observation::ClaimReserved(pod) => self.write_claims(pod, now),
            Observation::Bound(pod) => self.confirm_bind(pod, now),
            Observation::BindFailed(pod) => {
                if self.core.fail_bind(pod, now) {
                    self.expect_retry_after_backoff(pod, now);
                }
                self.note_change_to(pod, "failed bind", Events::One);
            }
            Observation::RejectedAtPermit { pod, has_timed_out } => {
                self.reject_at_permit(pod, has_timed_out, now)
            }
            Observation::Nominated(pod, node) => {
                self.real_nominations.insert(pod, node);
                self.follow_status(pod, node, now);
            }
            Observation::MarkedAsVictim(pod) => {
                self.core.mark_as_victim(pod, now);
                self.note_change_to(pod, "preemption", Events::One);
            }
            Observation::DeletionAnswered(victim) => self.strike_off_victim(victim),
            Observation::Terminating(pod) => self.begin_termination(pod, now),
            Observation::Gone(pod) => self.remove_pod(pod, now),
            Observation::AtRest => self.compare_at_rest(now),
        }
        Ok(())
    }

    fn expects_attempt(&self) -> bool {
        self.retries.has_due_attempt()
    }
}

impl Shadow {
    pub fn new(core: Scheduler, extender_binds: ExtenderBinds, max_backoff: Span) -> Self {
        Self {
            core,
            extender_binds,
            longest_backoff: max_backoff + BACKOFF_MARGIN,
            retries: Retries::new(),
            in_pre_bind: Vec::new(),
            at_permit: Vec::new(),
            latest_timeout: Moment::START,
            lapsed: FxHashMap::default(),
            extended_claims: FxHashMap::default(),
            victims_left: FxHashMap::default(),
            real_nominations: FxHashMap::default(),
            agreement: Agreement::default(),
        }
    }

    pub fn finish(mut self) -> Agreement {
        self.agreement.depends_on_clock |= self.retries.has_backoff();
        self.agreement
    }

    fn expect_retry_after_backoff(&mut self, pod: PodId, now: Moment) {
        let deadline = now + self.longest_backoff;
        self.retries.expect_after_backoff(pod, deadline);
    }

    /// Counts the attempts that only the core would have made, and compares the nominations.
    fn compare_at_rest(&mut self, now: Moment) {
        self.agreement.contests += u64::from(self.retries.is_contested());
        for (pod, missed) in self.retries.come_to_rest(now) {
            self.agreement.retries.count(false);
            self.add_difference(Difference::Attempt {
                pod: self.pod_name(pod),
                change: missed.change.to_string(),
                only_by: Side::Simulated,
            });
        }
        self.compare_waits_at_rest(now);
        let mut differing = Vec::new();
        for (&pod, &real) in &self.real_nominations {
            // The status of a pod that waits at Permit names the node that it has won.
            if self.core.cluster().bound_pod(pod).is_some() {
                continue;
            }
            if real.is_some_and(|node| !self.has_terminating_pod(node)) {
                self.agreement.depends_on_clock = true;
            }
            if self.core.nomination(pod) != real && !self.is_deleted(self.core.nomination(pod)) {
                differing.push((pod, real));
            }
        }
        for (pod, real) in differing {
            // After a failed bind, a pod may or may not keep the node that was announced for it.
            if !self.retries.is_backing_off(pod) {
                self.agreement.decisions.count(false);
                self.add_difference(Difference::Nomination(Standing {
                    pod: self.pod_name(pod),
                    real: self.describe_nomination(real),
                    simulated: self.describe_nomination(self.core.nomination(pod)),
                }));
            }
            self.core.renominate(pod, real, now);
            // What only this correction requeues is not expected of the real scheduler.
            for _ in self.core.drain_requeued() {}
        }
    }

    fn has_terminating_pod(&self, node: NodeId) -> bool {
        let cluster = self.core.cluster();
        let slot = cluster.slot_of(node);
        slot.is_some_and(|slot| cluster.node(slot).pods.iter().any(Pod::is_terminating))
    }

    /// Whether a nomination names a node that has been deleted. A later node may have its name.
    fn is_deleted(&self, node: Option<NodeId>) -> bool {
        node.is_some_and(|node| self.core.cluster().slot_of(node).is_none())
    }

    fn add_difference(&mut self, difference: Difference) {
        self.agreement.first_difference.get_or_insert(difference);
    }

    /// Expects an attempt for each pod that the core has requeued because of `change`.
    fn note_change(&mut self, change: String, events: Events) {
        let requeued = self.core.drain_requeued();
        self.retries.note_change(change, events, requeued);
    }

    /// Like [`Self::note_change`], for something that has happened to a pod, such as its "bind".
    fn note_change_to(&mut self, pod: PodId, what: &str, events: Events) {
        let change = format!("the {what} of the pod {}", self.pod_name(pod));
        self.note_change(change, events);
    }

    fn pod_name(&self, pod: PodId) -> String {
        match self.core.pod(pod) {
            Some(pod) => format!("{}/{}", pod.spec.namespace(), pod.name()),
            None => "a pod that is gone".to_owned(),
        }
    }

    fn node_name(&self, node: NodeId) -> String {
        let cluster = self.core.cluster();
        match cluster.slot_of(node) {
            Some(slot) => cluster.node(slot).info.name.clone(),
            None => "a deleted node".to_owned(),
        }
    }

    fn describe_nomination(&self, node: Option<NodeId>) -> String {
        match node {
            Some(node) => format!("nominated to {}", self.node_name(node)),
            None => "not nominated".to_owned(),
        }
    }
}
