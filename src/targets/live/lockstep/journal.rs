//! Keeps the observations of a run in their order until the cluster is at rest. An attempt takes
//! its place when it begins, and its node and its victims are filled in as they become known.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::LogEntry;
use super::observation::{AttemptOutcome, Observation, RealAttempt};
use crate::base::{Event, NodeId, PodId};
use crate::scenario::Action;

#[derive(Default)]
pub(in crate::targets::live) struct Journal {
    observations: Vec<Observation>,
    /// The run's pods by `NAMESPACE/NAME`.
    pods: FxHashMap<String, PodId>,
    nodes: FxHashMap<String, NodeId>,
    /// The pods that are being tried, and are neither bound nor back in the queue.
    unfinished: FxHashMap<PodId, Stage>,
    /// The pods that were rejected at Permit, and whose failure the log has yet to repeat.
    rejected_at_permit: FxHashSet<PodId>,
    /// The pods that were rejected at Permit, and whose status has yet to say so.
    unreported: FxHashSet<PodId>,
    /// The node that each pending pod's status names.
    nominations: FxHashMap<PodId, NodeId>,
    /// The preemptions that are under way in the background, each with the position of its attempt
    /// in `observations`.
    preemptions: Vec<(PodId, usize)>,
    /// The pod of the latest scheduling cycle, if that was one of the run's pods.
    latest_pod: Option<PodId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Searching,
    Binding,
}

impl Journal {
    pub fn add(&mut self, observation: Observation) {
        self.observations.push(observation);
    }

    pub fn add_order(&mut self, action: &Action) {
        match action {
            Action::CreatePod { pod, instance, .. } => {
                let name = format!("{}/{}", instance.namespace(), instance.name());
                self.pods.insert(name, *pod);
            }
            Action::CreateNode { node, instance } => {
                self.nodes.insert(instance.name.clone(), *node);
            }
            _ => {}
        }
        self.add(Observation::Ordered(action.clone()));
    }

    /// Notes that a pending pod's status names this node, or none, as its nomination.
    pub fn add_nomination(&mut self, pod: PodId, node: &str) {
        let node = self.nodes.get(node).copied();
        match node {
            Some(node) => self.nominations.insert(pod, node),
            None => self.nominations.remove(&pod),
        };
        self.add(Observation::Nominated(pod, node));
    }

    /// Adds what the API server has shown of a pod.
    pub fn add_event(&mut self, event: &Event) {
        let observation = match *event {
            Event::Bound { pod, .. } => {
                self.unfinished.remove(&pod);
                Observation::Bound(pod)
            }
            Event::Terminating { pod, .. } => Observation::Terminating(pod),
            Event::Withdrawn { pod } | Event::Deleted { pod } => Observation::Gone(pod),
            _ => return,
        };
        self.add(observation);
    }

    /// Adds an entry of the scheduler's log. One that names an unknown pod is passed over.
    pub(super) fn add_log_entry(&mut self, entry: LogEntry) -> Option<()> {
        match entry {
            LogEntry::AttemptBegan { pod } => {
                // A batch of scores does not outlast the cycle of a pod that is not the run's.
                let batch_has_expired = self.latest_pod.is_none();
                self.latest_pod = self.pod_named(&pod);
                let pod = self.latest_pod?;
                self.unfinished.insert(pod, Stage::Searching);
                self.add(Observation::Attempted(RealAttempt {
                    batch_has_expired,
                    ..RealAttempt::new(pod)
                }));
            }
            LogEntry::BatchExpired => {
                self.latest_attempt_of(self.latest_pod?)?.batch_has_expired = true;
            }
            LogEntry::PreemptsOn { pod, node } => {
                let pod = self.pod_named(&pod)?;
                let node = self.nodes.get(&node).copied();
                // The rejection is sure to follow, but perhaps only after the victims' deletion.
                self.unfinished.remove(&pod);
                self.latest_attempt_of(pod)?.preempts_on = node;
            }
            LogEntry::PreemptionBegan { preemptor } => {
                let preemptor = self.pod_named(&preemptor)?;
                let position = self.latest_preemption_of(preemptor)?;
                self.preemptions.push((preemptor, position));
            }
            LogEntry::VictimDeleted { preemptor, victim } => {
                let victim = self.pod_named(&victim)?;
                self.update_preemptions_of(self.pod_named(&preemptor)?, |attempt| {
                    if !attempt.victims.contains(&victim) {
                        attempt.victims.push(victim);
                    }
                });
            }
            LogEntry::VictimNotDeleted { preemptor } => {
                self.update_preemptions_of(self.pod_named(&preemptor)?, |attempt| {
                    attempt.has_overlapped = true;
                });
            }
            LogEntry::PreemptionEnded { preemptor } => {
                let preemptor = self.pod_named(&preemptor)?;
                let mut under_way = self.preemptions.iter();
                let oldest = under_way.position(|(pod, _)| *pod == preemptor)?;
                self.preemptions.remove(oldest);
            }
            LogEntry::Rejected { pod, message } => {
                self.add_failure(self.pod_named(&pod)?, AttemptOutcome::Rejected(message));
            }
            LogEntry::Failed { pod, message } => {
                self.add_failure(self.pod_named(&pod)?, AttemptOutcome::Error(message));
            }
            LogEntry::MustWait { pod } => {
                let pod = self.pod_named(&pod)?;
                // A node that the pod's status names already is not announced again.
                let nominated = self.nominations.get(&pod).copied();
                let attempt = self.latest_attempt_of(pod)?;
                attempt.waits_at_permit = true;
                attempt.outcome = AttemptOutcome::Chose(nominated?);
            }
            LogEntry::Waits { pod } => {
                self.unfinished.remove(&self.pod_named(&pod)?);
            }
            LogEntry::RejectedAtPermit { pod, message } => {
                let pod = self.pod_named(&pod)?;
                self.rejected_at_permit.insert(pod);
                self.unreported.insert(pod);
                let has_timed_out = message.starts_with("rejected due to timeout");
                self.add(Observation::RejectedAtPermit { pod, has_timed_out });
            }
            LogEntry::BindsVolumes { pod, node } => self.add_choice(self.pod_named(&pod)?, &node),
            LogEntry::BindRefused { pod } => {
                self.unfinished
                    .insert(self.pod_named(&pod)?, Stage::Binding);
            }
        }
        Some(())
    }

