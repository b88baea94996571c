//! InterPodAffinity's filter, which checks the required terms of the pod and the required
//! anti-affinity terms of the pods on nodes.

use std::rc::Rc;

use smallvec::SmallVec;

use super::estimates::{note_walk_over, note_walk_over_all};
use crate::scheduler::cluster::{CandidateMask, DomainCounts, Pod, PodDelta, Slot, TermRole};
use crate::scheduler::framework::{CycleContext, FilterResult, Rejection};

// Each of these is an index into `REASONS`.
const AFFINITY_UNMET: usize = 0;
const ANTI_AFFINITY_UNMET: usize = 1;
const EXISTING_ANTI_AFFINITY_UNMET: usize = 2;

pub(super) const REASONS: &[&str] = &[
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
];

/// The pods that one of the pod's terms selects, by domain.
#[derive(Clone)]
struct TermCounts {
    counts: Rc<DomainCounts>,
    /// What the current trial has added to the count of its node's domain.
    trial_delta: i32,
}

impl TermCounts {
    fn new(counts: Rc<DomainCounts>) -> Self {
        Self {
            counts,
            trial_delta: 0,
        }
    }

    fn has_pod_in_domain_of(&self, node: Slot) -> bool {
        self.counts.at(node) + self.trial_delta > 0
    }
}

/// The filter's state for one pod.
#[derive(Clone)]
pub(crate) struct AffinityCounts {
    /// For each of the pod's affinity terms, the pods that match all of those terms.
    affinity: SmallVec<[TermCounts; 1]>,
    /// For each of the pod's anti-affinity terms, the pods that match it.
    anti_affinity: SmallVec<[TermCounts; 1]>,
    /// For each anti-affinity term of other pods that matches the pod, the pods that carry it.
    existing_anti_affinity: SmallVec<[Rc<DomainCounts>; 2]>,
    /// How many such terms the current trial has added to its node.
    existing_trial_delta: i32,
    /// The pod matches all of its own affinity terms.
    matches_itself: bool,
}

/// Whether the pod has terms of this role, and `other` matches all of them.
fn matches_all(context: CycleContext<'_>, role: TermRole, other: &Pod) -> bool {
    let mut terms = context.pod.spec.terms(role).peekable();
    terms.peek().is_some()
        && terms.all(|term| {
            term.peers
                .matches(other.spec.metadata(), &context.cluster.namespaces)
        })
}

impl AffinityCounts {
    /// Returns `None` if no required term concerns the pod, so that every node passes.
    #[inline]
    pub(super) fn new(context: CycleContext<'_>) -> Option<Self> {
        let pod = &context.pod.spec;
        let cluster = context.cluster;
        if pod.affinity_terms.is_empty() && cluster.totals.with_required_anti_affinity == 0 {
            return None;
        }
        note_walk_over(context, cluster.totals.with_required_anti_affinity);
        let existing = cluster.terms_matching(pod, |term| term.role == TermRole::RequiredAnti);
        let mut state = Self {
            affinity: SmallVec::new(),
            anti_affinity: SmallVec::new(),
            existing_anti_affinity: SmallVec::new(),
            existing_trial_delta: 0,
            matches_itself: matches_all(context, TermRole::Required, context.pod),
        };
        let mut terms_matched = 0;
        if let Some(peers) = &pod.required_peers {
            for term in pod.terms(TermRole::Required) {
                let counts = cluster.count_pods(peers, &term.key, None);
                terms_matched += counts.total();
                state.affinity.push(TermCounts::new(counts));
            }
        }
        for term in pod.terms(TermRole::RequiredAnti) {
            let counts = cluster.count_pods(&term.peers, &term.key, None);
            terms_matched += counts.total();
            state.anti_affinity.push(TermCounts::new(counts));
        }
        for (_, counts) in existing {
            if counts.total() > 0 {
                terms_matched += counts.total();
                state.existing_anti_affinity.push(counts);
            }
        }
        let has_required_terms = !state.affinity.is_empty() || !state.anti_affinity.is_empty();
        if has_required_terms {
            note_walk_over_all(context);
        } else if state.existing_anti_affinity.is_empty() {
            return None;
        }
        cluster.estimated_work().terms_matched += terms_matched;
        Some(state)
    }

    /// Whether the pod is the first of a series of pods with affinity to each other. Such a pod may
    /// go to any node that has the topology keys, or the series could never start.
    fn is_first_of_series(&self) -> bool {
        let has_no_pod = |term: &TermCounts| term.counts.total() + i64::from(term.trial_delta) == 0;
        self.matches_itself && self.affinity.iter().all(has_no_pod)
    }

    #[inline]
    pub(super) fn filter(&self, node: Slot) -> FilterResult {
        let has_pod = |term: &TermCounts| term.has_pod_in_domain_of(node);
        let has_keys = self.affinity.iter().all(|term| term.counts.covers(node));
        let meets_affinity =
            has_keys && (self.affinity.iter().all(has_pod) || self.is_first_of_series());
        if !meets_affinity {
            return Rejection::unresolvable(AFFINITY_UNMET);
        }
        if self.anti_affinity.iter().any(has_pod) {
            return Rejection::resolvable(ANTI_AFFINITY_UNMET);
        }
        let existing: i32 = self
            .existing_anti_affinity
            .iter()
            .map(|counts| counts.at(node))
            .sum();
        if existing + self.existing_trial_delta > 0 {
            return Rejection::resolvable(EXISTING_ANTI_AFFINITY_UNMET);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn filter_blocks(&self, candidates: &mut CandidateMask<'_>) {
        let is_first = self.is_first_of_series();
        for TermCounts { counts, .. } in &self.affinity {
            candidates.retain(|block| {
                if is_first {
                    counts.topology.labelled.word(block.word)
                } else {
                    counts.occupied(block.word)
                }
            });
        }
        for TermCounts { counts, .. } in &self.anti_affinity {
            candidates.retain(|block| !counts.occupied(block.word));
        }
        for counts in &self.existing_anti_affinity {
            candidates.retain(|block| !counts.occupied(block.word));
        }
    }

    pub(super) fn apply_pod_delta(
        &mut self,
        context: CycleContext<'_>,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
    ) {
        let pod = &context.pod.spec;
        let namespaces = &context.cluster.namespaces;
        let matches_affinity = matches_all(context, TermRole::Required, other);
        for state in &mut self.affinity {
            if matches_affinity && state.counts.covers(node) {
                state.trial_delta += delta.sign();
            }
        }
        let terms = pod.terms(TermRole::RequiredAnti);
        for (state, term) in self.anti_affinity.iter_mut().zip(terms) {
            if state.counts.covers(node) && term.peers.matches(other.spec.metadata(), namespaces) {
                state.trial_delta += delta.sign();
            }
        }
        for term in other.spec.terms(TermRole::RequiredAnti) {
            let has_key = context.node(node).info.label(&term.key.label).is_some();
            if has_key && term.term.matches(pod.metadata(), namespaces) {
                self.existing_trial_delta += delta.sign();
            }
        }
    }
}
