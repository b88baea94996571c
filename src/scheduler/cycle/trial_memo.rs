//! Outcomes of trying a node with other pods than it has, kept until that node changes.

use crate::model::Fingerprint;
use crate::scheduler::cluster::{Block, Cluster, Slot};
use crate::scheduler::framework::{ClassCache, Reuse};

pub(crate) struct TrialMemo<T> {
    classes: ClassCache<Vec<Option<T>>>,
    /// The current pod's class, once it has been looked up: `Some(None)` if its trials are not kept.
    handle: Option<Option<usize>>,
}

impl<T> Default for TrialMemo<T> {
    fn default() -> Self {
        Self { classes: ClassCache::new(size_of::<Option<T>>() + 64), handle: None }
    }
}

impl<T: Clone> TrialMemo<T> {
    pub fn begin_cycle(&mut self) {
        self.handle = None;
    }

    /// `class` is asked once a cycle. It is `None` for a pod whose trials depend on more than the node.
    pub fn recall(&mut self, slot: Slot, cluster: &Cluster, class: impl FnOnce() -> Option<Fingerprint>) -> Option<T> {
        let open = || self.classes.open(Reuse::UntilPodsChange(class()?), cluster, |nodes| vec![None; nodes]);
        let handle = (*self.handle.get_or_insert_with(open))?;
        let (freshness, outcomes) = self.classes.get(handle);
        if freshness.take_stale(Block::of(slot)).mask != 0 {
            outcomes[slot.index()] = None;
        }
        outcomes[slot.index()].clone()
    }

    /// Follows a `recall` that found nothing.
    pub fn keep(&mut self, slot: Slot, outcome: &T) {
        if let Some(Some(handle)) = self.handle {
            self.classes.get(handle).1[slot.index()] = Some(outcome.clone());
        }
    }
}
