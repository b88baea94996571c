//! Extended resources that are *backed* by devices: a class answers to their name. On a node that
//! has none of such a resource itself, the scheduler makes a claim for the pod's request.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::census::DeviceCount;
use super::inventory::Inventory;
use crate::k8s::FeatureGate;
use crate::k8s::api::{Alternative, DeviceRequest, ResourceClaim};
use crate::scheduler::cluster::{NodeState, Pod, ResourceId};
use crate::scheduler::framework::{CycleContext, Handle};

#[derive(Hash)]
pub(super) struct BackedRequest {
    resource: ResourceId,
    class: String,
    count: i64,
}

/// Tells a plugin which resources are backed by devices.
pub(crate) struct BackedResources {
    /// This is `None` if the release has no such resources.
    inventory: Option<Rc<RefCell<Inventory>>>,
    /// The extended resources that the plugin scores by, if they can be backed.
    scored: Vec<(ResourceId, String)>,
}

impl BackedResources {
    pub fn new(handle: &mut Handle<'_>, scored: impl IntoIterator<Item = ResourceId>) -> Self {
        let release = handle.release;
        let mut backed = Self {
            inventory: None,
            scored: Vec::new(),
        };
        if release.enables(FeatureGate::DRAExtendedResource) {
            backed.inventory = Some(handle.shared_state(|| RefCell::new(Inventory::new(release))));
            for resource in scored.into_iter().filter(|resource| resource.is_scalar()) {
                let name = handle.resources().name(resource).to_owned();
                backed.scored.push((resource, name));
            }
        }
        backed
    }

    pub fn are_possible(&self) -> bool {
        self.inventory.is_some()
    }

    pub fn includes(&self, resource: &str) -> bool {
        let inventory = self.inventory.as_ref();
        inventory.is_some_and(|inventory| inventory.borrow().class_backing(resource).is_some())
    }

    /// Whether the plugin's score depends on devices, so that it cannot be cached.
    #[inline]
    pub fn are_scored(&self) -> bool {
        self.scored.iter().any(|(_, name)| self.includes(name))
    }

    /// Counts the devices that stand for a scored resource on a node that has none of it itself.
    #[cold]
    pub fn devices_for(&self, resource: ResourceId, node: &NodeState) -> Option<DeviceCount> {
        let (_, name) = self.scored.iter().find(|(scored, _)| *scored == resource)?;
        let inventory = self.inventory.as_ref()?.borrow();
        let count = inventory.count_reachable(inventory.class_backing(name)?, &node.info);
        (count.all > 0).then_some(count)
    }

    pub(super) fn requests_of(&self, context: CycleContext<'_>) -> Vec<BackedRequest> {
        let Some(inventory) = &self.inventory else {
            return Vec::new();
        };
        let inventory = inventory.borrow();
        let mut requests = Vec::new();
        for &(resource, count) in &context.pod.demand.to_fit {
            if resource.is_scalar()
                && let Some(class) =
                    inventory.class_backing(context.cluster.resources.name(resource))
            {
                let class = class.metadata.name.clone();
                requests.push(BackedRequest {
                    resource,
                    class,
                    count,
                });
            }
        }
        requests
    }
}

/// Makes the claim for those of a pod's backed requests that the node cannot meet by itself.
pub(super) fn claim_for_extended_resources(
    pod: &Pod,
    backed: &[BackedRequest],
    node: &NodeState,
) -> Option<ResourceClaim> {
    let mut requests = Vec::new();
    for request in backed {
        if node.allocatable.get(request.resource) != 0 {
            continue;
        }
        requests.push(DeviceRequest {
            name: format!("request-{}", requests.len()),
            exactly: Some(Alternative {
                device_class_name: request.class.clone(),
                count: Some(request.count),
                ..Alternative::default()
            }),
            first_available: Vec::new(),
        });
    }
    if requests.is_empty() {
        return None;
    }
    let mut claim =
        ResourceClaim::for_extended_resources(pod.id, &pod.name(), pod.spec.namespace());
    Arc::make_mut(&mut claim.spec).devices.requests = requests;
    Some(claim)
}
