//! Templates: the decoded manifests that many pods or nodes share, so that each is parsed, admitted
//! and compiled only once. The module `instance` has the individual pods and nodes, each with an
//! *ordinal*: its number among those of its template.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use super::api::{self, ObjectMeta};
use super::names::is_scalar_resource;
use super::pod_manifest::{OwnLabels, PodManifest};
use super::quantity::Quantity;
use super::release::{FeatureGate, Release};
use crate::base::Result;
use crate::input::Place;

/// How the pods or nodes of a template get their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    Fixed(String),
    /// The name is this prefix, followed by the ordinal.
    Numbered(String),
    /// The ordinal is an index into this list. That lets the pods of a snapshot share a template
    /// and keep their own names and nodes.
    Explicit(Arc<[PodIdentity]>),
}

/// One pod's own name, node and start time, which override those in its template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PodIdentity {
    pub name: String,
    /// The node that the pod is bound to. It is empty while the pod is pending.
    pub node: String,
    pub started: Option<api::Timestamp>,
}

impl Naming {
    pub fn of(metadata: &ObjectMeta) -> Self {
        if metadata.name.is_empty() {
            Self::Numbered(metadata.generate_name.clone())
        } else {
            Self::Fixed(metadata.name.clone())
        }
    }

    pub fn name(&self, ordinal: u32) -> String {
        match self {
            Self::Fixed(name) => name.clone(),
            Self::Numbered(prefix) => format!("{prefix}{ordinal}"),
            Self::Explicit(identities) => identities[ordinal as usize].name.clone(),
        }
    }
}

/// Tells templates apart in caches. It says nothing of their content or order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TemplateId(u64);

