//! The claims of the pod that is being scheduled, and the checks on them that precede the filter.

use std::borrow::Cow;
use std::sync::Arc;

use super::extended::{BackedRequest, claim_for_extended_resources};
use super::inventory::Inventory;
use crate::k8s::api::ResourceClaim;
use crate::k8s::{ClaimKey, ClaimSource, claim_sources};
use crate::scheduler::cluster::{NodeState, Pod};

/// Finds the pod's claims in the order of its entries. The error says why the pod has to wait.
pub(super) fn find_claims(
    pod: &Pod,
    inventory: &Inventory,
) -> Result<Vec<Arc<ResourceClaim>>, String> {
    let namespace = pod.spec.namespace();
    let pod_name = pod.name();
    let mut claims = Vec::new();
    for source in claim_sources(&pod.spec.template.pod) {
        let name = source.claim_name(pod.id, &pod_name);
        let claim = match (inventory.claim(ClaimKey::new(namespace, &name)), source) {
            (Some(claim), _) => claim,
            (None, ClaimSource::Template { .. }) => {
                return Err(format!(
                    "pod \"{namespace}/{pod_name}\": ResourceClaim not created yet"
                ));
            }
            (None, _) => {
                return Err(format!(
                    "could not find ResourceClaim \"{namespace}/{name}\""
                ));
            }
        };
        if claim.metadata.deletion_timestamp.is_some() {
            return Err(format!("resourceclaim \"{name}\" is being deleted"));
        }
        if !matches!(source, ClaimSource::Named(_)) && claim.owning_pod() != Some(&pod_name) {
            return Err(format!(
                "ResourceClaim {namespace}/{name} was not created for pod {namespace}/{pod_name} \
                 (pod is not owner)"
            ));
        }
        claims.push(claim.clone());
    }
    Ok(claims)
}

pub(super) struct PodClaims {
    /// The claims that the pod names, in the order of its entries.
    pub named: Vec<Arc<ResourceClaim>>,
    /// Those of them that have no allocation yet.
    pub unallocated: Vec<Arc<ResourceClaim>>,
    /// The pod's requests for extended resources that a class answers to.
    pub backed: Vec<BackedRequest>,
}

impl PodClaims {
    /// Fails with the reason for which PreFilter rejects the pod.
    pub fn new(
        pod: &Pod,
        backed: Vec<BackedRequest>,
        inventory: &Inventory,
    ) -> Result<Self, String> {
        let named = find_claims(pod, inventory)?;
        let mut unallocated = named.clone();
        unallocated.retain(|claim| claim.status.allocation.is_none());
        for claim in &unallocated {
            if inventory.is_promised(claim.key()) {
                let name = claim.full_name();
                return Err(format!(
                    "resource claim {name} is in the process of being allocated"
                ));
            }
            check_classes_exist(claim, inventory)?;
        }
        Ok(Self {
            named,
            unallocated,
            backed,
        })
    }

    /// Estimates how many writes the claims take. Each is reserved, an unallocated one gets a
    /// finalizer first, and one of the pod's own was created and named in the pod's status.
    pub fn writes(&self, has_searched: bool) -> u64 {
        const WRITES_FOR_OWN_CLAIM: usize = 4;
        let own = self
            .unallocated
            .iter()
            .filter(|claim| claim.owning_pod().is_some());
        let mut writes = self.named.len() + self.unallocated.len() + 2 * own.count();
        if has_searched && !self.backed.is_empty() {
            writes += WRITES_FOR_OWN_CLAIM;
        }
        writes as u64
    }

    pub fn allocated(&self) -> impl Iterator<Item = &Arc<ResourceClaim>> {
        self.named
            .iter()
            .filter(|claim| claim.status.allocation.is_some())
    }

    /// Returns the claims that the allocator has to meet on a node. The last may be one that the
    /// scheduler is to make for the pod's extended resources.
    pub fn to_allocate(&self, pod: &Pod, node: &NodeState) -> Cow<'_, [Arc<ResourceClaim>]> {
        let mut claims = Cow::Borrowed(self.unallocated.as_slice());
        if let Some(claim) = claim_for_extended_resources(pod, &self.backed, node) {
            claims.to_mut().push(Arc::new(claim));
        }
        claims
    }
}

fn check_classes_exist(claim: &ResourceClaim, inventory: &Inventory) -> Result<(), String> {
    for request in &claim.spec.devices.requests {
        for alternative in request.alternatives() {
            let class = &alternative.device_class_name;
            if inventory.class(class).is_none() {
                let name = request.name_of(alternative);
                return Err(format!(
                    "request {name}: device class {class} does not exist"
                ));
            }
        }
    }
    Ok(())
}

/// Whether the devices that a claim has been given can be used from a node.
pub(super) fn is_available_on(claim: &ResourceClaim, node: &NodeState) -> bool {
    let allocation = claim.status.allocation.as_ref();
    let selector = allocation.and_then(|allocation| allocation.node_selector.as_ref());
    selector.is_none_or(|selector| selector.matches(Some(&node.info.name), &node.info.labels))
}
