//! Stands in for the volume controller and for a provisioner, as far as a scheduler waits for them
//! in PreBind. It also gives PersistentVolumeClaims the default StorageClass.

use serde_json::{Value, json};

use super::collection_id::NODES;
use super::{CollectionId, ObjectKey, Revision, Store, Writer};
use crate::apiserver::json::{get_or_insert, set, text};
use crate::apiserver::refusal::ApiResult;
use crate::apiserver::resource::Resource;
use crate::k8s::api::{BIND_COMPLETED, SELECTED_NODE};
use crate::k8s::provisioner::{stated_class, volume_for};

/// Whether a reference is either unset or names `actual`.
fn is_unset_or(reference: &Value, actual: &Value) -> bool {
    text(reference).is_empty() || reference == actual
}

impl Store {
    fn storage_classes(&self) -> ApiResult<CollectionId> {
        self.collection_at("storage.k8s.io/v1", "storageclasses")
    }

    /// Gives the default StorageClass, if there is one, to a claim that names no class.
    pub(super) fn set_default_storage_class(&self, claim: &mut Value) {
        if stated_class(claim).is_none() {
            let class = self.admitter.admission.default_storage_class();
            set(get_or_insert(claim, "spec"), "storageClassName", class);
        }
    }

    /// Finishes a volume binding that an update has begun. A scheduler either points a volume at a
    /// claim, or names a node on the claim so that a volume is provisioned there.
    pub(super) fn bind_volumes_after(
        &mut self,
        resource: &Resource,
        updated: &Revision,
    ) -> ApiResult<()> {
        match resource.built_in_kind() {
            "PersistentVolume" => self.complete_binding(&updated.value()),
            "PersistentVolumeClaim" => self.provision(&updated.value()),
            _ => Ok(()),
        }
    }

    /// Marks a volume and the claim in its `claimRef` as bound to each other. It does nothing if
    /// either is gone, if the claim has been replaced, or if the claim names another volume.
    fn complete_binding(&mut self, volume: &Value) -> ApiResult<()> {
        let claims = self.collection_at("v1", "persistentvolumeclaims")?;
        let volumes = self.collection_at("v1", "persistentvolumes")?;
        let reference = &volume["spec"]["claimRef"];
        let volume_key = ObjectKey::of(volume);
        let claim_key = ObjectKey::new(
            self.resource(claims),
            text(&reference["namespace"]),
            text(&reference["name"]),
        );
        let Ok(claim) = self.get(claims, &claim_key) else {
            return Ok(());
        };
        if self.get(volumes, &volume_key).is_err() {
            return Ok(());
        }
        let claim = claim.value();
        if !is_unset_or(&reference["uid"], &claim["metadata"]["uid"])
            || !is_unset_or(&claim["spec"]["volumeName"], &volume["metadata"]["name"])
        {
            return Ok(());
        }
        let spec = &volume["spec"];
        let bound_claim = json!({
            "metadata": {"annotations": {BIND_COMPLETED: "yes"}},
            "spec": {"volumeName": volume_key.name},
            "status": {
                "phase": "Bound",
                "accessModes": spec["accessModes"],
                "capacity": spec["capacity"],
            },
        });
        self.merge(volumes, &volume_key, &json!({"status": {"phase": "Bound"}}))?;
        self.merge(claims, &claim_key, &bound_claim)
    }

    /// Creates and binds a volume for an unbound claim on which the scheduler has selected a node.
    fn provision(&mut self, claim: &Value) -> ApiResult<()> {
        let node_name = text(&claim["metadata"]["annotations"][SELECTED_NODE]);
        let class_name = stated_class(claim).unwrap_or("");
        let node = self.get(NODES, &ObjectKey::cluster_scoped(node_name));
        let class = self.get(
            self.storage_classes()?,
            &ObjectKey::cluster_scoped(class_name),
        );
        let (Ok(node), Ok(class)) = (node, class) else {
            return Ok(());
        };
        if !text(&claim["spec"]["volumeName"]).is_empty() {
            return Ok(());
        }
        let Some(volume) = volume_for(claim, &class.value(), Some(&node.labels)) else {
            return Ok(());
        };
        let volumes = self.collection_at("v1", "persistentvolumes")?;
        let volume = match self.get(volumes, &ObjectKey::of(&volume)) {
            Ok(made_before) => made_before.clone(),
            Err(_) => self.create(volumes, "", volume, Writer::Local)?,
        };
        self.complete_binding(&volume.value())
    }
}
