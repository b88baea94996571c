//! The HTTP transport that kube's watcher uses.
//!
//! The watcher reconnects immediately whenever a stream ends, and does not report it. So this
//! transport counts the reconnections, limits their rate, and closes idle connections.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::{Request, Response};
use kube::client::Body;

use super::error::ApiResult;
use super::transport::Transport;

/// The least time between the starts of two connections.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);

type ResponseBody = UnsyncBoxBody<Bytes, kube::Error>;

/// Sends the list and watch requests of one watcher.
#[derive(Clone)]
pub(super) struct WatchTransport {
    transport: Transport,
    idle_timeout: Duration,
    history: Arc<Mutex<ConnectionHistory>>,
}

#[derive(Default)]
struct ConnectionHistory {
    last_started: Option<Instant>,
    first_accepted: Option<Instant>,
}

impl WatchTransport {
    pub fn new(transport: Transport, idle_timeout: Duration) -> Self {
        Self {
            transport,
            idle_timeout,
            history: Arc::default(),
        }
    }

    pub fn kube_client(&self) -> kube::Client {
        let sender = self.clone();
        self.transport
            .serve(move |request| sender.clone().call(request))
    }

    /// Returns when the server first accepted a connection since this was last asked, if it has.
    pub fn take_first_accepted(&self) -> Option<Instant> {
        self.history().first_accepted.take()
    }

    fn history(&self) -> MutexGuard<'_, ConnectionHistory> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call(self, request: Request<Body>) -> ApiResult<Response<ResponseBody>> {
        if !is_watch(&request) {
            let list = self.transport.call(request).await?;
            return Ok(list.map(BodyExt::boxed_unsync));
        }
        let last_started = self.history().last_started;
        if let Some(last_started) = last_started {
            self.transport
                .update_record(|record| record.watch_restarts += 1);
            tokio::time::sleep_until((last_started + RETRY_PAUSE).into()).await;
        }
        self.history().last_started = Some(Instant::now());
        let response = self
            .transport
            .open_stream(request, self.idle_timeout * 2)
            .await?;
        self.history()
            .first_accepted
            .get_or_insert_with(Instant::now);
        Ok(response.map(|body| end_when_idle(body, self.idle_timeout)))
    }
}

fn is_watch(request: &Request<Body>) -> bool {
    let query = request.uri().query().unwrap_or("");
    form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key == "watch")
}

/// Wraps a response body so that it ends once no frame has arrived for `idle_timeout`.
fn end_when_idle(body: Body, idle_timeout: Duration) -> ResponseBody {
    let frames = stream::unfold(body, move |mut body| async move {
        let frame = tokio::time::timeout(idle_timeout, body.frame())
            .await
            .ok()??;
        Some((frame, body))
    });
    StreamBody::new(frames.fuse()).boxed_unsync()
}
