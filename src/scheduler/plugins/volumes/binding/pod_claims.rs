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
    /// The volumes that could serve the claim on some node, the smallest first.
    pub candidates: Vec<Arc<PersistentVolume>>,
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

/// Returns the volumes that could serve a claim, the smallest first. A volume that is pre-bound to
/// the claim is the only candidate.
fn candidates(claim: &Claim, storage: &Storage) -> Vec<Arc<PersistentVolume>> {
    let names_claim = |reference: &api::ClaimReference| {
        (reference.namespace.as_str(), &reference.name)
            == (claim.metadata.namespace(), &claim.metadata.name)
            && (reference.uid.is_empty() || reference.uid == claim.metadata.uid)
    };
    let suitable = storage.volumes.values().filter(|volume| {
        volume.class() == claim.class()
            && volume.spec.claim_ref.as_ref().is_none_or(names_claim)
            && Some(volume.size()) >= claim.size()
            && volume.spec.volume_mode == claim.spec.volume_mode
            && volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
            && volume.metadata.deletion_timestamp.is_none()
    });
    let (mut pre_bound, mut free): (Vec<_>, Vec<_>) = suitable
        .cloned()
        .partition(|volume| volume.spec.claim_ref.is_some());
    if !pre_bound.is_empty() {
        pre_bound.truncate(1);
        return pre_bound;
    }
    free.retain(|volume| {
        // A volume without a phase would soon be made Available by the volume controller.
        let is_available = matches!(volume.status.phase.as_str(), "Available" | "");
        let selector = claim.spec.selector.as_ref();
        let mut modes = claim.spec.access_modes.iter();
        is_available
            && selector.is_none_or(|selector| selector.matches(&volume.metadata.labels))
            && modes.all(|mode| volume.spec.access_modes.contains(mode))
    });
    free.sort_by_key(|volume| volume.size());
    free
}
