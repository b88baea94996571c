//! Cluster-wide counts of the pods on nodes. They let plugins and preemption skip work, and feed
//! the estimates of upstream's work.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{PodDelta, PodSpec, TermRole};

#[derive(Default)]
pub(crate) struct PodTotals {
    pub pods: usize,
    /// How many pods have any affinity or anti-affinity term.
    pub with_affinity: usize,
    pub with_required_anti_affinity: usize,
    by_priority: BTreeMap<i32, usize>,
    by_namespace: FxHashMap<u64, usize>,
}

impl PodTotals {
    /// Whether any pod has a lower priority than this.
    pub fn any_below(&self, priority: i32) -> bool {
        self.by_priority
            .range(..priority)
            .any(|(_, pods)| *pods > 0)
    }

    pub fn in_namespace_of(&self, pod: &PodSpec) -> usize {
        self.by_namespace
            .get(&pod.namespace_hash)
            .copied()
            .unwrap_or(0)
    }

    #[inline]
    pub(super) fn apply(&mut self, pod: &PodSpec, delta: PodDelta) {
        let update = |total: &mut usize| {
            *total = total.wrapping_add_signed(delta.sign() as isize);
        };
        update(&mut self.pods);
        update(self.by_priority.entry(pod.priority).or_default());
        update(self.by_namespace.entry(pod.namespace_hash).or_default());
        if !pod.affinity_terms.is_empty() {
            update(&mut self.with_affinity);
        }
        if pod.terms(TermRole::RequiredAnti).next().is_some() {
            update(&mut self.with_required_anti_affinity);
        }
    }
}
