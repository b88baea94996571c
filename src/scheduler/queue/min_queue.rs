//! The priority queue behind the active and backoff queues.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::base::prefetch;

/// How many items ahead [`MinQueue::prefetch_upcoming`] looks.
const PREFETCH_DISTANCE: usize = 4;

/// A priority queue that yields its smallest item first. It costs no more than a FIFO queue while
/// items arrive in order, as they mostly do.
pub(super) struct MinQueue<T> {
    in_order: VecDeque<T>,
    /// The items that arrived out of order.
    others: BinaryHeap<Reverse<T>>,
}

impl<T: Ord + Copy> MinQueue<T> {
    pub fn new() -> Self {
        Self {
            in_order: VecDeque::new(),
            others: BinaryHeap::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.in_order.back().is_none_or(|last| *last <= item) {
            self.in_order.push_back(item)
        } else {
            self.others.push(Reverse(item))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.in_order.is_empty() && self.others.is_empty()
    }

    /// Yields the items in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        let others = self.others.iter().map(|item| item.0);
        self.in_order.iter().copied().chain(others)
    }

    pub fn peek(&self) -> Option<T> {
        let first = self.in_order.front();
        let other = self.others.peek().map(|item| &item.0);
        first.into_iter().chain(other).min().copied()
    }

    /// Asks the processor to load an item that will soon be popped.
    #[inline]
    pub fn prefetch_upcoming(&self) {
        if let Some(item) = self.in_order.get(PREFETCH_DISTANCE) {
            prefetch(item);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        match (self.in_order.front(), self.others.peek()) {
            (Some(first), Some(other)) if other.0 < *first => self.others.pop().map(|item| item.0),
            (Some(_), _) => self.in_order.pop_front(),
            (None, _) => self.others.pop().map(|item| item.0),
        }
    }
}
