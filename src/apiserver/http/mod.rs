//! Serves the store over HTTPS. This file accepts connections, authenticates and counts each
//! request, and hands it to the module `read`, `watch`, `write` or `discovery`.

mod discovery;
mod metadata_only;
mod protobuf;
mod read;
mod request;
mod response;
mod table;
mod watch;
mod write;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use self::request::{ResourceRequest, Verb};
use self::response::{Response, respond_with_refusal, respond_with_watch};
use self::watch::Watch;
use super::credentials::HTTP2;
use super::gate::WriteRequest;
use super::refusal::{ApiResult, Refusal};
use super::state::EndpointState;
use crate::base::limits::MAX_API_REQUEST_BYTES;

/// The most requests in flight on one HTTP/2 connection. A client with more opens another.
const MAX_STREAMS: u32 = 1000;
const HANDSHAKE_TIME_LIMIT: Duration = Duration::from_secs(30);
/// How long to wait after a connection could not be accepted, as when file descriptors run out.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);

/// Runs until it is aborted, which also ends its connections.
pub(super) async fn serve(listener: TcpListener, state: Arc<EndpointState>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = connections.spawn(serve_connection(stream, state.clone())),
            Err(error) => {
                state
                    .request_log()
                    .record_unserved(format!("a connection had to wait: {error}"));
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
        // The set keeps finished tasks until they are joined.
        while connections.try_join_next().is_some() {}
    }
}

/// Serves one connection. Its errors are ignored, because the client can connect again.
async fn serve_connection(stream: TcpStream, state: Arc<EndpointState>) {
    _ = stream.set_nodelay(true);
    let handshake = tokio::time::timeout(
        HANDSHAKE_TIME_LIMIT,
        state.credentials.acceptor.accept(stream),
    );
    let Ok(Ok(stream)) = handshake.await else {
        return;
    };
    let service = hyper::service::service_fn(|request| {
        let state = state.clone();
        async move {
            let response = handle(&state, request)
                .await
                .unwrap_or_else(|refusal| respond_with_refusal(&refusal));
            Ok::<_, Infallible>(response)
        }
    });
    let (_, tls) = stream.get_ref();
    if tls.alpn_protocol() == Some(HTTP2) {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .auto_date_header(false)
            .max_concurrent_streams(MAX_STREAMS);
        _ = builder
            .serve_connection(TokioIo::new(stream), service)
            .await;
    } else {
        _ = http1::Builder::new()
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }
}

async fn handle(state: &Arc<EndpointState>, request: Request<Incoming>) -> ApiResult<Response> {
    let (head, body) = request.into_parts();
    let is_authenticated = head
        .headers
        .get(AUTHORIZATION)
        .is_some_and(|header| state.credentials.accept(header.as_bytes()));
    if !is_authenticated {
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "Unauthorized",
            "Unauthorized",
        ));
    }
    let body = read_body(body).await?;
    if !state.latency.is_zero() {
        tokio::time::sleep(state.latency).await;
    }
    let Some(request) = ResourceRequest::parse(&head) else {
        return handle_discovery(state, &head);
    };
    if matches!(request.verb, Verb::Get | Verb::List | Verb::Watch) || request.plural == "events" {
        return handle_resource(state, &request, body);
    }
    let describe = || WriteRequest {
        resource: request.resource_name(),
        namespace: request.namespace.to_owned(),
        name: request.name.to_string(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let write = || handle_resource(state, &request, body.clone());
    state.gate.pass(describe, write).await
}

fn handle_resource(
    state: &Arc<EndpointState>,
    request: &ResourceRequest<'_>,
    body: Bytes,
) -> ApiResult<Response> {
    let response = dispatch(state, request, body);
    let verb = request.verb.name();
    let resource = request.resource_name();
    let api_version = request.api_version;
    let mut request_log = state.request_log();
    if matches!(request.verb, Verb::List | Verb::Watch) {
        let is_missing = response
            .as_ref()
            .is_err_and(|refusal| refusal.code == StatusCode::NOT_FOUND);
        request_log.record_reading(format!("{resource} of {api_version}"), !is_missing);
    }
    if let Err(refusal) = &response
        && refusal.is_unserved
    {
        request_log.record_unserved(format!("{verb} {resource} of {api_version}: {refusal}"));
    }
    request_log.count(verb, resource);
    response
}

fn handle_discovery(state: &EndpointState, head: &Parts) -> ApiResult<Response> {
    let response = discovery::handle(&state.store(), head);
    let mut request_log = state.request_log();
    if let Err(refusal) = &response
        && refusal.is_unserved
    {
        request_log.record_unserved(format!("{} {}: {refusal}", head.method, head.uri.path()));
    }
    request_log.count("get", "discovery".to_owned());
    response
}

async fn read_body(body: Incoming) -> ApiResult<Bytes> {
    match Limited::new(body, MAX_API_REQUEST_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "RequestEntityTooLarge",
            format!("the limit is {MAX_API_REQUEST_BYTES} bytes"),
        )),
        Err(error) => Err(Refusal::bad_request(format!(
            "cannot read the request: {error}"
        ))),
    }
}

fn dispatch(
    state: &Arc<EndpointState>,
    request: &ResourceRequest<'_>,
    body: Bytes,
) -> ApiResult<Response> {
    request.check_supported(&body)?;
    // New events wait unparsed until a request needs them.
    if request.plural == "events" && request.verb != Verb::Create {
        state.store().parse_events();
    }
    match request.verb {
        Verb::Get => read::get(&state.store(), request),
        Verb::List => read::list(state, request),
        Verb::Watch => Watch::open(state, request).map(respond_with_watch),
        Verb::Create => write::create(&mut state.store(), request, body),
        Verb::Update => write::replace(&mut state.store(), request, &body),
        Verb::Patch => write::patch(&mut state.store(), request, &body),
        Verb::Delete => write::delete(&mut state.store(), request, &body),
        Verb::DeleteCollection => write::delete_collection(&mut state.store(), request, &body),
        Verb::Other => Err(Refusal::no_such_method()),
    }
}
