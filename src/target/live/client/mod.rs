//! Calls to a Kubernetes API server, in raw JSON, with every retry counted.

mod connect;
mod discovery;
#[cfg(test)]
mod tests;
mod watch;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use hyper::{Method, Request, Response, StatusCode};
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use connect::ClusterAccess;
pub(crate) use discovery::Discovery;
pub(crate) use watch::{Change, Versioned};

use crate::model::Error;
use crate::model::live::ClientRecord;

/// Longer than the API server's own limit of a minute, so that its answer comes first.
const ANSWER_LIMIT: Duration = Duration::from_secs(70);
const THROTTLE_LIMIT: Duration = Duration::from_secs(300);
const RESENDS: u32 = 3;
const PAGE_SIZE: usize = 500;

pub(crate) type Answer<T> = Result<T, ApiError>;

#[derive(Clone)]
pub(crate) struct Client {
    kube: kube::Client,
    record: Arc<Mutex<ClientRecord>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    /// `None` if no answer came.
    pub code: Option<StatusCode>,
    pub message: String,
    /// An earlier try went unanswered, and may have taken effect.
    pub was_resent: bool,
}

impl ApiError {
    fn unanswered(error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self { code: None, message, was_resent: false }
    }

    fn refused(code: StatusCode, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = || String::from_utf8_lossy(body).trim().chars().take(300).collect();
        Self { code: Some(code), message: status["message"].as_str().map_or_else(text, Into::into), was_resent: false }
    }

    pub fn is(&self, code: StatusCode) -> bool {
        self.code == Some(code)
    }

    pub fn while_trying(&self, what: impl fmt::Display) -> Error {
        Error::run(match self.code {
            Some(code) => format!("cannot {what}: the API server answered {code}: {}", self.message),
            None => format!("cannot {what}: {}", self.message),
        })
    }
}

/// `None` if the object is not there.
pub(crate) fn if_found<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}

pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body).map_err(|error| ApiError::unanswered(&error))
}

/// `path?key=value&…`, without the keys whose value is empty.
pub(crate) fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
    format!("{path}?{}", query.finish())
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMeta,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

impl Client {
    pub fn record(&self) -> ClientRecord {
        *self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, change: impl FnOnce(&mut ClientRecord)) {
        change(&mut self.record.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        decode(&self.call(Method::GET, path, Bytes::new()).await?)
    }

    /// A PATCH is a JSON merge patch.
    pub async fn send(&self, method: Method, path: &str, body: &Value) -> Answer<Bytes> {
        let body = serde_json::to_vec(body).map_err(|error| ApiError::unanswered(&error))?;
        self.call(method, path, body.into()).await
    }

    /// Every item, and the resource version to watch from.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, selector: &str) -> Answer<(Vec<T>, String)> {
        let (mut items, mut token, mut restarts) = (Vec::new(), String::new(), 0);
        loop {
            let query = [("labelSelector", selector), ("limit", &PAGE_SIZE.to_string()), ("continue", &token)];
            match self.get::<Page<T>>(&with_query(path, &query)).await {
                Ok(page) => {
                    items.extend(page.items.into_iter().flatten());
                    token = page.metadata.r#continue;
                    if token.is_empty() {
                        return Ok((items, page.metadata.resource_version));
                    }
                }
                // The snapshot that the pages came from has expired.
                Err(error) if error.is(StatusCode::GONE) && restarts < RESENDS => {
                    (items, token, restarts) = (Vec::new(), String::new(), restarts + 1);
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn call(&self, method: Method, path: &str, body: Bytes) -> Answer<Bytes> {
        let mut resends = 0;
        loop {
            let answer = async {
                let response = self.open(method.clone(), path, body.clone(), ANSWER_LIMIT).await?;
                within(ANSWER_LIMIT, response.into_body().collect_bytes()).await
            };
            match answer.await {
                Err(error) if error.code.is_none_or(is_passing) && resends < RESENDS => resends += 1,
                answer => return answer.map_err(|error| ApiError { was_resent: resends > 0, ..error }),
            }
            tokio::time::sleep(Duration::from_millis(100) * resends * resends).await;
        }
    }

    /// Sends a request until it is not throttled, and returns the start of a successful answer.
    async fn open(&self, method: Method, path: &str, body: Bytes, limit: Duration) -> Answer<Response<Body>> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let started = Instant::now();
        loop {
            let request = Request::builder().method(&method).uri(path).header(CONTENT_TYPE, content_type);
            let request = request.header(ACCEPT, "application/json").header(USER_AGENT, "schedbench");
            let request = request.body(body.clone().into()).map_err(|error| ApiError::unanswered(&error))?;
            self.note(|record| record.requests += 1);
            let response = within(limit, self.kube.send(request)).await?;
            let code = response.status();
            if code.is_success() {
                return Ok(response);
            }
            let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(seconds.unwrap_or(1)).clamp(Duration::from_millis(10), THROTTLE_LIMIT);
            let refusal = ApiError::refused(code, &within(limit, response.into_body().collect_bytes()).await?);
            if code != StatusCode::TOO_MANY_REQUESTS || started.elapsed() + pause > THROTTLE_LIMIT {
                return Err(refusal);
            }
            self.note(|record| record.throttled += 1);
            tokio::time::sleep(pause).await;
        }
    }
}

fn is_passing(code: StatusCode) -> bool {
    matches!(code, StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT)
}

async fn within<T>(limit: Duration, work: impl Future<Output = kube::Result<T>>) -> Answer<T> {
    match tokio::time::timeout(limit, work).await {
        Ok(outcome) => outcome.map_err(|error| ApiError::unanswered(&error)),
        Err(_) => Err(ApiError { code: None, message: format!("no answer in {limit:?}"), was_resent: false }),
    }
}
