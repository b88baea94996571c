//! Lets a run's pods into namespaces that enforce a Pod Security level.

use serde_json::{Value, json};

use crate::k8s::merge::items;

/// Makes a pod that says nothing of its security meet the Pod Security level `restricted`, which a
/// cluster may enforce in every new namespace. The scheduler reads none of these fields.
pub(super) fn meet_restricted_pod_security(spec: &mut Value) {
    const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
    let mut containers = CONTAINER_LISTS
        .iter()
        .filter_map(|list| spec[list].as_array())
        .flatten();
    let has_context = |part: &Value| {
        part["securityContext"]
            .as_object()
            .is_some_and(|fields| !fields.is_empty())
    };
    if has_context(spec) || containers.any(has_context) || spec["os"]["name"] == "windows" {
        return;
    }
    spec["securityContext"] =
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for list in CONTAINER_LISTS {
        for container in items(spec.get_mut(list)) {
            container["securityContext"] =
                json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        }
    }
}
