//! Lets kube's `Api` send and receive raw JSON, or structs that hold only some of an object's
//! fields.
//!
//! kube's own `DynamicObject` would decode every field of every answer and event. That takes CPU
//! time from the scheduler that a run measures, and most answers are never read.

use std::borrow::Cow;
use std::fmt;

use kube::api::{Api, ApiResource, ObjectMeta, Resource};
use kube::core::{DynamicResourceScope, GroupVersionKind};
use kube::discovery;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::ApiResult;
use crate::k8s::kinds::{Kind, Scope};

/// An object as JSON text.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RawObject(Box<RawValue>);

/// The metadata that tells one stored object, and one version of it, from all others.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl RawObject {
    pub fn decode<T: DeserializeOwned>(&self) -> ApiResult<T> {
        Ok(serde_json::from_str(self.0.get())?)
    }

    pub fn identity(&self) -> ApiResult<Identity> {
        #[derive(Deserialize)]
        struct Identified {
            metadata: Identity,
        }
        Ok(self.decode::<Identified>()?.metadata)
    }
}

/// A view of an object that can be watched, because it tells the resource version to resume from.
pub(crate) trait Versioned: Clone + DeserializeOwned + Send + 'static {
    fn resource_version(&self) -> &str;
}

impl Versioned for Value {
    fn resource_version(&self) -> &str {
        self["metadata"]["resourceVersion"].as_str().unwrap_or("")
    }
}

/// Makes a [`RawObject`] or a [`Versioned`] view implement kube's [`Resource`] trait.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub(super) struct AsResource<T> {
    pub object: T,
    /// kube reads only the resource version from this, and only in a watch.
    #[serde(skip)]
    metadata: ObjectMeta,
}

impl AsResource<RawObject> {
    pub fn encode(manifest: &Value) -> ApiResult<Self> {
        Ok(Self {
            object: RawObject(serde_json::value::to_raw_value(manifest)?),
            metadata: ObjectMeta::default(),
        })
    }
}

impl<'de> Deserialize<'de> for AsResource<RawObject> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self {
            object: RawObject::deserialize(deserializer)?,
            metadata: ObjectMeta::default(),
        })
    }
}

impl<'de, T: Versioned> Deserialize<'de> for AsResource<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = T::deserialize(deserializer)?;
        let metadata = ObjectMeta {
            resource_version: Some(object.resource_version().to_owned()),
            ..ObjectMeta::default()
        };
        Ok(Self { object, metadata })
    }
}

impl<T> fmt::Debug for AsResource<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsResource").finish_non_exhaustive()
    }
}

impl<T> Resource for AsResource<T> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Returns kube's handle on a built-in kind's objects in all namespaces.
pub(super) fn api_of<T>(client: kube::Client, kind: &Kind) -> Api<AsResource<T>> {
    let name = GroupVersionKind::gvk(kind.group(), kind.version(), kind.name);
    let resource = ApiResource::from_gvk_with_plural(&name, kind.plural);
    let scope = match kind.scope {
        Scope::Namespaced => discovery::Scope::Namespaced,
        Scope::Cluster => discovery::Scope::Cluster,
    };
    Api::dynamic(client, &resource, &scope)
}
