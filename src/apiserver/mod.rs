//! An in-memory Kubernetes API server, complete enough for an unmodified kube-scheduler and for
//! kubectl. A running instance is called an *endpoint*.
//!
//! `store` holds the objects and the API server's rules for changing them. `http` serves it on
//! loopback, and [`Local`] changes it from inside this process.

mod credentials;
mod gate;
mod http;
mod json;
mod local;
mod patch;
mod refusal;
mod request_log;
mod resource;
mod state;
mod store;
#[cfg(test)]
mod tests;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinHandle;

pub(crate) use self::gate::{HeldAnswer, HeldWrite, WriteRequest};
pub(crate) use self::local::{Local, ObjectRef};
pub(crate) use self::refusal::Refusal;
pub(crate) use self::request_log::RequestCount;
use self::state::EndpointState;
pub(crate) use self::store::{PodChange, PodState};
use crate::base::{Error, Result, Span};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EndpointOptions {
    /// How long each HTTP request waits before it takes effect. Watch events and [`Local`] do not
    /// wait.
    pub latency: Span,
}

/// A running endpoint. Dropping it closes its port and all its connections.
pub(crate) struct Endpoint {
    state: Arc<EndpointState>,
    address: SocketAddr,
    server: JoinHandle<()>,
}

impl Endpoint {
    /// Serves on a free loopback port, on the current tokio runtime.
    pub async fn start(options: EndpointOptions) -> Result<Self> {
        let cannot_listen = |error| {
            Error::run(format!(
                "the API endpoint cannot listen on 127.0.0.1: {error}"
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let state = Arc::new(EndpointState::new(options.latency.into())?);
        let server = tokio::spawn(http::serve(listener, state.clone()));
        Ok(Self {
            state,
            address,
            server,
        })
    }

    /// Returns a whole kubeconfig file, with the endpoint's certificate and token.
    pub fn kubeconfig(&self) -> Value {
        self.state.credentials.kubeconfig(self.address)
    }

    /// Returns a handle that changes the endpoint's objects without HTTP.
    pub fn local(&self) -> Local {
        Local::new(self.state.clone())
    }

    /// Holds back every later write of a client, other than that of an Event, and returns the
    /// channel on which they arrive. From then on a deletion is a single change, too.
    pub fn hold_writes(&self) -> UnboundedReceiver<HeldWrite> {
        self.state.store().deletes_in_one_change = true;
        self.state.gate.close()
    }

    /// Counts the HTTP requests so far, sorted by resource and verb.
    pub fn request_counts(&self) -> Vec<RequestCount> {
        self.state.request_log().counts()
    }

    /// Describes, in a sentence each, the requests that a real API server might have served and
    /// this one did not.
    pub fn unserved(&self) -> Vec<String> {
        let mut unserved = self.state.request_log().unserved();
        unserved.extend(self.state.store().unconverted_versions());
        unserved
    }

    /// Returns a resource, such as `queues of example.com/v1`, that the endpoint does not have and
    /// that a client keeps asking to list or watch.
    pub fn missing_resource(&self) -> Option<String> {
        self.state.request_log().missing_resource()
    }

    /// Waits until a client watches `resource`, such as `nodes`, and all its watches of that
    /// resource have been sent every change made before this call. The wait never ends if there is
    /// no such watch.
    ///
    /// The client is whoever has `agent` in its User-Agent: kube-scheduler has `/scheduler`, and
    /// the empty string matches every client.
    pub async fn watches_caught_up(&self, resource: &str, agent: &str) {
        let version = self.state.store().version();
        loop {
            let progress = self.state.watch_progress.notified();
            if self.state.store().has_sent(resource, agent, version) {
                return;
            }
            progress.await;
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.server.abort();
    }
}
