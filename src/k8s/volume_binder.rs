//! Stands in for the volume controller and the provisioners, for the PersistentVolumeClaims that
//! are bound without the scheduler: those that name their volume, and those whose StorageClass
//! binds immediately.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::api::{self, BIND_COMPLETED, BindingMode, Claim, PersistentVolume};
use super::body::Body;
use super::object::{Object, ObjectKey};
use super::provisioner::volume_for;
use crate::base::Result;
use crate::input::Place;

#[derive(Default)]
pub(crate) struct VolumeBinder {
    classes: IndexMap<String, Arc<Object>>,
    /// The volumes that are not bound, by name.
    volumes: IndexMap<String, Arc<Object>>,
    /// The claims that are not bound, oldest first.
    claims: IndexMap<ObjectKey, Arc<Object>>,
    /// Whether an object has arrived since the last search for bindings.
    has_news: bool,
}

impl VolumeBinder {
    /// Takes note of an object that was created or replaced.
    pub fn observe(&mut self, object: &Arc<Object>) {
        let key = &object.key;
        match &object.body {
            Body::StorageClass(_) => {
                self.classes.insert(key.name.clone(), object.clone());
            }
            Body::Volume(volume) if is_available(volume) => {
                self.volumes.insert(key.name.clone(), object.clone());
            }
            Body::Volume(_) => {
                self.volumes.shift_remove(&key.name);
            }
            // A claim that a real cluster has stored and left unbound has a reason to be so.
            Body::Claim(claim) if !claim.is_bound() && claim.metadata.uid.is_empty() => {
                if self.is_left_to_scheduler(claim) {
                    return;
                }
                self.claims.insert(key.clone(), object.clone());
            }
            Body::Claim(_) => {
                self.claims.shift_remove(key);
            }
            _ => return,
        }
        self.has_news = !self.claims.is_empty();
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// Returns the names of the claims that wait because neither they nor the cluster name a
    /// StorageClass.
    pub fn claims_without_class(&self) -> impl Iterator<Item = &ObjectKey> {
        self.claims
            .iter()
            .filter_map(|(key, object)| match &object.body {
                Body::Claim(claim) if claim.stated_class().is_none() => Some(key),
                _ => None,
            })
    }

    /// Binds each claim that can have a volume now. Returns the volumes and the claims to store.
    pub fn bind_claims(&mut self) -> Result<Vec<Arc<Object>>> {
        self.has_news = false;
        let mut written = Vec::new();
        for (key, object) in std::mem::take(&mut self.claims) {
            let Body::Claim(claim) = &object.body else {
                continue;
            };
            if self.is_left_to_scheduler(claim) {
                continue;
            }
            match self
                .take_volume_for(claim)
                .or_else(|| self.provision(&object, claim))
            {
                Some(volume) => written.extend(bind(&object, volume)?),
                None => {
                    self.claims.insert(key, object);
                }
            }
        }
        Ok(written)
    }

    fn class_of(&self, claim: &Claim) -> Option<(&Object, &api::StorageClass)> {
        let object = self.classes.get(claim.class())?;
        match &object.body {
            Body::StorageClass(class) => Some((object, class)),
            _ => None,
        }
    }

    fn is_left_to_scheduler(&self, claim: &Claim) -> bool {
        let mode = self
            .class_of(claim)
            .map(|(_, class)| class.volume_binding_mode);
        claim.spec.volume_name.is_empty() && mode == Some(BindingMode::WaitForFirstConsumer)
    }

    /// Takes the volume that is reserved for the claim, or else the smallest that suits it.
    fn take_volume_for(&mut self, claim: &Claim) -> Option<Value> {
        let volumes = self
            .volumes
            .values()
            .filter_map(|object| match &object.body {
                Body::Volume(volume) => Some(volume),
                _ => None,
            });
        let best = volumes
            .filter(|volume| suits(volume, claim))
            .min_by_key(|volume| (volume.spec.claim_ref.is_none(), volume.size()))?;
        let name = best.metadata.name.clone();
        Some(self.volumes.shift_remove(&name)?.manifest.clone())
    }

    fn provision(&self, object: &Object, claim: &Claim) -> Option<Value> {
        if !claim.spec.volume_name.is_empty() || claim.spec.selector.is_some() {
            return None;
        }
        let (class, _) = self.class_of(claim)?;
        let mut volume = volume_for(&object.manifest, &class.manifest, None)?;
        // The claim has no UID after which the volume could be named.
        let name = format!("pvc-{}.{}", object.key.namespace, object.key.name);
        volume["spec"]["csi"]["volumeHandle"] = name.as_str().into();
        volume["metadata"]["name"] = name.into();
        Some(volume)
    }
}

fn is_available(volume: &PersistentVolume) -> bool {
    matches!(volume.status.phase.as_str(), "Available" | "")
}

fn suits(volume: &PersistentVolume, claim: &Claim) -> bool {
    let is_for_another_claim = volume.spec.claim_ref.as_ref().is_some_and(|reference| {
        reference.namespace != claim.metadata.namespace() || reference.name != claim.metadata.name
    });
    let wanted = &claim.spec;
    let selector = wanted.selector.as_ref();
    let mut modes = wanted.access_modes.iter();
    !is_for_another_claim
        && (wanted.volume_name.is_empty() || wanted.volume_name == volume.metadata.name)
        && volume.class() == claim.class()
        && Some(volume.size()) >= claim.size()
        && volume.spec.volume_mode == wanted.volume_mode
        && selector.is_none_or(|selector| selector.matches(&volume.metadata.labels))
        && modes.all(|mode| volume.spec.access_modes.contains(mode))
}

/// Returns a volume and a claim that are bound to each other.
fn bind(claim: &Object, mut volume: Value) -> Result<[Arc<Object>; 2]> {
    let reference = json!({"namespace": claim.key.namespace, "name": claim.key.name});
    let volume_patch = json!({"spec": {"claimRef": reference}, "status": {"phase": "Bound"}});
    json_patch::merge(&mut volume, &volume_patch);
    let claim_patch = json!({
        "metadata": {"annotations": {BIND_COMPLETED: "yes"}},
        "spec": {"volumeName": volume["metadata"]["name"]},
        "status": {"phase": "Bound"},
    });
    let mut bound_claim = claim.manifest.clone();
    json_patch::merge(&mut bound_claim, &claim_patch);
    let place = Place::described(format!("the volume of the {}", claim.key));
    Ok([
        Object::generated(volume, &place)?,
        Object::generated(bound_claim, &place)?,
    ])
}
