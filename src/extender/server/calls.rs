//! Serves one HTTP call to a mock extender: routes it, sleeps for the mock's delay, has the Binding
//! created if the call is a bind, and records the call.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};

use super::hosted::{Answer, Binding, HostedMock, MockResult};
use super::lock::lock;
use super::state::ServerState;
use crate::base::limits::MAX_EXTENDER_REQUEST_BYTES;
use crate::base::{CallOutcome, ExtenderCall, Span, Verb};
use crate::extender::api::{Call, Failure};
use crate::extender::wire::{
    BYTES_PER_MIB, failure_text, status, status_text, timeout_text, write_reply,
};

/// A call that hangs is answered this long after the scheduler should have given up.
const HANG_MARGIN: Duration = Duration::from_secs(1);

/// A reply that has been sent.
struct SentReply {
    bytes: usize,
    /// The error that the scheduler will see in the reply.
    error: Option<String>,
}

/// A call that is being served. It is logged when it is dropped, so it is logged even if the
/// scheduler closes the connection.
struct ActiveCall<'a> {
    shared: &'a ServerState,
    mock: &'a HostedMock,
    verb: Verb,
    started: Instant,
    request_bytes: usize,
    /// A pod that the mock has accepted, and that has no binding yet.
    unconfirmed: Option<Binding>,
    /// `None` until the call is answered. A call that is dropped without a reply has timed out.
    replied: Option<SentReply>,
}

pub(super) async fn respond(
    shared: &ServerState,
    request: Request<Incoming>,
) -> Response<Full<Bytes>> {
    if let Some(credentials) = shared.credentials.get()
        && !credentials.accept(request.headers())
    {
        let body = r#"{"Error":"these mocks serve only the scheduler of their run"}"#;
        return json_response(status::UNAUTHORIZED, body);
    }
    let Some((mock, verb)) = route(shared, &request) else {
        let body = r#"{"Error":"POST to /NAME/VERB, for a verb that the mock has"}"#;
        return json_response(status::NOT_FOUND, body);
    };
    let call = ActiveCall {
        shared,
        mock,
        verb,
        started: Instant::now(),
        request_bytes: 0,
        unconfirmed: None,
        replied: None,
    };
    call.serve(request.into_body()).await
}

fn json_response(status: u16, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Finds the mock and the verb of a `POST /NAME/VERB`.
fn route<'a>(
    shared: &'a ServerState,
    request: &Request<Incoming>,
) -> Option<(&'a HostedMock, Verb)> {
    let (name, path) = request.uri().path().strip_prefix('/')?.split_once('/')?;
    let mock = shared.mocks.iter().find(|mock| mock.config.name == name)?;
    let (verb, _) = mock.config.verbs.iter().find(|(_, known)| known == path)?;
    (request.method() == Method::POST).then_some((mock, *verb))
}

async fn read_body(body: Incoming) -> Result<Bytes, String> {
    let too_large = || {
        let limit = MAX_EXTENDER_REQUEST_BYTES / BYTES_PER_MIB;
        format!(
            "the request is larger than schedbench's limit of {limit} MiB; set `nodeCacheCapable`"
        )
    };
    if body.size_hint().lower() > MAX_EXTENDER_REQUEST_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_EXTENDER_REQUEST_BYTES)
        .collect()
        .await
    {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(error.to_string()),
    }
}

/// Sleeps precisely. Tokio's timer ticks in milliseconds, which would multiply a short delay, so a
/// thread sleeps the last stretch.
async fn sleep_until(deadline: Instant) {
    const TIMER_SLACK: Duration = Duration::from_millis(2);
    let left = move || deadline.saturating_duration_since(Instant::now());
    if left() > TIMER_SLACK {
        tokio::time::sleep(left().saturating_sub(TIMER_SLACK)).await;
    }
    if !left().is_zero() {
        tokio::task::spawn_blocking(move || std::thread::sleep(left()))
            .await
            .ok();
    }
}

