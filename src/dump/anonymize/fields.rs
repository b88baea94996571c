//! Tells by its name and content whether a field is a map of labels or a map of resource
//! quantities. The keys of such maps are chosen by users, so they are replaced too.

use serde_json::{Map, Value};

use crate::k8s::Quantity;

/// The fields that map the names of resources to amounts.
const RESOURCE_LISTS: [&str; 13] = [
    "requests",
    "limits",
    "capacity",
    "allocatable",
    "allocatedResources",
    "consumedCapacity",
    "overhead",
    "podFixed",
    "default",
    "defaultRequest",
    "min",
    "max",
    "maxLimitRequestRatio",
];

/// Whether the field is a map of labels. A `selector` is a map of labels in a Service, but has
/// `matchLabels` in a ReplicaSet. A `nodeSelector` is one in a pod, but has terms in a
/// ResourceSlice.
pub(super) fn is_label_map(field: &str, map: &Map<String, Value>) -> bool {
    match field {
        "labels" | "matchLabels" => true,
        "nodeSelector" => !map.get("nodeSelectorTerms").is_some_and(Value::is_array),
        "selector" => !map.contains_key("matchLabels") && !map.contains_key("matchExpressions"),
        _ => false,
    }
}

/// Whether the field maps resource names to quantities. An `overhead` does in a pod, but has
/// `podFixed` in a RuntimeClass.
pub(super) fn is_resource_list(field: &str, map: &Map<String, Value>) -> bool {
    RESOURCE_LISTS.contains(&field) && !map.values().any(Value::is_object)
}

pub(super) fn is_quantity(text: &str) -> bool {
    text.parse::<Quantity>().is_ok()
}
