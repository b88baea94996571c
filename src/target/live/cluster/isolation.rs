//! Rewrites a scenario's objects so that they and the cluster's own cannot affect each other.

use serde_json::{Value, json};

use super::RUN_LABEL;
use crate::manifest::merge::append;
use crate::manifest::names::NAMESPACE_NAME;
use crate::manifest::{Body, LabelSelector, Labels, Object};
use crate::model::{Error, ErrorKind, Fingerprint, Result};

const LONGEST_NAME: usize = 63;
/// Without a kubelet or KWOK, the cluster gives fake nodes these taints.
const NO_HEARTBEAT: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

#[derive(Clone, Debug)]
pub(crate) struct Isolation {
    pub run: String,
}

impl Isolation {
    pub fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.run)
    }

    /// The run's own name for a namespace or a class.
    pub fn name(&self, original: &str) -> String {
        let name = format!("schedbench-{}-{original}", self.run);
        match name.get(..LONGEST_NAME - 8).filter(|_| name.len() > LONGEST_NAME) {
            Some(start) => format!("{start}{:08x}", Fingerprint::of(&original).low_bits() as u32),
            None => name,
        }
    }

    /// Labels an object. Its owners go, or the garbage collector would delete it for lack of them.
    fn mark(&self, manifest: &mut Value) {
        let mark = json!({"metadata": {"labels": {RUN_LABEL: self.run}, "ownerReferences": null}});
        json_patch::merge(manifest, &mark);
        if let Some(namespace) = manifest.pointer_mut("/metadata/namespace") {
            self.rename(namespace);
        }
    }

    fn rename(&self, name: &mut Value) {
        *name = self.name(name.as_str().unwrap_or("")).into();
    }

    pub fn node(&self, manifest: &mut Value) {
        self.mark(manifest);
        // These would tie the fake node to a real machine or its addresses, which an autoscaler, a network plugin or
        // the volume controller might then act on.
        let ties = ["/spec/providerID", "/spec/podCIDR", "/spec/podCIDRs", "/status/addresses"];
        let is_of_machine = ties.iter().any(|tie| manifest.pointer(tie).is_some());
        if let Some(Value::Object(annotations)) = manifest["metadata"].get_mut("annotations") {
            annotations.retain(|key, _| !is_of_machine || key.starts_with("schedbench/"));
        }
        let unset = json!({"providerID": null, "podCIDR": null, "podCIDRs": null});
        json_patch::merge(
            manifest,
            &json!({"metadata": {"annotations": {"kwok.x-k8s.io/node": "fake"}}, "spec": unset}),
        );
        manifest["status"].as_object_mut().map(|status| status.remove("addresses"));
        append(&mut manifest["spec"]["taints"], json!({"key": RUN_LABEL, "value": self.run, "effect": "NoSchedule"}));
    }

    /// Takes an admitted pod. Its priority comes from the class that [`Self::priority_class`] gives.
    pub fn pod(&self, manifest: &mut Value) {
        self.mark(manifest);
        let class = self.priority_class(manifest)["metadata"]["name"].take();
        let pinned = json!({
            "nodeSelector": {RUN_LABEL: self.run},
            "priorityClassName": class,
            "serviceAccountName": null,
            "serviceAccount": null,
        });
        let spec = &mut manifest["spec"];
        json_patch::merge(spec, &pinned);
        if let Some(class) = spec.get_mut("runtimeClassName") {
            self.rename(class);
        }
        for key in NO_HEARTBEAT.into_iter().chain([RUN_LABEL]) {
            append(&mut spec["tolerations"], json!({"key": key, "operator": "Exists", "effect": "NoSchedule"}));
        }
        spec.get_mut("affinity").into_iter().for_each(|affinity| self.rename_namespaces(affinity));
    }

    /// A stock API server takes a priority only from a class.
    pub fn priority_class(&self, pod: &Value) -> Value {
        let (value, policy) = (pod["spec"]["priority"].as_i64().unwrap_or(0), &pod["spec"]["preemptionPolicy"]);
        let name = self.name(&format!("priority-{value}{}", if policy == "Never" { "-never" } else { "" }));
        json!({
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name, "labels": {RUN_LABEL: self.run}},
            "value": value,
            "preemptionPolicy": policy,
        })
    }

    /// Keeps affinity terms to the run's namespaces.
    fn rename_namespaces(&self, value: &mut Value) {
        match value {
            Value::Object(term) if term.contains_key("topologyKey") => {
                items(term.get_mut("namespaces")).for_each(|name| self.rename(name));
                let Some(selector) = term.get_mut("namespaceSelector").filter(|it| it.is_object()) else { return };
                let by_name = items(selector.get_mut("matchExpressions")).filter(|it| it["key"] == NAMESPACE_NAME);
                by_name.flat_map(|it| items(it.get_mut("values"))).for_each(|name| self.rename(name));
                json_patch::merge(selector, &json!({"matchLabels": {RUN_LABEL: self.run}}));
                selector["matchLabels"].get_mut(NAMESPACE_NAME).into_iter().for_each(|name| self.rename(name));
            }
            Value::Object(fields) => fields.values_mut().for_each(|field| self.rename_namespaces(field)),
            Value::Array(list) => list.iter_mut().for_each(|item| self.rename_namespaces(item)),
            _ => {}
        }
    }

    /// `None` for an object whose effect is already in the pods. Kinds that could reach real storage or other
    /// people's workloads are refused.
    pub fn object(&self, object: &Object, mut manifest: Value) -> Result<Option<Value>> {
        let owner = || format!("{}-{:08x}", object.key.kind.to_lowercase(), Fingerprint::of(&object.key).low_bits());
        let is_plain_data = manifest["apiVersion"] == "v1" && matches!(&*object.key.kind, "ConfigMap" | "Secret");
        match &object.body {
            Body::PriorityClass(_) | Body::LimitRange(_) => return Ok(None),
            Body::Namespace | Body::RuntimeClass(_) => self.rename(&mut manifest["metadata"]["name"]),
            Body::Service(selector) => manifest = headless_service(object, &object.key.name, selector),
            // The real controller would adopt and delete the pods. A Service gives them the same default spreading.
            Body::ReplicationController(selector) => manifest = headless_service(object, &owner(), selector),
            Body::Workload(selector) => {
                let labels = serde_json::from_value(manifest["spec"]["selector"]["matchLabels"].take());
                let labels: Labels = labels.unwrap_or_default();
                if selector.as_ref().is_some_and(|selector| *selector != LabelSelector::of(labels.clone())) {
                    return Err(refusal(object, "its selector has `matchExpressions`"));
                }
                manifest = headless_service(object, &owner(), &labels);
            }
            Body::DisruptionBudget(_) => {}
            Body::Inert if is_plain_data => {}
            _ => return Err(refusal(object, "that kind could affect the cluster's own workloads or storage")),
        }
        self.mark(&mut manifest);
        Ok(Some(manifest))
    }
}

