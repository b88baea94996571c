//! The controllers that earlier ops (plan instructions) have started, and that are still running.
//!
//! Every event leads to a poll. A scenario may have thousands of groups whose pods arrive in the
//! background, so a controller that waits only for the clock sleeps until its time has come.

use std::collections::BTreeMap;

use super::action::Wake;
use super::controllers::{Context, Controller};
use super::world::World;
use crate::base::{Event, Moment, Result};

/// A controller's place in the order in which they were started, and so are polled.
type Seniority = u64;

#[derive(Default)]
pub(super) struct Background<'a> {
    /// The oldest comes first.
    awake: Vec<(Seniority, Box<dyn Controller + 'a>)>,
    asleep: BTreeMap<(Moment, Seniority), Box<dyn Controller + 'a>>,
    started: Seniority,
}

impl<'a> Background<'a> {
    pub fn add(&mut self, controller: Box<dyn Controller + 'a>) {
        self.awake.push((self.started, controller));
        self.started += 1;
    }

    /// Yields the controllers that will finish by themselves.
    #[inline]
    pub fn with_an_end(&self) -> impl Iterator<Item = &(dyn Controller + 'a)> {
        let awake = self.awake.iter().map(|(_, controller)| controller);
        let all = awake.chain(self.asleep.values()).map(Box::as_ref);
        all.filter(|controller| !controller.is_endless())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.awake.is_empty() && self.asleep.is_empty()
    }

    pub fn stop_endless(&mut self) {
        self.awake
            .retain(|(_, controller)| !controller.is_endless());
        self.asleep.retain(|_, controller| !controller.is_endless());
    }

    #[inline]
    pub fn observe(&mut self, now: Moment, event: &Event, world: &mut World) {
        for (_, controller) in &mut self.awake {
            controller.observe(now, event, world);
        }
    }

    /// Drops the controllers that finish, and returns when the next of the others is due.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Result<Moment> {
        self.wake_up(context.now);
        let mut earliest = Moment::NEVER;
        let mut index = 0;
        while let Some((_, controller)) = self.awake.get_mut(index) {
            context.outbox.origin = controller.background_origin();
            match controller.poll(context)? {
                Wake::At(due) if due > context.now && controller.follows_only_the_clock() => {
                    let (seniority, controller) = self.awake.remove(index);
                    self.asleep.insert((due, seniority), controller);
                }
                Wake::At(due) => {
                    earliest = earliest.min(due);
                    index += 1;
                }
                Wake::Finished => drop(self.awake.remove(index)),
            }
        }
        let first_asleep = self.asleep.first_key_value().map(|((due, _), _)| *due);
        Ok(earliest.min(first_asleep.unwrap_or(Moment::NEVER)))
    }

    fn wake_up(&mut self, now: Moment) {
        while let Some(first) = self.asleep.first_entry()
            && first.key().0 <= now
        {
            let ((_, seniority), controller) = first.remove_entry();
            let position = self.awake.partition_point(|(other, _)| *other < seniority);
            self.awake.insert(position, (seniority, controller));
        }
    }
}
