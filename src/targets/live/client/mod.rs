//! The connection to a Kubernetes API server.
//!
//! The kube crate builds the requests, and implements watches and discovery. It sends through the
//! HTTP transport in `transport`, which retries requests and counts the retries, because the waits
//! are part of the latencies that a run measures.

mod collection;
mod connect;
mod discovery;
mod error;
mod identity;
mod resource;
#[cfg(test)]
mod tests;
mod transport;
mod watch;
mod watch_transport;

pub(crate) use collection::{Collection, EVERYTHING, GracePeriod};
pub(crate) use connect::ClusterAccess;
pub(crate) use discovery::Discovery;
pub(crate) use error::{ApiError, ApiResult, if_found};
pub(crate) use resource::{RawObject, Versioned};
use transport::Transport;
pub(crate) use watch::WatchEvent;

use crate::k8s::kinds::Kind;
use crate::results::live::ClientRecord;

/// A connection to one API server. Its clones share their counts.
#[derive(Clone)]
pub(crate) struct Client {
    /// Every request that this makes goes through `transport`.
    kube: kube::Client,
    transport: Transport,
}

impl Client {
    fn over(transport: Transport) -> Self {
        let sender = transport.clone();
        let kube = transport.serve(move |request| sender.clone().call(request));
        Self { kube, transport }
    }

    /// Returns the counts of the requests, throttles and watch restarts so far.
    pub fn record(&self) -> ClientRecord {
        self.transport.record()
    }

    /// Returns how many requests were retried after an error other than throttling.
    pub fn resends(&self) -> u64 {
        self.transport.resends()
    }

    /// Returns a kind's objects in all namespaces.
    pub fn all(&self, kind: &Kind) -> Collection {
        Collection::new(resource::api_of(self.kube.clone(), kind))
    }

    /// Returns a kind's objects in one namespace.
    pub fn namespaced(&self, kind: &Kind, namespace: &str) -> Collection {
        self.all(kind).within(namespace)
    }

    /// Returns the names of the API groups that the server has.
    pub async fn api_groups(&self) -> ApiResult<Vec<String>> {
        let list = self.kube.list_api_groups().await?;
        Ok(list.groups.into_iter().map(|group| group.name).collect())
    }
}
