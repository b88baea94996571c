//! One pod or node: a template that it shares with others, and the few fields of its own. A full
//! manifest is built only to be sent over the network or printed.

use std::sync::Arc;

use serde_json::{Value, json};
use smallvec::SmallVec;

use super::api;
use super::gang_id::GangId;
use super::labels::{Labels, has_labels};
use super::names::{self, is_scalar_resource};
use super::quantity::Quantity;
use super::template::{Naming, NodeTemplate, PodIdentity, PodTemplate};

/// Requests that one pod has in place of those of its template's first container.
pub(crate) type RequestOverrides = SmallVec<[(Arc<str>, Quantity); 2]>;

#[derive(Clone, Debug)]
pub(crate) struct PodInstance {
    pub template: Arc<PodTemplate>,
    /// The number from which the template's [`Naming`] makes this pod's name.
    pub ordinal: u32,
    pub requests: Option<Arc<RequestOverrides>>,
    /// The gang of a job's pod. The template does not name it, because all jobs of a step share
    /// the template, and each scheduler wants it named in its own way.
    pub gang: Option<GangId>,
}

impl PodInstance {
    pub fn of(template: Arc<PodTemplate>, ordinal: u32) -> Self {
        Self {
            template,
            ordinal,
            requests: None,
            gang: None,
        }
    }

    pub fn name(&self) -> String {
        self.template.naming.name(self.ordinal)
    }

    pub fn namespace(&self) -> &str {
        self.template.pod.metadata.namespace()
    }

    /// Returns the pod's own name, node and start time, if its template lists them for each pod.
    fn identity(&self) -> Option<&PodIdentity> {
        match &self.template.naming {
            Naming::Explicit(identities) => identities.get(self.ordinal as usize),
            _ => None,
        }
    }

    /// Returns the node that the pod is created on. It is empty for a pod that needs scheduling.
    pub fn node_name(&self) -> &str {
        self.identity()
            .map_or(&self.template.pod.spec.node_name, |identity| &identity.node)
    }

    pub fn start_time(&self) -> Option<api::Timestamp> {
        match self.identity() {
            Some(identity) => identity.started,
            None => self.template.pod.status.start_time,
        }
    }

    /// Returns the requests that replace those of the template's first container.
    pub fn overrides(&self) -> SmallVec<[(&str, Quantity); 4]> {
        self.requests
            .iter()
            .flat_map(|requests| requests.iter())
            .map(|(name, amount)| (&**name, *amount))
            .collect()
    }

    /// Returns the pod after a merge patch. `template` is its template with that patch applied. A
    /// merge patch replaces a list as a whole, so new containers discard the pod's own requests.
    pub fn patched(&self, template: Arc<PodTemplate>, patch: &Value) -> Self {
        let keeps_containers = patch["spec"]["containers"].is_null();
        Self {
            template,
            requests: self.requests.clone().filter(|_| keeps_containers),
            ..*self
        }
    }

    pub fn to_manifest(&self) -> Value {
        let mut manifest = self.template.manifest.to_value();
        let identity = json!({"metadata": {"name": self.name(), "namespace": self.namespace()}});
        json_patch::merge(&mut manifest, &identity);
        if let Some(PodIdentity { node, started, .. }) = self.identity()
            && !node.is_empty()
        {
            let started = started
                .and_then(|time| jiff::Timestamp::from_second(time.0).ok())
                .map(|time| time.to_string());
            let binding = json!({"spec": {"nodeName": node}, "status": {"startTime": started}});
            json_patch::merge(&mut manifest, &binding);
        }
        if let Some(container) = manifest.pointer_mut("/spec/containers/0") {
            for (name, request) in self.overrides() {
                let mut resources = json!({"requests": {name: request}});
                let limit = self.template.limit_beside(name, request);
                if limit.is_some() || container["resources"]["limits"].is_object() {
                    resources["limits"] = json!({name: limit});
                }
                json_patch::merge(container, &json!({"resources": resources}));
            }
        }
        manifest
    }

    /// Returns a merge patch that gives a template's container a request from a step or a trace.
    /// Kubernetes requires an equal limit for a scalar resource, such as an extended resource or
    /// huge pages. The limit of any other resource is removed, because it might lie below the
    /// request. For the limits of the template's pods, see [`PodTemplate::limit_beside`].
    pub fn request_patch(resource: &str, amount: Quantity) -> Value {
        let limit = is_scalar_resource(resource).then_some(amount);
        json!({"resources": {"requests": {resource: amount}, "limits": {resource: limit}}})
    }
}

#[derive(Debug)]
pub(crate) struct NodeInstance {
    pub template: Arc<NodeTemplate>,
    pub name: String,
    /// All of the node's labels, the template's included.
    pub labels: Labels,
}

impl NodeInstance {
    /// Makes the node exactly as its manifest describes it.
    pub fn verbatim(template: Arc<NodeTemplate>, ordinal: u32) -> Self {
        let metadata = &template.node.metadata;
        Self {
            name: Naming::of(metadata).name(ordinal),
            labels: metadata.labels.clone(),
            template,
        }
    }

    pub fn spec(&self) -> &api::NodeSpec {
        &self.template.node.spec
    }

    #[inline]
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Returns whether the node meets a pod's node selector and its required node affinity.
    pub fn is_selected_by(&self, pod: &api::PodSpec) -> bool {
        let required = pod.affinity.node_affinity.required.as_ref();
        has_labels(&self.labels, &pod.node_selector)
            && required.is_none_or(|terms| terms.matches(Some(&self.name), &self.labels))
    }

    pub fn zone(&self) -> Option<&str> {
        self.label(names::BETA_ZONE)
            .or_else(|| self.label(names::ZONE))
    }

    pub fn region(&self) -> Option<&str> {
        self.label(names::BETA_REGION)
            .or_else(|| self.label(names::REGION))
    }

    pub fn to_manifest(&self) -> Value {
        let mut manifest = self.template.manifest.clone();
        let metadata = json!({"name": self.name, "labels": self.labels});
        let status = json!({"allocatable": self.template.node.allocatable()});
        json_patch::merge(
            &mut manifest,
            &json!({"metadata": metadata, "status": status}),
        );
        manifest
    }
}
