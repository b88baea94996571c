//! A manifest of any kind, decoded and checked.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{self, ObjectMeta};
use super::input::{Decoding, Document, Faults, Place, Segment, decode_past_faults, suggestion};
use super::{LabelSelector, Labels, Naming, NodeTemplate, PodTemplate, validation};
use crate::model::Result;

#[derive(Clone, Debug)]
pub(crate) enum Manifest {
    Pod(Arc<PodTemplate>),
    Node(Arc<NodeTemplate>),
    Other(Arc<Object>),
}

/// Any object but a pod or a node.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub key: ObjectKey,
    pub metadata: ObjectMeta,
    pub body: Body,
    pub manifest: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    pub kind: String,
    /// Empty for a kind that has no namespace.
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Namespace,
    Service(Labels),
    ReplicationController(Labels),
    /// A ReplicaSet or a StatefulSet.
    Workload(Option<LabelSelector>),
    DisruptionBudget(api::DisruptionBudget),
    PriorityClass(api::PriorityClass),
    RuntimeClass(api::RuntimeClass),
    LimitRange(api::LimitRange),
    Volume(Arc<api::PersistentVolume>),
    Claim(Arc<api::Claim>),
    StorageClass(api::StorageClass),
    CsiNode(api::CsiNode),
    CsiDriver(api::CsiDriver),
    StorageCapacity(api::StorageCapacity),
    Attachment(api::VolumeAttachment),
    /// A kind that the scheduler does not read.
    Inert,
}

const NAMESPACED_KINDS: [&str; 9] = [
    "Pod",
    "Service",
    "ReplicationController",
    "ReplicaSet",
    "StatefulSet",
    "PodDisruptionBudget",
    "LimitRange",
    "PersistentVolumeClaim",
    "CSIStorageCapacity",
];
const CLUSTER_KINDS: [&str; 9] = [
    "Node",
    "Namespace",
    "PriorityClass",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "VolumeAttachment",
];

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

/// The manifests among some documents, with each list replaced by its items.
pub(crate) fn manifests_in(documents: Vec<Document>) -> Vec<Document> {
    fn flatten(mut document: Document, into: &mut Vec<Document>) {
        let kind = document.value["kind"].as_str().unwrap_or("").to_owned();
        let (items, place) = match (kind.strip_suffix("List"), &mut document.value) {
            (Some(_), Value::Object(list)) if list.contains_key("items") && list["items"].is_null() => return,
            (Some(_), Value::Object(list)) if list.get("items").is_some_and(Value::is_array) => {
                (list["items"].take(), document.place.key("items"))
            }
            (_, Value::Array(_)) => (document.value, document.place),
            _ => return into.push(document),
        };
        let Value::Array(items) = items else { return };
        for (index, mut value) in items.into_iter().enumerate() {
            // The API server leaves the kind off the items of a PodList and the like.
            if let (Some(item_kind), Value::Object(item)) = (kind.strip_suffix("List"), &mut value) {
                item.entry("kind").or_insert_with(|| item_kind.into());
            }
            flatten(Document { value, place: place.index(index) }, into);
        }
    }
    let mut manifests = Vec::new();
    documents.into_iter().for_each(|document| flatten(document, &mut manifests));
    manifests
}

struct Reader<'a> {
    document: Document,
    mode: Decoding,
    unknown_fields: &'a mut BTreeSet<String>,
    faults: &'a mut Faults,
}

impl Reader<'_> {
    fn read<T: DeserializeOwned>(&mut self) -> Result<T> {
        let decoded = decode_past_faults::<T>(&self.document.value, &self.document.place, self.mode, self.faults)?;
        decoded.mend_case(&mut self.document.value);
        for path in &decoded.unknown {
            let keys = path.iter().filter_map(|segment| match segment {
                Segment::Key(key) => Some(&**key),
                Segment::Index(_) => None,
            });
            let kind = self.document.value["kind"].as_str().unwrap_or("");
            self.unknown_fields.insert(std::iter::once(kind).chain(keys).collect::<Vec<_>>().join("."));
        }
        Ok(decoded.value)
    }

    fn body(&mut self, kind: &str) -> Result<Body> {
        Ok(match kind {
            "Namespace" => Body::Namespace,
            "Service" => Body::Service(self.read::<api::Selecting>()?.spec.selector),
            "ReplicationController" => {
                let selector = self.read::<api::Selecting>()?.spec.selector;
                let template_labels = &self.document.value["spec"]["template"]["metadata"]["labels"];
                let by_default = || serde_json::from_value(template_labels.clone()).unwrap_or_default();
                Body::ReplicationController(if selector.is_empty() { by_default() } else { selector })
            }
            "ReplicaSet" | "StatefulSet" => Body::Workload(self.read::<api::Workload>()?.spec.selector),
            "PodDisruptionBudget" => Body::DisruptionBudget(self.read()?),
            "PriorityClass" => Body::PriorityClass(self.read()?),
            "RuntimeClass" => Body::RuntimeClass(self.read()?),
            "LimitRange" => Body::LimitRange(self.read()?),
            "PersistentVolume" => Body::Volume(self.read()?),
            "PersistentVolumeClaim" => Body::Claim(self.read()?),
            "StorageClass" => Body::StorageClass(self.read()?),
            "CSINode" => Body::CsiNode(self.read()?),
            "CSIDriver" => Body::CsiDriver(self.read()?),
            "CSIStorageCapacity" => Body::StorageCapacity(self.read()?),
            "VolumeAttachment" => Body::Attachment(self.read()?),
            _ => Body::Inert,
        })
    }
}

