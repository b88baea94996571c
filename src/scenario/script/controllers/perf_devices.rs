//! scheduler_perf's ops `createResourceDriver` and `allocResourceClaims`. Each does all of its work
//! in one poll.

use std::sync::Arc;

use rand::RngExt;

use super::interface::{Context, Controller};
use crate::base::Result;
use crate::k8s::api::{Allocation, ResourceClaim};
use crate::k8s::{NodeInstance, Object, ObjectChange};
use crate::scenario::plan::{AllocateClaims, PublishDevices};
use crate::scenario::script::action::{Action, Wake};

impl Controller for &PublishDevices {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let nodes = context.world.nodes.iter().map(|(_, node)| node);
        let slices: Vec<_> = nodes
            .filter(|node| self.nodes.matches(&node.name))
            .map(|node| self.devices.slice_for(&node.name))
            .collect();
        for slice in slices {
            context.world.put_object(slice, &mut context.outbox);
        }
        Ok(Wake::Finished)
    }
}

impl Controller for &AllocateClaims {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let world = &mut *context.world;
        let mut claims: Vec<_> = world.devices.inventory().claims().cloned().collect();
        claims.retain(|claim| {
            claim.status.allocation.is_none()
                && (self.namespace.is_empty() || claim.metadata.namespace() == self.namespace)
        });
        claims.sort_by_cached_key(|claim| (claim.metadata.name.clone(), claim.full_name()));
        let mut nodes: Vec<&NodeInstance> = world.nodes.iter().map(|(_, node)| node).collect();
        let mut random = world.seed.named("allocations").generator();
        for claim in claims {
            let mut allocation: Option<Allocation> = None;
            // The nodes are shuffled only as far as the first that has room.
            for tried in 0..nodes.len() {
                let drawn = random.random_range(tried..nodes.len());
                nodes.swap(tried, drawn);
                let found = world
                    .devices
                    .inventory()
                    .allocate(std::slice::from_ref(&claim), nodes[tried]);
                if let Some(mut allocations) = found.map_err(|error| self.place.error(error))? {
                    allocation = allocations.pop();
                    break;
                }
            }
            let Some(allocation) = allocation else {
                return Err(self.place.error(format!(
                    "no node has devices for the claim {}; publish more, or create fewer claims",
                    claim.full_name()
                )));
            };
            let mut claim = ResourceClaim::clone(&claim);
            claim.status.allocation = Some(Arc::new(allocation));
            let object = Object::of_claim(claim);
            world
                .devices
                .observe(&object, ObjectChange::Put, &mut world.changes);
            context.outbox.send(Action::PatchStatus(object));
        }
        Ok(Wake::Finished)
    }
}
