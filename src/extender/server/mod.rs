//! Serves mock extenders over loopback HTTP, which is how a real scheduler reaches them. This file
//! listens for connections, and has the methods with which a run tells the mocks about nodes and
//! deleted pods.

mod call_log;
mod calls;
mod credentials;
mod hosted;
mod lock;
mod read_request;
mod state;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

use self::credentials::Credentials;
use self::hosted::{Binding, HostedMock};
use self::lock::lock;
use self::read_request::NodeDetails;
use self::state::ServerState;
use super::Mock;
use crate::base::{Error, ExtenderCall, Result, Seed};
use crate::k8s::{NodeInstance, spell_duration};

/// How long to wait after a connection could not be accepted.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(10);

/// Mocks that answer at `http://ADDRESS/NAME/VERB` until this is dropped. Their delays are real
/// sleeps.
pub(crate) struct MockServer {
    shared: Arc<ServerState>,
    listening: AbortHandle,
}

impl MockServer {
    /// Starts to serve on a loopback address, where port 0 picks a free one. The times of the
    /// mocks' configured outages count from now.
    pub async fn start(mocks: &[Mock], seed: Seed, address: SocketAddr) -> Result<Self> {
        if !address.ip().is_loopback() {
            let fix =
                format!("{address} is not on loopback; serve mock extenders on 127.0.0.1 or [::1]");
            return Err(Error::input(fix));
        }
        let cannot_listen =
            |error| Error::run(format!("cannot serve mock extenders on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let shared = Arc::new(ServerState {
            mocks: mocks
                .iter()
                .map(|mock| HostedMock::new(mock, seed, address))
                .collect(),
            epoch: Mutex::new(Instant::now()),
            nodes: Mutex::default(),
            binder: Mutex::default(),
            credentials: OnceLock::new(),
            log: Mutex::default(),
        });
        Ok(Self {
            listening: tokio::spawn(listen(listener, shared.clone())).abort_handle(),
            shared,
        })
    }

    /// From now on, serves only calls that have this password. [`Self::config_entries`] puts it in
    /// each URL.
    pub fn require_password(&self, password: &str) {
        self.shared
            .credentials
            .get_or_init(|| Credentials::new(password));
    }

    /// Counts outages from now, for a run that begins some time after its mocks were started.
    pub fn restart_clock(&self) {
        *lock(&self.shared.epoch) = Instant::now();
    }

    /// Returns the entries for a scheduler config's `extenders` list that reach the mocks.
    pub fn config_entries(&self) -> Vec<Value> {
        self.shared
            .mocks
            .iter()
            .map(|mock| self.config_entry(mock))
            .collect()
    }

    fn config_entry(&self, mock: &HostedMock) -> Value {
        let config = &mock.config;
        let url = match self.shared.credentials.get() {
            Some(credentials) => credentials.add_to(&mock.url),
            None => mock.url.clone(),
        };
        let mut entry = json!({"urlPrefix": url});
        for (verb, path) in &config.verbs {
            entry[format!("{}Verb", verb.name())] = json!(path);
        }
        entry["weight"] = json!(config.weight);
        entry["httpTimeout"] = json!(spell_duration(Duration::from(config.timeout)));
        entry["nodeCacheCapable"] = json!(config.node_cache_capable);
        entry["ignorable"] = json!(config.ignorable);
        entry["managedResources"] = json!(config.managed_resources);
        entry
    }

    /// Tells the mocks of a new or changed node, for the calls that only name it.
    pub fn note_node(&self, node: &NodeInstance) {
        let details = NodeDetails {
            labels: node.labels.clone(),
            allocatable: node.template.node.allocatable().clone(),
        };
        lock(&self.shared.nodes).insert(node.name.clone(), details);
    }

    /// Tells the mocks that a pod is gone.
    pub fn release(&self, namespace: &str, name: &str) {
        for mock in &self.shared.mocks {
            mock.release(namespace, name);
        }
    }

    /// Sets the function that creates the Binding once a mock's bind verb has accepted a pod.
    /// Without one, no Binding is created.
    pub fn set_binder<F>(&self, binder: impl Fn(Binding) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        *lock(&self.shared.binder) = Some(Arc::new(move |binding| Box::pin(binder(binding))));
    }

    /// Takes the calls that have ended since the last time. Each is timed from the arrival of its
    /// request's headers until its reply was ready.
    pub fn drain_calls(&self) -> Vec<ExtenderCall> {
        std::mem::take(&mut lock(&self.shared.log).calls)
    }
}

impl Drop for MockServer {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

/// Accepts connections until the task is aborted, which also ends the connections.
async fn listen(listener: TcpListener, shared: Arc<ServerState>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is most likely out of file descriptors, and some may soon be closed.
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        // The set keeps finished tasks until they are joined.
        while connections.try_join_next().is_some() {}
        stream.set_nodelay(true).ok();
        let shared = shared.clone();
        connections.spawn(async move {
            let service = service_fn(|request| async {
                Ok::<_, Infallible>(calls::respond(&shared, request).await)
            });
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await
                .ok();
        });
    }
}
