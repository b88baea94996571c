//! The events that requeue a pod which DynamicResources has rejected.

use super::inventory::Inventory;
use super::pod_claims::find_claims;
use crate::k8s::api::ResourceClaim;
use crate::k8s::{Body, claim_sources};
use crate::scheduler::cluster::Pod;
use crate::scheduler::framework::ClusterEvent;

/// No deletion counts. A freed device wakes pods only by its claim's loss of the allocation.
pub(super) fn may_help(event: ClusterEvent<'_>, pod: &Pod, inventory: &Inventory) -> bool {
    match event {
        ClusterEvent::NodeAdded(_) => true,
        ClusterEvent::NodeUpdated { old, new } => {
            old.labels != new.labels
                || old.template.node.allocatable() != new.template.node.allocatable()
        }
        ClusterEvent::ObjectPut { old, new } => match (old.map(|old| &old.body), &new.body) {
            (_, Body::DeviceClass(_) | Body::ResourceSlice(_)) => true,
            (old, Body::ResourceClaim(new)) => {
                let matters = match old {
                    Some(Body::ResourceClaim(old)) => {
                        (old.status.allocation.is_some() && new.status.allocation.is_none())
                            || (is_claim_of(new, pod) && old.status != new.status)
                    }
                    _ => is_claim_of(new, pod),
                };
                matters && find_claims(pod, inventory).is_ok()
            }
            _ => false,
        },
        _ => false,
    }
}

fn is_claim_of(claim: &ResourceClaim, pod: &Pod) -> bool {
    let mut sources = claim_sources(&pod.spec.template.pod);
    sources.any(|source| source.gives(pod.id, &claim.metadata.name))
        && claim.metadata.namespace() == pod.spec.namespace()
}
