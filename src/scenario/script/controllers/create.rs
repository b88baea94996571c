//! The controllers that create pods, nodes or other objects, one in each turn.
//!
//! A turn is one repetition of the work, due at a time that the pacer sets.

use std::sync::Arc;

use super::interface::{Context, Controller};
use super::pacer::Pacer;
use crate::base::{Error, GroupId, Result};
use crate::k8s::Object;
use crate::scenario::footprint::Footprint;
use crate::scenario::plan::{Maker, Pace, Source, Task};
use crate::scenario::script::action::Wake;

/// Creates the pods or the nodes of a group.
pub(super) struct CreateController<'a> {
    source: &'a Source,
    pacer: Pacer,
}

impl<'a> CreateController<'a> {
    pub fn start(task: &Task, source: &'a Source, context: &Context<'_>) -> Result<Self> {
        // Objects that are created at once all exist at the same time. Paced ones may leave as fast
        // as they come, so their count says nothing about memory.
        if let Pace::AtOnce = task.pace {
            let footprint = match source {
                Source::Pods(_) => Footprint::POD,
                Source::Nodes(_) => Footprint::NODE,
            };
            footprint
                .check_room(task.count.unwrap_or(0))
                .map_err(Error::run)?;
        }
        let seed = match source {
            Source::Pods(pods) => context.world.pods.group_seed(pods.group),
            Source::Nodes(nodes) => context.world.nodes.group_seed(nodes.group),
        };
        let pacer = Pacer::start_with_seed(task, seed, context.now);
        Ok(Self { source, pacer })
    }
}

impl Controller for CreateController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(turn) = self.pacer.next_turn(context) {
            context.create(self.source, turn.creation())?;
        }
        Ok(self.pacer.wake())
    }

    fn follows_only_the_clock(&self) -> bool {
        true
    }

    fn creates_pods_in(&self) -> Option<GroupId> {
        self.source.pod_group()
    }
}

/// Creates or replaces objects that are neither pods nor nodes.
pub(super) struct PutController<'a> {
    make: &'a Maker<Arc<Object>>,
    pacer: Pacer,
}

impl<'a> PutController<'a> {
    pub fn start(task: &Task, make: &'a Maker<Arc<Object>>, context: &Context<'_>) -> Self {
        let pacer = Pacer::start(task, context);
        Self { make, pacer }
    }
}

impl Controller for PutController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(turn) = self.pacer.next_turn(context) {
            let object = (self.make)(self.pacer.draw(turn))?;
            context.world.put_object(object, &mut context.outbox);
        }
        Ok(self.pacer.wake())
    }
}
