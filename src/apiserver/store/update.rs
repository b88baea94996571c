//! Changes objects that are already in the store. Replacing, patching and server-side apply all go
//! through [`Store::update`].

use std::sync::Arc;

use serde_json::Value;

use super::collection_id::PODS;
use super::create::normalize;
use super::preconditions::check_preconditions;
use super::{
    ChangeKind, CollectionId, ObjectKey, Revision, Store, Writer, admission, defaults, pods,
};
use crate::apiserver::json::{get_or_insert, items, set, text};
use crate::apiserver::patch::{retract, strategic_merge};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::k8s::api::MAX_CLAIM_USERS;

/// What an update may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectPart {
    /// The whole object, apart from a status that has its own subresource.
    Main,
    Status,
    /// The resources of a pod's containers.
    Resize,
    /// Every field. No HTTP client can make such an update.
    Whole,
}

/// The fields of `metadata` that no update can change.
const SERVER_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// Undoes the changes in `new` that the update is not allowed to make.
fn revert_forbidden_changes(resource: &Resource, part: ObjectPart, old: &Value, new: &mut Value) {
    match part {
        ObjectPart::Main if resource.has_status => set(new, "status", old["status"].clone()),
        ObjectPart::Status => set(new, "spec", old["spec"].clone()),
        ObjectPart::Resize => *new = pods::resized(old, new),
        ObjectPart::Main | ObjectPart::Whole => {}
    }
    let metadata = get_or_insert(new, "metadata");
    for field in SERVER_FIELDS {
        set(metadata, field, old["metadata"][field].clone());
    }
}

/// Refuses an update that gives an invalid object, or changes what must not change.
fn check_change(resource: &Resource, part: ObjectPart, old: &Value, new: &Value) -> ApiResult<()> {
    let invalid = |why: &str| Refusal::invalid(resource, text(&old["metadata"]["name"]), why);
    let old_finalizers = items(&old["metadata"]["finalizers"]);
    let new_finalizers = items(&new["metadata"]["finalizers"]);
    let is_terminating = !old["metadata"]["deletionTimestamp"].is_null();
    if is_terminating
        && new_finalizers
            .iter()
            .any(|name| !old_finalizers.contains(name))
    {
        return Err(invalid(
            "metadata.finalizers: none can be added to an object that is being deleted",
        ));
    }
    let users = items(&new["status"]["reservedFor"]).len();
    if resource.built_in_kind() == "ResourceClaim" && users > MAX_CLAIM_USERS {
        return Err(invalid(&format!(
            "status.reservedFor: Too many: {users}: must have at most {MAX_CLAIM_USERS} items"
        )));
    }
    // Status updates that this process makes in a kubelet's place are frequent, and are trusted.
    let is_local_status_update = part == ObjectPart::Whole
        && resource.built_in_kind() == "Pod"
        && old["metadata"] == new["metadata"]
        && old["spec"] == new["spec"];
    if is_local_status_update {
        return Ok(());
    }
    let new_pod = admission::check(resource, new)?;
    if part == ObjectPart::Main
        && let Some(new) = new_pod
        && let Some(old) = admission::check(resource, old)?
    {
        pods::check_spec_change(&old.pod.spec, &new.pod.spec).map_err(invalid)?;
    }
    Ok(())
}

/// Whether the object is terminating with a grace period of 0, and has no finalizer.
pub(super) fn is_due_for_removal(object: &Value) -> bool {
    let metadata = &object["metadata"];
    !metadata["deletionTimestamp"].is_null()
        && metadata["deletionGracePeriodSeconds"] == 0
        && items(&metadata["finalizers"]).is_empty()
}

impl Store {
    /// Replaces the object with the result of calling `change` on it. If nothing differs, the
    /// object keeps its version.
    pub fn update(
        &mut self,
        id: CollectionId,
        key: &ObjectKey,
        part: ObjectPart,
        change: impl FnOnce(&Value) -> ApiResult<Value>,
    ) -> ApiResult<Arc<Revision>> {
        let resource = self.resource(id).clone();
        let mut revision = self.get(id, key)?.clone();
        let old = revision.value();
        let mut new = change(&old)?;
        normalize(&resource, &key.namespace, &mut new)?;
        if new["metadata"]["name"] != key.name {
            return Err(Refusal::bad_request(format!(
                "the object's name must be {:?}, as in the request",
                key.name
            )));
        }
        check_preconditions(&resource, &old, &new["metadata"])?;
        revert_forbidden_changes(&resource, part, &old, &mut new);
        defaults::apply(&resource, &mut new);
        if new != old {
            check_change(&resource, part, &old, &new)?;
            if let Some(generation) = old["metadata"]["generation"].as_u64()
                && new["spec"] != old["spec"]
            {
                set(
                    get_or_insert(&mut new, "metadata"),
                    "generation",
                    generation + 1,
                );
            }
            let change_kind = if is_due_for_removal(&new) {
                ChangeKind::Removed
            } else {
                ChangeKind::Stored
            };
            revision = self.commit(id, new, change_kind);
        }
        if id != PODS && part == ObjectPart::Main {
            self.bind_volumes_after(&resource, &revision)?;
        }
        Ok(revision)
    }

    /// Applies a JSON merge patch that may change any field.
    pub fn merge(&mut self, id: CollectionId, key: &ObjectKey, patch: &Value) -> ApiResult<()> {
        let merge = |old: &Value| {
            let mut new = old.clone();
            json_patch::merge(&mut new, patch);
            Ok(new)
        };
        self.update(id, key, ObjectPart::Whole, merge).map(drop)
    }

    /// Does a server-side apply. Field managers never conflict: the last one to set a field wins.
    pub fn apply(
        &mut self,
        id: CollectionId,
        key: &ObjectKey,
        part: ObjectPart,
        manager: &str,
        manifest: Value,
    ) -> ApiResult<Arc<Revision>> {
        let is_built_in = self.resource(id).is_built_in;
        // What a manager applies to one subresource does not remove what it applied to another.
        let manager = format!("{manager}/{part:?}");
        let applied = self
            .collection(id)
            .applied
            .get(key)
            .and_then(|by_manager| by_manager.get(&manager));
        let before = applied.cloned().unwrap_or_default();
        let merge = |old: &Value| {
            let mut new = old.clone();
            retract(&mut new, &before, &manifest);
            if is_built_in {
                strategic_merge(&mut new, &manifest).map_err(Refusal::bad_request)?;
            } else {
                json_patch::merge(&mut new, &manifest);
            }
            Ok(new)
        };
        let is_new = part == ObjectPart::Main
            && self.get(id, key).is_err()
            && manifest["metadata"]["name"] == key.name;
        let revision = if is_new {
            self.create(id, &key.namespace, manifest.clone(), Writer::Client)?
        } else {
            self.update(id, key, part, merge)?
        };
        // The update removes a terminating object if it takes away the last finalizer.
        if self.get(id, key).is_ok() {
            self.collection(id)
                .applied
                .entry(key.clone())
                .or_default()
                .insert(manager, manifest);
        }
        Ok(revision)
    }
}
