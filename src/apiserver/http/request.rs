//! Parses the method, URL and headers of a request for a resource, such as `GET
//! /api/v1/namespaces/default/pods?watch=true`.

use std::borrow::Cow;
use std::str::FromStr;

use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use smallvec::SmallVec;

use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::apiserver::store::{CollectionId, Filter, ObjectKey, ObjectPart, Store};

/// What a request does, in the terms of RBAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    Other,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Other => "other",
        }
    }
}

/// A request for a resource, without its body. The parts that its URL lacks are empty.
pub(super) struct ResourceRequest<'a> {
    pub verb: Verb,
    pub api_version: &'a str,
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: Cow<'a, str>,
    pub subresource: &'a str,
    head: &'a Parts,
}

/// After the namespace, a path has at most a resource, a name and a subresource.
const MAX_SEGMENTS: usize = 3;

/// Splits a path into its API version, such as `v1` or `apps/v1`, and what follows.
fn split_api_version(path: &str) -> Option<(&str, &str)> {
    if let Some(core_path) = path.strip_prefix("/api/") {
        return core_path.split_once('/');
    }
    let path = path.strip_prefix("/apis/")?;
    let (second_slash, _) = path.match_indices('/').nth(1)?;
    Some((&path[..second_slash], &path[second_slash + 1..]))
}

impl<'a> ResourceRequest<'a> {
    /// Returns `None` if the path names no resource.
    pub fn parse(head: &'a Parts) -> Option<Self> {
        let (api_version, path) = split_api_version(head.uri.path().trim_end_matches('/'))?;
        let segments: SmallVec<[&str; 6]> = path.split('/').collect();
        let (namespace, rest) = match &segments[..] {
            // These are subresources of the Namespace object, not resources inside the namespace.
            ["namespaces", _, "status" | "finalize"] => ("", &segments[..]),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            all => ("", all),
        };
        if rest.len() > MAX_SEGMENTS {
            return None;
        }
        let segment = |index: usize| rest.get(index).copied().unwrap_or("");
        let mut request = Self {
            verb: Verb::Other,
            api_version,
            namespace,
            plural: segment(0),
            name: percent_decode_str(segment(1)).decode_utf8_lossy(),
            subresource: segment(2),
            head,
        };
        request.verb = request.infer_verb();
        Some(request)
    }

    fn infer_verb(&self) -> Verb {
        let has_name = !self.name.is_empty();
        match self.head.method {
            Method::GET if self.flag("watch") => Verb::Watch,
            Method::GET if has_name => Verb::Get,
            Method::GET => Verb::List,
            Method::POST => Verb::Create,
            Method::PUT if has_name => Verb::Update,
            Method::PATCH if has_name => Verb::Patch,
            Method::DELETE if has_name => Verb::Delete,
            Method::DELETE => Verb::DeleteCollection,
            _ => Verb::Other,
        }
    }

    /// Returns the resource with its subresource, such as `pods` or `pods/binding`.
    pub fn resource_name(&self) -> String {
        match self.subresource {
            "" => self.plural.to_owned(),
            subresource => [self.plural, subresource].join("/"),
        }
    }

    /// Returns a header's value, or the empty string if it is missing.
    pub fn header(&self, name: HeaderName) -> &str {
        self.head
            .headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or("")
    }

    /// Returns the body's content type without parameters such as `charset`.
    pub fn media_type(&self) -> &str {
        self.header(CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or("")
            .trim()
    }

    /// Returns a query parameter's value, or the empty string if it is missing.
    pub fn parameter(&self, name: &str) -> Cow<'a, str> {
        let mut parameters = form_urlencoded::parse(self.head.uri.query().unwrap_or("").as_bytes());
        parameters
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
            .unwrap_or_default()
    }

    /// Whether a boolean query parameter is on.
    pub fn flag(&self, name: &str) -> bool {
        !matches!(&*self.parameter(name), "" | "0" | "false" | "False")
    }

