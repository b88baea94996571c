//! Gives a pod of a StatefulSet what sets it apart from the others: its name, the labels that hold
//! that name, and its own PersistentVolumeClaims.

use serde_json::{Value, json};

use super::source::NewPod;
use super::workload_manifest::WorkloadManifest;
use crate::base::Result;
use crate::input::{Decoding, Document};
use crate::k8s::merge::append;
use crate::k8s::{Naming, Object, PodTemplate};

/// Turns `pod`, which has the set's shared template, into the pod `SET_NAME-INDEX`.
pub(super) fn stateful_pod(
    mut pod: NewPod,
    set: &WorkloadManifest,
    set_name: &str,
    index: &str,
) -> Result<NewPod> {
    let shared = &pod.instance.template;
    let name = format!("{set_name}-{index}");
    let mut manifest = shared.manifest.to_value();
    let labels = json!({
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": index,
    });
    json_patch::merge(&mut manifest, &json!({"metadata": {"labels": labels}}));
    for Document { value, place } in &set.claim_templates {
        let volume_name = value["metadata"]["name"].as_str().unwrap_or("");
        let claim_name = format!("{volume_name}-{name}");
        let mut claim = value.clone();
        let metadata = json!({"name": claim_name, "namespace": pod.instance.namespace()});
        json_patch::merge(&mut claim["metadata"], &metadata);
        pod.volume_objects.push(Object::generated(claim, place)?);

        // A claim takes the place of a volume of the same name in the pod template.
        let volumes = &mut manifest["spec"]["volumes"];
        if let Value::Array(volumes) = volumes {
            volumes.retain(|volume| volume["name"] != volume_name);
        }
        let source = json!({"claimName": claim_name});
        append(
            volumes,
            json!({"name": volume_name, "persistentVolumeClaim": source}),
        );
    }
    let own = shared.revised(manifest, shared.place.clone(), Decoding::Lenient)?;
    pod.instance.template = PodTemplate::renamed(own, Naming::Fixed(name));
    Ok(pod)
}
