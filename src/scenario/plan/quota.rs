//! A ResourceQuota that a step has applied, and how much of it a pod would use.

use serde_json::Value;

use super::not_modelled::not_modelled;
use crate::base::{Error, Result};
use crate::input::Place;
use crate::k8s::api::{QuotaSpec, RequestRules, ScopeRequirement, container_totals, pod_requests};
use crate::k8s::{Body, Object, ObjectKey, PodInstance, Quantity};

const ONE: Quantity = Quantity::from_units(1);

#[derive(Clone)]
pub(crate) struct Quota {
    pub key: ObjectKey,
    pub spec: QuotaSpec,
    pub place: Place,
}

impl Quota {
    /// Returns whether the quota counts this pod.
    pub fn covers(&self, pod: &PodInstance) -> bool {
        let as_requirement = |scope: &String| ScopeRequirement {
            scope_name: scope.clone(),
            operator: "Exists".to_owned(),
            values: Vec::new(),
        };
        let plain = self.spec.scopes.iter().map(as_requirement);
        let mut scopes = plain.chain(self.spec.scope_selector.match_expressions.iter().cloned());
        pod.namespace() == self.key.namespace && scopes.all(|scope| is_in_scope(pod, &scope))
    }

    /// Returns how much a pod uses of one of the quota's items, such as `requests.cpu`.
    pub fn use_by_pod(item: &str, pod: &PodInstance) -> Quantity {
        if matches!(item, "pods" | "count/pods") {
            return ONE;
        }
        let spec = &pod.template.pod;
        let amount = if let Some(resource) = item.strip_prefix("limits.") {
            let limits =
                container_totals(spec, |container, _| (&container.resources.limits).into());
            spec.spec
                .resources
                .limits
                .get(resource)
                .copied()
                .or(limits.get(resource))
        } else {
            let resource = item.strip_prefix("requests.").unwrap_or(item);
            pod_requests(spec, &pod.overrides(), RequestRules::AS_ALLOCATED).get(resource)
        };
        amount.unwrap_or(Quantity::ZERO)
    }

    /// Returns how much an object uses of one of the quota's items. Only claims use any.
    pub fn use_by_object(item: &str, object: &Object) -> Quantity {
        let Body::Claim(claim) = &object.body else {
            return Quantity::ZERO;
        };
        let item_of_class = item
            .strip_prefix(claim.class())
            .and_then(|rest| rest.strip_prefix(".storageclass.storage.k8s.io/"));
        match item_of_class.unwrap_or(item) {
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => ONE,
            "requests.storage" => claim.size().unwrap_or(Quantity::ZERO),
            _ => Quantity::ZERO,
        }
    }

    /// Returns whether a quota on this item refuses the pod for leaving its amount open. Every
    /// container must state its CPU and memory if a quota limits them.
    pub fn is_left_open(item: &str, pod: &PodInstance) -> bool {
        let spec = &pod.template.pod.spec;
        let (is_limit, resource) = match item.strip_prefix("limits.") {
            Some(resource) => (true, resource),
            None => (false, item.strip_prefix("requests.").unwrap_or(item)),
        };
        let has_pod_level_resources = spec.resources != Default::default();
        matches!(resource, "cpu" | "memory")
            && !has_pod_level_resources
            && spec.all_containers().any(|container| {
                let resources = &container.resources;
                let stated = if is_limit {
                    &resources.limits
                } else {
                    &resources.requests
                };
                !stated.contains_key(resource)
            })
    }

    /// Fails if the quota limits resource claims or their devices, which no run counts.
    pub fn refuse_limits_on_devices(&self) -> Result<()> {
        let mut items = self.spec.hard.keys();
        let is_on_devices = |item: &&String| {
            item.ends_with(".resource.k8s.io/devices")
                || *item == "count/resourceclaims.resource.k8s.io"
        };
        match items.find(is_on_devices) {
            Some(item) => Err(not_modelled(
                &self.key,
                &self.place,
                &format!("limits `{item}`"),
            )),
            None => Ok(()),
        }
    }

    /// Returns the error for a quota that would refuse an object. `what` names it and says why.
    pub fn refusal(&self, what: &str) -> Error {
        not_modelled(&self.key, &self.place, &format!("would refuse {what}"))
    }
}

fn is_in_scope(pod: &PodInstance, scope: &ScopeRequirement) -> bool {
    let spec = &pod.template.pod.spec;
    let is_best_effort = || {
        ["cpu", "memory"]
            .iter()
            .all(|item| Quota::use_by_pod(item, pod) == Quantity::ZERO)
    };
    let has_deadline = !pod.template.manifest.spec()["activeDeadlineSeconds"].is_null();
    let class = &spec.priority_class_name;
    match (scope.scope_name.as_str(), scope.operator.as_str()) {
        ("BestEffort", _) => is_best_effort(),
        ("NotBestEffort", _) => !is_best_effort(),
        ("Terminating", _) => has_deadline,
        ("NotTerminating", _) => !has_deadline,
        ("PriorityClass", "In") => scope.values.contains(class),
        ("PriorityClass", "NotIn") => !scope.values.contains(class),
        ("PriorityClass", "Exists") => !class.is_empty(),
        ("PriorityClass", _) => class.is_empty(),
        ("CrossNamespacePodAffinity", _) => {
            names_namespaces(&pod.template.manifest.spec()["affinity"])
        }
        // Counting a pod too many can only refuse a run, and cannot falsify one.
        _ => true,
    }
}

/// Returns whether an affinity term anywhere within `value` reaches into other namespaces.
fn names_namespaces(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(names_namespaces),
        Value::Object(fields) => {
            value["namespaces"][0].is_string()
                || value["namespaceSelector"].is_object()
                || fields.values().any(names_namespaces)
        }
        _ => false,
    }
}
