//! Reads and checks the fields of a Deployment or another workload, other than its pod template.

use serde_json::{Value, json};

use super::owner::ControllerKind;
use crate::base::Result;
use crate::input::{Decoding, Document, Faults, Place, decode, decode_with};
use crate::k8s::api::{
    ApiType, PodSpec, TaintEffect, Toleration, UpdateKind, UpdateStrategy, WorkloadSpec,
};
use crate::k8s::merge::append;
use crate::k8s::names::{CORDON_TAINT, NOT_READY_TAINT, UNREACHABLE_TAINT};
use crate::k8s::{LabelSelector, Manifest, PodTemplate, PodsOrPercent};

/// The fields of a Job that decide when it ends, and that are not modelled.
const UNMODELLED_JOB_FIELDS: [&str; 3] = ["backoffLimitPerIndex", "successPolicy", "managedBy"];

/// The taints that a DaemonSet's controller lets its pods tolerate.
const DAEMON_TOLERATIONS: [(&str, TaintEffect); 6] = [
    (NOT_READY_TAINT, TaintEffect::NoExecute),
    (UNREACHABLE_TAINT, TaintEffect::NoExecute),
    ("node.kubernetes.io/disk-pressure", TaintEffect::NoSchedule),
    (
        "node.kubernetes.io/memory-pressure",
        TaintEffect::NoSchedule,
    ),
    ("node.kubernetes.io/pid-pressure", TaintEffect::NoSchedule),
    (CORDON_TAINT, TaintEffect::NoSchedule),
];
/// A DaemonSet's pod on the host's network tolerates this taint too.
const NETWORK_TOLERATION: (&str, TaintEffect) = (
    "node.kubernetes.io/network-unavailable",
    TaintEffect::NoSchedule,
);

#[derive(Clone)]
pub(super) struct WorkloadManifest {
    /// The API kind. A CronJob stands for one of its Jobs.
    pub kind: &'static str,
    pub name: String,
    pub spec: WorkloadSpec,
    pub selector: LabelSelector,
    /// A StatefulSet's `volumeClaimTemplates`, each as the manifest of a PersistentVolumeClaim.
    pub claim_templates: Vec<Document>,
}

impl WorkloadManifest {
    /// The kinds whose `spec` holds a pod template.
    pub const KINDS: [&str; 6] = [
        "Deployment",
        "ReplicaSet",
        "ReplicationController",
        "StatefulSet",
        "DaemonSet",
        "Job",
    ];

    /// Reads the `spec` of a workload, whose pod template has been decoded as `pod`.
    pub fn read(
        kind: &'static str,
        name: &str,
        spec: &Document,
        pod: &PodTemplate,
        decoding: Decoding,
    ) -> Result<Self> {
        let kind = if kind == "CronJob" { "Job" } else { kind };
        check_field_names(kind, spec)?;
        let Document { value, place } = spec;
        let labels = &pod.pod.metadata.labels;
        // A ReplicationController's selector is a plain map of labels, not a label selector.
        let selector = if value["selector"].is_object() && kind != "ReplicationController" {
            decode(&value["selector"], &place.key("selector"))?
        } else {
            LabelSelector::of(labels.clone())
        };
        if kind != "Job" && !selector.matches(labels) {
            let problem = "it does not match the template's labels; make them agree";
            return Err(place.key("selector").error(problem));
        }
        let workload = Self {
            kind,
            name: name.to_owned(),
            spec: decode_with(value, place, decoding)?.value,
            selector,
            claim_templates: claim_templates(spec)?,
        };
        workload.check_strategy(place)?;
        Ok(workload)
    }

    pub fn controller(&self) -> ControllerKind {
        ControllerKind::of(self.kind)
    }

    /// Returns how the workload replaces its pods when its template changes.
    pub fn strategy(&self) -> UpdateStrategy {
        match self.kind {
            "Deployment" => self.spec.strategy.clone(),
            "DaemonSet" => self.spec.update_strategy.clone(),
            "StatefulSet" => {
                let mut strategy = self.spec.update_strategy.clone();
                // An API server drops this field, unless a feature gate is turned on.
                strategy.rolling_update.max_unavailable = None;
                strategy
            }
            _ => UpdateStrategy {
                r#type: UpdateKind::OnDelete,
                ..UpdateStrategy::default()
            },
        }
    }

    /// Returns how many pods a new workload of this manifest has, or for a Job must complete.
    pub fn initial_replicas(&self) -> u32 {
        let spec = &self.spec;
        match self.controller() {
            ControllerKind::Job => spec.completions.or(spec.parallelism).unwrap_or(1),
            ControllerKind::DaemonSet => 0,
            ControllerKind::ReplicaSet | ControllerKind::StatefulSet => spec.replicas.unwrap_or(1),
        }
    }

