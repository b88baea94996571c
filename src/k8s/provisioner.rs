//! Emulates a storage provisioner in runs against a real scheduler: it makes the PersistentVolume
//! for a PersistentVolumeClaim once a scheduler has chosen the node.

use serde_json::{Value, json};

use crate::k8s::api::{CLASS_ANNOTATION, driver_of};
use crate::k8s::names::HOSTNAME;

/// Returns the claim's StorageClass, or `None` if it leaves that to the cluster's default.
pub(crate) fn stated_class(claim: &Value) -> Option<&str> {
    claim["metadata"]["annotations"][CLASS_ANNOTATION]
        .as_str()
        .or(claim["spec"]["storageClassName"].as_str())
}

/// Returns the manifest of a volume for `claim`, or `None` if `class` has no provisioner. The
/// volume is tied to the node whose host name label is `host`, if that is given.
pub(crate) fn volume_for(claim: &Value, class: &Value, host: Option<&str>) -> Option<Value> {
    let metadata = &claim["metadata"];
    let spec = &claim["spec"];
    let provisioner = class["provisioner"]
        .as_str()
        .filter(|name| !matches!(*name, "" | "kubernetes.io/no-provisioner"))?;
    let name = format!("pvc-{}", metadata["uid"].as_str().unwrap_or(""));
    let on_node = host.map(|host| {
        let term =
            json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [host]}]});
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
            "nodeAffinity": on_node,
        },
    }))
}
