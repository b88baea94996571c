//! Changes the API server's objects from inside this process. A run against a real scheduler
//! creates its nodes and pods this way, so that they cost no HTTP requests.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::gate::WriteRequest;
use super::json::{get_or_insert, set, set_default, text};
use super::refusal::ApiResult;
use super::resource::Resource;
use super::state::EndpointState;
use super::store::{CollectionId, DeleteOptions, ObjectKey, ObjectPart, PodChange, Store, Writer};
use crate::k8s::{ObjectChange, PodInstance, kinds};

/// The API without HTTP, latency or request counts. It also stands in for kubelets and controllers,
/// so it may write any field: a manifest's own status or UID is kept, and a patch may change both
/// status and spec.
#[derive(Clone)]
pub(crate) struct Local(Arc<EndpointState>);

/// Names one object of any kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObjectRef<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    /// The namespace, where empty means `default`. It is ignored for a cluster-scoped kind.
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> ObjectRef<'a> {
    pub fn pod(namespace: &'a str, name: &'a str) -> Self {
        Self {
            api_version: "v1",
            kind: "Pod",
            namespace,
            name,
        }
    }

    pub fn node(name: &'a str) -> Self {
        Self {
            api_version: "v1",
            kind: "Node",
            namespace: "",
            name,
        }
    }

    pub fn claim(namespace: &'a str, name: &'a str) -> Self {
        Self {
            api_version: kinds::RESOURCE_CLAIM.api_version,
            kind: kinds::RESOURCE_CLAIM.name,
            namespace,
            name,
        }
    }

    pub fn of(manifest: &'a Value) -> Self {
        Self {
            api_version: text(&manifest["apiVersion"]),
            kind: text(&manifest["kind"]),
            namespace: text(&manifest["metadata"]["namespace"]),
            name: text(&manifest["metadata"]["name"]),
        }
    }

    /// Returns the object's collection and key, whether or not the object exists. An unknown kind
    /// gets a new collection.
    fn locate(self, store: &mut Store) -> ApiResult<(CollectionId, ObjectKey)> {
        let scope_if_unknown = Resource::guess_scope(self.namespace);
        let id = store.collection_of_kind(self.api_version, self.kind, scope_if_unknown)?;
        Ok((
            id,
            ObjectKey::new(store.resource(id), self.namespace, self.name),
        ))
    }
}

impl Local {
    pub(super) fn new(state: Arc<EndpointState>) -> Self {
        Self(state)
    }

    /// Creates an object of any kind. Its namespace must exist.
    pub fn create(&self, manifest: Value) -> ApiResult<()> {
        let mut store = self.0.store();
        let (id, key) = ObjectRef::of(&manifest).locate(&mut store)?;
        store
            .create(id, &key.namespace, manifest, Writer::Local)
            .map(drop)
    }

    /// Like `create`, but validation and admission run only once for all pods of a template.
    pub fn create_pod(&self, pod: &PodInstance) -> ApiResult<()> {
        self.0.store().create_instance(pod).map(drop)
    }

    /// Creates the object, or replaces the one that has its name. If the manifest has no status,
    /// the old status stays.
    pub fn put(&self, mut manifest: Value) -> ApiResult<()> {
        let mut store = self.0.store();
        let (id, key) = ObjectRef::of(&manifest).locate(&mut store)?;
        if store.get(id, &key).is_err() {
            return store
                .create(id, &key.namespace, manifest, Writer::Local)
                .map(drop);
        }
        let replace = |old: &Value| {
            for field in ["uid", "resourceVersion"] {
                set(get_or_insert(&mut manifest, "metadata"), field, Value::Null);
            }
            set_default(&mut manifest, "status", old["status"].clone());
            Ok(manifest)
        };
        store.update(id, &key, ObjectPart::Whole, replace).map(drop)
    }

    pub fn get(&self, object: ObjectRef<'_>) -> ApiResult<Value> {
        let mut store = self.0.store();
        let (id, key) = object.locate(&mut store)?;
        Ok(store.get(id, &key)?.value())
    }

    /// Applies a JSON merge patch, which may change any field.
    pub fn merge_patch(&self, object: ObjectRef<'_>, patch: &Value) -> ApiResult<()> {
        let mut store = self.0.store();
        let (id, key) = object.locate(&mut store)?;
        store.merge(id, &key, patch)
    }

    /// Deletes an object. With `at_once`, a pod's grace period is 0. Finalizers delay the removal
    /// either way.
    pub fn delete(&self, object: ObjectRef<'_>, at_once: bool) -> ApiResult<()> {
        let mut store = self.0.store();
        let (id, key) = object.locate(&mut store)?;
        let options = DeleteOptions {
            grace_period_seconds: at_once.then_some(0),
            ..Default::default()
        };
        store.delete(id, &key, &options).map(drop)
    }

    pub fn bind(&self, namespace: &str, pod: &str, node: &str) -> ApiResult<()> {
        let mut store = self.0.store();
        let (_, key) = ObjectRef::pod(namespace, pod).locate(&mut store)?;
        store.bind(&key, &json!({"target": {"name": node}}))
    }

    /// Binds a pod for a client, which means that the bind can be held back like its other writes.
    pub async fn bind_for_client(&self, namespace: &str, pod: &str, node: &str) -> ApiResult<()> {
        let describe = || WriteRequest {
            resource: "pods/binding".to_owned(),
            namespace: namespace.to_owned(),
            name: pod.to_owned(),
            body: json!({"target": {"name": node}}),
        };
        let bind = || self.bind(namespace, pod, node);
        self.0.gate.pass(describe, bind).await
    }

    /// Subscribes to every later change of any pod, whoever makes it. Changes arrive in order.
    pub fn pod_changes(&self) -> UnboundedReceiver<PodChange> {
        self.0.store().subscribe_to_pods()
    }

    /// Subscribes to every later change of any ResourceClaim.
    pub fn claim_changes(&self) -> UnboundedReceiver<(Value, ObjectChange)> {
        self.0.store().subscribe_to_claims()
    }
}