    /// Adds what the controller gives each of its pods to `manifest`, which is that of `pod`.
    pub fn add_controller_fields(&self, manifest: &mut Value, pod: &PodTemplate) {
        match self.controller() {
            ControllerKind::DaemonSet => add_daemon_tolerations(manifest, &pod.pod.spec),
            ControllerKind::Job if !self.name.is_empty() => {
                let labels =
                    json!({"job-name": self.name, "batch.kubernetes.io/job-name": self.name});
                json_patch::merge(manifest, &json!({"metadata": {"labels": labels}}));
            }
            _ => {}
        }
    }

    fn check_strategy(&self, spec: &Place) -> Result<()> {
        let (field, refused, other) = match self.kind {
            "Deployment" => ("strategy", UpdateKind::OnDelete, "Recreate"),
            "StatefulSet" | "DaemonSet" => ("updateStrategy", UpdateKind::Recreate, "OnDelete"),
            _ => return Ok(()),
        };
        let strategy = self.strategy();
        if strategy.r#type == refused {
            let problem = format!("a {} takes RollingUpdate or {other}", self.kind);
            return Err(spec.key(field).key("type").error(problem));
        }
        let is_zero = |limit: Option<PodsOrPercent>| limit.is_some_and(PodsOrPercent::is_zero);
        let limits = strategy.rolling_update;
        let has_no_surge =
            is_zero(limits.max_surge) || (self.kind == "DaemonSet" && limits.max_surge.is_none());
        if strategy.r#type == UpdateKind::RollingUpdate
            && has_no_surge
            && is_zero(limits.max_unavailable)
        {
            let problem = "maxSurge and maxUnavailable are both 0; raise one";
            return Err(spec.key(field).key("rollingUpdate").error(problem));
        }
        Ok(())
    }
}

/// Adds the tolerations of a DaemonSet's pod to `manifest`, whose spec is decoded as `spec`.
pub(super) fn add_daemon_tolerations(manifest: &mut Value, spec: &PodSpec) {
    let on_host_network = spec.host_network.then_some(NETWORK_TOLERATION);
    let mut tolerations = spec.tolerations.clone();
    for (key, effect) in DAEMON_TOLERATIONS.into_iter().chain(on_host_network) {
        // The controller's toleration has no time limit, and takes the place of one that has.
        tolerations.retain(|own| own.key != key || own.effect != effect);
        tolerations.push(Toleration::of(key, effect));
    }
    manifest["spec"]["tolerations"] = Value::Null;
    for toleration in tolerations {
        append(&mut manifest["spec"]["tolerations"], json!(toleration));
    }
}

/// Refuses the fields that belong to another kind of workload, or to the pod template.
fn check_field_names(kind: &str, spec: &Document) -> Result<()> {
    let mut faults = Faults::default();
    for (field, value) in spec.value.as_object().into_iter().flatten() {
        if value.is_null() {
            continue;
        }
        let place = spec.place.key(field.clone());
        if kind == "Job" && UNMODELLED_JOB_FIELDS.contains(&field.as_str()) {
            faults.push(place.unsupported("this is not modelled; remove it"));
        } else if PodSpec::read_fields().contains(&field.as_str()) {
            let problem = "here it has no effect; move it into the `spec` of the `template`";
            faults.add(&place, problem);
        } else if !kind_may_have(kind, field) {
            faults.add(&place, format!("a {kind} has no such field; remove it"));
        }
    }
    faults.finish()
}

fn kind_may_have(kind: &str, field: &str) -> bool {
    match field {
        "replicas" => !matches!(kind, "DaemonSet" | "Job"),
        "strategy" | "paused" => kind == "Deployment",
        "updateStrategy" => matches!(kind, "StatefulSet" | "DaemonSet"),
        "volumeClaimTemplates" | "podManagementPolicy" | "ordinals" => kind == "StatefulSet",
        "parallelism" | "completions" | "suspend" | "backoffLimit" | "activeDeadlineSeconds" => {
            kind == "Job"
        }
        _ => true,
    }
}

fn claim_templates(spec: &Document) -> Result<Vec<Document>> {
    let list_place = spec.place.key("volumeClaimTemplates");
    let listed: Option<Vec<Value>> = decode(&spec.value["volumeClaimTemplates"], &list_place)?;
    let listed = listed.unwrap_or_default();
    let mut templates = Vec::new();
    for (place, claim) in list_place.each(&listed) {
        if claim["metadata"]["name"].as_str().is_none_or(str::is_empty) {
            return Err(place.error("give it a `metadata.name`"));
        }
        let mut value = claim.clone();
        let as_claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": null});
        json_patch::merge(&mut value, &as_claim);
        let document = Document { value, place };
        Manifest::decode(document.clone(), Decoding::Strict)?;
        templates.push(document);
    }
    Ok(templates)
}
