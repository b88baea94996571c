//! Serves the `get` and `list` verbs, with paging.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::StatusCode;
use serde_json::json;

use super::metadata_only;
use super::request::ResourceRequest;
use super::response::{Response, respond_with_list, respond_with_object, respond_with_value};
use super::table::Table;
use crate::apiserver::json::set;
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::state::EndpointState;
use crate::apiserver::store::{ObjectKey, ResourceVersion, Store};

pub(super) fn get(store: &Store, request: &ResourceRequest<'_>) -> ApiResult<Response> {
    let id = request.collection(store)?;
    // A subresource reads as the whole object, so only its existence matters here.
    request.part(store.resource(id))?;
    let object = store.get(id, &request.key())?;
    Ok(match Table::requested_by(request, store.resource(id)) {
        Some(table) => respond_with_value(StatusCode::OK, &table.of_one(object)),
        None if metadata_only::is_requested_by(request) => {
            respond_with_value(StatusCode::OK, &metadata_only::of(object))
        }
        None => respond_with_object(StatusCode::OK, object),
    })
}

pub(super) fn list(state: &EndpointState, request: &ResourceRequest<'_>) -> ApiResult<Response> {
    let mut store = state.store();
    let id = request.collection(&store)?;
    let resource = store.resource(id).clone();
    let start = PageStart::requested_by(request, store.version())?;
    let limit = page_size(request)?;
    let filter = request.filter(&resource)?;
    // One object more than the limit shows whether another page follows.
    let mut objects = store.collection(id).list(
        &filter,
        start.version,
        &start.after,
        limit.saturating_add(1),
    )?;
    drop(store);

    let mut metadata = json!({"resourceVersion": start.version.to_string()});
    if objects.len() > limit {
        objects.truncate(limit);
        let next = PageStart {
            version: start.version,
            after: objects[limit - 1].key.clone(),
        };
        set(&mut metadata, "continue", next.encode());
    }
    Ok(match Table::requested_by(request, &resource) {
        Some(table) => {
            let rows = objects.iter().map(|object| &**object);
            respond_with_value(StatusCode::OK, &table.of(&metadata, rows))
        }
        None if metadata_only::is_requested_by(request) => {
            respond_with_value(StatusCode::OK, &metadata_only::list(&metadata, &objects))
        }
        None => respond_with_list(&resource, &metadata, &objects),
    })
}

/// Returns the most objects to put in one page, which is `usize::MAX` if the list is not paged.
fn page_size(request: &ResourceRequest<'_>) -> ApiResult<usize> {
    // kube-apiserver answers `resourceVersion=0` from its watch cache, which ignores the limit.
    let is_paged = request.parameter("resourceVersion") != "0";
    Ok(match request.number::<usize>("limit")? {
        Some(limit) if is_paged && limit > 0 => limit,
        _ => usize::MAX,
    })
}

/// Where a page of a list begins. Encoded, it is the `continue` token.
struct PageStart {
    /// The version of the first page, at which all later pages are read too.
    version: ResourceVersion,
    /// The last key of the previous page.
    after: ObjectKey,
}

impl PageStart {
    fn first(version: ResourceVersion) -> Self {
        Self {
            version,
            after: ObjectKey::default(),
        }
    }

    /// Reads the start from the request's `continue` token or, for a first page, its
    /// `resourceVersion`.
    fn requested_by(request: &ResourceRequest<'_>, current: ResourceVersion) -> ApiResult<Self> {
        let token = request.parameter("continue");
        let asked = request.number::<ResourceVersion>("resourceVersion")?;
        let start = if !token.is_empty() {
            Self::decode(&token)
                .ok_or_else(|| Refusal::bad_request("the continue token is not valid"))?
        } else if let Some(asked) = asked
            && (asked > current || request.parameter("resourceVersionMatch") == "Exact")
        {
            Self::first(asked)
        } else {
            Self::first(current)
        };
        if start.version > current {
            return Err(Refusal::version_too_large(start.version, current));
        }
        Ok(start)
    }

    fn encode(&self) -> String {
        let ObjectKey { namespace, name } = &self.after;
        URL_SAFE_NO_PAD.encode(format!("{}/{namespace}/{name}", self.version))
    }

    fn decode(token: &str) -> Option<Self> {
        let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
        let (version, key) = text.split_once('/')?;
        let (namespace, name) = key.split_once('/')?;
        Some(Self {
            version: version.parse().ok()?,
            after: ObjectKey {
                namespace: namespace.into(),
                name: name.into(),
            },
        })
    }
}
