//! Finds mistakes that leave a manifest readable, but not as its writer meant it. They become
//! warnings, whereas what `validation` finds is an error.

use serde_json::Value;

use super::names::{check_resource_name, is_extended_resource, is_huge_pages};
use super::template::{NodeTemplate, PodTemplate};
use crate::base::{WarningCode, Warnings};
use crate::input::{Document, Place, choices, typo_of};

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
        "Service" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            warn_of_misspelt_selector(spec, &spec_place, warnings);
        }
        "PriorityClass" if value["value"].is_null() => {
            warn(warnings, place, "without a `value` its priority is 0");
        }
        "LimitRange" => warn_of_limit_types(spec, &spec_place, warnings),
        _ => {}
    }
}

fn warn_of_misspelt_selector(spec: &Value, place: &Place, warnings: &mut Warnings) {
    for (key, _) in spec.as_object().into_iter().flatten() {
        if let Some(meant) = typo_of(key, ["selector"]) {
            let message = format!("this field is passed over; did you mean `{meant}`?");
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
