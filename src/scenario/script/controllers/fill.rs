//! Carries out `untilFull`: it creates pods one at a time until one is unschedulable.
//!
//! The tally counts the created pods by phase, which shows when the scheduler has decided on each.

use super::interface::{Context, Controller};
use crate::base::{Moment, PodPhase, Result, WarningCode};
use crate::scenario::plan::Fill;
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::Creation;

pub(super) struct FillController<'a> {
    fill: &'a Fill,
    created: u64,
}

impl<'a> FillController<'a> {
    pub fn start(fill: &'a Fill, context: &mut Context<'_>) -> Self {
        context.world.pods.start_tally(&fill.wait, context.now);
        Self { fill, created: 0 }
    }
}

impl Controller for FillController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let Fill {
            source,
            max_pods,
            wait,
        } = self.fill;
        while let Some(tally) = context.world.pods.tally() {
            if tally.unready() > 0 {
                return tally
                    .deadline(wait, context.now, Moment::START)
                    .map(Wake::At);
            }
            if tally.count(PodPhase::Unschedulable) > 0 {
                break;
            }
            if self.created == *max_pods {
                let message = format!(
                    "{}: all {max_pods} pods fit, so the cluster is not full; raise `count`",
                    wait.place
                );
                context.world.warnings.raise(WarningCode::NotFull, message);
                break;
            }
            context.create_pod(source, Creation::new(self.created, context.now))?;
            self.created += 1;
        }
        context.world.pods.stop_tally();
        Ok(Wake::Finished)
    }
}
