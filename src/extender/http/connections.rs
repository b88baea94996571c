//! Makes one HTTP call to a real extender, within a time limit and a size limit. Failures are
//! worded as kube-scheduler's Go client words them.

use std::error::Error;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::sync::Semaphore;

use super::address::{Endpoint, Endpoints};
use super::tls;
use crate::base::limits::{EXTENDER_REPLY_ALLOWANCE, EXTENDER_REPLY_GROWTH};
use crate::base::{Result, Verb};
use crate::extender::wire::{BYTES_PER_MIB, status_text, timeout_text};
use crate::scheduler::config::ExtenderConfig;
use crate::scheduler::extenders::{CallError, Reply};

/// The most concurrent bind calls. Further ones wait their turn, so that an extender that hangs
/// cannot use up the process's file descriptors.
const MAX_BINDS_AT_ONCE: usize = 512;

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// A pool of connections to one extender.
pub(super) struct Connections {
    pool: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    bind_permits: Semaphore,
    timeout: Duration,
}

/// The body bytes of one call so far. They are counted even if the call then fails or times out.
#[derive(Default)]
struct Traffic {
    sent: usize,
    received: usize,
}

impl Connections {
    pub fn new(config: &ExtenderConfig, endpoints: &Endpoints) -> Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::client_config(config, endpoints)?)
            .https_or_http();
        if let Some(name) = tls::server_name(config)? {
            connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = connector.enable_http1().wrap_connector(tcp);
        let pool = Client::builder(TokioExecutor::new())
            .http1_title_case_headers(true)
            .build(connector);
        Ok(Self {
            pool,
            bind_permits: Semaphore::new(MAX_BINDS_AT_ONCE),
            timeout: config.timeout.into(),
        })
    }

    /// Posts `body`. The extender's time limit includes any wait for a bind's turn.
    pub async fn call(&self, endpoint: &Endpoint, body: String) -> Reply<Vec<u8>> {
        let started = Instant::now();
        let mut traffic = Traffic::default();
        let exchange = async {
            let _permit = if endpoint.verb == Verb::Bind {
                self.bind_permits.acquire().await.ok()
            } else {
                None
            };
            self.exchange(endpoint, body, &mut traffic).await
        };
        let answer = match tokio::time::timeout(self.timeout, exchange).await {
            Ok(answer) => answer.map_err(|message| CallError {
                message,
                timed_out: false,
            }),
            Err(_) => Err(CallError {
                message: timeout_text(&endpoint.uri.to_string()),
                timed_out: true,
            }),
        };
        Reply {
            answer,
            elapsed: started.elapsed().into(),
            bytes_sent: traffic.sent as u64,
            bytes_received: traffic.received as u64,
        }
    }

    /// Sends the request, and returns the body of a response with status 200.
    async fn exchange(
        &self,
        endpoint: &Endpoint,
        body: String,
        traffic: &mut Traffic,
    ) -> Result<Vec<u8>, String> {
        let uri = &endpoint.uri;
        let post_failed = |why: String| format!("Post \"{uri}\": {why}");
        let max_reply_bytes = EXTENDER_REPLY_ALLOWANCE + EXTENDER_REPLY_GROWTH * body.len();
        traffic.sent = body.len();
        let response = match self.pool.request(post_request(uri, body)).await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                traffic.sent = 0;
                return Err(post_failed(dial_error_text(uri, &error)));
            }
            Err(error) => return Err(post_failed(error_text(&error))),
        };
        if response.status() != StatusCode::OK {
            let status = response.status().as_u16();
            return Err(status_text(status, &endpoint.path, &uri.to_string()));
        }

        let mut frames = response.into_body();
        let mut reply = Vec::new();
        while let Some(frame) = frames.frame().await {
            let frame = frame.map_err(|error| error_text(&error))?;
            let data = frame.into_data().unwrap_or_default();
            traffic.received += data.len();
            if traffic.received > max_reply_bytes {
                let limit = max_reply_bytes / BYTES_PER_MIB;
                return Err(post_failed(format!(
                    "the reply is larger than schedbench's limit of {limit} MiB"
                )));
            }
            reply.extend_from_slice(&data);
        }
        Ok(reply)
    }
}

fn post_request(uri: &Uri, json: String) -> Request<Full<Bytes>> {
    let mut request = Request::new(Full::from(json));
    *request.method_mut() = Method::POST;
    *request.uri_mut() = uri.clone();
    request
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    request
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

/// Describes the root cause of an error, in Go's words if it is a common one.
fn error_text(error: &(dyn Error + 'static)) -> String {
    let cause = root_cause(error);
    let is_incomplete = cause
        .downcast_ref()
        .is_some_and(hyper::Error::is_incomplete_message);
    match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::ConnectionRefused) => "connect: connection refused".to_owned(),
        Some(io::ErrorKind::ConnectionReset) => "read: connection reset by peer".to_owned(),
        Some(io::ErrorKind::UnexpectedEof) => "unexpected EOF".to_owned(),
        _ if is_incomplete => "EOF".to_owned(),
        _ => cause.to_string(),
    }
}

fn dial_error_text(uri: &Uri, error: &(dyn Error + 'static)) -> String {
    let default_port = if uri.scheme_str() == Some("https") {
        HTTPS_PORT
    } else {
        HTTP_PORT
    };
    let host = uri.host().unwrap_or_default();
    let port = uri.port_u16().unwrap_or(default_port);
    format!("dial tcp {host}:{port}: {}", error_text(error))
}
