//! The state that an endpoint (a running API server) shares with its HTTP connections and its
//! in-process clients.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::credentials::{Credentials, random_bytes};
use super::gate::Gate;
use super::request_log::RequestLog;
use super::store::Store;
use crate::base::Result;

pub(super) struct EndpointState {
    store: Mutex<Store>,
    request_log: Mutex<RequestLog>,
    /// Signalled whenever a watch asks for more changes, and when it ends.
    pub watch_progress: Notify,
    pub credentials: Credentials,
    pub gate: Gate,
    /// How long each HTTP request waits before it takes effect.
    pub latency: Duration,
}

impl EndpointState {
    pub fn new(latency: Duration) -> Result<Self> {
        let uid_salt = u64::from_le_bytes(random_bytes()?);
        Ok(Self {
            store: Mutex::new(Store::new(uid_salt)?),
            request_log: Mutex::default(),
            watch_progress: Notify::new(),
            credentials: Credentials::generate()?,
            gate: Gate::default(),
            latency,
        })
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn request_log(&self) -> MutexGuard<'_, RequestLog> {
        self.request_log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
