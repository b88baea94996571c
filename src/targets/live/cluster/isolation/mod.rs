//! Rewrites a scenario's objects to keep them apart from the cluster's own.
//!
//! The run gets its own namespaces and its own cluster-scoped objects, such as PriorityClasses. Its
//! nodes are tainted against other pods, and its pods select only those nodes and have a priority
//! below that of the cluster's pods.

mod pod_security;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::{Value, json};

use self::pod_security::meet_restricted_pod_security;
use super::ownership::{RUN_LABEL, RunId};
use super::registration;
use crate::base::{Error, ErrorKind, Fingerprint, Result};
use crate::k8s::kinds::{self, Creation, Removal, Scope};
use crate::k8s::merge::{append, items};
use crate::k8s::names::NAMESPACE_NAME;
use crate::k8s::{Body, LabelSelector, Labels, Object};

/// The label by which a run's pods select its nodes. A provisioner such as GKE's makes real
/// machines for a pod that selects a label and tolerates a taint of the same key, so no taint has
/// this key. No kubelet may give its own node a label with this prefix either.
pub(super) const PIN_LABEL: &str = "node-restriction.kubernetes.io/schedbench-run";
const MAX_NAME_LENGTH: usize = 63;
/// A name that is too long ends in a hash of this many hex digits.
const HASH_LENGTH: usize = 8;
/// The run's pods tolerate these taints. A new node has the first until the node controller has
/// looked at it, and a scenario may make a node unready.
const READINESS_TAINTS: [&str; 2] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];
const UNSAFE_KIND: &str = "that kind could affect the cluster's own workloads or storage";

#[derive(Clone, Debug)]
pub(crate) struct Isolation {
    pub(super) run: RunId,
    /// The uid of the namespace that shows other commands that the run is alive, once that exists.
    pub(super) registration_uid: String,
}

impl Isolation {
    pub fn new(run: RunId) -> Self {
        Self {
            run,
            registration_uid: String::new(),
        }
    }

    /// Returns the label selector for everything that the run creates.
    pub fn selector(&self) -> String {
        self.run.selector()
    }

    /// Returns the run's own name for one of the scenario's namespaces or classes.
    pub fn name(&self, original: &str) -> String {
        let name = format!("schedbench-{}-{original}", self.run);
        if name.len() > MAX_NAME_LENGTH
            && let Some(start) = name.get(..MAX_NAME_LENGTH - HASH_LENGTH)
        {
            let hash = Fingerprint::of(&original).low_bits() as u32;
            return format!("{start}{hash:0HASH_LENGTH$x}");
        }
        name
    }

    /// Moves an object into the run's namespace and marks it as the run's. Its owner references are
    /// removed, because the garbage collector would delete an object whose owners do not exist.
    pub fn adopt(&self, manifest: &mut Value) {
        json_patch::merge(manifest, &json!({"metadata": {"ownerReferences": null}}));
        if let Some(namespace) = manifest.pointer_mut("/metadata/namespace") {
            self.rename(namespace);
        }
        self.run.mark(manifest);
    }

    fn rename(&self, name: &mut Value) {
        *name = self.name(name.as_str().unwrap_or("")).into();
    }

    /// Turns a node into a fake node of this run: it gets the run's label and taint, and asks the
    /// cluster's controllers and autoscaler to leave it alone.
    pub fn node(&self, manifest: &mut Value) {
        self.adopt(manifest);
        untie_from_machine(manifest);
        let labels = json!({
            PIN_LABEL: self.run,
            "node.kubernetes.io/exclude-disruption": "true",
            "node.kubernetes.io/exclude-from-external-load-balancers": "true",
        });
        let annotations = json!({
            "kwok.x-k8s.io/node": "fake",
            "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
        });
        json_patch::merge(
            manifest,
            &json!({"metadata": {"labels": labels, "annotations": annotations}}),
        );
        append(
            &mut manifest["spec"]["taints"],
            json!({"key": RUN_LABEL, "value": self.run, "effect": "NoSchedule"}),
        );
        let conditions = &mut manifest["status"]["conditions"];
        let ready = items(Some(conditions)).find(|condition| condition["type"] == "Ready");
        match ready {
            // A node from a snapshot may have the reason `NodeStatusUnknown`, which the `Guard` of
            // the fake nodes would take as a sign that the run's own heartbeats were missed.
            Some(ready) => json_patch::merge(ready, &json!({"reason": null})),
            None => append(conditions, json!({"type": "Ready", "status": "True"})),
        }
    }

