//! What is due to happen on the simulated clock.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::model::{AttemptTiming, Failure, Moment, NodeId, PodId, Span};
use crate::scheduler::extenders::{ExtenderBind, Reply};

/// A pod on its way to the node that it won.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub pod: PodId,
    pub node: NodeId,
    pub attempt_started: Moment,
    pub queue_wait: Span,
}

impl Binding {
    pub fn timing(self, now: Moment) -> Option<AttemptTiming> {
        Some(AttemptTiming { queue_wait: self.queue_wait, duration: now - self.attempt_started })
    }
}

pub(super) enum Due {
    /// The attempt is over and the bind begins.
    StartBind(Binding),
    ExtenderReplied(Box<(Binding, ExtenderBind, Reply<()>)>),
    Bound(Binding),
    Rejected {
        pod: PodId,
        failure: Arc<Failure>,
        timing: AttemptTiming,
    },
    DeleteVictims {
        preemptor: PodId,
        victims: Vec<PodId>,
    },
}

struct Entry {
    /// The time, and a sequence number that breaks ties.
    key: (Moment, u64),
    due: Due,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub(super) struct Agenda {
    entries: BinaryHeap<Entry>,
    added: u64,
}

impl Agenda {
    pub fn add(&mut self, at: Moment, due: Due) {
        self.added += 1;
        self.entries.push(Entry { key: (at, self.added), due });
    }

    pub fn next(&self) -> Moment {
        self.entries.peek().map_or(Moment::NEVER, |entry| entry.key.0)
    }

    pub fn pop_due(&mut self, now: Moment) -> Option<Due> {
        if self.next() <= now { self.entries.pop().map(|entry| entry.due) } else { None }
    }
}
