//! PodTopologySpread's filter, which applies the hard (`DoNotSchedule`) constraints.

use std::rc::Rc;

use super::counting::{Applied, count, note_count};
use crate::scheduler::cluster::{
    CandidateMask, DomainCounts, Namespaces, Pod, PodDelta, PodQuery, Slot,
};
use crate::scheduler::framework::{CycleContext, FilterResult, Rejection};

// Each of these is an index into `REASONS`.
const MISSING_LABEL: usize = 0;
const SKEW_EXCEEDED: usize = 1;

pub(super) const REASONS: &[&str] = &[
    "node(s) didn't match pod topology spread constraints (missing required label)",
    "node(s) didn't match pod topology spread constraints",
];

/// The filter's state for one constraint.
#[derive(Clone)]
pub(crate) struct HardConstraint {
    counts: Rc<DomainCounts>,
    peers: Rc<PodQuery>,
    /// How far a domain's count may be above the lowest before the pod joins it.
    headroom: i32,
    /// There are at least `minDomains` domains. With fewer, the lowest count is taken as 0.
    has_enough_domains: bool,
    /// How many matching pods the current trial has added to its node.
    trial_delta: i32,
}

impl HardConstraint {
    /// Counts the pods of `applied`, which is one of `all` the pod's hard constraints.
    #[inline]
    pub(super) fn new(
        context: CycleContext<'_>,
        applied: &Applied<'_>,
        all: &[Applied<'_>],
    ) -> Self {
        let Applied { spread, peers } = applied;
        let counts = count(context, applied, &spread.key, all);
        note_count(context, counts.domains, context.cluster.nodes().len());
        let counts_itself = peers.matches(context.pod.spec.metadata(), &context.cluster.namespaces);
        Self {
            headroom: spread.max_skew - i32::from(counts_itself),
            has_enough_domains: counts.domains >= spread.min_domains,
            peers: Rc::clone(peers),
            trial_delta: 0,
            counts,
        }
    }

    /// Returns how many pods a domain may hold before the pod joins it, given the lowest count.
    fn most_allowed(&self, lowest: i32) -> i32 {
        self.headroom
            .saturating_add(if self.has_enough_domains { lowest } else { 0 })
    }

    #[inline]
    pub(super) fn filter(&self, node: Slot) -> FilterResult {
        let counts = &self.counts;
        if !counts.topology.labelled.contains(node) {
            return Rejection::unresolvable(MISSING_LABEL);
        }
        let lowest = if self.trial_delta == 0 {
            counts.lowest()
        } else {
            counts.lowest_if(node, self.trial_delta)
        };
        if counts.at(node) + self.trial_delta > self.most_allowed(lowest) {
            return Rejection::resolvable(SKEW_EXCEEDED);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn filter_blocks(&self, candidates: &mut CandidateMask<'_>) {
        let counts = &self.counts;
        let most = self.most_allowed(counts.lowest());
        candidates.retain(|block| {
            counts.topology.labelled.word(block.word) & counts.at_most(most, block)
        });
    }

    pub(super) fn apply_pod_delta(
        &mut self,
        other: &Pod,
        node: Slot,
        delta: PodDelta,
        namespaces: &Namespaces,
    ) {
        if self.counts.covers(node) && self.peers.matches(other.spec.metadata(), namespaces) {
            self.trial_delta += delta.sign();
        }
    }
}
