//! The store's rules for pods alone: their initial status, binding, resizing, and which fields an
//! update may change.

use serde_json::{Value, json};

use super::collection_id::PODS;
use super::preconditions::check_preconditions;
use super::{ChangeKind, ObjectKey, Store};
use crate::apiserver::json::{
    format_time, get_or_insert, items, items_mut, now, set, set_default, text,
};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::k8s::api::PodSpec;

/// Adds or replaces the pod's `PodScheduled` condition.
fn set_scheduled_condition(pod: &mut Value, mut condition: Value) {
    set(&mut condition, "type", "PodScheduled");
    set(&mut condition, "lastTransitionTime", format_time(now()));
    let conditions = get_or_insert(get_or_insert(pod, "status"), "conditions");
    let Value::Array(list) = conditions else {
        *conditions = Value::Array(vec![condition]);
        return;
    };
    match list.iter_mut().find(|old| old["type"] == "PodScheduled") {
        Some(old) => *old = condition,
        None => list.push(condition),
    }
}

fn is_gated(pod: &Value) -> bool {
    !items(&pod["spec"]["schedulingGates"]).is_empty()
}

/// Returns the pod's QoS class, from its pod-level resources if it has any requests there, and
/// otherwise from those of its containers.
fn qos_class(spec: &Value) -> &'static str {
    let (containers, init_containers) = if spec["resources"]["requests"].is_object() {
        (std::slice::from_ref(spec), &[][..])
    } else {
        (items(&spec["containers"]), items(&spec["initContainers"]))
    };
    let mut is_best_effort = true;
    let mut is_guaranteed = true;
    for container in containers.iter().chain(init_containers) {
        let resources = &container["resources"];
        for name in ["cpu", "memory"] {
            let amount = |list: &str| resources[list].get(name).filter(|amount| *amount != "0");
            let request = amount("requests");
            let limit = amount("limits");
            is_best_effort &= request.is_none() && limit.is_none();
            is_guaranteed &= limit.is_some() && request == limit;
        }
    }
    if is_best_effort {
        "BestEffort"
    } else if is_guaranteed {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

/// Gives a new pod its QoS class and, if it has scheduling gates, the condition that says so.
pub(super) fn set_initial_status(pod: &mut Value) {
    let class = qos_class(&pod["spec"]);
    set_default(get_or_insert(pod, "status"), "qosClass", class);
    if is_gated(pod) {
        let message = "Scheduling is blocked due to non-empty scheduling gates";
        let condition = json!({"status": "False", "reason": "SchedulingGated", "message": message});
        set_scheduled_condition(pod, condition);
    }
}

/// Returns the `old` pod with the container resources of `new`, as the `resize` subresource does.
pub(super) fn resized(old: &Value, new: &Value) -> Value {
    let mut pod = old.clone();
    for list in ["containers", "initContainers"] {
        for container in items_mut(get_or_insert(&mut pod, "spec"), list) {
            let new_containers = items(&new["spec"][list]);
            let same_name = |other: &&Value| other["name"] == container["name"];
            if let Some(wanted) = new_containers.iter().find(same_name) {
                for field in ["resources", "resizePolicy"] {
                    set(container, field, wanted[field].clone());
                }
            }
        }
    }
    pod
}

/// Refuses an update to a field that scheduling reads, apart from the few that may change. It
/// copies the permitted changes onto the old spec, which must then equal the new one.
pub(super) fn check_spec_change(old: &PodSpec, new: &PodSpec) -> Result<(), &'static str> {
    let mut allowed = old.clone();
    let containers = allowed.containers.iter_mut().zip(&new.containers);
    let init_containers = allowed.init_containers.iter_mut().zip(&new.init_containers);
    for (container, new) in containers.chain(init_containers) {
        container.image.clone_from(&new.image);
    }
    let keeps_tolerations = old
        .tolerations
        .iter()
        .all(|toleration| new.tolerations.contains(toleration));
    if keeps_tolerations {
        allowed.tolerations.clone_from(&new.tolerations);
    }
    let adds_no_gate = new
        .scheduling_gates
        .iter()
        .all(|gate| old.scheduling_gates.contains(gate));
    if adds_no_gate {
        allowed.scheduling_gates.clone_from(&new.scheduling_gates);
    }
    if !old.scheduling_gates.is_empty() {
        allowed.node_selector.clone_from(&new.node_selector);
        allowed
            .affinity
            .node_affinity
            .clone_from(&new.affinity.node_affinity);
    }
    let rule = "spec: an update may only change images, add tolerations, remove scheduling gates, \
                or choose nodes while the pod is gated";
    if allowed == *new { Ok(()) } else { Err(rule) }
}

/// Checks that the pod can be bound. The error has kube-apiserver's wording.
fn check_bindable(pod: &Value, name: &str) -> Result<(), String> {
    let node = text(&pod["spec"]["nodeName"]);
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        Err(format!(
            "pod {name} is being deleted, cannot be assigned to a host"
        ))
    } else if !node.is_empty() {
        Err(format!("pod {name} is already assigned to node {node:?}"))
    } else if is_gated(pod) {
        Err(format!("pod {name} has non-empty .spec.schedulingGates"))
    } else {
        Ok(())
    }
}

impl Store {
    /// Assigns the pod to the node that a Binding names. The pod keeps its `nominatedNodeName`, as
    /// it does in Kubernetes 1.32 to 1.34 with their default feature gates.
    pub fn bind(&mut self, key: &ObjectKey, binding: &Value) -> ApiResult<()> {
        let resource = self.resource(PODS);
        let name = &key.name;
        let node = text(&binding["target"]["name"]);
        if node.is_empty() || !matches!(text(&binding["target"]["kind"]), "" | "Node") {
            return Err(Refusal::invalid(
                resource,
                name,
                "target: a binding must name a node",
            ));
        }
        let mut pod = self.get(PODS, key)?.value();
        check_preconditions(resource, &pod, &binding["metadata"])?;
        check_bindable(&pod, name).map_err(|why| Refusal::conflict(resource, name, why))?;
        if let Some(annotations) = binding["metadata"]["annotations"].as_object() {
            for (key, value) in annotations {
                let pod_annotations =
                    get_or_insert(get_or_insert(&mut pod, "metadata"), "annotations");
                set(pod_annotations, key, text(value));
            }
        }
        set(get_or_insert(&mut pod, "spec"), "nodeName", node);
        set_scheduled_condition(&mut pod, json!({"status": "True"}));
        self.commit(PODS, pod, ChangeKind::Stored);
        Ok(())
    }
}
