//! The HTTP transport that kube's `Api` uses for every request.
//!
//! It gives each request a timeout, retries after throttling and transient errors, and counts both
//! kinds of retry. kube's own retries are off, because they would add to the latencies without
//! being counted.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::header::{HeaderValue, RETRY_AFTER, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use kube::client::Body;
use tower::BoxError;

use super::error::{ApiError, ApiResult};
use crate::results::live::ClientRecord;

/// How long a server may be out of service, as it is while it restarts or etcd elects a leader.
pub(super) const MAX_OUTAGE: Duration = Duration::from_secs(60);
/// How long to wait for a response. This is longer than the API server's own limit of a minute, so
/// that the server's answer comes first.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(70);
/// How long one request may keep being answered with 429 Too Many Requests.
const MAX_THROTTLED_TIME: Duration = Duration::from_secs(300);
/// The pause before retry number n is this times n squared, up to [`MAX_BACKOFF`].
const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// The pause after a 429 that has no Retry-After header.
const DEFAULT_THROTTLE_PAUSE: Duration = Duration::from_secs(1);
const MIN_RETRY_AFTER: Duration = Duration::from_millis(10);
/// How many times a request is retried after an error that may well be permanent.
const MAX_RESENDS: u32 = 3;

/// Sends requests to one API server. Its clones share their counts.
#[derive(Clone)]
pub(super) struct Transport {
    /// This adds the server's address and the credentials, and sends each request once.
    connection: kube::Client,
    record: Arc<Mutex<ClientRecord>>,
    resends: Arc<AtomicU64>,
    /// Whether a request that gets no answer is sent again until [`MAX_OUTAGE`] is over.
    waits_out_outages: bool,
}

impl Transport {
    pub fn new(connection: kube::Client) -> Self {
        Self {
            connection,
            record: Arc::default(),
            resends: Arc::default(),
            waits_out_outages: false,
        }
    }

    /// Returns a transport for a server that has answered once. If that server stops responding, it
    /// is more likely restarting than at a wrong address.
    pub fn waiting_out_outages(self) -> Self {
        Self {
            waits_out_outages: true,
            ..self
        }
    }

    /// Returns a transport whose requests are left out of this one's [`ClientRecord`] of counts.
    pub fn unrecorded(&self) -> Self {
        Self {
            record: Arc::default(),
            ..self.clone()
        }
    }

    pub fn record(&self) -> ClientRecord {
        *self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn resends(&self) -> u64 {
        self.resends.load(Ordering::Relaxed)
    }

    pub fn update_record(&self, change: impl FnOnce(&mut ClientRecord)) {
        change(&mut self.record.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Returns a kube client that gives each of its requests to `send`. An error from `send` comes
    /// out of kube again unchanged, by [`ApiError::from`].
    pub fn serve<F, B>(&self, send: impl Fn(Request<Body>) -> F + Send + 'static) -> kube::Client
    where
        F: Future<Output = ApiResult<Response<B>>> + Send + 'static,
        B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        kube::Client::new(tower::service_fn(send), self.connection.default_namespace())
    }

    /// Sends a request and reads the whole answer. It retries after an error that may be transient.
    pub async fn call(self, request: Request<Body>) -> ApiResult<Response<Body>> {
        let request = buffer_request(request).await?;
        let started = Instant::now();
        let mut resends: u32 = 0;
        loop {
            let error = match self.read_answer(&request).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            let backoff = (INITIAL_BACKOFF * (resends + 1).pow(2)).min(MAX_BACKOFF);
            let pause = error.retry_after.unwrap_or_default().max(backoff);
            let is_temporary =
                error.is_transient() || (error.code.is_none() && self.waits_out_outages);
            let may_be_temporary = error.code.is_none_or(|code| code.is_server_error());
            let tries_again = if is_temporary {
                started.elapsed() + pause < MAX_OUTAGE
            } else {
                may_be_temporary && resends < MAX_RESENDS
            };
            if !tries_again {
                return Err(ApiError {
                    was_resent: resends > 0,
                    ..error
                });
            }
            resends += 1;
            self.resends.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(pause).await;
        }
    }

    /// Sends a request whose answer is a stream, and returns once that has begun.
    pub async fn open_stream(
        &self,
        request: Request<Body>,
        limit: Duration,
    ) -> ApiResult<Response<Body>> {
        self.send_until_not_throttled(&buffer_request(request).await?, limit)
            .await
    }

    async fn read_answer(&self, request: &Request<Bytes>) -> ApiResult<Response<Body>> {
        let response = self
            .send_until_not_throttled(request, RESPONSE_TIMEOUT)
            .await?;
        let (head, body) = response.into_parts();
        let body = with_timeout(RESPONSE_TIMEOUT, body.collect_bytes()).await?;
        Ok(Response::from_parts(head, body.into()))
    }

    /// Sends a request until it is not throttled, and returns a successful response whose body is
    /// still unread.
    async fn send_until_not_throttled(
        &self,
        request: &Request<Bytes>,
        limit: Duration,
    ) -> ApiResult<Response<Body>> {
        let started = Instant::now();
        loop {
            self.update_record(|record| record.requests += 1);
            let sending = self.connection.send(request.clone().map(Body::from));
            let response = with_timeout(limit, sending).await?;
            let code = response.status();
            if code.is_success() {
                return Ok(response);
            }
            let retry_after = retry_after(&response);
            let pause = retry_after.unwrap_or(DEFAULT_THROTTLE_PAUSE);
            let answer = with_timeout(limit, response.into_body().collect_bytes()).await?;
            if code != StatusCode::TOO_MANY_REQUESTS
                || started.elapsed() + pause > MAX_THROTTLED_TIME
            {
                return Err(ApiError {
                    retry_after,
                    ..ApiError::refused(code, &answer)
                });
            }
            self.update_record(|record| record.throttled += 1);
            tokio::time::sleep(pause).await;
        }
    }
}

/// Sets schedbench's User-Agent, and buffers the body so that the request can be retried.
async fn buffer_request(request: Request<Body>) -> ApiResult<Request<Bytes>> {
    let (mut head, body) = request.into_parts();
    head.headers
        .insert(USER_AGENT, HeaderValue::from_static("schedbench"));
    Ok(Request::from_parts(head, body.collect_bytes().await?))
}

async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = kube::Result<T>>,
) -> ApiResult<T> {
    match tokio::time::timeout(limit, work).await {
        Ok(outcome) => Ok(outcome?),
        Err(_) => Err(ApiError::new(None, format!("no answer in {limit:?}"))),
    }
}

/// Returns the pause that a response's Retry-After header asks for, kept within bounds.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER)?;
    let seconds = header.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).clamp(MIN_RETRY_AFTER, MAX_THROTTLED_TIME))
}