    /// Confines an admitted pod to the run's namespaces and nodes, and lowers its priority. The
    /// caller must create the class that [`Self::priority_class`] then gives for it.
    pub fn pod(&self, manifest: &mut Value) -> Result<()> {
        self.adopt(manifest);
        let priority = manifest["spec"]["priority"].as_i64().unwrap_or(0);
        manifest["spec"]["priority"] = lowered_priority(priority)?.into();
        let class = self.priority_class(manifest)["metadata"]["name"].take();
        let pinned = json!({
            "nodeSelector": {PIN_LABEL: self.run},
            "priorityClassName": class,
            "serviceAccountName": null,
            "serviceAccount": null,
        });
        let spec = &mut manifest["spec"];
        json_patch::merge(spec, &pinned);
        if let Some(class) = spec.get_mut("runtimeClassName") {
            self.rename(class);
        }
        for key in READINESS_TAINTS.into_iter().chain([RUN_LABEL]) {
            append(
                &mut spec["tolerations"],
                json!({"key": key, "operator": "Exists", "effect": "NoSchedule"}),
            );
        }
        if let Some(affinity) = spec.get_mut("affinity") {
            self.rename_namespaces(affinity);
        }
        meet_restricted_pod_security(spec);
        Ok(())
    }

    /// Returns the PriorityClass for an isolated pod. A stock API server takes a pod's priority
    /// only from a class.
    pub fn priority_class(&self, pod: &Value) -> Value {
        let value = pod["spec"]["priority"].as_i64().unwrap_or(0);
        let policy = &pod["spec"]["preemptionPolicy"];
        let suffix = if policy == "Never" { "-never" } else { "" };
        let name = self.name(&format!("priority{value}{suffix}"));
        let mut class = json!({
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
            "preemptionPolicy": policy,
        });
        self.run.mark(&mut class);
        class
    }

    /// Returns the `default` ServiceAccount for one of the scenario's namespaces.
    pub fn service_account(&self, namespace: &str) -> Value {
        let metadata = json!({"name": "default", "namespace": namespace});
        let mut account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        self.adopt(&mut account);
        account
    }

    /// Makes every pod affinity term within `value` refer to the run's namespaces only.
    fn rename_namespaces(&self, value: &mut Value) {
        match value {
            Value::Object(term) if term.contains_key("topologyKey") => {
                for name in items(term.get_mut("namespaces")) {
                    self.rename(name);
                }
                if let Some(selector) = term.get_mut("namespaceSelector")
                    && selector.is_object()
                {
                    self.confine_namespace_selector(selector);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.rename_namespaces(field);
                }
            }
            Value::Array(list) => {
                for item in list {
                    self.rename_namespaces(item);
                }
            }
            _ => {}
        }
    }

    /// Makes a namespace selector require the run's label, and renames the namespaces that it
    /// selects by name.
    fn confine_namespace_selector(&self, selector: &mut Value) {
        for expression in items(selector.get_mut("matchExpressions")) {
            if expression["key"] == NAMESPACE_NAME {
                for name in items(expression.get_mut("values")) {
                    self.rename(name);
                }
            }
        }
        json_patch::merge(selector, &json!({"matchLabels": {RUN_LABEL: self.run}}));
        if let Some(name) = selector["matchLabels"].get_mut(NAMESPACE_NAME) {
            self.rename(name);
        }
    }

    /// Rewrites an object that is neither a pod nor a node, as its kind's [`Creation`] rule says.
    /// Returns `None` if nothing is to be created.
    pub fn object(&self, object: &Object, mut manifest: Value) -> Result<Option<Value>> {
        let Some(kind) = object.kind else {
            return Err(refusal(object, UNSAFE_KIND));
        };
        match kind.creation {
            Creation::Refused => return Err(refusal(object, UNSAFE_KIND)),
            Creation::Skipped => return Ok(None),
            Creation::Isolated => {
                if kind.scope == Scope::Cluster {
                    self.rename(&mut manifest["metadata"]["name"]);
                }
            }
            Creation::AsHeadlessService => manifest = headless_service(object)?,
        }
        self.adopt(&mut manifest);
        // A finalizer that nothing removes would keep the run's namespace for ever.
        json_patch::merge(&mut manifest, &json!({"metadata": {"finalizers": null}}));
        if kind.scope == Scope::Cluster && matches!(kind.removal, Removal::ListedIfAllowed { .. }) {
            // With the run's namespace as its owner, the garbage collector removes the object even
            // if the user may not list its kind.
            let name = registration::namespace(&self.run);
            let owner = json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "name": name,
                "uid": self.registration_uid,
            });
            manifest["metadata"]["ownerReferences"] = json!([owner]);
        }
        Ok(Some(manifest))
    }
}