impl Manifest {
    pub fn decode(document: Document, mode: Decoding) -> Result<Self> {
        Self::decode_noting(document, mode, &mut BTreeSet::new())
    }

    /// Adds the fields that lenient decoding passes over to `unknown_fields`.
    pub fn decode_noting(document: Document, mode: Decoding, unknown_fields: &mut BTreeSet<String>) -> Result<Self> {
        let mut faults = Faults::default();
        let manifest = Self::read(Reader { document, mode, unknown_fields, faults: &mut faults });
        faults.finish_with(manifest)
    }

    fn read(mut reader: Reader<'_>) -> Result<Self> {
        let (kind, place) = (kind_of(&reader.document)?.to_owned(), reader.document.place.clone());
        Ok(match kind.as_str() {
            "Pod" => {
                let pod: api::Pod = reader.read()?;
                validation::check_pod(&pod, &place, reader.faults);
                let naming = Naming::of(&pod.metadata);
                Self::Pod(PodTemplate::new(reader.document.value, pod, naming, place))
            }
            "Node" => {
                let node: api::Node = reader.read()?;
                validation::check_node(&node, &place, reader.faults);
                Self::Node(NodeTemplate::new(reader.document.value, node, place))
            }
            _ => {
                let metadata = reader.read::<api::AnyObject>()?.metadata;
                // A custom resource may share a built-in kind's name, as Knative's Service does.
                let is_built_in = is_built_in_group(&reader.document.value);
                let body = if is_built_in { reader.body(&kind)? } else { Body::Inert };
                let namespace = if is_namespaced(&kind) == Some(false) { "" } else { metadata.namespace() };
                let key = ObjectKey { kind, namespace: namespace.to_owned(), name: metadata.name.clone() };
                Self::Other(Arc::new(Object { key, metadata, body, manifest: reader.document.value }))
            }
        })
    }

    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Pod(template) => &template.pod.metadata,
            Self::Node(template) => &template.node.metadata,
            Self::Other(object) => &object.metadata,
        }
    }
}

impl Object {
    pub fn is_read_by_scheduler(&self) -> bool {
        !matches!(self.body, Body::Inert)
    }

    /// `None` for a kind that the scheduler does not read.
    pub fn is_namespaced(kind: &str) -> Option<bool> {
        is_namespaced(kind)
    }

    pub fn namespace(name: &str) -> Arc<Self> {
        let key = ObjectKey { kind: "Namespace".to_owned(), namespace: String::new(), name: name.to_owned() };
        let metadata = ObjectMeta { name: name.to_owned(), ..Default::default() };
        let manifest = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        Arc::new(Self { key, metadata, body: Body::Namespace, manifest })
    }
}

fn is_namespaced(kind: &str) -> Option<bool> {
    (NAMESPACED_KINDS.contains(&kind) || CLUSTER_KINDS.contains(&kind)).then(|| NAMESPACED_KINDS.contains(&kind))
}

fn is_built_in_group(manifest: &Value) -> bool {
    let group = manifest["apiVersion"].as_str().and_then(|version| version.split_once('/')).map(|(group, _)| group);
    group.is_none_or(|group| !group.contains('.') || group.ends_with(".k8s.io"))
}

fn kind_of(document: &Document) -> Result<&str> {
    let place: &Place = &document.place;
    let kind = document.value["kind"].as_str().filter(|kind| !kind.is_empty());
    let kind = kind.ok_or_else(|| place.error("this is not a Kubernetes object; give it `apiVersion` and `kind`"))?;
    if is_namespaced(kind).is_some() {
        return Ok(kind);
    }
    if !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(place
            .key("kind")
            .error(format!("`{kind}` is not a kind; write it in plain letters, such as Node")));
    }
    // Any other word could be a custom resource, but one in a built-in group that close to a known kind is a slip.
    let meant = suggestion(kind, NAMESPACED_KINDS.into_iter().chain(CLUSTER_KINDS))
        .filter(|meant| strsim::damerau_levenshtein(&kind.to_lowercase(), &meant.to_lowercase()) <= 1);
    match meant {
        Some(meant) if is_built_in_group(&document.value) => {
            Err(place.key("kind").error(format!("unknown kind `{kind}`; did you mean `{meant}`?")))
        }
        _ => Ok(kind),
    }
}
