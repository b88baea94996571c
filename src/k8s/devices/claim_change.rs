//! The claim controller's change to a claim when a pod begins or ceases to use it.
//!
//! The scheduler writes to claims too, so a change is made to whatever the API server has at that
//! moment, and not to the controller's copy.

use crate::k8s::api::{CLAIM_FINALIZER, ClaimUser, ResourceClaim};

#[derive(Clone, Debug)]
pub(crate) struct ClaimChange {
    pub namespace: String,
    pub claim: String,
    pub pod: String,
    pub r#use: ClaimUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClaimUse {
    /// The pod was created on a node, so no scheduler has reserved the claim for it.
    Begins,
    Ends,
}

impl ClaimChange {
    /// Returns the claim as it is after the change. The last user that leaves frees the devices,
    /// if the scheduler has allocated them.
    pub fn applied_to(&self, stored: &ResourceClaim) -> ResourceClaim {
        let mut claim = stored.clone();
        let users = &mut claim.status.reserved_for;
        let is_user = stored.is_reserved_for(&self.pod);
        match self.r#use {
            ClaimUse::Begins if !is_user && stored.status.allocation.is_some() => {
                // An API server requires a UID, and nothing reads that of a pod with a node.
                users.push(ClaimUser {
                    uid: self.pod.clone(),
                    ..ClaimUser::pod(&self.pod)
                });
            }
            ClaimUse::Begins => {}
            ClaimUse::Ends => {
                users.retain(|user| !user.is_pod(&self.pod));
                // The scheduler may have taken the pod off already, because its bind failed.
                if users.is_empty() && stored.has_finalizer() {
                    claim.metadata.finalizers.retain(|it| it != CLAIM_FINALIZER);
                    claim.status.allocation = None;
                }
            }
        }
        claim
    }

    /// Whether the claim is deleted after the change, because it was made for a pod that is gone.
    pub fn deletes(&self, claim: &ResourceClaim) -> bool {
        let is_own = claim.owning_pod() == Some(&self.pod);
        self.r#use == ClaimUse::Ends && is_own && claim.status.reserved_for.is_empty()
    }
}
