//! Carries out a `churn` step: in each turn, it deletes a group's oldest members and creates as
//! many new ones.
//!
//! A turn is one repetition of the work, due at a time that the pacer sets.

use super::interface::{Context, Controller};
use super::pacer::Pacer;
use crate::base::{EndCause, GroupId, NodeId, PodId, Result, WarningCode};
use crate::k8s::Labels;
use crate::scenario::plan::{NodeGroupId, Source, Task};
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::{Creation, Deletion};

pub(super) struct ChurnController<'a> {
    source: &'a Source,
    per_turn: u32,
    is_endless: bool,
    pacer: Pacer,
}

impl<'a> ChurnController<'a> {
    pub fn start(task: &Task, source: &'a Source, per_turn: u32, context: &Context<'_>) -> Self {
        Self {
            source,
            per_turn,
            is_endless: task.is_endless(),
            pacer: Pacer::start(task, context),
        }
    }

    fn delete_oldest_pods(&self, group: GroupId, context: &mut Context<'_>) {
        for _ in 0..self.per_turn {
            let Some(pod) = context.world.pods.oldest(group) else {
                break;
            };
            if self.is_endless {
                context.world.pods.mark_churned(pod);
            }
            context.delete_pod(pod, Deletion::Graceful, EndCause::Deleted);
        }
    }

    fn delete_oldest_nodes(&self, group: NodeGroupId, context: &mut Context<'_>) {
        let count = self.per_turn as usize;
        let world = &mut *context.world;
        let oldest: Vec<NodeId> = world
            .nodes
            .in_group(group, &Labels::new())
            .take(count)
            .collect();
        if oldest.len() < count {
            let message = "a churn step's `count` is above its group's size, which grows";
            world.warnings.raise(WarningCode::ChurnAddsNodes, message);
        }
        if self.is_endless {
            let lost: Vec<PodId> = world.pods.on_nodes(&oldest).collect();
            for pod in lost {
                world.pods.mark_churned(pod);
            }
        }
        context.delete_nodes(&oldest);
    }
}

impl Controller for ChurnController<'_> {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some(turn) = self.pacer.next_turn(context) {
            match self.source {
                Source::Pods(pods) => self.delete_oldest_pods(pods.group, context),
                Source::Nodes(nodes) => self.delete_oldest_nodes(nodes.group, context),
            }
            let creation = Creation {
                by_endless_churn: self.is_endless,
                ..turn.creation()
            };
            for _ in 0..self.per_turn {
                context.create(self.source, creation)?;
            }
        }
        Ok(self.pacer.wake())
    }

    fn is_endless(&self) -> bool {
        self.is_endless
    }

    fn creates_pods_in(&self) -> Option<GroupId> {
        self.source.pod_group()
    }
}
