//! The fields that snapshots keep of the parts that several kinds share, and helpers for the kinds'
//! `trim` functions.

use serde_json::Value;

use super::kept_fields::KeptFields;

pub(super) static METADATA: KeptFields = KeptFields::listed(&[
    "name",
    "namespace",
    "uid",
    "labels",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
])
.and_parts_of(&[
    ("annotations", &ANNOTATIONS),
    ("ownerReferences", &OWNER_REFERENCE),
]);

/// The metadata of a StorageClass, whose age decides between two default classes.
pub(super) static METADATA_WITH_AGE: KeptFields = KeptFields::listed(&[
    "name",
    "uid",
    "labels",
    "creationTimestamp",
    "deletionTimestamp",
])
.and_parts_of(&[
    ("annotations", &ANNOTATIONS),
    ("ownerReferences", &OWNER_REFERENCE),
]);

pub(super) static NAME_AND_NAMESPACE: KeptFields = KeptFields::listed(&["name", "namespace"]);

pub(super) static CONDITION: KeptFields = KeptFields::listed(&["type", "status", "reason"]);

/// The only annotations that bear on scheduling.
static ANNOTATIONS: KeptFields = KeptFields::listed(&[
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "volume.beta.kubernetes.io/storage-class",
    "pv.kubernetes.io/bind-completed",
    "volume.kubernetes.io/selected-node",
    "storage.alpha.kubernetes.io/migrated-plugins",
]);

pub(super) static OWNER_REFERENCE: KeptFields =
    KeptFields::listed(&["apiVersion", "kind", "name", "uid", "controller"]);

/// Keeps only the wanted items of the list at `pointer`, if there is one.
pub(super) fn retain_items(object: &mut Value, pointer: &str, is_wanted: fn(&Value) -> bool) {
    if let Some(Value::Array(items)) = object.pointer_mut(pointer) {
        items.retain(is_wanted);
    }
}

/// Merges `placeholder` into the object's spec, for fields that an API server requires although
/// scheduling does not read them.
pub(super) fn add_to_spec(object: &mut Value, placeholder: &Value) {
    if let Some(spec @ Value::Object(_)) = object.get_mut("spec") {
        json_patch::merge(spec, placeholder);
    }
}
