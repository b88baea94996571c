//! The metadata that objects of every kind have.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::k8s::Labels;
use crate::k8s::names::DEFAULT_NAMESPACE;

/// Seconds since 1970, the resolution at which the API server stores times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Timestamp(pub i64);

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let invalid = |_| {
            serde::de::Error::custom(format!(
                "`{text}` is not a time; write it like 2025-01-31T12:00:00Z"
            ))
        };
        text.parse::<jiff::Timestamp>()
            .map(|time| Self(time.as_second()))
            .map_err(invalid)
    }
}

api_types! {
    struct ObjectMeta {
        name: String,
        generate_name: String,
        namespace: String,
        uid: String,
        labels: Labels,
        annotations: BTreeMap<String, String>,
        owner_references: Vec<OwnerReference>,
        finalizers: Vec<String>,
        deletion_timestamp: Option<Timestamp>,
        deletion_grace_period_seconds: Option<u64>,
    }
    ignoring {
        creation_timestamp,
        generation,
        managed_fields,
        resource_version,
        self_link,
    }

    struct OwnerReference {
        api_version: String,
        kind: String,
        name: String,
        uid: String,
        controller: bool,
    }
    ignoring { block_owner_deletion }

    /// Any kind of which only the metadata matters.
    struct AnyObject {
        metadata: ObjectMeta,
    }
    ignoring all other_fields;
}

impl ObjectMeta {
    /// Returns the namespace, which is `default` if the manifest states none.
    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() {
            DEFAULT_NAMESPACE
        } else {
            &self.namespace
        }
    }

    /// Returns the owner that manages this object, such as a pod's ReplicaSet.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}
