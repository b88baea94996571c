//! Divides a run into equal intervals from its start. The intervals grow with the run, so their
//! number is bounded.

use crate::base::{Moment, Span};

/// When a run reaches this many intervals, neighbouring intervals are merged in pairs.
const MAX_INTERVALS: usize = 240;
/// Intervals start at 1/128 of a second, so that doubling it reaches a quarter, a half and a whole
/// second.
const FIRST_LENGTH: Span = Span::from_nanos(7_812_500);

/// What is known of each interval that is over.
pub(super) struct Intervals<T> {
    pub length: Span,
    pub done: Vec<T>,
    /// The last moment of the interval that is under way.
    pub current_ends: Moment,
}

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self {
            length: FIRST_LENGTH,
            done: Vec::new(),
            current_ends: Moment::START + FIRST_LENGTH,
        }
    }
}

impl<T> Intervals<T> {
    /// Ends the interval that is under way. `merge` makes one interval of two neighbours.
    pub fn push(&mut self, interval: T, merge: fn(&[T; 2]) -> T) {
        self.done.push(interval);
        if self.done.len() == MAX_INTERVALS {
            let (pairs, _) = self.done.as_chunks();
            self.done = pairs.iter().map(merge).collect();
            self.length = self.length.times(2);
        }
        self.current_ends = self.current_ends + self.length;
    }
}
