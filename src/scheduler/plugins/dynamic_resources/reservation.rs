//! The Reserve, PreBind and Unreserve steps, which promise a pod its devices and then either write
//! them into its claims or let them go again.

use std::sync::Arc;

use super::inventory::Inventory;
use super::pod_claims::PodClaims;
use crate::k8s::api::{Allocation, CLAIM_FINALIZER, ClaimUser, MAX_CLAIM_USERS, ResourceClaim};
use crate::k8s::{ClaimKey, Object};
use crate::scheduler::cluster::{NodeState, Pod};
use crate::scheduler::framework::ApiClient;

pub(crate) struct DeviceReservation {
    pod: String,
    entries: Vec<Entry>,
}

/// One claim of the pod.
struct Entry {
    key: ClaimKey,
    /// The claim as the attempt saw it.
    claim: Arc<ResourceClaim>,
    /// The allocation that is promised to the claim, until it has been written.
    promised: Option<Arc<Allocation>>,
    /// The claim is for extended resources, and exists only once PreBind has created it.
    is_new: bool,
}

impl DeviceReservation {
    pub(super) fn new(
        claims: &PodClaims,
        pod: &Pod,
        node: &NodeState,
        inventory: &mut Inventory,
    ) -> Self {
        let to_allocate = claims.to_allocate(pod, node);
        let allocations = inventory.allocate(&to_allocate, &node.info).ok().flatten();
        let mut allocations = allocations.into_iter().flatten().map(Arc::new);
        let new_claims = &to_allocate[claims.unallocated.len()..];
        let mut entries = Vec::new();
        for (index, claim) in claims.named.iter().chain(new_claims).enumerate() {
            let key = claim.key();
            let mut promised = None;
            if claim.status.allocation.is_none()
                && let Some(allocation) = allocations.next()
            {
                inventory.promise(key, allocation.clone());
                promised = Some(allocation);
            }
            entries.push(Entry {
                key,
                claim: claim.clone(),
                promised,
                is_new: index >= claims.named.len(),
            });
        }
        Self {
            pod: pod.name(),
            entries,
        }
    }

    /// Returns how many calls to the API server PreBind makes.
    pub(super) fn api_calls(&self) -> u32 {
        let mut calls = 0;
        for entry in &self.entries {
            // The status is written, before that the finalizer, and before that a new claim, whose
            // name goes into the pod's status too.
            calls += u32::from(!entry.claim.is_reserved_for(&self.pod));
            calls += u32::from(entry.promised.is_some());
            calls += 2 * u32::from(entry.is_new);
        }
        calls
    }

    /// Writes the allocations and the pod's use into its claims, up to the first that fails.
    pub(super) fn write(
        &mut self,
        inventory: &mut Inventory,
        client: &ApiClient,
    ) -> Result<(), String> {
        let mut written = Vec::new();
        for entry in &mut self.entries {
            let name = || entry.claim.full_name();
            let mut claim = match inventory.claim(entry.key) {
                _ if entry.is_new => ResourceClaim::clone(&entry.claim),
                Some(stored) => ResourceClaim::clone(stored),
                None => return Err(format!("claim {} has been deleted", name())),
            };
            let is_written = written.contains(&entry.key);
            if let Some(allocation) = &entry.promised {
                if is_written || claim.status.allocation.is_some() {
                    return Err(format!(
                        "claim {} got allocated elsewhere in the meantime",
                        name()
                    ));
                }
                claim.status.allocation = Some(allocation.clone());
                if !claim.has_finalizer() {
                    claim.metadata.finalizers.reserve_exact(1);
                    claim.metadata.finalizers.push(CLAIM_FINALIZER.to_owned());
                }
            } else if is_written || claim.is_reserved_for(&self.pod) {
                continue;
            }
            add_user(&mut claim, &self.pod)?;
            if entry.promised.take().is_some() {
                inventory.end_promise(entry.key);
            }
            written.push(entry.key);
            client.put(Object::of_claim(claim));
        }
        Ok(())
    }

    /// Takes back the promises and the pod's use. What has been allocated stays so, apart from the
    /// claim for extended resources.
    pub(super) fn revert(self, inventory: &mut Inventory, client: &ApiClient) {
        for entry in self.entries {
            if entry.promised.is_some() {
                inventory.end_promise(entry.key);
            }
            if let Some(stored) = inventory.claim(entry.key)
                && stored.is_reserved_for(&self.pod)
            {
                let mut claim = ResourceClaim::clone(stored);
                claim
                    .status
                    .reserved_for
                    .retain(|user| !user.is_pod(&self.pod));
                if entry.is_new {
                    claim.status.allocation = None;
                }
                client.put(Object::of_claim(claim));
            }
        }
    }
}

/// Reserves a claim for a pod, or returns the error with which the API server refuses that.
fn add_user(claim: &mut ResourceClaim, pod: &str) -> Result<(), String> {
    // Most claims have one user, and a run keeps many claims.
    claim.status.reserved_for.reserve_exact(1);
    claim.status.reserved_for.push(ClaimUser::pod(pod));
    let users = claim.status.reserved_for.len();
    let fault = if claim.status.allocation.is_none() {
        "Forbidden: may not be specified when `allocated` is not set".to_owned()
    } else if users > MAX_CLAIM_USERS {
        format!("Too many: {users}: must have at most {MAX_CLAIM_USERS} items")
    } else {
        return Ok(());
    };
    Err(format!(
        "add reservation to claim {}: ResourceClaim.resource.k8s.io \"{}\" is invalid: \
         status.reservedFor: {fault}",
        claim.full_name(),
        claim.metadata.name
    ))
}
