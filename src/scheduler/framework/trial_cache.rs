//! Caches of the outcomes of trials. A *trial* runs the filters on a copy of one node with pods
//! added or removed, for a preemption dry run or to account for nominated pods. The copy makes it
//! costly.
//!
//! Invariant: an outcome is valid until the node's pods or nominated pods change. The cache key,
//! called the *class*, covers all else that a trial reads: the pod's priority, its cache key for
//! each active filter, and which pods the disruption budgets cover. A dry run's outcome also lists
//! the budgets that it has read, and is made again if the status of one of them has changed.

use super::cache::Answers;
use super::filter_results::RESULT_BYTES_PER_NODE;
use super::{ClassCache, DryRun, FilterResults, PluginRejection, Reuse, StaleNodes};
use crate::base::Fingerprint;
use crate::scheduler::cluster::Cluster;

/// The rough size of the candidate that a successful dry run points to.
const CANDIDATE_BYTES: usize = 64;

/// What a profile remembers of trials from one cycle to the next.
pub(crate) struct TrialCaches {
    /// The results of filtering nodes together with the pods that are nominated to them.
    pub(super) with_nominated_pods: TrialCache<FilterResults<PluginRejection>>,
    pub(super) dry_runs: TrialCache<Vec<DryRun>>,
}

impl Default for TrialCaches {
    fn default() -> Self {
        let untried = |nodes| vec![DryRun::NoLowerPriority; nodes];
        Self {
            with_nominated_pods: TrialCache::new(RESULT_BYTES_PER_NODE, FilterResults::blank),
            dry_runs: TrialCache::new(size_of::<DryRun>() + CANDIDATE_BYTES, untried),
        }
    }
}

/// A candidate names its node's slot, so it cannot move with the node.
impl Answers for Vec<DryRun> {}

/// A [`ClassCache`] that is opened at most once in a cycle, and only if a trial needs it. `T` holds
/// one class's outcomes for all nodes.
pub(crate) struct TrialCache<T> {
    classes: ClassCache<T>,
    blank: fn(usize) -> T,
    /// The handle of the current pod's class. It is `None` before the look-up, and `Some(None)` if
    /// the class is not cached.
    handle: Option<Option<usize>>,
}

impl<T: Answers> TrialCache<T> {
    pub fn new(bytes_per_node: usize, blank: fn(usize) -> T) -> Self {
        Self {
            classes: ClassCache::new(bytes_per_node),
            blank,
            handle: None,
        }
    }

    pub fn begin_cycle(&mut self) {
        self.handle = None;
    }

    /// Returns the outcomes of the current pod's class, if it is cached. `class` is called once in
    /// a cycle, and returns `None` for a pod whose trials depend on more than the node.
    #[inline]
    pub fn open(
        &mut self,
        cluster: &Cluster,
        class: impl FnOnce() -> Option<Fingerprint>,
    ) -> Option<&mut (StaleNodes, T)> {
        self.handle.get_or_insert_with(|| {
            self.classes
                .open(Reuse::UntilPodsChange(class()?), cluster, self.blank)
        });
        self.opened()
    }

    /// Returns what [`Self::open`] returned earlier in this cycle.
    #[inline]
    pub fn opened(&mut self) -> Option<&mut (StaleNodes, T)> {
        Some(self.classes.get(self.handle??))
    }
}
