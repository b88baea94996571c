//! Checks the type of every field of an object against k8s-openapi. One number or boolean where a
//! string belongs would keep a scheduler from listing any object of that kind.

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, storage::v1 as storage};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::Result;
use crate::input::{Decoding, Place, decode_with};

/// Checks the kinds that a scheduler watches and that have string fields beyond those that
/// `Manifest` decodes. Other kinds always pass.
pub(super) fn check_types(kind: &str, object: &Value, place: &Place) -> Result<()> {
    match kind {
        "Pod" => check_as::<core::Pod>(object, place),
        "Node" => check_as::<core::Node>(object, place),
        "Service" => check_as::<core::Service>(object, place),
        "PersistentVolume" => check_as::<core::PersistentVolume>(object, place),
        "ReplicationController" => check_as::<core::ReplicationController>(object, place),
        "ReplicaSet" => check_as::<apps::ReplicaSet>(object, place),
        "StatefulSet" => check_as::<apps::StatefulSet>(object, place),
        "StorageClass" => check_as::<storage::StorageClass>(object, place),
        _ => Ok(()),
    }
}

fn check_as<T: DeserializeOwned>(object: &Value, place: &Place) -> Result<()> {
    decode_with::<T>(object, place, Decoding::Lenient)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_of_a_wrong_type_is_named() {
        let check = |kind, object| {
            check_types(kind, &object, &Place::described("it")).map_err(|error| error.to_string())
        };
        let sound = json!({
            "env": [{"name": "a", "value": null}],
            "livenessProbe": {"tcpSocket": {"port": 80}},
            "new": 1,
        });
        let metadata = json!({"creationTimestamp": null});
        let pod = |container| json!({"metadata": metadata, "spec": {"containers": [container]}});
        assert_eq!(check("Pod", pod(sound)), Ok(()));
        assert_eq!(check("ConfigMap", json!({"data": {"a": 1}})), Ok(()));

        let faulty = json!({
            "env": [{"value": 1}],
            "tty": "true",
            "args": "a",
            "resources": {"limits": {"cpu": []}},
        });
        let faults = check("Pod", pod(faulty)).unwrap_err();
        for fault in [
            "it: spec.containers[0].env[0].value: expected text, found 1; put it in quotes",
            "tty: expected true or false",
            "args: expected a list",
            "limits.cpu: expected",
        ] {
            assert!(faults.contains(fault), "{faults}");
        }
        let fault = check("StorageClass", json!({"parameters": {"iops": 3000}})).unwrap_err();
        assert!(fault.contains("parameters.iops: expected text"), "{fault}");
        assert!(check("Node", json!({"metadata": {"creationTimestamp": "today"}})).is_err());
    }
}
