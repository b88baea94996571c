//! VolumeBinding's Reserve, PreBind and Unreserve steps, which set volumes aside for a pod's
//! delayed claims, and then either bind the claims or let the volumes go again.

use std::sync::Arc;

use super::node_fit::Choice;
use crate::k8s::api::{self, BIND_COMPLETED, Claim, PersistentVolume, SELECTED_NODE};
use crate::k8s::{
    Body, Labels, NodeInstance, NodeSelector, NodeSelectorTerm, Object, Requirement, kinds,
};
use crate::scheduler::framework::ObjectWrite;
use crate::scheduler::plugins::volumes::storage::Storage;

/// The claims and volumes that were changed for one pod, and that the API server does not have yet.
#[derive(Default)]
pub(crate) struct VolumeReservation {
    /// The claims that are to get a new volume on the pod's node.
    to_provision: Vec<Assumed<Claim>>,
    /// The existing volumes that are set aside, each with its claim.
    volumes: Vec<(Assumed<PersistentVolume>, Arc<Claim>)>,
    /// The labels of the pod's node, to which or to whose zone new volumes are tied.
    node_labels: Labels,
}

/// An object as the API server has it, and as later cycles are to see it.
struct Assumed<T> {
    stored: Arc<T>,
    assumed: Arc<T>,
}

impl VolumeReservation {
    /// Points each chosen volume at its claim, and marks the other claims for provisioning on the
    /// node. Returns `None` if the pod has no delayed claim.
    pub(super) fn assume(
        choices: &[Choice<'_>],
        node: &NodeInstance,
        storage: &mut Storage,
    ) -> Option<Self> {
        if choices.is_empty() {
            return None;
        }
        let mut reservation = Self {
            node_labels: node.labels.clone(),
            ..Self::default()
        };
        for &(claim, ref volume) in choices {
            if let Some(volume) = volume {
                let assumed = Arc::new(set_aside_for(claim, volume));
                storage.put_volume(assumed.clone());
                let stored = volume.clone();
                reservation
                    .volumes
                    .push((Assumed { stored, assumed }, claim.clone()));
            } else {
                let mut assumed = Claim::clone(claim);
                let annotations = &mut assumed.metadata.annotations;
                annotations.insert(SELECTED_NODE.to_owned(), node.name.clone());
                let assumed = Arc::new(assumed);
                storage.put_claim(assumed.clone());
                let stored = claim.clone();
                reservation.to_provision.push(Assumed { stored, assumed });
            }
        }
        Some(reservation)
    }

    /// Stores the changes, and does at once what the volume controller and a provisioner would do
    /// in answer. Returns what was written.
    pub(super) fn complete(self, storage: &mut Storage) -> Vec<ObjectWrite> {
        let mut writes = Vec::new();
        for (Assumed { stored, assumed }, claim) in self.volumes {
            if is_still_unbound(&claim, storage) {
                let volume = Arc::unwrap_or_clone(assumed);
                writes.extend(bind(&claim, Some(stored), volume, storage));
            }
        }
        for Assumed { assumed: claim, .. } in self.to_provision {
            let class = storage.classes.get(claim.class());
            if let Some(class) = class.filter(|_| is_still_unbound(&claim, storage)) {
                let volume = provisioned_volume(&claim, class, &self.node_labels);
                writes.extend(bind(&claim, None, set_aside_for(&claim, &volume), storage));
            }
        }
        writes
    }

    /// Undoes the changes, except to objects that have been replaced or deleted since.
    pub(super) fn revert(self, storage: &mut Storage) {
        for Assumed { stored, assumed } in self.to_provision {
            let current = storage.claim(stored.metadata.namespace(), &stored.metadata.name);
            if current.is_some_and(|current| Arc::ptr_eq(current, &assumed)) {
                storage.put_claim(stored);
            }
        }
        for (Assumed { stored, assumed }, _) in self.volumes {
            let current = storage.volumes.get(&stored.metadata.name);
            if current.is_some_and(|current| Arc::ptr_eq(current, &assumed)) {
                storage.put_volume(stored);
            }
        }
    }
}

/// Whether the claim has been neither deleted nor bound, as for another pod that shares it.
fn is_still_unbound(claim: &Claim, storage: &Storage) -> bool {
    let current = storage.claim(claim.metadata.namespace(), &claim.metadata.name);
    current.is_some_and(|current| !current.is_bound())
}

fn set_aside_for(claim: &Claim, volume: &PersistentVolume) -> PersistentVolume {
    let mut set_aside = volume.clone();
    set_aside.spec.claim_ref = Some(api::ClaimReference {
        namespace: claim.metadata.namespace().to_owned(),
        name: claim.metadata.name.clone(),
        ..Default::default()
    });
    set_aside
}

/// Returns the volume that a provisioner makes for a claim. It is like the one that a run on a real
/// scheduler gets.
fn provisioned_volume(
    claim: &Claim,
    class: &api::StorageClass,
    node_labels: &Labels,
) -> PersistentVolume {
    let name = format!("pvc-{}/{}", claim.metadata.namespace(), claim.metadata.name);
    let mut volume = PersistentVolume::default();
    volume.spec.csi = Some(api::CsiSource {
        driver: api::driver_of(&class.provisioner),
        volume_handle: name.clone(),
        ..Default::default()
    });
    let domain = api::volume_domain(&class.provisioner, node_labels);
    volume.spec.node_affinity.required = domain.map(|(key, value)| NodeSelector {
        node_selector_terms: vec![NodeSelectorTerm {
            match_expressions: vec![Requirement::equals(key, value)],
            match_fields: Vec::new(),
        }],
    });
    volume.metadata.name = name;
    volume
}

/// Binds a claim and a volume to each other. `old_volume` is `None` if the volume is new.
fn bind(
    claim: &Arc<Claim>,
    old_volume: Option<Arc<PersistentVolume>>,
    mut volume: PersistentVolume,
    storage: &mut Storage,
) -> [ObjectWrite; 2] {
    let mut bound_claim = Claim::clone(claim);
    let annotations = &mut bound_claim.metadata.annotations;
    annotations.insert(BIND_COMPLETED.to_owned(), "yes".to_owned());
    bound_claim
        .spec
        .volume_name
        .clone_from(&volume.metadata.name);
    "Bound".clone_into(&mut volume.status.phase);
    let bound_claim = Arc::new(bound_claim);
    let volume = Arc::new(volume);
    storage.put_claim(bound_claim.clone());
    storage.put_volume(volume.clone());

    let of_volume = |volume: Arc<PersistentVolume>| {
        Object::without_manifest(
            &kinds::PERSISTENT_VOLUME,
            volume.metadata.clone(),
            Body::Volume(volume),
        )
    };
    let of_claim = |claim: Arc<Claim>| {
        Object::without_manifest(
            &kinds::PERSISTENT_VOLUME_CLAIM,
            claim.metadata.clone(),
            Body::Claim(claim),
        )
    };
    [
        ObjectWrite {
            old: old_volume.map(of_volume),
            new: of_volume(volume),
        },
        ObjectWrite {
            old: Some(of_claim(claim.clone())),
            new: of_claim(bound_claim),
        },
    ]
}
