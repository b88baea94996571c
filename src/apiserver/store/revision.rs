//! The form in which the store holds an object: its key, its resource version and its JSON.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::pod_state::PodState;
use crate::apiserver::json::{get_or_insert, set, text};
use crate::apiserver::refusal::Refusal;
use crate::apiserver::resource::Resource;
use crate::k8s::Labels;
use crate::k8s::names::DEFAULT_NAMESPACE;

/// A resource version: the number of changes that the whole store has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ResourceVersion(u64);

impl ResourceVersion {
    /// What a client asks for when any version will do.
    pub const ANY: Self = Self(0);

    pub(super) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl FromStr for ResourceVersion {
    type Err = Refusal;
    fn from_str(text: &str) -> Result<Self, Refusal> {
        text.parse()
            .map(Self)
            .map_err(|_| Refusal::bad_request(format!("invalid resource version {text:?}")))
    }
}

impl fmt::Display for ResourceVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Identifies an object in its collection. Keys sort by namespace, and then by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    /// The namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn new(resource: &Resource, namespace: &str, name: &str) -> Self {
        let namespace = if !resource.is_namespaced {
            ""
        } else if namespace.is_empty() {
            DEFAULT_NAMESPACE
        } else {
            namespace
        };
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub(super) fn cluster_scoped(name: &str) -> Self {
        Self {
            namespace: String::new(),
            name: name.to_owned(),
        }
    }

    pub(super) fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            namespace: text(&metadata["namespace"]).to_owned(),
            name: text(&metadata["name"]).to_owned(),
        }
    }
}

/// An object as it was at one resource version. It is serialized once, and all responses use those
/// bytes. The other fields let selectors match without parsing the JSON.
#[derive(Debug)]
pub(crate) struct Revision {
    pub key: ObjectKey,
    pub version: ResourceVersion,
    pub labels: Labels,
    /// The fields that a benchmark tracks, if the object is a stored pod.
    pub pod: Option<Arc<PodState>>,
    pub json: Bytes,
}

impl Revision {
    /// Sets the object's `resourceVersion`, and serializes it.
    pub fn new(object: &mut Value, version: ResourceVersion) -> Self {
        const USUAL_SIZE: usize = 2048;
        let metadata = get_or_insert(object, "metadata");
        set(metadata, "resourceVersion", version.to_string());
        let mut buffer = Vec::with_capacity(USUAL_SIZE);
        serde_json::to_writer(&mut buffer, object).expect("a Value always serializes");
        let labels = object["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten();
        Self {
            key: ObjectKey::of(object),
            version,
            labels: labels
                .map(|(key, value)| (key.clone(), text(value).to_owned()))
                .collect(),
            pod: None,
            // The copy has no spare capacity, which matters because many revisions are kept.
            json: Bytes::copy_from_slice(&buffer),
        }
    }

    /// Like [`Self::new`], but also reads the fields that a benchmark tracks.
    pub(super) fn of_pod(pod: &mut Value, version: ResourceVersion) -> Self {
        let mut revision = Self::new(pod, version);
        revision.pod = Some(Arc::new(PodState::of(pod, revision.json.clone())));
        revision
    }

    /// Parses the object anew on each call.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.json).unwrap_or_default()
    }
}
