//! Sorts the manifests of an application, such as `helm template` writes, by the part that each
//! plays in scheduling. One that would change the answer and is not modelled is refused.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::not_modelled::not_modelled;
use super::quota::Quota;
use super::workload_manifest::WorkloadManifest;
use crate::base::{Result, WarningCode, Warnings};
use crate::input::{Decoding, Document, Place, decode};
use crate::k8s::api::AutoscalerSpec;
use crate::k8s::kinds::{self, Kind, Scope};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{Manifest, ObjectKey};

/// The kinds that a cluster consults before it stores an object.
const ADMISSION_KINDS: [&str; 4] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "MutatingAdmissionPolicy",
    "ValidatingAdmissionPolicy",
];
/// Kubernetes' own API groups that hold objects which a real scheduler may read.
const GROUPS_OF_REAL_SCHEDULERS: [&str; 4] = [
    "apiextensions.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

#[derive(Default)]
pub(super) struct Bundle {
    /// The Deployments, CronJobs and other objects that hold a pod template.
    pub workloads: Vec<Document>,
    /// The pods, nodes and other objects to create as they are, in the order of their files.
    pub objects: Vec<Document>,
    pub quotas: Vec<Quota>,
    /// The `minReplicas` of each HorizontalPodAutoscaler, by the workload that it scales.
    pub min_replicas: BTreeMap<ObjectKey, u32>,
    /// How many objects of each kind play no part in a simulation.
    idle: BTreeMap<String, u64>,
    /// Those of these kinds that a real scheduler may read.
    read_by_real_schedulers: BTreeSet<String>,
}

impl Bundle {
    pub fn add(&mut self, document: Document) -> Result<()> {
        let kind = kinds::of_manifest(&document.value);
        if kind.is_some_and(|kind| is_workload(kind, &document.value)) {
            self.workloads.push(document);
            return Ok(());
        }
        if kind.is_some_and(|kind| kind.scheduler_input.is_some()) {
            self.objects.push(document);
            return Ok(());
        }
        // This finds a kind that is missing or misspelt.
        Manifest::decode(document.clone(), Decoding::Strict)?;
        let Document { value, place } = &document;
        let key = key_of(value);
        match (is_built_in(value), key.kind.as_str()) {
            (true, "HorizontalPodAutoscaler") => {
                let spec: AutoscalerSpec = decode(&value["spec"], &place.key("spec"))?;
                let target = spec.scale_target_ref;
                let target = ObjectKey::built_in(&target.kind, &key.namespace, &target.name);
                self.min_replicas
                    .insert(target, spec.min_replicas.unwrap_or(1));
            }
            (true, "ResourceQuota") => self.quotas.push(Quota {
                spec: decode(&value["spec"], &place.key("spec"))?,
                place: place.clone(),
                key,
            }),
            _ => {
                if let Some(effect) = unmodelled_effect(value) {
                    return Err(not_modelled(&key, place, effect));
                }
                *self.idle.entry(key.kind.clone()).or_default() += 1;
                if may_matter_to_real_scheduler(value) {
                    self.read_by_real_schedulers.insert(key.kind);
                    self.objects.push(document);
                }
            }
        }
        Ok(())
    }

    /// Takes out the one workload, or else the one Pod. Any other pods and nodes are passed over,
    /// as a chart's test pod should be. `place` is where the files are named.
    pub fn take_only_workload(&mut self, place: &Place) -> Result<Document> {
        let is_of = |document: &Document, kind| kinds::of_manifest(&document.value) == Some(kind);
        let mut candidates = std::mem::take(&mut self.workloads);
        let has_workload = !candidates.is_empty();
        for document in std::mem::take(&mut self.objects) {
            if is_of(&document, &kinds::POD) && !has_workload {
                candidates.push(document);
            } else if is_of(&document, &kinds::POD) || is_of(&document, &kinds::NODE) {
                *self.idle.entry(key_of(&document.value).kind).or_default() += 1;
            } else {
                self.objects.push(document);
            }
        }
        match &candidates[..] {
            [] => Err(place.error(
                "this holds no pod; use a Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job \
                 or CronJob",
            )),
            [_] => Ok(candidates.remove(0)),
            [first, second, ..] => Err(second.place.error(format!(
                "the {} comes after the {}, and only one workload is taken here; give it a file \
                 of its own, or run them all with a scenario's `create` step",
                key_of(&second.value),
                key_of(&first.value),
            ))),
        }
    }

    /// Counts the objects that play no part in one warning. `place` is where the files are named.
    pub fn warn_of_idle_objects(
        &self,
        place: &Place,
        is_for_real_scheduler: bool,
        warnings: &mut Warnings,
    ) {
        let mut kinds = Vec::new();
        for (kind, count) in &self.idle {
            if !(is_for_real_scheduler && self.read_by_real_schedulers.contains(kind)) {
                kinds.push(format!("{kind} ({count})"));
            }
        }
        if kinds.is_empty() {
            return;
        }
        let message = format!(
            "{place}: these play no part in scheduling: {}",
            kinds.join(", ")
        );
        warnings.raise(WarningCode::ObjectWithoutEffect, message);
    }
}

/// Returns the kind, namespace and name that a namespaced object's manifest states.
pub(super) fn key_of(manifest: &Value) -> ObjectKey {
    let metadata = &manifest["metadata"];
    let namespace = metadata["namespace"]
        .as_str()
        .filter(|name| !name.is_empty());
    ObjectKey::built_in(
        manifest["kind"].as_str().unwrap_or(""),
        namespace.unwrap_or(DEFAULT_NAMESPACE),
        metadata["name"].as_str().unwrap_or(""),
    )
}

/// Moves an object to `namespace` if it states no namespace, or states `from`.
pub(super) fn move_to_namespace(manifest: &mut Value, from: Option<&str>, namespace: &str) {
    let is_cluster_scoped =
        kinds::of_manifest(manifest).is_some_and(|kind| kind.scope == Scope::Cluster);
    let stated = manifest["metadata"]["namespace"]
        .as_str()
        .filter(|name| !name.is_empty());
    if !is_cluster_scoped
        && manifest["metadata"].is_object()
        && (stated.is_none() || stated == from)
    {
        manifest["metadata"]["namespace"] = namespace.into();
    }
}

/// A ReplicaSet or a StatefulSet without pods of its own only gives other pods default spreading.
fn is_workload(kind: &Kind, manifest: &Value) -> bool {
    match kind.name {
        "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            !manifest["spec"]["template"]["spec"].is_null()
        }
        name => name == "CronJob" || WorkloadManifest::KINDS.contains(&name),
    }
}

