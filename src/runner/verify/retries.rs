//! Keeps track of the pods that the core would try after each change, to hold the real scheduler's
//! attempts against them.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Moment, PodId};

/// How many events the real scheduler makes of one change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Events {
    One,
    /// A pod that the first event requeues may be tried before the next event, and then again.
    Several,
}

/// An attempt that the core would make, and the real scheduler has not made yet.
pub(super) struct DueAttempt {
    /// The change that calls for it, in words such as "the creation of the node a".
    pub change: Rc<str>,
    pub is_retry: bool,
}

pub(super) struct Retries {
    due: IndexMap<PodId, DueAttempt>,
    /// The pods that back off after an error, each with the time by which it must be tried again.
    backing_off: FxHashMap<PodId, Moment>,
    /// The pods that may be tried more than once until the cluster is at rest.
    may_repeat: FxHashSet<PodId>,
    may_all_repeat: bool,
    /// The pods of which no attempt is expected until then.
    left_to_chance: FxHashSet<PodId>,
    latest_change: Rc<str>,
    /// The pods that have been tried since the cluster was last at rest.
    tried: FxHashSet<PodId>,
    /// Whether any of `tried` has won a node or preempted.
    has_winner: bool,
}

impl Retries {
    pub fn new() -> Self {
        Self {
            due: IndexMap::new(),
            backing_off: FxHashMap::default(),
            may_repeat: FxHashSet::default(),
            may_all_repeat: false,
            left_to_chance: FxHashSet::default(),
            latest_change: "the start of the run".into(),
            tried: FxHashSet::default(),
            has_winner: false,
        }
    }

    /// Notes a change, and the pods that it has made the core requeue.
    pub fn note_change(
        &mut self,
        change: String,
        events: Events,
        requeued: impl Iterator<Item = PodId>,
    ) {
        self.latest_change = change.into();
        for pod in requeued {
            self.expect(pod, true);
        }
        if events == Events::Several {
            self.may_repeat.extend(self.due.keys());
        }
    }

    /// Expects an attempt for a pod that is new, or has lost its last scheduling gate.
    pub fn expect_first_attempt(&mut self, pod: PodId) {
        self.expect(pod, false);
    }

    fn expect(&mut self, pod: PodId, is_retry: bool) {
        if self.left_to_chance.contains(&pod) {
            return;
        }
        let change = self.latest_change.clone();
        self.due.insert(pod, DueAttempt { change, is_retry });
    }

    /// Notes a real attempt, and returns what had called for it, if anything had.
    pub fn note_attempt(&mut self, pod: PodId, wins: bool) -> Option<DueAttempt> {
        self.backing_off.remove(&pod);
        if !self.tried.insert(pod) && self.may_all_repeat {
            self.allow_repeat(pod);
        }
        self.has_winner |= wins;
        self.due.swap_remove(&pod)
    }

    /// Expects a retry by `deadline`. The run does not wait for it, since the error may never end.
    pub fn expect_after_backoff(&mut self, pod: PodId, deadline: Moment) {
        self.backing_off.insert(pod, deadline);
    }

    /// Has the run wait for the retries of the pods that back off.
    pub fn await_backoffs(&mut self) {
        for pod in std::mem::take(&mut self.backing_off).into_keys() {
            self.expect(pod, true);
        }
    }

    pub fn has_backoff(&self) -> bool {
        !self.backing_off.is_empty()
    }

    pub fn forget(&mut self, pod: PodId) {
        self.backing_off.remove(&pod);
        self.due.swap_remove(&pod);
    }

    /// Neither expects another attempt for the pod nor objects to one, until the cluster is at
    /// rest.
    pub fn leave_to_chance(&mut self, pod: PodId) {
        self.forget(pod);
        self.left_to_chance.insert(pod);
        self.allow_repeat(pod);
    }

    pub fn allow_repeat(&mut self, pod: PodId) {
        self.may_repeat.insert(pod);
    }

    /// Lets every pod that is tried be tried again, until the cluster is at rest.
    pub fn allow_all_repeats(&mut self) {
        self.may_all_repeat = true;
    }

    pub fn is_backing_off(&self, pod: PodId) -> bool {
        self.backing_off.contains_key(&pod)
    }

    pub fn may_repeat(&self, pod: PodId) -> bool {
        self.may_repeat.contains(&pod)
    }

    pub fn has_due_attempt(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn latest_change(&self) -> &str {
        &self.latest_change
    }

    /// Whether the order of the attempts since the last rest may have decided which pod won.
    pub fn is_contested(&self) -> bool {
        self.has_winner && self.tried.len() > 1
    }

    /// Starts afresh now that the cluster is at rest. Returns the attempts that never came.
    pub fn come_to_rest(&mut self, now: Moment) -> IndexMap<PodId, DueAttempt> {
        for (pod, _) in self.backing_off.extract_if(|_, deadline| *deadline < now) {
            let overdue = DueAttempt {
                change: "the end of its backoff".into(),
                is_retry: true,
            };
            self.due.insert(pod, overdue);
        }
        self.may_repeat.clear();
        self.may_all_repeat = false;
        self.left_to_chance.clear();
        self.tried.clear();
        self.has_winner = false;
        std::mem::take(&mut self.due)
    }
}