    fn add_failure(&mut self, pod: PodId, outcome: AttemptOutcome) {
        if self.rejected_at_permit.remove(&pod) {
            return;
        }
        if self.unfinished.remove(&pod) == Some(Stage::Binding) {
            self.add(Observation::BindFailed(pod));
        } else if let Some(attempt) = self.latest_attempt_of(pod) {
            attempt.outcome = outcome;
        }
    }

    /// Notes that the pod's latest attempt has chosen the node of this name.
    pub(super) fn add_choice(&mut self, pod: PodId, node: &str) {
        self.unfinished.insert(pod, Stage::Binding);
        if let Some(&node) = self.nodes.get(node)
            && let Some(attempt) = self.latest_attempt_of(pod)
        {
            attempt.outcome = AttemptOutcome::Chose(node);
        }
    }

    fn latest_attempt_of(&mut self, pod: PodId) -> Option<&mut RealAttempt> {
        let mut latest_first = self.observations.iter_mut().rev();
        latest_first.find_map(|observation| match observation {
            Observation::Attempted(attempt) if attempt.pod == pod => Some(attempt),
            _ => None,
        })
    }

    /// Returns the position in `observations` of the pod's latest attempt that preempted.
    fn latest_preemption_of(&self, pod: PodId) -> Option<usize> {
        self.observations.iter().rposition(|observation| {
            matches!(
                observation,
                Observation::Attempted(attempt) if attempt.pod == pod && attempt.preempts_on.is_some()
            )
        })
    }

    /// Updates the attempts that a log entry about a victim may belong to. There are several if the
    /// pod has preempted again before its earlier victims were deleted.
    fn update_preemptions_of(&mut self, preemptor: PodId, update: impl Fn(&mut RealAttempt)) {
        let under_way = self.preemptions.iter().filter(|(pod, _)| *pod == preemptor);
        let mut positions: Vec<usize> = under_way.map(|(_, position)| *position).collect();
        if positions.is_empty() {
            // Without SchedulerAsyncPreemption, the victims are deleted within the attempt.
            positions.extend(self.latest_preemption_of(preemptor));
        }
        for &position in &positions {
            if let Some(Observation::Attempted(attempt)) = self.observations.get_mut(position) {
                attempt.has_overlapped |= positions.len() > 1;
                update(attempt);
            }
        }
    }

    pub(super) fn pod_named(&self, name: &str) -> Option<PodId> {
        self.pods.get(name).copied()
    }

    /// Returns whether the next write to the pod's status reports its rejection at Permit.
    pub(super) fn take_unreported(&mut self, pod: PodId) -> bool {
        self.unreported.remove(&pod)
    }

    pub(super) fn is_unfinished(&self, pod: PodId) -> bool {
        self.unfinished.contains_key(&pod)
    }

    pub(super) fn unfinished_attempts(&self) -> usize {
        self.unfinished.len()
    }

    pub(super) fn latest_pod(&self) -> Option<PodId> {
        self.latest_pod
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Observation> {
        self.preemptions.clear();
        self.observations.drain(..)
    }
}
