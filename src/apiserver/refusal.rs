//! The errors of the API, with the status codes, reasons and wording of kube-apiserver.

use std::fmt::Display;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::json::set;
use super::resource::Resource;
use crate::base::Error;

pub(super) type ApiResult<T> = Result<T, Refusal>;

/// An API error: why a request was refused and changed nothing. Over HTTP it becomes a `Status`
/// object.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    /// The HTTP status: 404 for a missing object, 409 for a conflict or a name that is taken.
    pub code: u16,
    reason: &'static str,
    message: String,
    details: Option<Box<Value>>,
    /// Whether a real API server might have served the request. Such refusals are reported to the
    /// user, since the cause may be a feature that this server lacks.
    pub(super) is_unserved: bool,
}

impl Refusal {
    pub(super) fn new(code: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            code: code.as_u16(),
            reason,
            message: message.into(),
            details: None,
            is_unserved: false,
        }
    }

    /// Marks the request as one that a real API server might have served.
    pub(super) fn unserved(self) -> Self {
        Self {
            is_unserved: true,
            ..self
        }
    }

    fn with_details(self, details: Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    pub(super) fn no_such_path() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "NotFound",
            "the server could not find the requested resource",
        )
        .unserved()
    }

    pub(super) fn no_such_method() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "MethodNotAllowed",
            "the server does not allow this method on the requested resource",
        )
        .unserved()
    }

    pub(super) fn not_found(resource: &Resource, name: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "NotFound",
            format!("{resource} {name:?} not found"),
        )
        .with_details(resource.details(name))
    }

    pub(super) fn already_exists(resource: &Resource, name: &str) -> Self {
        Self::new(
            StatusCode::CONFLICT,
            "AlreadyExists",
            format!("{resource} {name:?} already exists"),
        )
        .with_details(resource.details(name))
    }

    pub(super) fn conflict(resource: &Resource, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {why}");
        Self::new(StatusCode::CONFLICT, "Conflict", message).with_details(resource.details(name))
    }

    pub(super) fn forbidden(resource: &Resource, name: &str, why: impl Display) -> Self {
        Self::new(
            StatusCode::FORBIDDEN,
            "Forbidden",
            format!("{resource} {name:?} is forbidden: {why}"),
        )
        .with_details(resource.details(name))
    }

    pub(super) fn invalid(resource: &Resource, name: &str, why: impl Display) -> Self {
        Self::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "Invalid",
            format!("{} {name:?} is invalid: {why}", resource.kind),
        )
    }

    pub(super) fn expired(message: impl Into<String>) -> Self {
        Self::new(StatusCode::GONE, "Expired", message)
    }

    /// Returns the error for a resource version that the store has not reached. client-go
    /// recognises this error by its cause, and lists again without a version.
    pub(super) fn version_too_large(asked: impl Display, current: impl Display) -> Self {
        let cause =
            json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
        let message = format!("Too large resource version: {asked}, current: {current}");
        Self::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", message)
            .with_details(json!({"causes": [cause]}))
    }

    /// Returns the `Status` object that reports this error to a client.
    pub(super) fn status(&self) -> Value {
        let mut status = json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": self.reason,
            "code": self.code,
        });
        set(&mut status, "details", self.details.as_deref().cloned());
        status
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::run(refusal.message)
    }
}
