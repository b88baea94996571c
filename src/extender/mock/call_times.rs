//! Lets two copies of a mock agree on when each call was made. `verify` has one copy for the real
//! scheduler and one for the simulated core, which repeats each call a little later. Without this,
//! an outage could begin between the two.

use std::sync::{Arc, Mutex, PoisonError};

use crate::base::{Span, Verb};

/// The start of each call so far, by verb and in order. Clones share one list.
#[derive(Clone, Debug, Default)]
pub(super) struct CallTimes(Arc<Mutex<[Vec<Span>; Verb::ALL.len()]>>);

impl CallTimes {
    /// Returns when the call with this number was first made. If that is now, it stores `now`.
    pub fn first_start(&self, verb: Verb, number: u64, now: Span) -> Span {
        let mut by_verb = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let starts = &mut by_verb[verb as usize];
        match starts.get(number as usize) {
            Some(start) => *start,
            None => {
                starts.push(now);
                now
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_call_has_the_time_of_the_first() {
        let real = CallTimes::default();
        let simulated = real.clone();
        let at = Span::from_secs;
        assert_eq!(real.first_start(Verb::Filter, 0, at(1)), at(1));
        assert_eq!(real.first_start(Verb::Filter, 1, at(2)), at(2));
        assert_eq!(simulated.first_start(Verb::Filter, 0, at(9)), at(1));
        assert_eq!(simulated.first_start(Verb::Bind, 0, at(9)), at(9));
    }
}
