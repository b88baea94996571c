//! The defaults that the API server fills into a new pod's spec. `admission` applies them in order,
//! and supplies what comes from other objects.

use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{self, TaintEffect, container_totals};
use super::labels::Labels;
use super::merge::append;
use super::names::{NOT_READY_TAINT, UNREACHABLE_TAINT, is_huge_pages};
use super::quantity::ResourceList;
use super::selector::{Operator, Requirement};
use super::template::PodTemplate;

/// The taints that every pod tolerates for [`DEFAULT_TOLERATION_SECONDS`].
const NODE_PROBLEM_TAINTS: [&str; 2] = [NOT_READY_TAINT, UNREACHABLE_TAINT];
const DEFAULT_TOLERATION_SECONDS: u64 = 300;

/// A pod whose defaults are being filled in.
pub(super) struct Draft {
    /// The typed pod. It is kept up to date only in the containers' resources, from which later
    /// defaults are computed.
    pub pod: api::Pod,
    /// The `spec` of the manifest, which gets every change.
    pub spec: Value,
}

impl Draft {
    /// Starts a draft in which the pod's resources and host ports have their defaults.
    pub fn with_defaults(template: &PodTemplate, container_defaults: &api::Resources) -> Self {
        let mut draft = Self {
            pod: template.pod.clone(),
            spec: template.manifest.spec().clone(),
        };
        draft.default_container_requests();
        draft.default_pod_resources();
        // The API server has filled in its own defaults by the time that it applies LimitRanges.
        draft.apply_limit_ranges(container_defaults);
        draft.default_host_ports();
        draft
    }

    /// Applies a merge patch to the spec.
    pub fn patch(&mut self, patch: &Value) {
        json_patch::merge(&mut self.spec, patch);
    }

    /// Calls `change` with the typed and the JSON form of each container and init container.
    fn change_containers(&mut self, mut change: impl FnMut(&mut api::Container, &mut Value)) {
        let spec = Arc::make_mut(&mut self.pod.spec);
        for (typed, pointer) in [
            (&mut spec.containers, "/containers"),
            (&mut spec.init_containers, "/initContainers"),
        ] {
            for (container, value) in typed.iter_mut().zip(items_at(&mut self.spec, pointer)) {
                change(container, value);
            }
        }
    }

    /// A container's missing request defaults to its own limit.
    fn default_container_requests(&mut self) {
        self.change_containers(|container, _| {
            let resources = &mut container.resources;
            add_missing(&mut resources.requests, &resources.limits);
        });
    }

    /// Fills in what containers still lack from `defaults`, which are those of the namespace's
    /// LimitRanges, and writes the containers' resources into the manifest.
    fn apply_limit_ranges(&mut self, defaults: &api::Resources) {
        self.change_containers(|container, value| {
            let resources = &mut container.resources;
            add_missing(&mut resources.limits, &defaults.limits);
            add_missing(&mut resources.requests, &defaults.requests);
            write_resources(value, resources);
        });
    }

    /// Completes the pod-level `spec.resources`, if the pod has any, from its containers' totals.
    fn default_pod_resources(&mut self) {
        let mut resources = self.pod.spec.resources.clone();
        if resources == api::Resources::default() {
            return;
        }
        let limits = container_totals(&self.pod, |container, _| {
            (&container.resources.limits).into()
        });
        for (name, amount) in limits.iter() {
            if is_huge_pages(name) && !resources.requests.contains_key(name) {
                resources.limits.entry(name.to_owned()).or_insert(amount);
            }
        }
        if !resources.limits.is_empty() {
            let requests = container_totals(&self.pod, |container, _| {
                (&container.resources.requests).into()
            });
            for (name, amount) in requests.iter() {
                if matches!(name, "cpu" | "memory") {
                    resources.requests.entry(name.to_owned()).or_insert(amount);
                }
            }
            add_missing(&mut resources.requests, &resources.limits);
        }
        write_resources(&mut self.spec, &resources);
    }

    /// On the host's network, a container's port is also a port of the host.
    fn default_host_ports(&mut self) {
        if !self.pod.spec.host_network {
            return;
        }
        self.change_containers(|container, value| {
            for (port, value) in container.ports.iter().zip(items_at(value, "/ports")) {
                if port.host_port == 0 {
                    value["hostPort"] = port.container_port.into();
                }
            }
        });
    }

