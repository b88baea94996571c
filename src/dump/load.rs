//! Decodes the objects of a cluster dump, such as `kubectl get -o json` prints, into a [`Dump`].
//! Pods that differ only in their name, node and start time share one template, so that a large
//! cluster takes little memory.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxHashSet;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::files::{Keep, Manifests, read_objects};
use super::omissions::Omissions;
use crate::base::Result;
use crate::input::{Decoding, Document, decode};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::k8s::{
    Manifest, MinorVersion, Naming, NodeTemplate, Object, PodIdentity, PodInstance, PodOrigin,
    PodTemplate, kinds,
};

/// What a shared template has in place of each pod's own name, UID and node.
const PLACEHOLDER: &str = "listed";

/// The content of a cluster. Each list is in the order of namespace and name, whatever the order of
/// the files.
pub(crate) struct Dump {
    /// The objects that are neither nodes nor pods, kind by kind. Namespaces and classes come
    /// before what refers to them.
    pub objects: Vec<Arc<Object>>,
    pub nodes: Vec<Arc<NodeTemplate>>,
    pub pods: Vec<PodsOfTemplate>,
    pub omissions: Omissions,
    /// The cluster's version of Kubernetes, if the dump tells it.
    pub cluster_version: Option<MinorVersion>,
    /// A hash of all that was kept. The order of objects and fields does not change it.
    pub digest: u64,
}

/// Pods that share a template, and differ only in their name, node and start time. Either all of
/// them have a node, or none has.
pub(crate) struct PodsOfTemplate {
    pub template: Arc<PodTemplate>,
    pub members: Vec<PodIdentity>,
}

impl PodsOfTemplate {
    #[cfg(feature = "cli")]
    pub fn into_instances(self) -> impl Iterator<Item = PodInstance> {
        let count = self.members.len() as u32;
        let template = PodTemplate::renamed(self.template, Naming::Explicit(self.members.into()));
        (0..count).map(move |ordinal| PodInstance::of(template.clone(), ordinal))
    }
}

impl Dump {
    /// Reads a dump. Each path is a file, or a folder of manifests.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        Self::read_with_callback(paths, |_| {})
    }

    /// Reads a dump, and calls `on_object` with each object that is kept, already pruned.
    pub fn read_with_callback(
        paths: &[PathBuf],
        mut on_object: impl FnMut(&Value),
    ) -> Result<Self> {
        let mut loader = Loader::default();
        let omissions = read_objects(
            Manifests::Paths(paths),
            Keep::WhatSchedulingReads,
            |document| {
                on_object(&document.value);
                loader.add(document)
            },
        )?;
        Ok(loader.finish(omissions))
    }
}

/// A dump that is being read.
#[derive(Default)]
struct Loader {
    objects: Vec<Arc<Object>>,
    nodes: Vec<Arc<NodeTemplate>>,
    /// The pods, by the content hash of their template.
    pods: IndexMap<u128, PodsOfTemplate>,
    unknown_fields: BTreeSet<String>,
    /// A hash of the kind, namespace and name of each object so far.
    seen: FxHashSet<u128>,
    digest: u64,
}

impl Loader {
    fn add(&mut self, mut document: Document) -> Result<()> {
        let Document { value, place } = &document;
        let metadata = &value["metadata"];
        let kind = value["kind"].as_str().unwrap_or("");
        let name: String = decode(&metadata["name"], &place.key("metadata").key("name"))?;
        let namespace = metadata["namespace"].as_str().unwrap_or(DEFAULT_NAMESPACE);
        if name.is_empty() {
            return Err(place.error("give it a `metadata.name`"));
        }
        let identity = xxh3_128(format!("{kind}/{namespace}/{name}").as_bytes());
        if !self.seen.insert(identity) {
            return Err(place.error(format!("the {kind} `{name}` is listed twice; keep one")));
        }
        self.digest = self.digest.wrapping_add(content_hash(value) as u64);
        if kind == "Pod" {
            return self.add_pod(name, document);
        }
        if kind == "StorageClass" && metadata["creationTimestamp"].is_null() {
            // The order in which a dump's classes are loaded must not make one of them the newest.
            document.value["metadata"]["creationTimestamp"] = "1970-01-01T00:00:00Z".into();
        }
        match Manifest::decode_with_unknown_fields(
            document,
            Decoding::Lenient,
            &mut self.unknown_fields,
        )? {
            Manifest::Node(node) => self.nodes.push(node),
            Manifest::Other(object) => self.objects.push(object),
            Manifest::Pod(_) => {}
        }
        Ok(())
    }

