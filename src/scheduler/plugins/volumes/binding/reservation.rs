//! VolumeBinding's Reserve and Unreserve steps, which bind a pod's delayed claims and undo that.

use std::sync::Arc;

use super::node_fit::Choice;
use crate::k8s::api::{self, BIND_COMPLETED, Claim, PersistentVolume, SELECTED_NODE};
use crate::scheduler::plugins::volumes::storage::Storage;

/// The claims and volumes that were changed for one pod, and that the API server does not have yet.
#[derive(Default)]
pub(crate) struct VolumeReservation {
    claims: Vec<Assumed<Claim>>,
    volumes: Vec<Assumed<PersistentVolume>>,
}

/// An object as the API server has it, and as later cycles are to see it.
struct Assumed<T> {
    stored: Arc<T>,
    assumed: Arc<T>,
}

impl VolumeReservation {
    /// Binds each claim to its chosen volume, or marks it for provisioning on the node. This also
    /// does at once what the volume controller would do next, since no later cycle can tell the
    /// difference. Returns `None` if there was nothing to change.
    pub(super) fn assume(
        choices: &[Choice<'_>],
        node: &str,
        storage: &mut Storage,
    ) -> Option<Self> {
        let mut reservation = Self::default();
        for &(claim, volume) in choices {
            let mut assumed = Claim::clone(claim);
            let annotations = &mut assumed.metadata.annotations;
            if let Some(volume) = volume {
                annotations.insert(BIND_COMPLETED.to_owned(), "yes".to_owned());
                assumed.spec.volume_name.clone_from(&volume.metadata.name);
                let bound = Arc::new(bound_to(claim, volume));
                storage.put_volume(bound.clone());
                reservation.volumes.push(Assumed {
                    stored: volume.clone(),
                    assumed: bound,
                });
            } else if annotations.contains_key(SELECTED_NODE) {
                continue;
            } else {
                annotations.insert(SELECTED_NODE.to_owned(), node.to_owned());
            }
            let assumed = Arc::new(assumed);
            storage.put_claim(assumed.clone());
            reservation.claims.push(Assumed {
                stored: claim.clone(),
                assumed,
            });
        }
        (!reservation.claims.is_empty()).then_some(reservation)
    }

    /// Notes that the API server has the changes, so that they last even if the bind fails.
    pub(super) fn mark_stored(&mut self) {
        *self = Self::default();
    }

    /// Undoes the changes, except to objects that have been replaced or deleted since.
    pub(super) fn revert(self, storage: &mut Storage) {
        for Assumed { stored, assumed } in self.claims {
            let current = storage.claim(stored.metadata.namespace(), &stored.metadata.name);
            if current.is_some_and(|current| Arc::ptr_eq(current, &assumed)) {
                storage.put_claim(stored);
            }
        }
        for Assumed { stored, assumed } in self.volumes {
            let current = storage.volumes.get(&stored.metadata.name);
            if current.is_some_and(|current| Arc::ptr_eq(current, &assumed)) {
                storage.put_volume(stored);
            }
        }
    }
}

fn bound_to(claim: &Claim, volume: &PersistentVolume) -> PersistentVolume {
    let mut bound = volume.clone();
    bound.spec.claim_ref = Some(api::ClaimReference {
        namespace: claim.metadata.namespace().to_owned(),
        name: claim.metadata.name.clone(),
        ..Default::default()
    });
    "Bound".clone_into(&mut bound.status.phase);
    bound
}
