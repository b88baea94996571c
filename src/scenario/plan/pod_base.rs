//! Takes the pod out of a workload manifest such as a Deployment.

use serde_json::{Value, json};

use super::workload_manifest::WorkloadManifest;
use crate::base::Result;
use crate::input::{Decoding, Document};
use crate::k8s::{PodTemplate, kinds};

/// What a pod group starts from, before the settings of its step are added.
#[derive(Clone)]
pub(crate) struct PodBase {
    /// A Pod manifest without a name or a status.
    pub manifest: Value,
    /// The workload that the pod was taken from, if the manifest was not a Pod's.
    pub(super) workload: Option<WorkloadManifest>,
    /// How the manifest was decoded, and how those that are made from it are to be.
    pub decoding: Decoding,
}

impl PodBase {
    /// A pod with one container and no requests.
    pub fn plain() -> Self {
        let spec = json!({"containers": [{"name": "app", "image": "registry.k8s.io/pause:3.10"}]});
        Self {
            manifest: json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": spec}),
            workload: None,
            decoding: Decoding::Strict,
        }
    }

    /// Reads a Pod, or a workload that holds a pod template.
    pub fn of(document: &Document, decoding: Decoding) -> Result<Self> {
        let kind = kinds::of_manifest(&document.value).map_or("", |kind| kind.name);
        let spec = match kind {
            "Pod" => None,
            "CronJob" => Some(part_at(document, &["spec", "jobTemplate", "spec"])?),
            _ if WorkloadManifest::KINDS.contains(&kind) => Some(part_at(document, &["spec"])?),
            _ => {
                return Err(document.place.key("kind").error(
                    "use a Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob",
                ));
            }
        };
        check_api_version(document)?;
        let mut pod = match &spec {
            Some(spec) => part_at(spec, &["template"])?,
            None => document.clone(),
        };
        json_patch::merge(&mut pod.value, &json!({"apiVersion": "v1", "kind": "Pod"}));
        let mut manifest = pod.value.clone();
        let template = PodTemplate::decode(pod, decoding)?;
        let without_identity = json!({
            "metadata": {
                "name": null,
                "uid": null,
                "resourceVersion": null,
                "ownerReferences": null,
                "namespace": document.value["metadata"]["namespace"],
            },
            "status": null,
        });
        json_patch::merge(&mut manifest, &without_identity);

        let mut workload = None;
        if let Some(spec) = &spec {
            let name = document.value["metadata"]["name"].as_str().unwrap_or("");
            let read = WorkloadManifest::read(kind, name, spec, &template, decoding)?;
            read.add_controller_fields(&mut manifest, &template);
            workload = Some(read);
        }
        Ok(Self {
            manifest,
            workload,
            decoding,
        })
    }
}

/// Returns the part of a workload at `path`, which leads towards its pod template.
fn part_at(workload: &Document, path: &[&'static str]) -> Result<Document> {
    let mut value = &workload.value;
    let mut place = workload.place.clone();
    for key in path {
        value = &value[key];
        place = place.key(*key);
    }
    if !value.is_object() {
        return Err(place.error("the pod template is missing; add it"));
    }
    Ok(Document {
        value: value.clone(),
        place,
    })
}

/// Refuses a workload of an API version that is no longer served, such as `extensions/v1beta1`. Its
/// defaults were not those of today's version.
fn check_api_version(document: &Document) -> Result<()> {
    let stated = document.value["apiVersion"].as_str();
    match (kinds::of_manifest(&document.value), stated) {
        (Some(kind), Some(stated)) if stated != kind.api_version => {
            Err(document.place.key("apiVersion").error(format!(
                "Kubernetes serves no {} in `{stated}`; use `{}`",
                kind.name, kind.api_version
            )))
        }
        _ => Ok(()),
    }
}
