//! VolumeBinding's PreFilter step, which looks up a pod's claims and the volumes that could serve
//! them, whatever the node.

use std::sync::Arc;

use crate::k8s::api::{self, Claim, PersistentVolume};
use crate::scheduler::cluster::Pod;
use crate::scheduler::plugins::volumes::claims::{claim_name, claim_not_found};
use crate::scheduler::plugins::volumes::storage::Storage;

pub(crate) struct PodClaims {
    /// The volume of each bound claim, if it exists.
    pub(super) bound: Vec<Option<Arc<PersistentVolume>>>,
    /// The claims that are still to be bound, the smallest request first.
    pub(super) delayed: Vec<DelayedClaim>,
}

/// An unbound claim whose class has the binding mode `WaitForFirstConsumer`.
pub(super) struct DelayedClaim {
    pub claim: Arc<Claim>,
    pub candidates: Candidates,
}

/// The volumes that could serve a claim on some node.
pub(super) enum Candidates {
    /// Only these could. The smallest comes first.
    Listed(Vec<Arc<PersistentVolume>>),
    /// Any free volume that [`can_serve`] the claim could. They may be many, so they are looked up
    /// for each node.
    Free,
}

/// Sorts the pod's claims into bound and delayed ones. The error is the reason to reject the pod.
pub(super) fn pod_claims(pod: &Pod, storage: &Storage) -> Result<PodClaims, String> {
    let mut usable = Vec::new();
    for volume in pod.spec.volumes() {
        if let Some(name) = claim_name(pod, volume) {
            usable.push(usable_claim(pod, volume, &name, storage)?);
        }
    }
    let mut claims = PodClaims {
        bound: Vec::new(),
        delayed: Vec::new(),
    };
    for claim in usable {
        if claim.is_bound() {
            claims
                .bound
                .push(storage.volumes.get(&claim.spec.volume_name).cloned());
        } else if storage.waits_for_consumer(claim) {
            claims.delayed.push(DelayedClaim {
                claim: claim.clone(),
                candidates: candidates(claim, storage),
            });
        } else {
            return Err("pod has unbound immediate PersistentVolumeClaims".to_owned());
        }
    }
    claims.delayed.sort_by_key(|delayed| delayed.claim.size());
    Ok(claims)
}

/// Returns the claim behind one of the pod's volumes, or upstream's message for why the pod cannot
/// use it.
fn usable_claim<'a>(
    pod: &Pod,
    volume: &api::Volume,
    name: &str,
    storage: &'a Storage,
) -> Result<&'a Arc<Claim>, String> {
    let namespace = pod.spec.namespace();
    let is_ephemeral = volume.persistent_volume_claim.is_none();
    let Some(claim) = storage.claim(namespace, name) else {
        if is_ephemeral {
            return Err(format!(
                "waiting for ephemeral volume controller to create the persistentvolumeclaim \
                 \"{name}\""
            ));
        }
        return Err(claim_not_found(name));
    };
    let pod_uid = &pod.spec.template.pod.metadata.uid;
    // A manifest that was never stored has no UID, so the owner is compared by name.
    let is_own = |owner: &api::OwnerReference| {
        if pod_uid.is_empty() {
            owner.name == pod.name()
        } else {
            owner.uid == *pod_uid
        }
    };
    if claim.status.phase == "Lost" {
        Err(format!(
            "persistentvolumeclaim \"{name}\" bound to non-existent persistentvolume \"{}\"",
            claim.spec.volume_name
        ))
    } else if claim.metadata.deletion_timestamp.is_some() {
        Err(format!("persistentvolumeclaim \"{name}\" is being deleted"))
    } else if is_ephemeral && !claim.metadata.controller().is_some_and(is_own) {
        Err(format!(
            "PVC {namespace}/{name} was not created for pod {namespace}/{} (pod is not owner)",
            pod.name()
        ))
    } else {
        Ok(claim)
    }
}

/// A volume that is pre-bound to the claim is the only candidate.
fn candidates(claim: &Claim, storage: &Storage) -> Candidates {
    let is_for_claim = |volume: &&Arc<PersistentVolume>| {
        let mut references = volume.spec.claim_ref.iter();
        references.all(|reference| reference.uid.is_empty() || reference.uid == claim.metadata.uid)
            && is_of_claim_s_kind(volume, claim)
    };
    if let Some(pre_bound) = storage.volumes.naming(claim).find(is_for_claim) {
        return Candidates::Listed(vec![pre_bound.clone()]);
    }
    let Some(selector) = &claim.spec.selector else {
        return Candidates::Free;
    };
    let free = storage.volumes.free_of_class(claim.class());
    let selected =
        free.filter(|volume| selector.matches(&volume.metadata.labels) && can_serve(volume, claim));
    Candidates::Listed(selected.cloned().collect())
}

fn is_of_claim_s_kind(volume: &PersistentVolume, claim: &Claim) -> bool {
    volume.class() == claim.class()
        && Some(volume.size()) >= claim.size()
        && volume.spec.volume_mode == claim.spec.volume_mode
        && volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
        && volume.metadata.deletion_timestamp.is_none()
}

/// Whether a free volume meets all that the claim asks for, apart from its selector.
pub(super) fn can_serve(volume: &PersistentVolume, claim: &Claim) -> bool {
    // A volume without a phase would soon be made Available by the volume controller.
    let is_available = matches!(volume.status.phase.as_str(), "Available" | "");
    let mut modes = claim.spec.access_modes.iter();
    is_available
        && is_of_claim_s_kind(volume, claim)
        && modes.all(|mode| volume.spec.access_modes.contains(mode))
}
