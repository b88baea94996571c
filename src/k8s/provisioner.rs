//! Emulates a storage provisioner: it makes the PersistentVolume for a PersistentVolumeClaim.

use serde_json::{Value, json};

use crate::k8s::Labels;
use crate::k8s::api::{driver_of, volume_domain};

/// Returns the claim's StorageClass, or `None` if it leaves that to the cluster's default.
#[cfg(feature = "live")]
pub(crate) fn stated_class(claim: &Value) -> Option<&str> {
    claim["metadata"]["annotations"][super::api::CLASS_ANNOTATION]
        .as_str()
        .or(claim["spec"]["storageClassName"].as_str())
}

/// Returns the manifest of a volume for `claim`, or `None` if `class` has no provisioner. If a
/// scheduler has chosen a node, `node` has its labels, and the volume is tied to it or to its zone.
pub(crate) fn volume_for(claim: &Value, class: &Value, node: Option<&Labels>) -> Option<Value> {
    let metadata = &claim["metadata"];
    let spec = &claim["spec"];
    let provisioner = class["provisioner"]
        .as_str()
        .filter(|name| !matches!(*name, "" | "kubernetes.io/no-provisioner"))?;
    let name = format!("pvc-{}", metadata["uid"].as_str().unwrap_or(""));
    let domain = node.and_then(|node| volume_domain(provisioner, node));
    let affinity = domain.map(|(key, value)| {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        json!({"required": {"nodeSelectorTerms": [term]}})
    });
    Some(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": class["metadata"]["name"],
            "claimRef": {
                "namespace": metadata["namespace"],
                "name": metadata["name"],
                "uid": metadata["uid"],
            },
            "csi": {"driver": driver_of(provisioner), "volumeHandle": name},
            "nodeAffinity": affinity,
        },
    }))
}
