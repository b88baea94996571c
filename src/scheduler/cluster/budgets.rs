//! The PodDisruptionBudgets as preemption reads them, and which of them cover a pod.

use std::cell::{Cell, Ref};

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::PodSpec;
use super::query::{LabelIndex, hashes_of_anchor};
use crate::k8s::{ObjectKey, api};

#[derive(Default)]
pub(crate) struct Budgets {
    /// A budget that has been deleted is `None`, so that the others keep their indices.
    by_key: IndexMap<ObjectKey, Option<api::DisruptionBudget>>,
    /// Finds the budgets that may cover a pod. It may also name some that no longer do.
    index: LabelIndex<usize>,
    /// A number that rises whenever the set of pods that a budget covers may have changed.
    selectors_version: u64,
    /// A number that rises whenever a budget allows other evictions than before.
    status_version: u64,
    /// The `status_version` that each budget's latest change has led to.
    changed_at: Vec<u64>,
}

/// The budgets on which the outcome of a dry run rests.
#[derive(Clone, Debug, Default)]
pub(crate) struct BudgetsRead {
    /// The latest `status_version` at which the budgets are known to have been as they were read.
    status_version: Cell<u64>,
    indices: Vec<usize>,
}

impl Budgets {
    /// Stores a budget, or forgets it if `new` is `None`.
    pub(super) fn put(&mut self, key: &ObjectKey, new: Option<&api::DisruptionBudget>) {
        let (index, old) = self.by_key.insert_full(key.clone(), new.cloned());
        self.changed_at.resize(self.by_key.len(), 0);
        let old = old.flatten();
        let old_selector = old
            .as_ref()
            .and_then(|budget| budget.spec.selector.as_ref());
        let new_selector = new.and_then(|budget| budget.spec.selector.as_ref());
        if old_selector != new_selector {
            self.selectors_version += 1;
            // Unlike the eviction API, preemption takes an empty selector to cover no pod.
            if let Some(selector) = new_selector.filter(|selector| !selector.is_empty()) {
                let anchors = selector.anchors().map(hashes_of_anchor);
                let anchor = anchors.min_by_key(|labels| self.index.key_count(labels));
                self.index.insert(anchor.as_deref(), index);
            }
        } else if let (Some(old), Some(new)) = (&old, new)
            && (old.status.disruptions_allowed != new.status.disruptions_allowed
                || !old
                    .status
                    .disrupted_pods
                    .keys()
                    .eq(new.status.disrupted_pods.keys()))
        {
            self.status_version += 1;
            self.changed_at[index] = self.status_version;
        }
    }

    pub fn selectors_version(&self) -> u64 {
        self.selectors_version
    }

    /// Records that the budgets with these numbers have been read as they are now.
    pub fn as_read(&self, indices: Vec<usize>) -> BudgetsRead {
        BudgetsRead {
            status_version: Cell::new(self.status_version),
            indices,
        }
    }

    /// Whether any of the budgets allows other evictions than it did when it was read.
    pub fn have_changed(&self, read: &BudgetsRead) -> bool {
        let known = read.status_version.get();
        if known == self.status_version {
            return false;
        }
        let has_changed = read
            .indices
            .iter()
            .any(|index| self.changed_at[*index] > known);
        if !has_changed {
            read.status_version.set(self.status_version);
        }
        has_changed
    }

    /// Yields the budgets that cover the pod, each with a number that tells it from the others.
    pub fn covering<'a>(
        &'a self,
        pod: &'a PodSpec,
    ) -> impl Iterator<Item = (usize, &'a api::DisruptionBudgetStatus)> {
        if pod.budgets.borrow().0 != self.selectors_version {
            pod.budgets
                .replace((self.selectors_version, self.find_covering(pod)));
        }
        let indices = Ref::map(pod.budgets.borrow(), |(_, indices)| indices);
        (0..indices.len()).filter_map(move |position| {
            let index = indices[position];
            Some((index, &self.by_key[index].as_ref()?.status))
        })
    }

    fn find_covering(&self, pod: &PodSpec) -> SmallVec<[usize; 4]> {
        let covers = |index: usize| -> Option<bool> {
            let (key, budget) = self.by_key.get_index(index)?;
            let selector = budget.as_ref()?.spec.selector.as_ref()?;
            Some(
                key.namespace == pod.namespace()
                    && !selector.is_empty()
                    && selector.matches(pod.labels()),
            )
        };
        let mut indices = self.index.candidates(&pod.label_hashes);
        // Upstream passes over a pod without labels, even if a selector only forbids some.
        indices.retain(|index| !pod.labels().is_empty() && covers(*index) == Some(true));
        indices
    }
}
