//! A run's record of its PodDisruptionBudgets. It finds the budgets that select a pod, and keeps
//! their counts as pods come and go.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::budget::Budget;
use super::known_pod::KnownPod;
use super::owners::OwnerStore;
use super::pods::PodStore;
use crate::base::{Fingerprint, Moment};
use crate::k8s::api::DisruptionBudgetSpec;
use crate::k8s::{Object, ObjectKey, PodTemplate, TemplateId};

/// The cache of each template's budgets is emptied when it holds this many.
const MAX_CACHED_TEMPLATES: usize = 65_536;

/// The indices of some budgets.
type Indices = SmallVec<[usize; 2]>;

/// How a pod's part in its budgets changes.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Added,
    Removed,
    TurnedReady,
    TurnedUnready,
}

/// Why a pod cannot be evicted.
pub(crate) enum Refusal {
    /// Its budget allows nothing now, and the eviction may be tried again.
    ForNow(String),
    /// The Eviction API does not support a pod with several budgets.
    ForGood(String),
}

#[derive(Default)]
pub(crate) struct BudgetStore {
    budgets: IndexMap<ObjectKey, Budget>,
    /// The budgets that can select only pods with one label, by a hash of the namespace and that
    /// label. Any other budget is under the hash of its namespace alone.
    candidates: FxHashMap<Fingerprint, Indices>,
    of_template: FxHashMap<TemplateId, Indices>,
    /// The budgets whose counts have changed since the last refresh.
    changed: BTreeSet<usize>,
    /// Whether a budget has been added or replaced, so that all pods must be counted again.
    needs_recount: bool,
}

impl BudgetStore {
    pub fn iter(&self) -> impl Iterator<Item = &Budget> {
        self.budgets.values()
    }

    pub(super) fn put(&mut self, object: &Arc<Object>, spec: &DisruptionBudgetSpec) {
        let mut budget = Budget::new(object.clone(), spec.clone());
        if let Some(old) = self.budgets.get_mut(&object.key) {
            budget.history = std::mem::take(&mut old.history);
        }
        self.budgets.insert(object.key.clone(), budget);
        self.needs_recount = true;
    }

    /// Has every budget refreshed, after a change to the size of an owner.
    pub(super) fn mark_all_changed(&mut self) {
        self.changed.extend(0..self.budgets.len());
    }

    #[inline]
    pub(super) fn count(&mut self, pod: &KnownPod, count: Count) {
        if !self.budgets.is_empty() && !self.needs_recount {
            self.count_in_budgets(pod, count);
        }
    }

    fn count_in_budgets(&mut self, pod: &KnownPod, count: Count) {
        let ready = i64::from(pod.is_ready());
        let (pods, healthy) = match count {
            Count::Added => (1, ready),
            Count::Removed => (-1, -ready),
            Count::TurnedReady => (0, 1),
            Count::TurnedUnready => (0, -1),
        };
        for index in self.selecting(&pod.instance.template) {
            let budget = &mut self.budgets[index];
            budget.pods += pods;
            budget.healthy += healthy;
            budget.has_lost_pod |= matches!(count, Count::TurnedUnready);
            if let Some(owner) = pod.owner {
                *budget.pods_by_owner.entry(owner).or_default() += pods;
            }
            self.changed.insert(index);
        }
    }

    /// Brings every budget up to date. Returns those whose status has changed.
    pub fn refresh(
        &mut self,
        pods: &PodStore,
        owners: &OwnerStore,
        now: Moment,
    ) -> Vec<Arc<Object>> {
        if self.needs_recount {
            self.recount(pods);
        }
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed
            .filter_map(|index| self.budgets[index].refresh(owners, now))
            .collect()
    }

    /// Asks whether a pod that has a node may be evicted now.
    pub fn check_eviction(&mut self, pod: &KnownPod, owners: &OwnerStore) -> Result<(), Refusal> {
        match self.selecting(&pod.instance.template)[..] {
            [] => Ok(()),
            [only] => match self.budgets[only].reason_to_block(pod.is_ready(), owners) {
                Some(reason) => Err(Refusal::ForNow(reason)),
                None => Ok(()),
            },
            [first, second, ..] => Err(Refusal::ForGood(format!(
                "both the {} and the {} select it, which Kubernetes does not support",
                self.budgets[first].object.key, self.budgets[second].object.key
            ))),
        }
    }

    fn recount(&mut self, pods: &PodStore) {
        self.needs_recount = false;
        self.candidates.clear();
        self.of_template.clear();
        for (index, (key, budget)) in self.budgets.iter_mut().enumerate() {
            budget.pods = 0;
            budget.healthy = 0;
            budget.pods_by_owner.values_mut().for_each(|pods| *pods = 0);
            // A budget without a selector selects no pod.
            let Some(selector) = &budget.spec.selector else {
                continue;
            };
            let hashes: BTreeSet<Fingerprint> = match selector.anchors().next() {
                Some((label, values)) => values
                    .iter()
                    .map(|value| label_hash(&key.namespace, label, value))
                    .collect(),
                None => BTreeSet::from([Fingerprint::of(&key.namespace)]),
            };
            for hash in hashes {
                self.candidates.entry(hash).or_default().push(index);
            }
        }
        for (_, pod) in pods.iter() {
            self.count_in_budgets(pod, Count::Added);
        }
        self.mark_all_changed();
    }

    /// Returns the budgets that select a template's pods.
    fn selecting(&mut self, template: &PodTemplate) -> Indices {
        if let Some(indices) = self.of_template.get(&template.id) {
            return indices.clone();
        }
        let metadata = &template.pod.metadata;
        let namespace = metadata.namespace();
        let hashes = metadata
            .labels
            .iter()
            .map(|(label, value)| label_hash(namespace, label, value));
        let mut indices = Indices::new();
        for hash in hashes.chain([Fingerprint::of(&namespace)]) {
            for &index in self.candidates.get(&hash).into_iter().flatten() {
                let selector = self.budgets[index].spec.selector.as_ref();
                if selector.is_some_and(|selector| selector.matches(&metadata.labels)) {
                    indices.push(index);
                }
            }
        }
        if self.of_template.len() == MAX_CACHED_TEMPLATES {
            self.of_template.clear();
        }
        self.of_template.insert(template.id, indices.clone());
        indices
    }
}

fn label_hash(namespace: &str, label: &str, value: &str) -> Fingerprint {
    Fingerprint::of(&(namespace, label, value))
}
