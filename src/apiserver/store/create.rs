//! Creates objects in the store. A new object is checked, admitted if it is a pod, and given its
//! name, UID and defaults.

use std::sync::Arc;

use hyper::StatusCode;
use serde_json::Value;

use super::collection_id::{NAMESPACES, PODS};
use super::{ChangeKind, CollectionId, ObjectKey, Revision, Store, admission, defaults, pods};
use crate::apiserver::json::{drop_nulls, format_time, get_or_insert, now, set, set_default, text};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::k8s::PodInstance;

const MAX_NAME_LENGTH: usize = 253;

/// Who creates an object, which decides the fields that it may set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    /// An HTTP client, which may set only what kube-apiserver would let it.
    Client,
    /// This process, which may set a status, a UID and a deletion time, as a dump of a cluster
    /// does.
    Local,
}

/// Fills in the API version, kind and namespace from the request's URL, and refuses an object that
/// contradicts them. Also drops `managedFields`, and a built-in kind's null fields.
pub(super) fn normalize(resource: &Resource, namespace: &str, object: &mut Value) -> ApiResult<()> {
    if !object.is_object() || !(object["metadata"].is_object() || object["metadata"].is_null()) {
        return Err(Refusal::bad_request(
            "the object and its metadata must be JSON objects",
        ));
    }
    if resource.is_built_in {
        drop_nulls(object);
    }

    set_default_or_check(object, "apiVersion", &resource.api_version)?;
    set_default_or_check(object, "kind", &resource.kind)?;
    let metadata = get_or_insert(object, "metadata");
    set(metadata, "managedFields", Value::Null);
    if resource.is_namespaced {
        return set_default_or_check(metadata, "namespace", namespace);
    }
    set(metadata, "namespace", Value::Null);
    Ok(())
}

/// Sets a missing field to `expected`, and refuses a field that has another value.
fn set_default_or_check(owner: &mut Value, field: &str, expected: &str) -> ApiResult<()> {
    set_default(owner, field, expected);
    let actual = &owner[field];
    if actual != expected {
        return Err(Refusal::bad_request(format!(
            "the object's {field} is {actual}, but the request is for {expected:?}"
        )));
    }
    Ok(())
}

fn check_name(resource: &Resource, name: &str) -> ApiResult<()> {
    let is_dns =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    let needs_dns = matches!(resource.built_in_kind(), "Pod" | "Node" | "Namespace");
    let fault = if name.is_empty() {
        "name or generateName is required"
    } else if needs_dns && !name.bytes().all(is_dns) {
        "use only lower-case letters, digits, `-` and `.`"
    } else if matches!(name, "." | "..") || name.contains(['/', '%']) {
        "it must be usable as part of a URL"
    } else if name.len() > MAX_NAME_LENGTH {
        "use at most 253 characters"
    } else {
        return Ok(());
    };
    let why = format!("metadata.name: {fault}");
    Err(Refusal::invalid(resource, name, why))
}

impl Store {
    pub fn create(
        &mut self,
        id: CollectionId,
        namespace: &str,
        mut object: Value,
        writer: Writer,
    ) -> ApiResult<Arc<Revision>> {
        let resource = self.resource(id).clone();
        normalize(&resource, namespace, &mut object)?;
        if writer == Writer::Client {
            let metadata = get_or_insert(&mut object, "metadata");
            for field in ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
                set(metadata, field, Value::Null);
            }
            // A node is the one kind that may be created with its status.
            if resource.has_status && resource.built_in_kind() != "Node" {
                set(&mut object, "status", Value::Null);
            }
        }
        self.generate_name(id, &mut object);
        if let Some(pod) = admission::check(&resource, &object)? {
            let forbidden = |error| Refusal::forbidden(&resource, &pod.pod.metadata.name, error);
            let admitted = self.admitter.admission.admit_pod(&pod).map_err(forbidden)?;
            object = admitted.manifest.to_value();
        }
        self.insert(id, object)
    }

    /// Creates a pod from a template that many pods share. This is the fast path, since validation
    /// and admission run only once for each template.
    pub fn create_instance(&mut self, pod: &PodInstance) -> ApiResult<Arc<Revision>> {
        let template = self
            .admitter
            .admit_template(&pod.template)
            .map_err(|error| {
                Refusal::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    "Invalid",
                    error.to_string(),
                )
            })?;
        let admitted = PodInstance {
            template,
            ..pod.clone()
        };
        let mut object = admitted.to_manifest();
        normalize(self.resource(PODS), pod.namespace(), &mut object)?;
        self.insert(PODS, object)
    }

    /// Gives a free name to an object that has only a `generateName`.
    fn generate_name(&mut self, id: CollectionId, object: &mut Value) {
        let mut key = ObjectKey::of(object);
        let prefix = text(&object["metadata"]["generateName"]);
        if !key.name.is_empty() || prefix.is_empty() {
            return;
        }
        while key.name.is_empty() || self.collection(id).get(&key).is_some() {
            key.name = self.identities.name(prefix);
        }
        set(get_or_insert(object, "metadata"), "name", key.name);
    }

    /// Stores an admitted object, if its name is valid and free and its namespace exists.
    fn insert(&mut self, id: CollectionId, mut object: Value) -> ApiResult<Arc<Revision>> {
        let resource = self.resource(id).clone();
        let key = ObjectKey::of(&object);
        check_name(&resource, &key.name)?;
        if resource.is_namespaced {
            self.get(NAMESPACES, &ObjectKey::cluster_scoped(&key.namespace))?;
        }
        if self.collection(id).get(&key).is_some() {
            return Err(Refusal::already_exists(&resource, &key.name));
        }
        let has_generation =
            id == PODS || (!resource.group().is_empty() && object.get("spec").is_some());
        let metadata = get_or_insert(&mut object, "metadata");
        let uid = self.identities.uid(text(&metadata["uid"]));
        set(metadata, "uid", uid);
        set(metadata, "creationTimestamp", format_time(now()));
        set(metadata, "generation", has_generation.then_some(1));
        defaults::apply(&resource, &mut object);
        match resource.built_in_kind() {
            "Pod" => pods::set_initial_status(&mut object),
            "PersistentVolumeClaim" => self.set_default_storage_class(&mut object),
            _ => {}
        }
        Ok(self.commit(id, object, ChangeKind::Stored))
    }
}
