//! Serves the verbs that write: `create`, `update`, `patch`, `delete` and `deletecollection`. This
//! file decodes requests and encodes responses; the rules for each change are the store's.

use bytes::Bytes;
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::protobuf;
use super::request::{ResourceRequest, no_dry_runs};
use super::response::{
    Response, respond_with_bytes, respond_with_list, respond_with_object, respond_with_value,
};
use crate::apiserver::json::{set, text};
use crate::apiserver::patch::strategic_merge;
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::apiserver::store::{
    CollectionId, DeleteOptions, DeleteOutcome, ObjectKey, Store, Writer,
};
use crate::base::limits::MAX_API_REQUEST_BYTES;
use crate::input::Source;

/// The body of the response to a successful binding.
const BINDING_CREATED: &str =
    r#"{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Success","code":201}"#;

fn from_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> ApiResult<T> {
    serde_json::from_slice(body)
        .map_err(|error| Refusal::bad_request(format!("cannot read the body: {error}")))
}

/// Parses a body as JSON or, if that fails and the content type allows it, as YAML.
fn parse_object(request: &ResourceRequest<'_>, body: &[u8]) -> ApiResult<Value> {
    let parsed = from_json(body);
    if parsed.is_err()
        && request.media_type().ends_with("yaml")
        && let Ok(yaml) = str::from_utf8(body)
    {
        let document = Source::new("the body", yaml)
            .document("an object")
            .map_err(|error| Refusal::bad_request(error.to_string()))?;
        return Ok(document.value);
    }
    parsed
}

/// Whether the object in `body` has a name. The rest of the object is skipped, which is much
/// cheaper than parsing it.
fn is_named(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        name: &'a str,
    }
    from_json::<Object<'_>>(body).is_ok_and(|object| !object.metadata.name.is_empty())
}

pub(super) fn create(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    body: Bytes,
) -> ApiResult<Response> {
    if request.is_binding() {
        let binding = if request.has_protobuf_body() {
            protobuf::binding(&body)?
        } else {
            parse_object(request, &body)?
        };
        return bind(store, request, &binding);
    }
    if !request.name.is_empty() {
        return Err(if request.subresource.is_empty() {
            Refusal::no_such_method()
        } else {
            Refusal::no_such_path()
        });
    }
    // An event is queued unparsed and echoed back, unless its name has yet to be generated.
    if let Ok(id) = request.collection(store)
        && store.resource(id).built_in_kind() == "Event"
        && is_named(&body)
    {
        store.accept_event(id, request.namespace, &body);
        return Ok(respond_with_bytes(StatusCode::CREATED, body));
    }
    let object = parse_object(request, &body)?;
    let id = collection_for(store, request, &object)?;
    let created = store.create(id, request.namespace, object, Writer::Client)?;
    Ok(respond_with_object(StatusCode::CREATED, &created))
}

/// Finds the collection for an object that may be new, and adds one if its kind is unknown. An
/// object without a name adds none, because it is a query, such as a TokenReview.
fn collection_for(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    object: &Value,
) -> ApiResult<CollectionId> {
    let has_name = ["name", "generateName"]
        .iter()
        .any(|field| !text(&object["metadata"][field]).is_empty());
    if has_name
        && store
            .collection_at(request.api_version, request.plural)
            .is_err()
    {
        let scope = Resource::guess_scope(request.namespace);
        let guessed = Resource::guessed(request.api_version, text(&object["kind"]), scope);
        store.add_resource(Resource {
            plural: request.plural.to_owned(),
            ..guessed
        })?;
    }
    request.collection(store)
}

fn bind(store: &mut Store, request: &ResourceRequest<'_>, binding: &Value) -> ApiResult<Response> {
    let name = text(&binding["metadata"]["name"]);
    if !request.name.is_empty() && request.name != name {
        return Err(Refusal::bad_request(
            "the binding must have the name of the pod in the URL",
        ));
    }
    let key = ObjectKey {
        namespace: request.namespace.to_owned(),
        name: name.to_owned(),
    };
    store.bind(&key, binding)?;
    Ok(respond_with_bytes(StatusCode::CREATED, BINDING_CREATED))
}

pub(super) fn replace(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    body: &[u8],
) -> ApiResult<Response> {
    let id = request.collection(store)?;
    let part = request.part(store.resource(id))?;
    let replacement = |old: &Value| {
        if request.has_protobuf_body() {
            protobuf::pod_with_new_status(old, body)
        } else {
            parse_object(request, body)
        }
    };
    let revision = store.update(id, &request.key(), part, replacement)?;
    Ok(respond_with_object(StatusCode::OK, &revision))
}

