//! Turns the scenario's pods, nodes and other objects into manifests that an API server accepts.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::{PodId, Result};
use crate::k8s::merge::difference;
use crate::k8s::{Body, NodeInstance, Object, PodInstance, kinds};
use crate::targets::live::cluster::Isolation;
use crate::targets::live::pod_annotation::{self, POD_ANNOTATION};

/// The metadata that an API server sets itself. An object from a snapshot still has them.
const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub(super) struct Manifests {
    /// Rewrites objects to keep them apart from a shared cluster's own. This is `None` on any other
    /// API server.
    pub isolation: Option<Isolation>,
    /// If set, this replaces every pod's `spec.schedulerName`.
    pub scheduler_name: Option<String>,
}

impl Manifests {
    pub fn new(isolation: Option<Isolation>, scheduler_name: Option<String>) -> Self {
        Self {
            isolation,
            scheduler_name,
        }
    }

    pub fn pod(&self, id: PodId, instance: &PodInstance) -> Result<Value> {
        let mut manifest = instance.to_manifest();
        prepare_for_creation(&mut manifest, "v1", "Pod");
        manifest["metadata"]["annotations"][POD_ANNOTATION] = pod_annotation::encode(id).into();
        let spec = &mut manifest["spec"];
        for field in ["affinity", "topologySpreadConstraints"] {
            if let Some(rules) = spec.get_mut(field) {
                drop_merged_label_keys(rules);
            }
        }
        if let Some(fields) = spec.as_object_mut() {
            fields.shift_remove("ephemeralContainers");
        }
        if let Some(name) = &self.scheduler_name {
            spec["schedulerName"] = name.as_str().into();
        }
        if let Some(isolation) = &self.isolation {
            isolation.pod(&mut manifest)?;
        }
        Ok(manifest)
    }

    pub fn node(&self, instance: &NodeInstance) -> Value {
        let mut manifest = instance.to_manifest();
        prepare_for_creation(&mut manifest, "v1", "Node");
        if let Some(isolation) = &self.isolation {
            isolation.node(&mut manifest);
        }
        manifest
    }

    /// Returns the manifest of each claim that is made for a pod, with the entry that it is for.
    pub fn claims(&self, claims: &[Arc<Object>]) -> Result<Vec<(String, Value)>> {
        let mut manifests = Vec::new();
        for object in claims {
            if let (Body::ResourceClaim(claim), Some(manifest)) =
                (&object.body, self.object(object)?)
            {
                manifests.push((claim.pod_entry().to_owned(), manifest));
            }
        }
        Ok(manifests)
    }

    /// Returns the manifest of an object that is neither a pod nor a node, or `None` if there is
    /// nothing to store.
    pub fn object(&self, object: &Object) -> Result<Option<Value>> {
        let mut manifest = object.to_manifest();
        let key = &object.key;
        let usual_version = object.kind.map_or("v1", |kind| kind.api_version);
        let version = manifest["apiVersion"]
            .as_str()
            .unwrap_or(usual_version)
            .to_owned();
        prepare_for_creation(&mut manifest, &version, &key.kind);
        let namespace = (!key.namespace.is_empty()).then_some(&key.namespace);
        json_patch::merge(
            &mut manifest,
            &json!({"metadata": {"name": key.name, "namespace": namespace}}),
        );
        if object.is(&kinds::PERSISTENT_VOLUME) && manifest["status"]["phase"].is_null() {
            // The scheduler ignores a volume until a controller has marked it available.
            json_patch::merge(&mut manifest, &json!({"status": {"phase": "Available"}}));
        }
        // Uids and addresses belong to the cluster that an object came from.
        let cluster_specific_fields: &[(&str, &str)] = match &object.body {
            Body::Volume(_) => &[
                ("/spec/claimRef", "uid"),
                ("/spec/claimRef", "resourceVersion"),
            ],
            Body::Service(_) if manifest["spec"]["clusterIP"] != "None" => {
                &[("/spec", "clusterIP"), ("/spec", "clusterIPs")]
            }
            _ => &[],
        };
        for (parent, field) in cluster_specific_fields {
            if let Some(Value::Object(fields)) = manifest.pointer_mut(parent) {
                fields.shift_remove(*field);
            }
        }
        match &self.isolation {
            Some(isolation) => isolation.object(object, manifest),
            None => Ok(Some(manifest)),
        }
    }
}

