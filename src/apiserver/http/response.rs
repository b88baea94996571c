//! Builds HTTP responses, which are JSON unless a caller says otherwise.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};

use super::watch::Watch;
use crate::apiserver::refusal::Refusal;
use crate::apiserver::resource::Resource;
use crate::apiserver::store::Revision;

/// A body is either complete, or the stream of a watch.
type Body = Either<Full<Bytes>, Watch>;

pub(super) type Response = hyper::Response<Body>;

fn respond(status: StatusCode, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) fn respond_with_bytes(status: StatusCode, json: impl Into<Bytes>) -> Response {
    respond(status, Either::Left(Full::new(json.into())))
}

pub(super) fn respond_with_value(status: StatusCode, value: &Value) -> Response {
    respond_with_bytes(status, value.to_string())
}

/// Responds with one object. The body shares the store's bytes, so the object is neither copied nor
/// serialized again.
pub(super) fn respond_with_object(status: StatusCode, object: &Revision) -> Response {
    respond_with_bytes(status, object.json.clone())
}

pub(super) fn respond_with_watch(watch: Watch) -> Response {
    respond(StatusCode::OK, Either::Right(watch))
}

pub(super) fn respond_with_refusal(refusal: &Refusal) -> Response {
    let status = StatusCode::from_u16(refusal.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    respond_with_value(status, &refusal.status())
}

/// Joins the objects' stored bytes into a list such as a `PodList`, without parsing them.
pub(super) fn respond_with_list(
    resource: &Resource,
    metadata: &Value,
    objects: &[Arc<Revision>],
) -> Response {
    const CLOSING: &[u8] = b"]}";
    let kind = json!(format!("{}List", resource.kind));
    let api_version = json!(resource.api_version);
    let opening =
        format!(r#"{{"kind":{kind},"apiVersion":{api_version},"metadata":{metadata},"items":["#);
    let items_and_commas: usize = objects.iter().map(|object| object.json.len() + 1).sum();

    let mut body = opening.into_bytes();
    body.reserve(items_and_commas + CLOSING.len());
    for (index, object) in objects.iter().enumerate() {
        if index > 0 {
            body.push(b',');
        }
        body.extend_from_slice(&object.json);
    }
    body.extend_from_slice(CLOSING);
    respond_with_bytes(StatusCode::OK, body)
}
