//! The error of a request to an API server, and what it says about trying again.

use std::fmt;
use std::time::Duration;

use hyper::StatusCode;
use serde_json::Value;

use crate::base::Error;

/// How many characters of an answer that has no `message` go into the error.
const MAX_QUOTED_CHARS: usize = 300;

pub(crate) type ApiResult<T> = Result<T, ApiError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    /// The HTTP status. This is `None` if no answer came, or the fault was on the client's side.
    pub code: Option<StatusCode>,
    pub message: String,
    /// Whether the request was retried after a failed attempt, which may still have taken effect.
    pub(super) was_resent: bool,
    pub(super) retry_after: Option<Duration>,
    /// When a list has expired, the server may offer this token for the rest of a newer one.
    pub(super) continue_token: Option<String>,
}

impl ApiError {
    pub fn new(code: Option<StatusCode>, message: String) -> Self {
        Self {
            code,
            message,
            was_resent: false,
            retry_after: None,
            continue_token: None,
        }
    }

    /// Wraps an error that is not an HTTP response. Each of its causes is appended to the message,
    /// unless the message contains it already.
    pub fn without_status(error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |error| error.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(None, message)
    }

    /// Parses an unsuccessful response, whose body is usually a Status object.
    pub(super) fn refused(code: StatusCode, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) => message.to_owned(),
            None => {
                let text = String::from_utf8_lossy(body);
                text.trim().chars().take(MAX_QUOTED_CHARS).collect()
            }
        };
        Self {
            continue_token: status["metadata"]["continue"].as_str().map(Into::into),
            ..Self::new(Some(code), message)
        }
    }

    /// Whether the server as a whole is out of service, so that other requests would fare no
    /// better.
    pub fn is_outage(&self) -> bool {
        matches!(
            self.code,
            None | Some(
                StatusCode::BAD_GATEWAY
                    | StatusCode::SERVICE_UNAVAILABLE
                    | StatusCode::GATEWAY_TIMEOUT
            )
        )
    }

    /// Whether the server's answer says that the same request can succeed later.
    pub(super) fn is_transient(&self) -> bool {
        match self.code {
            None => false,
            // Admission updates a quota's usage, and concurrent creations collide on that.
            Some(StatusCode::CONFLICT) => {
                self.message.contains("Operation cannot be fulfilled")
                    && self.message.contains("resourcequotas")
            }
            // The quota controller has not yet looked at a new quota.
            Some(StatusCode::FORBIDDEN) => self.message.contains("status unknown for quota"),
            Some(code) => {
                self.is_outage() || (code.is_server_error() && self.retry_after.is_some())
            }
        }
    }

    pub fn is(&self, code: StatusCode) -> bool {
        self.code == Some(code)
    }

    /// Turns this into the run's error. `what` completes the words "cannot ...".
    pub fn while_trying(&self, what: impl fmt::Display) -> Error {
        Error::run(match self.code {
            Some(code) => format!(
                "cannot {what}: the API server answered {code}: {}",
                self.message
            ),
            None => format!("cannot {what}: {}", self.message),
        })
    }
}

impl From<kube::Error> for ApiError {
    /// Recovers the `ApiError` that the HTTP transport made of an unsuccessful response, and that
    /// kube has wrapped in `kube::Error::Service`. Any other error gets no status.
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Service(cause) = &error
            && let Some(own) = cause.downcast_ref::<Self>()
        {
            return own.clone();
        }
        Self::without_status(&error)
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::without_status(&error)
    }
}

/// Turns a 404 Not Found into `None`.
pub(crate) fn if_found<T>(answer: ApiResult<T>) -> ApiResult<Option<T>> {
    match answer {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}
