//! Takes the pod out of a workload manifest such as a Deployment, and makes the owner object from
//! which the scheduler's default topology spread constraints get their selector.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::Result;
use crate::input::{Decoding, Document, Place, decode};
use crate::k8s::{LabelSelector, Manifest, Object, PodTemplate, kinds};

pub(super) const REPLICA_SET: &str = "ReplicaSet";
const STATEFUL_SET: &str = "StatefulSet";

/// What a pod group starts from, before the settings of its step are added.
#[derive(Clone)]
pub(crate) struct PodBase {
    /// A Pod manifest without a name or a status.
    pub manifest: Value,
    /// The workload's `replicas` or `parallelism`. A fault in it is reported only if the step has
    /// no `count`, since it is not used otherwise.
    pub replicas: Option<Result<u64>>,
    /// The pods' owner, if it is of a kind that the scheduler reads.
    pub owner: Option<Owner>,
    /// How the manifest was decoded, and how those that are made from it are to be.
    pub decoding: Decoding,
}

/// A ReplicaSet or a StatefulSet that is yet to be named.
#[derive(Clone)]
pub(crate) struct Owner {
    pub kind: &'static str,
    pub selector: LabelSelector,
}

impl PodBase {
    /// A pod with one container and no requests.
    pub fn plain() -> Self {
        let spec = json!({"containers": [{"name": "app", "image": "registry.k8s.io/pause:3.10"}]});
        Self {
            manifest: json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": spec}),
            replicas: None,
            owner: None,
            decoding: Decoding::Strict,
        }
    }

    /// Reads a Pod, or a workload that holds a pod template.
    pub fn of(document: &Document, decoding: Decoding) -> Result<Self> {
        let Document { value, place } = document;
        let spec = &value["spec"];
        let spec_place = place.key("spec");
        let (path_to_pod, owner_kind): (&[&'static str], _) =
            match kinds::of_manifest(value).map(|kind| kind.name) {
                Some("Pod") => (&[], None),
                Some("Deployment" | "ReplicaSet" | "ReplicationController") => {
                    (&["spec", "template"], Some(REPLICA_SET))
                }
                Some("StatefulSet") => (&["spec", "template"], Some(STATEFUL_SET)),
                Some("Job" | "DaemonSet") => (&["spec", "template"], None),
                Some("CronJob") => (&["spec", "jobTemplate", "spec", "template"], None),
                _ => {
                    return Err(place.key("kind").error(
                        "use a Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob",
                    ));
                }
            };
        if spec["volumeClaimTemplates"].get(0).is_some() {
            let fix = "claims are not made from templates; remove these, or create claims in a \
                       step and name them in `volumes`";
            return Err(spec_place.key("volumeClaimTemplates").unsupported(fix));
        }

        let pod = pod_at(document, path_to_pod)?;
        let mut manifest = pod.value.clone();
        let template = PodTemplate::decode(pod, decoding)?;
        let labels = &template.pod.metadata.labels;
        let without_identity = json!({
            "metadata": {
                "name": null,
                "uid": null,
                "resourceVersion": null,
                "ownerReferences": null,
                "namespace": value["metadata"]["namespace"],
            },
            "status": null,
        });
        json_patch::merge(&mut manifest, &without_identity);

        // A ReplicationController's selector is a plain map of labels, not a label selector.
        let has_selector = spec["selector"].is_object() && value["kind"] != "ReplicationController";
        let selector = if has_selector {
            decode(&spec["selector"], &spec_place.key("selector"))?
        } else {
            LabelSelector::of(labels.clone())
        };
        if owner_kind.is_some() && !selector.matches(labels) {
            let problem = "it does not match the template's labels; make them agree";
            return Err(spec_place.key("selector").error(problem));
        }
        let count_field = ["replicas", "parallelism"]
            .into_iter()
            .find(|field| !spec[field].is_null());
        Ok(Self {
            manifest,
            replicas: count_field.map(|field| decode(&spec[field], &spec_place.key(field))),
            owner: owner_kind.map(|kind| Owner { kind, selector }),
            decoding,
        })
    }
}

/// Returns the pod template at `path` within a workload, as a Pod manifest.
fn pod_at(workload: &Document, path: &[&'static str]) -> Result<Document> {
    let mut template = &workload.value;
    let mut place = workload.place.clone();
    for key in path {
        template = &template[key];
        place = place.key(*key);
    }
    if !template.is_object() {
        return Err(place.error("the pod template is missing; add it"));
    }
    let mut value = template.clone();
    json_patch::merge(&mut value, &json!({"apiVersion": "v1", "kind": "Pod"}));
    Ok(Document { value, place })
}

impl Owner {
    /// Gives `pod` a reference to this owner under `name`, and returns the owner's object. That has
    /// zero replicas, so a real cluster's controllers create no pods for it.
    pub(super) fn adopt(
        &self,
        pod: &mut Value,
        name: &str,
        place: &Place,
    ) -> Result<Option<Arc<Object>>> {
        // The last part of a UID holds 48 bits.
        let name_hash = xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 16;
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "apps/v1",
            "kind": self.kind,
            "name": name,
            "uid": format!("00000000-0000-4000-8000-{name_hash:012x}"),
            "controller": true,
        }]);
        let template = json!({
            "metadata": {"labels": pod["metadata"]["labels"]},
            "spec": PodBase::plain().manifest["spec"],
        });
        let value = json!({
            "apiVersion": "apps/v1",
            "kind": self.kind,
            "metadata": {"name": name, "namespace": pod["metadata"]["namespace"]},
            "spec": {"replicas": 0, "selector": self.selector, "template": template},
        });
        let document = Document {
            value,
            place: place.generated(),
        };
        match Manifest::decode(document, Decoding::Strict)? {
            Manifest::Other(object) => Ok(Some(object)),
            _ => Ok(None),
        }
    }
}

/// Returns a new pod of a workload, and the owner that the pod would have.
#[cfg(feature = "cli")]
pub(crate) fn pod_of_workload(
    document: &Document,
) -> Result<(Arc<PodTemplate>, Option<Arc<Object>>)> {
    let base = PodBase::of(document, Decoding::Strict)?;
    let workload_name = document.value["metadata"]["name"].as_str().unwrap_or("pod");
    let name = format!("{workload_name}-new");
    let mut value = base.manifest;
    value["metadata"]["name"] = name.as_str().into();
    let owner = match base.owner {
        Some(owner) => owner.adopt(&mut value, &name, &document.place)?,
        None => None,
    };
    let pod = Document {
        value,
        place: document.place.generated(),
    };
    Ok((PodTemplate::decode(pod, Decoding::Strict)?, owner))
}
