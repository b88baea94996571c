//! Keeps the status of each PodDisruptionBudget up to date, as Kubernetes' disruption controller
//! does. The scheduler reads that status when it chooses whom to preempt.

use super::interface::{Context, Controller};
use crate::base::{Moment, Result};
use crate::scenario::plan::Workload;
use crate::scenario::script::action::{Action, Origin, Wake};

pub(super) struct DisruptionController {
    /// Whether to tell the target of a new status. If all pods have one priority, none is preempted
    /// and the writes would only add to the load.
    writes_status: bool,
}

impl DisruptionController {
    pub fn new(workload: &Workload) -> Self {
        Self {
            writes_status: workload.has_several_priorities(),
        }
    }
}

impl Controller for DisruptionController {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let world = &mut *context.world;
        for budget in world
            .budgets
            .refresh(&world.pods, &world.owners, context.now)
        {
            if self.writes_status {
                context.outbox.send(Action::PatchStatus(budget));
            }
        }
        Ok(Wake::At(Moment::NEVER))
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}