fn api_group(manifest: &Value) -> &str {
    kinds::group_of(manifest["apiVersion"].as_str().unwrap_or(""))
}

fn is_built_in(manifest: &Value) -> bool {
    kinds::is_built_in_group(api_group(manifest))
}

/// Says what an object would do to pods in a real cluster, if it is known to do anything.
fn unmodelled_effect(manifest: &Value) -> Option<&'static str> {
    let kind = manifest["kind"].as_str().unwrap_or("");
    let spec = &manifest["spec"];
    match kind {
        _ if ADMISSION_KINDS.contains(&kind) => {
            has_rule_for_new_pods(manifest).then_some("may change or refuse pods")
        }
        "VerticalPodAutoscaler" if spec["updatePolicy"]["updateMode"] != "Off" => {
            Some("changes the requests of pods")
        }
        "DeviceTaintRule" => Some("taints devices"),
        "ScaledObject" => Some("sets the replicas of a workload"),
        _ if !is_built_in(manifest) && describes_pods(spec) => {
            Some("makes pods through an operator")
        }
        _ => None,
    }
}

/// Returns whether an admission rule anywhere within `value` covers the creation of pods.
fn has_rule_for_new_pods(value: &Value) -> bool {
    let lists = |list: &Value, wanted: &[&str]| {
        let mut items = list.as_array().into_iter().flatten();
        items.any(|item| item.as_str().is_some_and(|item| wanted.contains(&item)))
    };
    let is_rule = lists(&value["resources"], &["pods", "*", "*/*"])
        && lists(&value["apiGroups"], &["", "*"])
        && lists(&value["operations"], &["CREATE", "*"]);
    is_rule || any_part(value, has_rule_for_new_pods)
}

/// Returns whether a number of pods, their containers or their requests are anywhere in `value`.
fn describes_pods(value: &Value) -> bool {
    let requests = &value["resources"]["requests"];
    value["replicas"].is_u64()
        || value["instances"].is_u64()
        || value["containers"][0]["image"].is_string()
        || !requests["cpu"].is_null()
        || !requests["memory"].is_null()
        || any_part(value, describes_pods)
}

fn any_part(value: &Value, test: fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(test),
        Value::Array(items) => items.iter().any(test),
        _ => false,
    }
}

/// Returns whether a real scheduler's own plugins, or an extender, could read the object.
fn may_matter_to_real_scheduler(manifest: &Value) -> bool {
    let kind = kinds::of_manifest(manifest);
    !is_built_in(manifest)
        || GROUPS_OF_REAL_SCHEDULERS.contains(&api_group(manifest))
        || kind == Some(&kinds::CONFIG_MAP)
        || kind == Some(&kinds::SECRET)
}
