//! Deletes the selected pods or nodes of a group, oldest first. A StatefulSet loses its newest
//! pods first.
//!
//! A turn is one repetition of the work, due at a time that the pacer sets.

use super::interface::{Context, Controller};
use super::pacer::Pacer;
use super::selection::Selection;
use crate::base::{EndCause, NodeId, Result};
use crate::scenario::plan::{Members, Pace, Task};
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::Deletion;

pub(super) struct DeleteController {
    remaining: Selection,
    deletion: Deletion,
    /// How many nodes each turn deletes. Without a rate, the first turn deletes all of them, since
    /// each call to delete nodes scans all nodes.
    nodes_per_turn: usize,
    pacer: Pacer,
}

impl DeleteController {
    pub fn start(
        task: &Task,
        members: &Members,
        deletion: Deletion,
        context: &mut Context<'_>,
    ) -> Self {
        let remaining = Selection::to_delete(members, task.count, context.world);
        if let Selection::Pods(pods) = &remaining {
            context.world.jobs.cancel_jobs_within(pods.iter().copied());
        }
        Self {
            deletion,
            nodes_per_turn: match task.pace {
                Pace::AtOnce => remaining.count(),
                _ => 1,
            },
            pacer: Pacer::start(task, context).with_turns(remaining.count()),
            remaining,
        }
    }
}

impl Controller for DeleteController {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while self.pacer.next_turn(context).is_some() {
            match &mut self.remaining {
                Selection::Pods(pods) => {
                    if let Some(pod) = pods.pop_front() {
                        context.delete_pod(pod, self.deletion, EndCause::Deleted);
                    }
                }
                Selection::Nodes(nodes) => {
                    let count = self.nodes_per_turn.min(nodes.len());
                    let nodes: Vec<NodeId> = nodes.drain(..count).collect();
                    context.delete_nodes(&nodes);
                }
            }
        }
        Ok(self.pacer.wake())
    }
}
