//! The state that a mock server shares with the tasks that serve its connections.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use futures::future::BoxFuture;

use super::call_log::CallLog;
use super::credentials::Credentials;
use super::hosted::{Binding, HostedMock, KnownNodes};

/// Creates a Binding in the API server.
pub(super) type Binder =
    Arc<dyn Fn(Binding) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

pub(super) struct ServerState {
    pub mocks: Vec<HostedMock>,
    /// The time from which the mocks' configured outages count.
    pub epoch: Mutex<Instant>,
    /// The cluster's nodes, for calls that carry only their names.
    pub nodes: Mutex<KnownNodes>,
    pub binder: Mutex<Option<Binder>>,
    /// The credentials that callers must send. They are set when the mocks serve a run, because
    /// another caller would change its measurements and bindings.
    pub credentials: OnceLock<Credentials>,
    pub log: Mutex<CallLog>,
}
