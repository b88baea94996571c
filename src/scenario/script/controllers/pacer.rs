//! Tells a controller when each turn of its task is due. A task is work that is repeated at a set
//! rate, such as creating a pod, and a turn is one repetition.

use rand::RngExt;

use super::interface::Context;
use crate::base::{Moment, Seed, Span};
use crate::scenario::plan::{Draw, Pace, Task};
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::Creation;

/// One of the times that a task does its work.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub index: u64,
    /// When the turn was due. It may be taken later.
    pub due: Moment,
}

impl Turn {
    pub fn creation(self) -> Creation {
        Creation::new(self.index, self.due)
    }
}

/// Hands out the turns of a task.
pub(super) struct Pacer {
    pace: Pace,
    seed: Seed,
    started: Moment,
    turns: u64,
    next_index: u64,
    /// The time from the start to the next turn.
    next_offset: Span,
}

impl Pacer {
    /// Starts a task whose random gaps come from the run's seed.
    pub fn start(task: &Task, context: &Context<'_>) -> Self {
        Self::start_with_seed(task, context.world.seed, context.now)
    }

    pub fn start_with_seed(task: &Task, seed: Seed, now: Moment) -> Self {
        let seed = seed.named("arrival");
        Self {
            pace: task.pace,
            seed,
            started: now,
            turns: task.count.unwrap_or(u64::MAX),
            next_index: 0,
            next_offset: offset(task.pace, 0, Span::ZERO, seed),
        }
    }

    /// Takes this many turns, whatever the task's count.
    pub fn with_turns(mut self, turns: usize) -> Self {
        self.turns = turns as u64;
        self
    }

    /// Takes the next turn, if it is due and the outbox has room.
    #[inline]
    pub fn next_turn(&mut self, context: &Context<'_>) -> Option<Turn> {
        let Wake::At(due) = self.wake() else {
            return None;
        };
        if due > context.now || context.outbox.is_full() {
            return None;
        }
        let index = self.next_index;
        self.next_index += 1;
        self.next_offset = offset(self.pace, self.next_index, self.next_offset, self.seed);
        Some(Turn { index, due })
    }

    /// Returns when the next turn is due.
    #[inline]
    pub fn wake(&self) -> Wake {
        if self.next_index < self.turns {
            Wake::At(self.started + self.next_offset)
        } else {
            Wake::Finished
        }
    }

    /// Returns the inputs from which this turn's object is generated, if it belongs to no group.
    pub fn draw(&self, turn: Turn) -> Draw {
        Draw::ungrouped(self.seed, turn.index)
    }
}

/// Returns how long after the start the turn with this index is due. `previous` is the offset of
/// the turn before it.
#[inline]
fn offset(pace: Pace, index: u64, previous: Span, seed: Seed) -> Span {
    let turns = index as f64;
    match pace {
        Pace::AtOnce => Span::ZERO,
        Pace::Even {
            per_second,
            waits_first,
        } => Span::from_secs_f64((turns + f64::from(waits_first)) / per_second),
        Pace::Poisson { per_second } => {
            let uniform: f64 = seed.numbered(index).generator().random();
            previous + Span::from_secs_f64(-libm::log(1.0 - uniform) / per_second)
        }
        Pace::Ramp { .. } if index == 0 => Span::ZERO,
        Pace::Ramp { from, to, over } => {
            Span::from_secs_f64(ramp_seconds(turns, from, to, over.seconds()))
        }
    }
}

/// Returns how long `turns` take at a rate that goes from `from` to `to` in `length` seconds.
fn ramp_seconds(turns: f64, from: f64, to: f64, length: f64) -> f64 {
    let turns_within_ramp = (from + to) / 2.0 * length;
    if turns >= turns_within_ramp {
        return length + (turns - turns_within_ramp) / to;
    }
    // This solves from·t + slope·t²/2 = turns, in a form that also works for a slope of zero.
    let rate_by_then = (from * from + 2.0 * turns * (to - from) / length).sqrt();
    2.0 * turns / (from + rate_by_then)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_speeds_up_and_then_holds() {
        let ramp = Pace::Ramp {
            from: 0.0,
            to: 20.0,
            over: Span::from_secs(10),
        };
        let offsets = [0, 25, 100, 140].map(|index| offset(ramp, index, Span::ZERO, Seed(0)));
        assert_eq!(offsets, [0, 5, 10, 12].map(Span::from_secs));
    }

    #[test]
    fn poisson_gaps_have_the_stated_mean() {
        let pace = Pace::Poisson { per_second: 100.0 };
        let last = (0..10_000).fold(Span::ZERO, |previous, index| {
            offset(pace, index, previous, Seed(3))
        });
        assert!((97.0..103.0).contains(&last.seconds()), "{last}");
    }
}