impl TemplateId {
    fn next() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

/// Where a pod's manifest comes from, which decides what admission does with it.
#[derive(Clone, Debug)]
pub(crate) enum PodOrigin {
    /// The manifest is as its author wrote it.
    New,
    /// The pod is from a cluster's dump, so that cluster has admitted it.
    Dumped,
    /// The manifest is what admission made of the `submitted` one. The pod's own labels are added
    /// to that only if it is asked for, which is rare.
    Admitted { submitted: Arc<PodTemplate> },
}

/// A pod's manifest, both as JSON and decoded, with the place that it came from.
#[derive(Clone, Debug)]
pub(crate) struct PodTemplate {
    pub id: TemplateId,
    /// The key for caches of what does not depend on labels. A copy of the template with other
    /// labels, another naming or another origin keeps it.
    pub id_apart_from_labels: TemplateId,
    pub manifest: PodManifest,
    pub pod: api::Pod,
    pub naming: Naming,
    pub origin: PodOrigin,
    /// The fields that no simulated release has, and that are passed on to a real scheduler.
    pub unknown_fields: BTreeSet<String>,
    pub place: Place,
}

impl PodTemplate {
    /// Whether the pod belongs to a DaemonSet, or is the mirror of a static pod.
    pub fn is_daemon_or_static(&self) -> bool {
        self.pod
            .metadata
            .owner_references
            .iter()
            .any(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
    }

    /// Returns the first container's limit in a pod that overrides its request of a resource. The
    /// limit follows the request if Kubernetes requires that, or if the two are equal in the
    /// template. Any other limit stays, unless it is too low.
    pub fn limit_beside(&self, resource: &str, request: Quantity) -> Option<Quantity> {
        if is_scalar_resource(resource) {
            return Some(request);
        }
        let stated = &self.pod.spec.containers.first()?.resources;
        let limit = *stated.limits.get(resource)?;
        let stated_request = stated.requests.get(resource);
        if stated_request.is_none_or(|stated_request| *stated_request == limit) {
            return Some(request);
        }
        (limit >= request).then_some(limit)
    }

    /// Refuses a field of the pod's spec, or a toleration's operator, that the release lacks.
    pub fn check_fields_exist_in(&self, release: Release) -> Result<()> {
        for (field, value) in self.manifest.spec().as_object().into_iter().flatten() {
            if !value.is_null() && !release.has_pod_field(field) {
                let version = release.minor_version();
                let mut releases = Release::all();
                let with_field = releases.find(|other| other.has_pod_field(field));
                let other = with_field.unwrap_or(release).minor_version();
                return Err(self.place.key("spec").key(field.clone()).unsupported(format!(
                    "a pod has no such field in Kubernetes {version}; remove it, or choose {other} \
                     with `kubeVersion` or --kube-version"
                )));
            }
        }
        let mut tolerations = self.pod.spec.tolerations.iter();
        let gate = FeatureGate::TaintTolerationComparisonOperators;
        // A pod that a cluster has stored shows that the gate was on there.
        if matches!(self.origin, PodOrigin::New)
            && !release.enables(gate)
            && tolerations.any(api::Toleration::compares_numbers)
        {
            return Err(self.place.key("spec").key("tolerations").error(format!(
                "`Gt` and `Lt` need Kubernetes 1.35 or later and the feature gate {gate}; set \
                 `kubeVersion` and `featureGates` in a scenario"
            )));
        }
        Ok(())
    }

    pub(super) fn new(
        manifest: Value,
        pod: api::Pod,
        unknown_fields: BTreeSet<String>,
        place: Place,
    ) -> Arc<Self> {
        let id = TemplateId::next();
        Arc::new(Self {
            id,
            id_apart_from_labels: id,
            manifest: PodManifest::new(manifest),
            naming: Naming::of(&pod.metadata),
            pod,
            origin: PodOrigin::New,
            unknown_fields,
            place,
        })
    }

    /// Returns the template with another naming, and so with a new id.
    pub fn renamed(template: Arc<Self>, naming: Naming) -> Arc<Self> {
        Arc::new(Self {
            id: TemplateId::next(),
            naming,
            ..Arc::unwrap_or_clone(template)
        })
    }

    /// Returns the template with another origin, and so with a new id.
    pub fn with_origin(template: Arc<Self>, origin: PodOrigin) -> Arc<Self> {
        Arc::new(Self {
            id: TemplateId::next(),
            origin,
            ..Arc::unwrap_or_clone(template)
        })
    }

    /// Returns a copy with these labels set, which have to be valid. An admitted template must not
    /// have label keys in its terms, since admission has merged the old values into those.
    pub(super) fn with_labels(self: &Arc<Self>, labels: &OwnLabels) -> Arc<Self> {
        let mut copy = Self::clone(self);
        copy.id = TemplateId::next();
        copy.manifest = self.manifest.with_labels(labels);
        for (key, value) in labels.iter() {
            let decoded = &mut copy.pod.metadata.labels;
            decoded.insert(key.to_string(), value.clone());
        }
        if let PodOrigin::Admitted { submitted } = &mut copy.origin {
            *submitted = self.as_submitted();
        }
        Arc::new(copy)
    }

    /// Returns the template as it was before admission. A replacement for one of its pods is
    /// created from that form.
    pub fn as_submitted(self: &Arc<Self>) -> Arc<Self> {
        match (&self.origin, self.manifest.own_labels()) {
            (PodOrigin::Admitted { submitted }, None) => submitted.clone(),
            (PodOrigin::Admitted { submitted }, Some(labels)) => submitted.with_labels(labels),
            (PodOrigin::New | PodOrigin::Dumped, _) => self.clone(),
        }
    }
}

/// A node's manifest, both as JSON and decoded, with the place that it came from.
#[derive(Debug)]
pub(crate) struct NodeTemplate {
    pub id: TemplateId,
    pub manifest: Value,
    pub node: api::Node,
    pub place: Place,
}

impl NodeTemplate {
    pub(super) fn new(manifest: Value, node: api::Node, place: Place) -> Arc<Self> {
        Arc::new(Self {
            id: TemplateId::next(),
            manifest,
            node,
            place,
        })
    }
}