    /// Adds the tolerations of the admission plugin DefaultTolerationSeconds.
    pub fn tolerate_node_problems(&mut self) {
        for key in NODE_PROBLEM_TAINTS {
            let is_covered = self.pod.spec.tolerations.iter().any(|toleration| {
                (toleration.key == key || toleration.key.is_empty())
                    && matches!(toleration.effect, TaintEffect::NoExecute | TaintEffect::Any)
            });
            if !is_covered {
                let toleration = json!({
                    "key": key,
                    "operator": "Exists",
                    "effect": "NoExecute",
                    "tolerationSeconds": DEFAULT_TOLERATION_SECONDS,
                });
                append(&mut self.spec["tolerations"], toleration);
            }
        }
    }
}

/// Copies the amounts of the resources that `list` does not have yet.
pub(super) fn add_missing(list: &mut ResourceList, from: &ResourceList) {
    for (name, amount) in from {
        list.entry(name.clone()).or_insert(*amount);
    }
}

/// Returns the items of the list at a JSON pointer, or none if there is no list.
fn items_at<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Sets the `resources` of a container or of a pod's spec.
fn write_resources(owner: &mut Value, resources: &api::Resources) {
    for (field, list) in [
        ("requests", &resources.requests),
        ("limits", &resources.limits),
    ] {
        if !list.is_empty() {
            json_patch::merge(owner, &json!({"resources": {field: list}}));
        }
    }
}

/// Merges the `matchLabelKeys` and `mismatchLabelKeys` of every affinity term and spread
/// constraint into its selector.
/// `labels` are those of the pod that `spec` belongs to.
pub(super) fn merge_label_keys(spec: &mut Value, labels: &Labels) {
    for kind in ["podAffinity", "podAntiAffinity"] {
        let pointer =
            |strength| format!("/affinity/{kind}/{strength}DuringSchedulingIgnoredDuringExecution");
        for term in items_at(spec, &pointer("required")) {
            merge_label_keys_of_term(term, labels);
        }
        for weighted in items_at(spec, &pointer("preferred")) {
            if let Some(term) = weighted.get_mut("podAffinityTerm") {
                merge_label_keys_of_term(term, labels);
            }
        }
    }
    for constraint in items_at(spec, "/topologySpreadConstraints") {
        merge_label_keys_of_term(constraint, labels);
    }
}

/// Whether any affinity term or spread constraint reads the pod's own labels.
pub(super) fn has_label_keys(spec: &api::PodSpec) -> bool {
    let reads_labels = |term: &api::PodAffinityTerm| {
        !term.match_label_keys.is_empty() || !term.mismatch_label_keys.is_empty()
    };
    for affinity in [
        &spec.affinity.pod_affinity,
        &spec.affinity.pod_anti_affinity,
    ] {
        let preferred = affinity
            .preferred
            .iter()
            .map(|weighted| &weighted.pod_affinity_term);
        if affinity.required.iter().chain(preferred).any(reads_labels) {
            return true;
        }
    }
    let mut constraints = spec.topology_spread_constraints.iter();
    constraints.any(|constraint| !constraint.match_label_keys.is_empty())
}

/// Turns each of a term's `matchLabelKeys` and `mismatchLabelKeys` into a requirement on the value
/// that the pod's own `labels` have for that key.
fn merge_label_keys_of_term(term: &mut Value, labels: &Labels) {
    if !term["labelSelector"].is_object() {
        return;
    }
    for (field, operator) in [
        ("matchLabelKeys", Operator::In),
        ("mismatchLabelKeys", Operator::NotIn),
    ] {
        let keys = term[field].as_array().cloned().unwrap_or_default();
        for key in keys.iter().filter_map(Value::as_str) {
            let Some(value) = labels.get(key) else {
                continue;
            };
            let requirement = Requirement {
                operator,
                ..Requirement::equals(key, value)
            };
            let expressions = &mut term["labelSelector"]["matchExpressions"];
            append(expressions, json!(requirement));
        }
    }
}
