//! Decides in which order the scheduler's writes take effect.
//!
//! Left alone, they race with one another and with the next scheduling cycle. The order chosen here
//! is one that a fast API server could give: all that follows from a failed attempt has taken
//! effect before the next attempt begins.

use std::collections::VecDeque;

use super::journal::Journal;
use super::observation::Observation;
use crate::apiserver::{HeldAnswer, HeldWrite, WriteRequest};
use crate::base::PodId;

/// What a write is for. The kinds are listed in the order in which they are released.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WriteKind {
    /// It names the chosen node in the status of a pod that has to wait for its bind.
    Announcement,
    /// It changes the status of a pending pod other than that of the latest cycle, as when a
    /// preemption clears the nomination of another pod.
    OtherStatus,
    /// It reports the failure of the latest cycle, or of a wait at Permit. Before its answer, the
    /// next cycle cannot begin, or no other pod is requeued for the node that has come free.
    Rejection,
    /// It points a volume at a claim, or asks for a volume on a node.
    Volume,
    /// It changes a resource claim, and reserves it for this pod if it names one.
    Claim(Option<PodId>),
    Bind,
    VictimCondition(PodId),
    VictimDeletion(PodId),
    Other,
}

impl WriteKind {
    /// Classifies a write. If it is a bind, the journal learns from it which node was chosen.
    pub fn of(request: &WriteRequest, journal: &mut Journal) -> Self {
        let pod = journal.pod_named(&format!("{}/{}", request.namespace, request.name));
        match (request.resource.as_str(), pod) {
            ("pods/status", Some(pod)) if !nominates(request) && journal.take_unreported(pod) => {
                Self::Rejection
            }
            ("pods/binding", Some(pod)) => {
                let node = request.body["target"]["name"].as_str();
                journal.add_choice(pod, node.unwrap_or_default());
                Self::Bind
            }
            ("pods/status", Some(pod)) if sets_disruption_target(request) => {
                Self::VictimCondition(pod)
            }
            ("pods/status", Some(_))
                if request.body["status"]["extendedResourceClaimStatus"].is_object() =>
            {
                Self::Claim(None)
            }
            ("pods/status", Some(pod)) if journal.is_unfinished(pod) && nominates(request) => {
                let node = request.body["status"]["nominatedNodeName"].as_str();
                journal.add_choice(pod, node.unwrap_or_default());
                Self::Announcement
            }
            ("pods/status", Some(pod)) if journal.latest_pod() == Some(pod) => Self::Rejection,
            ("pods/status", Some(_)) => Self::OtherStatus,
            ("pods", Some(pod)) => Self::VictimDeletion(pod),
            ("persistentvolumes" | "persistentvolumeclaims", _) => Self::Volume,
            ("resourceclaims" | "resourceclaims/status", _) => {
                let users = request.body["status"]["reservedFor"].as_array();
                let name = users.and_then(|users| users.last()?["name"].as_str());
                let name = name.map(|name| format!("{}/{name}", request.namespace));
                Self::Claim(name.and_then(|name| journal.pod_named(&name)))
            }
            _ => Self::Other,
        }
    }
}

fn sets_disruption_target(request: &WriteRequest) -> bool {
    let conditions = request.body["status"]["conditions"].as_array();
    let mut conditions = conditions.into_iter().flatten();
    conditions.any(|condition| condition["type"] == "DisruptionTarget")
}

fn nominates(request: &WriteRequest) -> bool {
    request.body["status"]["nominatedNodeName"].is_string()
}

#[derive(Default)]
pub(super) struct HeldWrites {
    /// The writes that have not taken effect, the oldest first.
    waiting: VecDeque<(WriteKind, HeldWrite)>,
    /// The answer to a victim's deletion. It may let the preemptor go, so it is sent only once the
    /// scheduler has seen the deletion.
    next_answer: Option<(PodId, HeldAnswer)>,
    /// The answers that keep the next cycle from beginning until no write is left.
    last_answers: Vec<HeldAnswer>,
}

impl HeldWrites {
    pub fn add(&mut self, kind: WriteKind, write: HeldWrite) {
        self.waiting.push_back((kind, write));
    }

    /// Counts the writes that each hold up a pod on its way to a bind.
    pub fn of_unfinished_attempts(&self) -> usize {
        let holds_up_bind = |kind: &WriteKind| {
            matches!(
                kind,
                WriteKind::Announcement | WriteKind::Volume | WriteKind::Claim(_) | WriteKind::Bind
            )
        };
        let kinds = self.waiting.iter().map(|(kind, _)| kind);
        kinds.filter(|kind| holds_up_bind(kind)).count()
    }

    /// Lets one write take effect, or sends an answer. Returns false if nothing is held.
    pub fn release_next(&mut self, journal: &mut Journal) -> bool {
        if let Some((victim, _answer)) = self.next_answer.take() {
            journal.add(Observation::DeletionAnswered(victim));
            return true;
        }
        let Some((kind, write)) = self.take_first() else {
            return self.last_answers.pop().is_some();
        };
        let answer = write.commit();
        match kind {
            WriteKind::Announcement
            | WriteKind::OtherStatus
            | WriteKind::Claim(None)
            | WriteKind::Bind
            | WriteKind::Other => {}
            WriteKind::Claim(Some(pod)) => journal.add(Observation::ClaimReserved(pod)),
            WriteKind::Rejection => self.last_answers.push(answer),
            WriteKind::Volume => {
                // These writes name no pod, so all of them go together.
                self.waiting.retain(|(kind, _)| *kind != WriteKind::Volume);
                journal.add(Observation::VolumesBound);
            }
            WriteKind::VictimCondition(victim) => journal.add(Observation::MarkedAsVictim(victim)),
            WriteKind::VictimDeletion(victim) => self.next_answer = Some((victim, answer)),
        }
        true
    }

    fn take_first(&mut self) -> Option<(WriteKind, HeldWrite)> {
        let kinds = self.waiting.iter().map(|(kind, _)| *kind);
        let (index, _) = kinds.enumerate().min_by_key(|(_, kind)| *kind)?;
        self.waiting.remove(index)
    }
}
