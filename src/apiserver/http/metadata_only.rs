//! Answers a client that asks only for the metadata of objects, as a metadata informer does.

use std::sync::Arc;

use hyper::header::ACCEPT;
use serde_json::{Value, json};

use super::request::ResourceRequest;
use crate::apiserver::store::Revision;

const API_VERSION: &str = "meta.k8s.io/v1";

pub(super) fn is_requested_by(request: &ResourceRequest<'_>) -> bool {
    request.header(ACCEPT).contains("as=PartialObjectMetadata")
}

pub(super) fn object_with(metadata: &Value) -> Value {
    json!({"kind": "PartialObjectMetadata", "apiVersion": API_VERSION, "metadata": metadata})
}

pub(super) fn of(object: &Revision) -> Value {
    object_with(&object.value()["metadata"])
}

/// `metadata` is that of the list itself.
pub(super) fn list(metadata: &Value, objects: &[Arc<Revision>]) -> Value {
    let items: Value = objects.iter().map(|object| of(object)).collect();
    json!({
        "kind": "PartialObjectMetadataList",
        "apiVersion": API_VERSION,
        "metadata": metadata,
        "items": items,
    })
}