pub(super) fn patch(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    body: &[u8],
) -> ApiResult<Response> {
    if request.media_type() == "application/apply-patch+yaml" {
        return apply(store, request, parse_object(request, body)?);
    }
    let id = request.collection(store)?;
    let resource = store.resource(id).clone();
    let change = |old: &Value| {
        let mut new = old.clone();
        match request.media_type() {
            "application/merge-patch+json" => json_patch::merge(&mut new, &from_json(body)?),
            "application/json-patch+json" => {
                apply_json_patch(&mut new, &from_json(body)?)
                    .map_err(|why| Refusal::invalid(&resource, &request.name, why))?;
            }
            "application/strategic-merge-patch+json" if resource.is_built_in => {
                strategic_merge(&mut new, &from_json(body)?).map_err(Refusal::bad_request)?;
            }
            other => {
                return Err(Refusal::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "UnsupportedMediaType",
                    format!("{resource} take no {other:?}"),
                ));
            }
        }
        Ok(new)
    };
    let part = request.part(&resource)?;
    let revision = store.update(id, &request.key(), part, change)?;
    Ok(respond_with_object(StatusCode::OK, &revision))
}

/// Applies a JSON patch one operation at a time. One operation can double the object's size or
/// depth, so after each the object must still be one that a client could have sent whole.
fn apply_json_patch(object: &mut Value, patch: &json_patch::Patch) -> Result<(), String> {
    for operation in patch.chunks(1) {
        json_patch::patch(object, operation).map_err(|error| error.to_string())?;
        let text = object.to_string();
        if text.len() > MAX_API_REQUEST_BYTES || serde_json::from_str::<Value>(&text).is_err() {
            return Err("the patch makes the object too large or too deep".to_owned());
        }
    }
    Ok(())
}

/// Serves a server-side apply, which creates the object if it is missing.
fn apply(store: &mut Store, request: &ResourceRequest<'_>, manifest: Value) -> ApiResult<Response> {
    let manager = request.parameter("fieldManager");
    if manager.is_empty() {
        return Err(Refusal::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "Invalid",
            "an apply patch needs a fieldManager",
        ));
    }
    let id = collection_for(store, request, &manifest)?;
    let key = request.key();
    let status = if store.get(id, &key).is_ok() {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    let part = request.part(store.resource(id))?;
    let revision = store.apply(id, &key, part, &manager, manifest)?;
    Ok(respond_with_object(status, &revision))
}

/// Reads the options of a deletion. The body's grace period wins over the query's.
fn delete_options(request: &ResourceRequest<'_>, body: &[u8]) -> ApiResult<DeleteOptions> {
    let mut options: DeleteOptions = if body.is_empty() {
        DeleteOptions::default()
    } else if request.has_protobuf_body() {
        protobuf::delete_options(body)?
    } else {
        from_json(body)?
    };
    let grace_in_query = request.number("gracePeriodSeconds")?;
    options.grace_period_seconds = options.grace_period_seconds.or(grace_in_query);
    if let Some(stages) = &options.dry_run
        && !stages.is_empty()
    {
        return Err(no_dry_runs());
    }
    if !request.subresource.is_empty() {
        return Err(Refusal::no_such_method());
    }
    Ok(options)
}

/// Responds with a `Status` if the object is gone, and otherwise with the object. A pod is always
/// returned itself, as it is upstream.
pub(super) fn delete(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    body: &[u8],
) -> ApiResult<Response> {
    let id = request.collection(store)?;
    let options = delete_options(request, body)?;
    let removed = match store.delete(id, &request.key(), &options)? {
        DeleteOutcome::Removed(object) if object.pod.is_none() => object,
        DeleteOutcome::Removed(object) | DeleteOutcome::Terminating(object) => {
            return Ok(respond_with_object(StatusCode::OK, &object));
        }
    };
    let mut details = store.resource(id).details(&request.name);
    set(
        &mut details,
        "uid",
        removed.value()["metadata"]["uid"].clone(),
    );
    let status = json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Success",
        "details": details,
    });
    Ok(respond_with_value(StatusCode::OK, &status))
}

/// Deletes every selected object, and responds with the objects as they were before.
pub(super) fn delete_collection(
    store: &mut Store,
    request: &ResourceRequest<'_>,
    body: &[u8],
) -> ApiResult<Response> {
    let id = request.collection(store)?;
    let options = delete_options(request, body)?;
    let version = store.version();
    let resource = store.resource(id).clone();
    let filter = request.filter(&resource)?;
    let objects = store
        .collection(id)
        .list(&filter, version, &ObjectKey::default(), usize::MAX)?;
    for object in &objects {
        store.delete(id, &object.key, &options)?;
    }
    let metadata = json!({"resourceVersion": version.to_string()});
    Ok(respond_with_list(&resource, &metadata, &objects))
}