    /// Adds a pod to the group that shares its template. Only the first pod of each template is
    /// decoded in full.
    fn add_pod(&mut self, name: String, mut document: Document) -> Result<()> {
        let Document { value, place } = &document;
        let node_place = place.key("spec").key("nodeName");
        let started_place = place.key("status").key("startTime");
        let identity = PodIdentity {
            name,
            node: decode(&value["spec"]["nodeName"], &node_place)?,
            started: decode(&value["status"]["startTime"], &started_place)?,
        };
        reduce_to_template(&mut document.value);
        match self.pods.entry(content_hash(&document.value)) {
            Entry::Occupied(entry) => entry.into_mut().members.push(identity),
            Entry::Vacant(entry) => {
                let manifest = Manifest::decode_with_unknown_fields(
                    document,
                    Decoding::Lenient,
                    &mut self.unknown_fields,
                )?;
                if let Manifest::Pod(template) = manifest {
                    entry.insert(PodsOfTemplate {
                        template: PodTemplate::with_origin(template, PodOrigin::Dumped),
                        members: vec![identity],
                    });
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, mut omissions: Omissions) -> Dump {
        for field in self.unknown_fields {
            omissions.count_field(field);
        }
        let creation_order = |object: &Object| kinds::all().position(|kind| object.is(kind));
        self.objects
            .sort_by_cached_key(|object| (creation_order(object), object.key.clone()));
        self.nodes
            .sort_by(|a, b| a.node.metadata.name.cmp(&b.node.metadata.name));
        let mut pods: Vec<PodsOfTemplate> = self.pods.into_values().collect();
        for group in &mut pods {
            group.members.sort_by(|a, b| a.name.cmp(&b.name));
        }
        pods.sort_by_cached_key(|group| {
            let namespace = group.template.pod.metadata.namespace();
            (namespace.to_owned(), group.members[0].name.clone())
        });
        Dump {
            objects: self.objects,
            nodes: self.nodes,
            pods,
            cluster_version: omissions.version_clues.best_guess(),
            omissions,
            digest: self.digest,
        }
    }
}

/// Removes what sets a pod apart from its siblings. Placeholders keep the facts that the pod has a
/// node and that an API server has stored it.
fn reduce_to_template(pod: &mut Value) {
    let has_ephemeral_volume = any_item(pod, "/spec/volumes", |volume| {
        volume["ephemeral"].is_object()
    });
    let is_daemon = any_item(pod, "/metadata/ownerReferences", |owner| {
        owner["kind"] == "DaemonSet"
    });
    let is_bound = pod["spec"]["nodeName"]
        .as_str()
        .is_some_and(|node| !node.is_empty());
    set_placeholder(pod, "/metadata/name");
    // The PersistentVolumeClaim of an ephemeral volume names its pod by UID.
    if !has_ephemeral_volume {
        set_placeholder(pod, "/metadata/uid");
    }
    if is_bound {
        set_placeholder(pod, "/spec/nodeName");
    }
    remove_field(pod, "/status", "startTime");
    // A DaemonSet's pod names its node in its affinity, which has no further effect once the pod is
    // bound.
    if is_daemon && is_bound {
        remove_field(pod, "/spec/affinity", "nodeAffinity");
    }
}

fn any_item(object: &Value, pointer: &str, test: fn(&Value) -> bool) -> bool {
    let list = object.pointer(pointer).and_then(Value::as_array);
    list.is_some_and(|items| items.iter().any(test))
}

fn set_placeholder(object: &mut Value, pointer: &str) {
    if let Some(Value::String(text)) = object.pointer_mut(pointer) {
        PLACEHOLDER.clone_into(text);
    }
}

fn remove_field(object: &mut Value, pointer: &str, field: &str) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.shift_remove(field);
    }
}

/// Hashes a value. A map's fields are summed, so their order does not matter.
fn content_hash(value: &Value) -> u128 {
    let joined = |a: u128, b: u128| xxh3_128([a, b].map(u128::to_le_bytes).as_flattened());
    match value {
        Value::String(text) => xxh3_128(text.as_bytes()),
        Value::Array(items) => items.iter().map(content_hash).fold(0, joined),
        Value::Object(fields) => fields.iter().fold(1, |sum: u128, (key, value)| {
            sum.wrapping_add(joined(xxh3_128(key.as_bytes()), content_hash(value)))
        }),
        scalar => !xxh3_128(scalar.to_string().as_bytes()),
    }
}
