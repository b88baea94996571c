//! InterPodAffinity's queueing hints, which say whether an event may help a pod that it rejected.
//!
//! They are cruder than the filter. They read no namespace's labels, and they take a pod to break
//! anti-affinity only if it matches every term.

use crate::k8s::{Change, NodeInstance, Release};
use crate::scheduler::cluster::{Pod, TermRole};
use crate::scheduler::framework::ClusterEvent;

pub(super) struct Hints {
    counts_nominated_pods: bool,
    /// The rejected pod's own labels, and the anti-affinity of a pod that leaves, count too.
    looks_both_ways: bool,
}

/// Whether `owner` has terms in this role, and `other` matches them all.
fn matches_all(owner: &Pod, role: TermRole, other: &Pod) -> bool {
    let mut terms = owner.spec.terms(role).peekable();
    terms.peek().is_some()
        && terms.all(|term| {
            term.term
                .matches_without_namespace_labels(other.spec.metadata())
        })
}

fn enters_domain(from: &NodeInstance, to: &NodeInstance, key: &str) -> bool {
    let value = to.label(key);
    value.is_some() && value != from.label(key)
}

impl Hints {
    pub fn of(release: Release) -> Self {
        Self {
            counts_nominated_pods: release.has(Change::HintsCountNominatedPods),
            looks_both_ways: release.has(Change::AffinityHintsLookBothWays),
        }
    }

    pub fn requeues(&self, pod: &Pod, event: ClusterEvent<'_>) -> bool {
        let attracts = |other| matches_all(pod, TermRole::Required, other);
        let repels = |other| matches_all(pod, TermRole::RequiredAnti, other);
        let was_in_the_way = |other| {
            repels(other)
                || (self.looks_both_ways && matches_all(other, TermRole::RequiredAnti, pod))
        };
        let keys = |role| pod.spec.terms(role).map(|term| &*term.key.label);
        match event {
            ClusterEvent::PodAssigned(other) => attracts(other),
            ClusterEvent::PodRemoved(other) => was_in_the_way(other),
            ClusterEvent::NominationDropped(other) => {
                self.counts_nominated_pods && was_in_the_way(other)
            }
            ClusterEvent::AssignedPodUpdated { old, new } => {
                (attracts(new) && !attracts(old)) || (repels(old) && !repels(new))
            }
            ClusterEvent::OwnPodUpdated { old } => {
                self.looks_both_ways && old.spec.labels() != pod.spec.labels()
            }
            ClusterEvent::NodeAdded(node) => {
                keys(TermRole::Required).any(|key| node.label(key).is_some())
                    || keys(TermRole::RequiredAnti).next().is_some()
            }
            ClusterEvent::NodeUpdated { old, new } => {
                event.reopens_node()
                    || keys(TermRole::Required).any(|key| enters_domain(old, new, key))
                    || keys(TermRole::RequiredAnti).any(|key| enters_domain(new, old, key))
            }
            _ => false,
        }
    }
}
