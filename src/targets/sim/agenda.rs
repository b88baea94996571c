//! The events that are due later on the simulated clock, in order of time. Events that are due at
//! the same time keep the order in which they were added.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use crate::base::{AttemptTiming, FailedAttempt, Moment, NodeId, PodId, RepeatedAttempts, Span};
use crate::scheduler::extenders::{ExtenderBind, Reply};

/// A pod on its way to the node that it won.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Binding {
    pub pod: PodId,
    pub node: NodeId,
    pub attempt_started: Moment,
    pub queue_wait: Span,
}

impl Binding {
    /// Returns the timing of the pod's attempt, if its bind ends at `now`.
    pub fn timing(self, now: Moment) -> AttemptTiming {
        AttemptTiming {
            queue_wait: self.queue_wait,
            duration: now - self.attempt_started,
        }
    }
}

/// A bind that has been handed to an extender.
pub(super) struct BindInFlight {
    pub started: Moment,
    pub binding: Binding,
    pub call: ExtenderBind,
}

pub(super) struct AnsweredBind {
    pub bind: BindInFlight,
    pub reply: Reply<()>,
}

/// An event on the agenda.
pub(super) enum Due {
    /// A Permit plugin's time to allow the pod is up.
    PermitDeadline(PodId),
    /// A successful attempt is over, and the pod's PreBind steps begin.
    StartPreBind(Binding),
    EndPreBind(Binding),
    /// A successful attempt is over, and the pod's bind begins.
    StartBind(Binding),
    /// An extender answers a bind call.
    ExtenderReplied(Box<AnsweredBind>),
    /// The API server has stored a binding.
    Bound(Binding),
    /// A failed attempt is over.
    Rejected(FailedAttempt),
    /// The failed attempts that were counted without being carried out are over.
    Repeated(Box<RepeatedAttempts>),
    /// A preemptor's cycle is over, and all of its victims were terminating already.
    NoNewVictims(PodId),
    /// The API calls of a preemption are done.
    DeleteVictims {
        preemptor: PodId,
        victims: Vec<PodId>,
    },
}

/// An event's place in the agenda. The lowest key comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    time: Moment,
    sequence: u64,
}

impl Key {
    /// Stands for the first event of an empty list.
    const LAST: Self = Self {
        time: Moment::NEVER,
        sequence: u64::MAX,
    };
}

struct Entry {
    key: Key,
    due: Due,
}

/// The order is reversed, because `BinaryHeap` gives its greatest entry first.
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
    /// Most [`Due::Bound`] events are added in order of time, and those need no heap.
    binds: VecDeque<(Key, Binding)>,
    others: BinaryHeap<Entry>,
    events_added: u64,
}

impl Agenda {
    #[inline(always)]
    pub fn add(&mut self, time: Moment, due: Due) {
        self.events_added += 1;
        let key = Key {
            time,
            sequence: self.events_added,
        };
        match due {
            Due::Bound(binding) if self.binds.back().is_none_or(|(last, _)| last.time <= time) => {
                self.binds.push_back((key, binding));
            }
            due => self.others.push(Entry { key, due }),
        }
    }

    #[inline]
    fn first_bind(&self) -> Key {
        self.binds.front().map_or(Key::LAST, |(key, _)| *key)
    }

    #[inline]
    fn first_other(&self) -> Key {
        self.others.peek().map_or(Key::LAST, |entry| entry.key)
    }

    /// Returns when the first event is due, or [`Moment::NEVER`] if there is none.
    #[inline]
    pub fn next_time(&self) -> Moment {
        self.first_bind().time.min(self.first_other().time)
    }

    /// Removes and returns the first event, if it is due by `now`.
    #[inline]
    pub fn pop_due(&mut self, now: Moment) -> Option<Due> {
        if self.next_time() > now {
            None
        } else if self.first_bind() < self.first_other() {
            self.binds
                .pop_front()
                .map(|(_, binding)| Due::Bound(binding))
        } else {
            self.others.pop().map(|entry| entry.due)
        }
    }
}