fn refusal(object: &Object, why: &str) -> Error {
    let fix = "use --target kube-scheduler or control-plane";
    Error::new(ErrorKind::Unsupported, format!("--target cluster does not create {}: {why}; {fix}", object.key))
}

/// Only the selector matters to scheduling; the rest could claim addresses or a load balancer.
fn headless_service(object: &Object, name: &str, selector: &Labels) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": object.key.namespace},
        "spec": {"clusterIP": "None", "selector": selector},
    })
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Manifest;
    use crate::manifest::input::{Decoding, Document, Place};

    fn isolation() -> Isolation {
        Isolation { run: "ab12".into() }
    }

    fn isolated(value: Value) -> Result<Option<Value>> {
        let document = Document { value: value.clone(), place: Place::described("a test") };
        let Manifest::Other(object) = Manifest::decode(document, Decoding::Lenient)? else { panic!("a pod or node") };
        isolation().object(&object, value)
    }

    #[test]
    fn a_pod_is_pinned_to_the_run_s_nodes_and_namespaces() {
        let term = json!({"topologyKey": "zone", "namespaces": ["db"], "namespaceSelector": {}});
        let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let mut pod = json!({"metadata": {"namespace": "default"}, "spec": {"affinity": affinity, "priority": 7}});
        isolation().pod(&mut pod);
        let term = &pod["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0];
        assert_eq!(pod["metadata"], json!({"namespace": "schedbench-ab12-default", "labels": {RUN_LABEL: "ab12"}}));
        assert_eq!(pod["spec"]["nodeSelector"], json!({RUN_LABEL: "ab12"}));
        assert_eq!(pod["spec"]["priorityClassName"], "schedbench-ab12-priority-7");
        assert_eq!(term["namespaces"], json!(["schedbench-ab12-db"]));
        assert_eq!(term["namespaceSelector"], json!({"matchLabels": {RUN_LABEL: "ab12"}}));
    }

    #[test]
    fn a_node_keeps_nothing_of_a_real_machine() {
        let annotations = json!({"projectcalico.org/IPv4Address": "10.0.0.4/24", "schedbench/padding": "x"});
        let spec = json!({"providerID": "aws:///i-1", "podCIDR": "10.1.0.0/24", "podCIDRs": ["10.1.0.0/24"]});
        let mut node = json!({"metadata": {"annotations": annotations}, "spec": spec, "status": {"addresses": []}});
        isolation().node(&mut node);
        assert_eq!(node["metadata"]["annotations"], json!({"schedbench/padding": "x", "kwok.x-k8s.io/node": "fake"}));
        assert_eq!(node["spec"], json!({"taints": [{"key": RUN_LABEL, "value": "ab12", "effect": "NoSchedule"}]}));
        assert_eq!(node["status"], json!({}));
    }

    #[test]
    fn a_made_up_node_keeps_its_annotations() {
        let mut node = json!({"metadata": {"annotations": {"example.com/load": "0.9"}}, "spec": {}, "status": {}});
        isolation().node(&mut node);
        assert_eq!(node["metadata"]["annotations"]["example.com/load"], "0.9");
    }

    #[test]
    fn long_names_stay_valid_and_distinct() {
        let [first, second] = ["1", "2"].map(|end| isolation().name(&("n".repeat(60) + end)));
        assert!(first.len() == LONGEST_NAME && first != second, "{first} {second}");
    }

    #[test]
    fn nothing_that_acts_on_the_cluster_is_created() {
        let object = |kind, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        let headless = json!({"clusterIP": "None", "selector": {"app": "a"}});
        let balancer = object("Service", json!({"type": "LoadBalancer", "selector": {"app": "a"}}));
        let replicas = object("ReplicaSet", json!({"replicas": 9, "selector": {"matchLabels": {"app": "a"}}}));
        assert_eq!(isolated(balancer).unwrap().unwrap()["spec"], headless);
        assert_eq!(isolated(replicas).unwrap().unwrap()["spec"], headless);
        for kind in ["PersistentVolumeClaim", "Deployment", "MutatingWebhookConfiguration"] {
            assert_eq!(isolated(object(kind, json!({}))).unwrap_err().kind(), ErrorKind::Unsupported, "{kind}");
        }
    }
}
