//! A decoded object that is neither a pod nor a node, and the key that identifies it.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{self, ObjectMeta};
use super::body::Body;
use super::kinds::{self, Kind, Scope};
use super::reader::Reader;
use crate::base::Result;

/// Any object but a pod or a node.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub key: ObjectKey,
    /// The built-in kind. It is `None` for a custom resource, or any other kind that the registry
    /// lacks.
    pub kind: Option<&'static Kind>,
    pub metadata: ObjectMeta,
    pub body: Body,
    pub manifest: Value,
}

/// What happened to an object that is neither a pod nor a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectChange {
    /// The object was created or updated.
    Put,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    pub kind: String,
    /// The namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
    /// The API group of a custom resource, which may have the same `kind` as an object of another
    /// group.
    pub custom_group: Option<String>,
}

impl ObjectKey {
    pub fn built_in(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            custom_group: None,
        }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

impl Object {
    pub(super) fn read(
        mut reader: Reader<'_>,
        kind: Option<&'static Kind>,
        decode_body: fn(&mut Reader<'_>) -> Result<Body>,
    ) -> Result<Arc<Self>> {
        let metadata = reader.read::<api::AnyObject>()?.metadata;
        let body = decode_body(&mut reader)?;
        let manifest = reader.document.value;
        let is_cluster_scoped = kind.is_some_and(|kind| kind.scope == Scope::Cluster);
        let group = group_of_manifest(&manifest);
        let key = ObjectKey {
            kind: manifest["kind"].as_str().unwrap_or("").to_owned(),
            namespace: if is_cluster_scoped {
                String::new()
            } else {
                metadata.namespace().to_owned()
            },
            name: metadata.name.clone(),
            custom_group: (!kinds::is_built_in_group(group)).then(|| group.to_owned()),
        };
        Ok(Arc::new(Self {
            key,
            kind,
            metadata,
            body,
            manifest,
        }))
    }

    /// Makes a Namespace that has only a name.
    pub fn namespace(name: &str) -> Arc<Self> {
        Arc::new(Self {
            key: ObjectKey::built_in(kinds::NAMESPACE.name, "", name),
            kind: Some(&kinds::NAMESPACE),
            metadata: ObjectMeta {
                name: name.to_owned(),
                ..Default::default()
            },
            body: Body::Namespace,
            manifest: json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        })
    }

    /// Makes an object of a built-in kind that no file describes.
    pub fn without_manifest(kind: &'static Kind, metadata: ObjectMeta, body: Body) -> Self {
        let namespace = match kind.scope {
            Scope::Cluster => "",
            Scope::Namespaced => metadata.namespace(),
        };
        Self {
            key: ObjectKey::built_in(kind.name, namespace, &metadata.name),
            kind: Some(kind),
            metadata,
            body,
            manifest: Value::Null,
        }
    }

    /// Wraps a claim that a run has made or changed. Its metadata is only in the body.
    pub fn of_claim(claim: impl Into<Arc<api::ResourceClaim>>) -> Arc<Self> {
        let claim = claim.into();
        let kind = &kinds::RESOURCE_CLAIM;
        Arc::new(Self {
            key: ObjectKey::built_in(kind.name, claim.metadata.namespace(), &claim.metadata.name),
            kind: Some(kind),
            metadata: ObjectMeta::default(),
            body: Body::ResourceClaim(claim),
            manifest: Value::Null,
        })
    }

    pub fn of_slice(slice: api::ResourceSlice) -> Arc<Self> {
        let metadata = slice.metadata.clone();
        let body = Body::ResourceSlice(Arc::new(slice));
        Arc::new(Self::without_manifest(
            &kinds::RESOURCE_SLICE,
            metadata,
            body,
        ))
    }

    /// Returns the object's manifest. A run makes many claims and slices, so those have none until
    /// a real API server needs it.
    #[cfg(feature = "live")]
    pub fn to_manifest(&self) -> Value {
        match &self.body {
            Body::ResourceClaim(claim) if self.manifest.is_null() => {
                let ObjectMeta {
                    labels,
                    annotations,
                    finalizers,
                    ..
                } = &claim.metadata;
                let mut annotations = annotations.clone();
                if !claim.entry.is_empty() {
                    annotations.insert(
                        super::devices::ENTRY_ANNOTATION.to_owned(),
                        claim.entry.clone(),
                    );
                }
                let metadata =
                    json!({"labels": labels, "annotations": annotations, "finalizers": finalizers});
                json!({"metadata": metadata, "spec": claim.spec, "status": claim.status})
            }
            Body::ResourceSlice(slice) if self.manifest.is_null() => json!({"spec": slice.spec}),
            _ => self.manifest.clone(),
        }
    }

    pub fn is(&self, kind: &Kind) -> bool {
        self.kind == Some(kind)
    }

    pub fn is_read_by_scheduler(&self) -> bool {
        !matches!(self.body, Body::Inert)
    }
}

pub(super) fn group_of_manifest(manifest: &Value) -> &str {
    kinds::group_of(manifest["apiVersion"].as_str().unwrap_or(""))
}
