//! Finds mistakes that leave a manifest readable, but not as its writer meant it. They become
//! warnings, whereas what `validation` finds is an error.

use serde_json::Value;

use super::names::{check_resource_name, is_extended_resource, is_huge_pages};
use super::template::{NodeTemplate, PodTemplate};
use crate::base::{WarningCode, Warnings};
use crate::input::{Document, Place, choices, typo_of};

/// Fields of a pod's spec that no workload's own spec has.
const POD_FIELDS: [&str; 14] = [
    "affinity",
    "containers",
    "initContainers",
    "nodeName",
    "nodeSelector",
    "priority",
    "priorityClassName",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
];
/// Fields of a spec that schedbench reads, and that would be silently ignored if misspelt.
const READ_SPEC_FIELDS: [&str; 3] = ["selector", "replicas", "parallelism"];
const RESTART_POLICIES: [&str; 3] = ["Always", "Never", "OnFailure"];
const LIMIT_TYPES: [&str; 3] = ["Container", "Pod", "PersistentVolumeClaim"];

fn warn(warnings: &mut Warnings, place: &Place, message: impl std::fmt::Display) {
    warnings.raise(WarningCode::DoubtfulField, format!("{place}: {message}"));
}

/// Warns of mistakes that decoding cannot notice, mostly because it reads the kind's `spec` only in
/// part.
pub(crate) fn warn_of_object(document: &Document, warnings: &mut Warnings) {
    let Document { value, place } = document;
    let spec = &value["spec"];
    let spec_place = place.key("spec");
    match value["kind"].as_str().unwrap_or("") {
        "Service" | "PodDisruptionBudget" => warn_of_misspelt_fields(spec, &spec_place, warnings),
        "Deployment"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet"
        | "DaemonSet"
        | "Job" => {
            warn_of_workload(spec, &spec_place, warnings);
        }
        "CronJob" => {
            warn_of_workload(spec, &spec_place, warnings);
            let job_place = spec_place.key("jobTemplate").key("spec");
            warn_of_workload(&spec["jobTemplate"]["spec"], &job_place, warnings);
        }
        "PriorityClass" if value["value"].is_null() => {
            warn(warnings, place, "without a `value` its priority is 0");
        }
        "LimitRange" => warn_of_limit_types(spec, &spec_place, warnings),
        _ => {}
    }
}

fn keys(object: &Value) -> impl Iterator<Item = &String> {
    object
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
}

fn warn_of_misspelt_fields(spec: &Value, place: &Place, warnings: &mut Warnings) {
    for key in keys(spec) {
        if let Some(meant) = typo_of(key, READ_SPEC_FIELDS) {
            let message = format!("this field is passed over; did you mean `{meant}`?");
            warn(warnings, &place.key(key.clone()), message);
        }
    }
}

fn warn_of_workload(spec: &Value, place: &Place, warnings: &mut Warnings) {
    warn_of_misspelt_fields(spec, place, warnings);
    for key in keys(spec) {
        if POD_FIELDS.contains(&key.as_str()) {
            let message = "here it has no effect; move it into the `spec` of the `template`";
            warn(warnings, &place.key(key.clone()), message);
        }
    }
}

fn warn_of_limit_types(spec: &Value, place: &Place, warnings: &mut Warnings) {
    let Some(limits) = spec["limits"].as_array() else {
        return;
    };
    for (limit_place, limit) in place.key("limits").each(limits) {
        let limit_type = limit["type"].as_str().unwrap_or("");
        // Kubernetes accepts any type that has a domain.
        if !LIMIT_TYPES.contains(&limit_type) && !limit_type.contains('/') {
            let fix = choices(limit_type, LIMIT_TYPES);
            let message = format!("the type `{limit_type}` applies to nothing; {fix}");
            warn(warnings, &limit_place, message);
        }
    }
}

/// Returns a message for each misspelt restart policy of an init container, and for each request
/// that must equal its limit but does not.
pub(crate) fn lint_pod(template: &PodTemplate) -> impl Iterator<Item = String> {
    let spec = &template.pod.spec;
    let mut messages = Vec::new();
    for container in &spec.init_containers {
        let policy = container.restart_policy.as_str();
        if !policy.is_empty() && !RESTART_POLICIES.contains(&policy) {
            messages.push(format!(
                "`restartPolicy: {policy}` does not make an init container a sidecar; write \
                 `Always`"
            ));
        }
    }
    for container in spec.containers.iter().chain(&spec.init_containers) {
        for (name, request) in &container.resources.requests {
            if let Some(limit) = container.resources.limits.get(name)
                && limit != request
                && (is_extended_resource(name) || is_huge_pages(name))
            {
                messages.push(format!(
                    "{name} is requested as {request} and limited to {limit}; Kubernetes wants \
                     them equal"
                ));
            }
        }
    }
    messages.into_iter()
}

/// Returns a message for each resource of a node that no pod could request.
pub(crate) fn lint_node(template: &NodeTemplate) -> impl Iterator<Item = String> {
    let names = template.node.allocatable().keys();
    names
        .filter(|name| *name != "pods")
        .filter_map(|name| check_resource_name(name).err())
        .map(|problem| format!("it has an {problem}"))
}
