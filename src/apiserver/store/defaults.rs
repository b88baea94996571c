//! Fills in the defaults that kube-apiserver gives to missing fields. They apply on every write,
//! unlike pod admission, which applies only to new pods.

use serde_json::{Value, json};

use crate::apiserver::json::{get_or_insert, items_mut, set, set_default, text};
use crate::apiserver::resource::Resource;

/// Fills in the defaults of a built-in kind, or those in the schema of a custom resource.
pub(super) fn apply(resource: &Resource, object: &mut Value) {
    match resource.built_in_kind() {
        "Pod" => {
            default_pod_spec(get_or_insert(object, "spec"));
            set_default(get_or_insert(object, "status"), "phase", "Pending");
        }
        "Node" => {
            let capacity = object["status"]["capacity"].clone();
            set_default(get_or_insert(object, "status"), "allocatable", capacity);
            set_default(object, "spec", json!({}));
        }
        "Namespace" => {
            let name = object["metadata"]["name"].clone();
            let labels = get_or_insert(get_or_insert(object, "metadata"), "labels");
            set(labels, "kubernetes.io/metadata.name", name);
            set_default(get_or_insert(object, "status"), "phase", "Active");
        }
        "PersistentVolume" => {
            let spec = get_or_insert(object, "spec");
            set_default(spec, "persistentVolumeReclaimPolicy", "Retain");
            set_default(spec, "volumeMode", "Filesystem");
            // Upstream, a volume is Pending until the volume controller has seen it.
            set_default(get_or_insert(object, "status"), "phase", "Available");
        }
        "PersistentVolumeClaim" => {
            set_default(get_or_insert(object, "spec"), "volumeMode", "Filesystem");
            set_default(get_or_insert(object, "status"), "phase", "Pending");
        }
        "StorageClass" => {
            set_default(object, "reclaimPolicy", "Delete");
            set_default(object, "volumeBindingMode", "Immediate");
        }
        "PriorityClass" => set_default(object, "preemptionPolicy", "PreemptLowerPriority"),
        "ReplicationController" => {
            let labels = object["spec"]["template"]["metadata"]["labels"].clone();
            set_default(get_or_insert(object, "spec"), "selector", labels);
        }
        "ResourceClaim" => default_device_requests(object, resource.version()),
        "CustomResourceDefinition" => {
            let conditions = ["NamesAccepted", "Established"]
                .map(|kind| json!({"type": kind, "status": "True"}));
            set_default(get_or_insert(object, "status"), "conditions", conditions);
        }
        _ => apply_schema(&resource.schema, object),
    }
}

fn apply_schema(schema: &Value, value: &mut Value) {
    match value {
        _ if !schema.is_object() => {}
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, field) in fields {
                let property = schema["properties"].get(name);
                apply_schema(property.unwrap_or(&schema["additionalProperties"]), field);
            }
        }
        Value::Array(items) => {
            for item in items {
                apply_schema(&schema["items"], item);
            }
        }
        _ => {}
    }
}

fn default_pod_spec(spec: &mut Value) {
    for list in ["containers", "initContainers"] {
        for container in items_mut(spec, list) {
            default_container(container);
        }
    }
    for volume in items_mut(spec, "volumes") {
        if let Some(rbd) = volume.get_mut("rbd") {
            set_default(rbd, "pool", "rbd");
        }
    }
    set_default(spec, "schedulerName", "default-scheduler");
    set_default(spec, "terminationGracePeriodSeconds", 30);
    set_default(spec, "restartPolicy", "Always");
    set_default(spec, "dnsPolicy", "ClusterFirst");
    set_default(spec, "enableServiceLinks", true);
    set_default(spec, "securityContext", json!({}));
}

fn default_container(container: &mut Value) {
    let image = text(&container["image"]).rsplit('/').next().unwrap_or("");
    let is_pinned = image.contains([':', '@']) && !image.ends_with(":latest");
    let pull_policy = if is_pinned { "IfNotPresent" } else { "Always" };
    set_default(container, "imagePullPolicy", pull_policy);
    set_default(container, "terminationMessagePath", "/dev/termination-log");
    set_default(container, "terminationMessagePolicy", "File");
    for port in items_mut(container, "ports") {
        set_default(port, "protocol", "TCP");
    }
    // A resource with a limit and no request requests its limit.
    if let Value::Object(limits) = container["resources"]["limits"].clone() {
        let resources = get_or_insert(container, "resources");
        for (name, amount) in limits {
            set_default(get_or_insert(resources, "requests"), &name, amount);
        }
    }
    set_default(container, "resources", json!({}));
}

fn default_device_requests(claim: &mut Value, version: &str) {
    let Some(devices) = claim.pointer_mut("/spec/devices") else {
        return;
    };
    for request in items_mut(devices, "requests") {
        for subrequest in items_mut(request, "firstAvailable") {
            default_to_one_device(subrequest);
        }
        if let Some(exactly) = request.get_mut("exactly") {
            default_to_one_device(exactly);
        }
        // v1beta1 has the fields of `exactly` on the request itself.
        if version == "v1beta1" && request.get("deviceClassName").is_some() {
            default_to_one_device(request);
        }
    }
}

fn default_to_one_device(request: &mut Value) {
    set_default(request, "allocationMode", "ExactCount");
    if request["allocationMode"] == "ExactCount" {
        set_default(request, "count", 1);
    }
}
