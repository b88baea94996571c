//! Deletes the pods of deleted nodes, as Kubernetes' pod garbage collector does, but without its
//! delay.

use super::interface::{Context, Controller, NodeChange};
use crate::base::{EndCause, Moment, PodId, Result};
use crate::scenario::script::action::Wake;
use crate::scenario::script::outbox::Outbox;
use crate::scenario::script::world::{Deletion, NodeIds, World};

pub(super) struct GarbageCollector;

impl Controller for GarbageCollector {
    fn poll(&mut self, _context: &mut Context<'_>) -> Result<Wake> {
        Ok(Wake::At(Moment::NEVER))
    }

    fn on_nodes_changed(
        &mut self,
        change: NodeChange,
        nodes: &NodeIds,
        world: &mut World,
        outbox: &mut Outbox<'_>,
    ) {
        if change != NodeChange::Deleted {
            return;
        }
        let mut orphans: Vec<PodId> = world.pods.on_nodes(nodes).collect();
        orphans.sort_by_key(|pod| pod.slot);
        for pod in orphans {
            world.delete_pod(pod, Deletion::Immediate, EndCause::NodeDeleted, outbox);
        }
    }
}
