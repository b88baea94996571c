//! Carries out scheduler_perf's `churn` op. In each turn (one tick of the op's interval) it creates
//! one object from each template. In the mode `recreate`, phases that create objects alternate with
//! phases that delete them again.

use std::collections::VecDeque;
use std::sync::Arc;

use super::interface::{Context, Controller, Member};
use super::pacer::{Pacer, Turn};
use crate::base::{EndCause, Result, WarningCode};
use crate::k8s::Object;
use crate::scenario::plan::{AnySource, Task};
use crate::scenario::script::action::{Origin, Wake};
use crate::scenario::script::world::{Creation, Deletion};

enum Created {
    Member(Member),
    Object(Arc<Object>),
}

pub(super) struct PerfChurnController<'a> {
    sources: &'a [AnySource],
    /// How many turns each phase has, or `None` if nothing is ever deleted.
    turns_per_phase: Option<u64>,
    /// What is yet to be deleted: an entry for each source and turn, which is `None` if the
    /// creation failed.
    created: VecDeque<Option<Created>>,
    is_endless: bool,
    pacer: Pacer,
}

impl<'a> PerfChurnController<'a> {
    pub fn start(
        task: &Task,
        sources: &'a [AnySource],
        turns_per_phase: Option<u64>,
        context: &Context<'_>,
    ) -> Self {
        Self {
            sources,
            turns_per_phase,
            created: VecDeque::new(),
            is_endless: task.is_endless(),
            pacer: Pacer::start(task, context),
        }
    }

    /// Creates one object from each source. As upstream, it goes on after a failure.
    fn create_objects(&mut self, turn: Turn, context: &mut Context<'_>) {
        for source in self.sources {
            let created = self.create(source, turn, context);
            if let Err(error) = &created {
                let warnings = &mut context.world.warnings;
                warnings.raise(WarningCode::ChurnCreationFailed, error.to_string());
            }
            if self.turns_per_phase.is_some() {
                self.created.push_back(created.ok());
            }
        }
    }

    fn create(&self, source: &AnySource, turn: Turn, context: &mut Context<'_>) -> Result<Created> {
        match source {
            AnySource::Member(source) => {
                // Waits leave these pods out until endless tasks are stopped, even if this churn
                // has an end.
                let creation = Creation {
                    by_endless_churn: true,
                    ..turn.creation()
                };
                context.create(source, creation).map(Created::Member)
            }
            AnySource::Object(make) => {
                let object = make(self.pacer.draw(turn))?;
                context
                    .world
                    .put_object(object.clone(), &mut context.outbox);
                Ok(Created::Object(object))
            }
        }
    }

    /// Deletes the objects of the oldest turn that still has them.
    fn delete_objects(&mut self, context: &mut Context<'_>) {
        let mut nodes = Vec::new();
        for created in self.created.drain(..self.sources.len()).flatten() {
            match created {
                Created::Member(Member::Pod(pod)) => {
                    context.delete_pod(pod, Deletion::Graceful, EndCause::Deleted)
                }
                Created::Member(Member::Node(node)) => nodes.push(node),
                Created::Object(object) => context.world.delete_object(object, &mut context.outbox),
            }
        }
        context.delete_nodes(&nodes);
    }
}

impl Controller for PerfChurnController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(turn) = self.pacer.next_turn(context) {
            let is_in_deletion_phase = self
                .turns_per_phase
                .is_some_and(|turns_per_phase| turn.index / turns_per_phase % 2 == 1);
            if is_in_deletion_phase {
                self.delete_objects(context);
            } else {
                self.create_objects(turn, context);
            }
        }
        Ok(self.pacer.wake())
    }

    fn is_endless(&self) -> bool {
        self.is_endless
    }

    fn background_origin(&self) -> Origin {
        Origin::BestEffort
    }
}
