//! Carries out an `outage` step. It makes nodes fail, and leaves the consequences to the cluster's
//! controllers.

use super::interface::{Context, Controller, NodeChange};
use super::selection::choose_nodes;
use crate::base::{Moment, Result};
use crate::scenario::plan::Outage;
use crate::scenario::script::action::Wake;

pub(super) struct OutageController {
    /// When the next step may begin.
    ends_at: Moment,
}

impl OutageController {
    pub fn start(outage: &Outage, context: &mut Context<'_>) -> Result<Self> {
        let now = context.now;
        let store = &context.world.nodes;
        let nodes = choose_nodes(&outage.nodes, store, "down", |node| {
            (!store.is_down(node, now)).then_some(0)
        })?;
        let noticed_at = now + outage.notice;
        let returns_at = outage
            .duration
            .map_or(Moment::NEVER, |duration| now + duration);
        context.world.nodes.mark_down(&nodes, returns_at);
        context.announce(
            NodeChange::Failed {
                noticed_at,
                returns_at,
            },
            &nodes,
        );
        let ends_at = match outage.duration {
            _ if outage.in_background => now,
            Some(_) => returns_at,
            None => noticed_at,
        };
        Ok(Self { ends_at })
    }
}

impl Controller for OutageController {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        if context.now < self.ends_at {
            return Ok(Wake::At(self.ends_at));
        }
        Ok(Wake::Finished)
    }
}