    /// Parses a numeric query parameter, if the request has it.
    pub fn number<T: FromStr>(&self, name: &str) -> ApiResult<Option<T>> {
        let text = self.parameter(name);
        if text.is_empty() {
            return Ok(None);
        }
        let invalid =
            |_| Refusal::bad_request(format!("`{name}` must be a whole number, not {text:?}"));
        text.parse().map(Some).map_err(invalid)
    }

    pub fn has_protobuf_body(&self) -> bool {
        self.media_type().ends_with("protobuf")
    }

    pub fn is_binding(&self) -> bool {
        matches!(
            (self.verb, self.api_version, self.plural, self.subresource),
            (Verb::Create, "v1", "pods", "binding") | (Verb::Create, "v1", "bindings", "")
        )
    }

    /// Whether this is one of the writes whose protobuf form the server can read.
    fn may_be_protobuf(&self) -> bool {
        let replaces_pod_status = matches!(
            (self.verb, self.api_version, self.plural, self.subresource),
            (Verb::Update, "v1", "pods", "status")
        );
        replaces_pod_status
            || self.is_binding()
            || matches!(self.verb, Verb::Delete | Verb::DeleteCollection)
    }

    /// Refuses the features that this server lacks: most binary encodings, and dry runs.
    pub fn check_supported(&self, body: &[u8]) -> ApiResult<()> {
        const FIX: &str =
            "this endpoint speaks JSON; set the client's content type to application/json";
        let accepted = self.header(ACCEPT);
        let accepts_json =
            accepted.is_empty() || accepted.contains("json") || accepted.contains('*');
        let media_type = self.media_type();
        let is_unreadable =
            (self.has_protobuf_body() && !self.may_be_protobuf()) || media_type.ends_with("cbor");
        if !accepts_json {
            Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "NotAcceptable", FIX).unserved())
        } else if is_unreadable && !body.is_empty() {
            Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "UnsupportedMediaType",
                FIX,
            )
            .unserved())
        } else if self.flag("dryRun") {
            Err(no_dry_runs())
        } else {
            Ok(())
        }
    }

    /// Finds the collection that the URL names, and checks that the URL suits the resource's scope.
    pub fn collection(&self, store: &Store) -> ApiResult<CollectionId> {
        let id = store.collection_at(self.api_version, self.plural)?;
        let may_span_namespaces =
            self.name.is_empty() && matches!(self.verb, Verb::List | Verb::Watch);
        let has_namespace = !self.namespace.is_empty();
        let suits_scope = if store.resource(id).is_namespaced {
            has_namespace || may_span_namespaces
        } else {
            !has_namespace
        };
        if !suits_scope {
            return Err(Refusal::no_such_path());
        }
        Ok(id)
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            namespace: self.namespace.to_owned(),
            name: self.name.to_string(),
        }
    }

    /// Returns what the URL's subresource may change, or an error if the resource has no such
    /// subresource.
    pub fn part(&self, resource: &Resource) -> ApiResult<ObjectPart> {
        match self.subresource {
            "" => Ok(ObjectPart::Main),
            "status" if resource.has_status || !resource.is_built_in => Ok(ObjectPart::Status),
            "resize" if resource.built_in_kind() == "Pod" => Ok(ObjectPart::Resize),
            _ => Err(Refusal::no_such_path()),
        }
    }

    /// Returns the filter that the URL's namespace, name and selectors make together.
    pub fn filter(&self, resource: &Resource) -> ApiResult<Filter> {
        let labels = self.parameter("labelSelector");
        let fields = self.parameter("fieldSelector");
        let mut filter = Filter::parse(resource, self.namespace, &labels, &fields)?;
        if !self.name.is_empty() {
            filter.require_name(&self.name);
        }
        Ok(filter)
    }
}

pub(super) fn no_dry_runs() -> Refusal {
    Refusal::bad_request("this endpoint makes no dry runs").unserved()
}