/// Sets a manifest's type, and makes its metadata fit for a new object.
fn prepare_for_creation(manifest: &mut Value, version: &str, kind: &str) {
    manifest["apiVersion"] = version.into();
    manifest["kind"] = kind.into();
    let Some(metadata) = manifest["metadata"].as_object_mut() else {
        return;
    };
    metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
    let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") else {
        return;
    };
    for owner in owners {
        // The server requires a uid. Any will do, because the scheduler finds owners by name.
        if owner.is_object() && owner["uid"].as_str().is_none_or(str::is_empty) {
            owner["uid"] = "00000000-0000-0000-0000-000000000000".into();
        }
    }
}

/// Removes, from every affinity term or spread constraint within `value`, the label keys that
/// admission has merged into its selector. The server refuses a key that is in both.
fn drop_merged_label_keys(value: &mut Value) {
    match value {
        Value::Object(term) if term.contains_key("topologyKey") => {
            let expressions = term
                .get("labelSelector")
                .and_then(|selector| selector["matchExpressions"].as_array())
                .cloned()
                .unwrap_or_default();
            let is_merged = |key: &Value| {
                expressions
                    .iter()
                    .any(|expression| expression["key"] == *key)
            };
            for field in ["matchLabelKeys", "mismatchLabelKeys"] {
                if let Some(Value::Array(keys)) = term.get_mut(field) {
                    keys.retain(|key| !is_merged(key));
                }
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                drop_merged_label_keys(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_merged_label_keys(item);
            }
        }
        _ => {}
    }
}

/// Returns the merge patch from `old` to `new`. Of the spec, it changes only the fields that
/// `scenario_patch` names.
///
/// The scenario's own patch cannot be sent, because it would undo what admission and isolation
/// added.
pub(super) fn patch_between(old: &Value, new: &Value, scenario_patch: &Value) -> Value {
    let mut patch = difference(old, new);
    if let Some(spec) = patch.get_mut("spec") {
        if let Some(fields) = spec.as_object_mut()
            && let Some(named) = scenario_patch["spec"].as_object()
        {
            fields.retain(|field, _| named.contains_key(field));
        } else {
            *spec = json!({});
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::{Decoding, Document, Place};
    use crate::k8s::{Admission, PodTemplate};

    fn manifest_sent(manifests: &Manifests, value: Value) -> Value {
        let document = Document {
            value,
            place: Place::described("a test"),
        };
        let template = PodTemplate::decode(document, Decoding::Lenient).unwrap();
        let template = Admission::default().admit_pod(&template).unwrap();
        let id = PodId { serial: 5, slot: 2 };
        manifests.pod(id, &PodInstance::of(template, 0)).unwrap()
    }

    fn pod(spec: &Value) -> Value {
        let metadata = json!({"name": "p", "resourceVersion": "9", "labels": {"app": "a"}});
        let mut pod =
            json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "c"}]}});
        json_patch::merge(&mut pod["spec"], spec);
        pod
    }

    #[test]
    fn an_admitted_pod_goes_out_fit_to_be_admitted_again() {
        let spread = json!({
            "maxSkew": 1,
            "topologyKey": "zone",
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {},
            "matchLabelKeys": ["app"],
        });
        let sent = manifest_sent(
            &Manifests::new(None, None),
            pod(&json!({"topologySpreadConstraints": [spread]})),
        );
        let spread = &sent["spec"]["topologySpreadConstraints"][0];
        assert_eq!(
            spread["labelSelector"]["matchExpressions"][0]["values"],
            json!(["a"])
        );
        assert_eq!(spread["matchLabelKeys"], json!([]));
        assert_eq!(sent["metadata"]["annotations"][POD_ANNOTATION], "5.2");
        assert!(sent["metadata"].get("resourceVersion").is_none());
    }

    #[test]
    fn a_patch_keeps_what_isolation_added() {
        let manifests = Manifests::new(Some(Isolation::new("ab12".parse().unwrap())), None);
        let old = manifest_sent(&manifests, pod(&json!({"nodeSelector": {"disk": "ssd"}})));
        let new = manifest_sent(&manifests, pod(&json!({})));
        let patch = patch_between(&old, &new, &json!({"spec": {"nodeSelector": null}}));
        assert_eq!(patch, json!({"spec": {"nodeSelector": {"disk": null}}}));
    }
}