/// Removes what would tie a fake node to a real machine or its addresses, which an autoscaler, a
/// network plugin or the volume controller might then act on.
fn untie_from_machine(node: &mut Value) {
    let ties = [
        "/spec/providerID",
        "/spec/podCIDR",
        "/spec/podCIDRs",
        "/status/addresses",
    ];
    let is_from_real_machine = ties.iter().any(|tie| node.pointer(tie).is_some());
    // Network plugins and cloud controllers keep addresses and ids in a real node's annotations.
    if let Some(Value::Object(annotations)) = node["metadata"].get_mut("annotations")
        && is_from_real_machine
    {
        annotations.retain(|key, _| key.starts_with("schedbench/"));
    }
    let spec = json!({"providerID": null, "podCIDR": null, "podCIDRs": null});
    json_patch::merge(node, &json!({"spec": spec, "status": {"addresses": null}}));
}

/// Moves every priority below -10 and keeps their order. The run's pods then cannot preempt the
/// cluster's own or get ahead of them in the scheduler's queue, and the Cluster Autoscaler adds no
/// machine for them.
fn lowered_priority(priority: i64) -> Result<i64> {
    const HIGHEST_OF_USERS: i64 = 1_000_000_000;
    const LOWEST_OF_SYSTEM: i64 = 2_000_000_000;
    const HIGHEST_OF_SYSTEM: i64 = 2_000_001_000;
    /// The Cluster Autoscaler ignores pods with a priority below -10.
    const HIGHEST_LOWERED: i64 = -11;
    /// This leaves room above the users' priorities for those of the system classes.
    const USER_SHIFT: i64 = HIGHEST_OF_USERS + 2000;
    const LOWEST: i64 = i32::MIN as i64 + USER_SHIFT;
    match priority {
        LOWEST..=HIGHEST_OF_USERS => Ok(priority - USER_SHIFT),
        LOWEST_OF_SYSTEM..=HIGHEST_OF_SYSTEM => Ok(priority - HIGHEST_OF_SYSTEM + HIGHEST_LOWERED),
        _ => Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "--target cluster cannot give a pod the priority {priority}; use one from \
                 {LOWEST} to {HIGHEST_OF_USERS}, or a system class"
            ),
        )),
    }
}

fn refusal(object: &Object, why: &str) -> Error {
    let fix = "use --target kube-scheduler or control-plane";
    Error::new(
        ErrorKind::Unsupported,
        format!(
            "--target cluster does not create {}: {why}; {fix}",
            object.key
        ),
    )
}

/// Returns a Service that has only the object's selector, which is all that scheduling reads. Other
/// fields could allocate addresses or a load balancer.
fn headless_service(object: &Object) -> Result<Value> {
    let name = if object.is(&kinds::SERVICE) {
        object.key.name.clone()
    } else {
        let kind = object.key.kind.to_lowercase();
        let hash = Fingerprint::of(&object.key).low_bits();
        format!("{kind}-{hash:08x}")
    };
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": object.key.namespace},
        "spec": {"clusterIP": "None", "selector": selected_labels(object)?},
    }))
}

/// Returns the object's selector in the only form that a Service takes.
fn selected_labels(object: &Object) -> Result<Labels> {
    match &object.body {
        Body::Service(labels) | Body::ReplicationController(labels) => Ok(labels.clone()),
        Body::Workload(None) => Ok(Labels::default()),
        Body::Workload(Some(selector)) => {
            let labels = &object.manifest["spec"]["selector"]["matchLabels"];
            let labels = Labels::deserialize(labels).unwrap_or_default();
            if *selector != LabelSelector::of(labels.clone()) {
                return Err(refusal(object, "its selector has `matchExpressions`"));
            }
            Ok(labels)
        }
        _ => Err(refusal(object, "it has no selector")),
    }
}
