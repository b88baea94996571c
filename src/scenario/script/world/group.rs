//! What pod groups and node groups have in common during a run.
//!
//! A group is the pods or the nodes that a scenario creates under one name. A member's ordinal is
//! its sequence number within the group, as in `web-0`.

use std::collections::VecDeque;

use crate::base::Seed;
use crate::scenario::plan::Draw;

/// A group's seed, the ordinals that it has given out, and its members.
pub(super) struct Group<Id> {
    pub seed: Seed,
    pub next_ordinal: u32,
    /// How many ordinals have gone to members that replace lost ones. Draws leave those out, so
    /// that a loss changes nothing about the members that steps create after it.
    pub replacements: u32,
    /// The members, oldest first.
    pub members: VecDeque<Id>,
}

impl<Id> Group<Id> {
    pub fn new(seed: Seed) -> Self {
        Self {
            seed,
            next_ordinal: 0,
            replacements: 0,
            members: VecDeque::new(),
        }
    }

    pub fn take_ordinal(&mut self) -> u32 {
        self.next_ordinal += 1;
        self.next_ordinal - 1
    }

    /// Takes the next ordinal, and returns the inputs from which that member is generated. `index`
    /// is the member's position among the objects that the current op (plan instruction) creates.
    pub fn next_draw(&mut self, index: u64) -> Draw {
        Draw {
            seed: self.seed,
            ordinal: self.take_ordinal() - self.replacements,
            index,
        }
    }
}
