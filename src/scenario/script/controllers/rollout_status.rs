//! Waits until the owners of a group have rolled out their latest revision, as `kubectl rollout
//! status` does, and ends the run if the rollout is stuck.

use super::interface::{Context, Controller};
use crate::base::{Error, Moment, Result, Span};
use crate::scenario::plan::WaitFor;
use crate::scenario::script::action::Wake;

pub(super) struct RolloutStatus<'a> {
    wait: &'a WaitFor,
    /// No rollout can time out before this.
    deadline: Moment,
}

impl<'a> RolloutStatus<'a> {
    pub fn start(wait: &'a WaitFor) -> Self {
        Self {
            wait,
            deadline: Moment::START,
        }
    }
}

impl Controller for RolloutStatus<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let WaitFor {
            scope,
            timeout,
            place,
            ..
        } = self.wait;
        let world = &*context.world;
        let rolling = || {
            world
                .owners
                .unfinished_in(&scope.groups)
                .filter(|state| state.is_rolling_out)
        };
        let Some(stuck) = rolling().next() else {
            return Ok(Wake::Finished);
        };
        if context.now >= self.deadline {
            let mut last_chance = world.last_planned_change();
            for state in rolling() {
                let busy_until = state.busy.until(world.awaits_churned_pods());
                last_chance = last_chance.max(state.last_progress).max(busy_until);
            }
            self.deadline = last_chance + (*timeout).max(Span::from_nanos(1));
        }
        if context.now < self.deadline {
            return Ok(Wake::At(self.deadline));
        }
        let pods = stuck.active_pods(&world.pods);
        let unbound = pods
            .iter()
            .filter(|pod| !world.pods.is_bound(**pod))
            .count();
        Err(Error::run(format!(
            "{place}: timed out after {timeout} without progress; the rollout of `{}` is stuck \
             (pods without a node: {unbound}; terminating: {})",
            stuck.owner.name, stuck.terminating
        )))
    }
}
