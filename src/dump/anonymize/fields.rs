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
/// `podFixed` in a RuntimeClass. An item of a resource claim's `requests` holds a map or a list
/// too.
pub(super) fn is_resource_list(field: &str, map: &Map<String, Value>) -> bool {
    RESOURCE_LISTS.contains(&field) && !map.values().any(|it| it.is_object() || it.is_array())
}

/// Whether the field maps names to the capacities or the counters of a device. The `capacity` of a
/// request for devices does not, and holds a list of resources.
pub(super) fn is_device_amounts(field: &str, map: &Map<String, Value>) -> bool {
    let is_of_request = map.len() == 1
        && map
            .get("requests")
            .and_then(Value::as_object)
            .is_some_and(|it| !it.contains_key("value"));
    matches!(field, "capacity" | "counters") && !is_of_request
}

pub(super) fn is_quantity(text: &str) -> bool {
    text.parse::<Quantity>().is_ok()
}
