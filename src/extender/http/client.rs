//! Lets the simulation, which is not async, call real extenders. Calls run on a background thread,
//! so that several can be under way while the simulation goes on.

use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use super::address::Endpoint;
use super::connections::Connections;
use crate::base::{Error, Result};
use crate::scheduler::extenders::{CallError, Reply};

/// The thread on which calls run. The runtime is `None` only while it is being dropped.
pub(super) struct BackgroundRuntime(Option<Runtime>);

impl BackgroundRuntime {
    pub fn start() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(|error| Error::run(format!("cannot start the extender client: {error}")))?;
        Ok(Self(Some(runtime)))
    }
}

impl Drop for BackgroundRuntime {
    // A plain drop would wait for a DNS look-up, and would panic inside a caller's own runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// The client of one extender. All clients of a run share one background thread.
pub(super) struct Client {
    background: Rc<BackgroundRuntime>,
    connections: Arc<Connections>,
}

impl Client {
    pub fn new(background: Rc<BackgroundRuntime>, connections: Connections) -> Self {
        Self {
            background,
            connections: Arc::new(connections),
        }
    }

    /// Starts a call, and returns without waiting for it.
    pub fn post(&self, endpoint: Arc<Endpoint>, body: String) -> PostedCall {
        let connections = self.connections.clone();
        let (sender, receiver) = mpsc::sync_channel(1);
        let started = Instant::now();
        if let Some(runtime) = &self.background.0 {
            runtime.spawn(async move {
                let reply = connections.call(&endpoint, body).await;
                // Sending fails only if the simulation no longer waits for this call.
                _ = sender.try_send(reply);
            });
        }
        PostedCall { started, receiver }
    }
}

/// A call that is under way. A successful reply holds the body of a response with status 200.
pub(super) struct PostedCall {
    started: Instant,
    receiver: mpsc::Receiver<Reply<Vec<u8>>>,
}

impl PostedCall {
    /// Blocks until the call has ended.
    pub fn reply(&self) -> Reply<Vec<u8>> {
        self.receiver.recv().unwrap_or_else(|_| Reply {
            answer: Err(CallError {
                message: "schedbench's HTTP client stopped".to_owned(),
                timed_out: false,
            }),
            elapsed: self.started.elapsed().into(),
            bytes_sent: 0,
            bytes_received: 0,
        })
    }

    /// Like [`Self::reply`], but gives up once `limit` has passed since the call started.
    pub fn reply_within(&self, limit: Duration) -> Option<Reply<Vec<u8>>> {
        let time_left = limit.saturating_sub(self.started.elapsed());
        match self.receiver.recv_timeout(time_left) {
            Ok(reply) => Some(reply),
            Err(mpsc::RecvTimeoutError::Timeout) => None,
            Err(mpsc::RecvTimeoutError::Disconnected) => Some(self.reply()),
        }
    }
}