impl ActiveCall<'_> {
    fn url(&self) -> String {
        format!("{}/{}", self.mock.url, self.verb.name())
    }

    async fn serve(mut self, body: Incoming) -> Response<Full<Bytes>> {
        let epoch = *lock(&self.shared.epoch);
        let mut call = Call::new(self.started.saturating_duration_since(epoch).into());
        let result = match self.ask(body, &mut call).await {
            Ok(result) => result,
            Err(unreadable) => return self.refuse(&unreadable),
        };
        if let Ok(answer) = &result {
            self.unconfirmed = answer.binding.clone();
        }
        if call.delay > self.mock.config.timeout {
            self.release_unconfirmed();
            tokio::time::sleep(Duration::from(self.mock.config.timeout) + HANG_MARGIN).await;
            return json_response(status::GATEWAY_TIMEOUT, "");
        }
        sleep_until(Instant::now() + Duration::from(call.delay)).await;
        match self.create_binding(result).await {
            Ok(body) => self.reply(status::OK, body, None),
            Err(failure) => {
                let mut body = String::new();
                let status = write_reply::failure(&mut body, self.verb, &failure);
                let error = failure_text(&failure, status, self.verb.name(), &self.url());
                self.reply(status, body, Some(error))
            }
        }
    }

    /// Ends the call. `error` is the message that the scheduler will give for a reply that reports
    /// a failure.
    fn reply(mut self, status: u16, body: String, error: Option<String>) -> Response<Full<Bytes>> {
        self.replied = Some(SentReply {
            bytes: body.len(),
            error,
        });
        json_response(status, body)
    }

    /// Reads the request, and has the mock answer it. The error says why it could not be read.
    async fn ask(&mut self, body: Incoming, call: &mut Call) -> Result<MockResult, String> {
        let body = read_body(body).await?;
        self.request_bytes = body.len();
        let text = std::str::from_utf8(&body).map_err(|error| error.to_string())?;
        self.mock
            .answer(self.verb, text, call, &lock(&self.shared.nodes))
    }

    /// Ends a call whose request could not be read.
    fn refuse(self, why: &str) -> Response<Full<Bytes>> {
        let body = serde_json::json!({"Error": why}).to_string();
        let error = status_text(status::BAD_REQUEST, self.verb.name(), &self.url());
        self.reply(status::BAD_REQUEST, body, Some(error))
    }

    /// Has the Binding created if the answer has one, and returns the body of the reply.
    async fn create_binding(&mut self, result: MockResult) -> Result<String, Failure> {
        let Answer { body, binding } = result?;
        let binder = lock(&self.shared.binder).clone();
        if let Some(binder) = binder
            && let Some(binding) = binding
        {
            binder(binding).await?;
        }
        self.unconfirmed = None;
        Ok(body)
    }

    /// Makes the mock release a pod that it accepted but that got no Binding.
    fn release_unconfirmed(&mut self) {
        if let Some(binding) = self.unconfirmed.take() {
            self.mock.release(&binding.namespace, &binding.name);
        }
    }
}

impl Drop for ActiveCall<'_> {
    fn drop(&mut self) {
        self.release_unconfirmed();
        let config = &self.mock.config;
        let timed_out = self.replied.is_none();
        let reply = self.replied.take().unwrap_or_else(|| SentReply {
            bytes: 0,
            error: Some(timeout_text(&self.url())),
        });
        let outcome = match reply.error {
            None => CallOutcome::Answered,
            Some(message) => CallOutcome::Failed {
                message,
                timed_out,
                skipped: config.ignorable || self.verb == Verb::Prioritize,
            },
        };
        let mut log = lock(&self.shared.log);
        let ended = Instant::now().min(self.started + Duration::from(config.timeout));
        // Binds run outside the scheduling cycle.
        let blocking = if self.verb == Verb::Bind {
            Span::ZERO
        } else {
            log.add_blocking(self.started, ended)
        };
        log.calls.push(ExtenderCall {
            carried: Default::default(),
            extender: self.mock.name.clone(),
            verb: self.verb,
            elapsed: (ended - self.started).into(),
            blocking,
            overhead: Span::ZERO,
            bytes_sent: self.request_bytes as u64,
            bytes_received: reply.bytes as u64,
            outcome,
        });
    }
}
