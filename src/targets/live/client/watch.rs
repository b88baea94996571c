//! Runs kube's watcher on a kind, and decides which of its errors are worth waiting out.
//!
//! The watcher lists the objects, watches them, and resumes after a dropped connection. Left to
//! itself it would never give up.

use std::time::{Duration, Instant};

use futures::StreamExt;
use hyper::StatusCode;
use kube::runtime::watcher::{self, Event, watcher};

use super::Client;
use super::error::ApiError;
use super::resource::{AsResource, Versioned, api_of};
use super::transport::{MAX_OUTAGE, Transport};
use super::watch_transport::{RETRY_PAUSE, WatchTransport};
use crate::k8s::kinds::Kind;

/// A connection can die without any sign. Resuming costs little, so a watch that is idle for this
/// long is simply started again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// The idle timeout for a collection that seldom changes. It is long enough for the bookmark that a
/// server sends every minute, which keeps the watch's resource version from expiring.
const QUIET_IDLE_TIMEOUT: Duration = Duration::from_secs(90);
/// An outage is over once a connection has been accepted and no error has come for this long.
const RECOVERY_TIME: Duration = Duration::from_secs(1);
/// This turns off kube's own time limit, which would also have the server end a busy watch.
const NO_TIMEOUT: u32 = 0;
/// A watch gives up after this many events in a row that cannot be decoded. Each one costs a list,
/// and changes would otherwise be timed by those lists.
const MAX_UNREADABLE_EVENTS: u32 = 5;

#[derive(Debug)]
pub(crate) enum WatchEvent<T> {
    /// The collection was listed. An object that existed before `requested_at` and is missing has
    /// been deleted.
    Listed {
        items: Vec<T>,
        requested_at: Instant,
    },
    /// An object was added or modified.
    Stored(T),
    Deleted(T),
}

impl Client {
    /// Reports each change to a kind's objects once. It returns only when the server stays out of
    /// reach or refuses for good.
    pub async fn watch<T: Versioned>(
        &self,
        kind: &Kind,
        selector: &str,
        report: impl FnMut(WatchEvent<T>),
    ) -> ApiError {
        follow(&self.transport, IDLE_TIMEOUT, kind, selector, report).await
    }

    /// Watches a collection that seldom changes and from which nothing is timed, so its restarts
    /// are not recorded.
    pub async fn watch_quiet<T: Versioned>(
        &self,
        kind: &Kind,
        selector: &str,
        report: impl FnMut(WatchEvent<T>),
    ) -> ApiError {
        let transport = self.transport.unrecorded();
        follow(&transport, QUIET_IDLE_TIMEOUT, kind, selector, report).await
    }
}

/// Runs the watcher and calls `report` for each event. Returns the error that ends the watch.
pub(super) async fn follow<T: Versioned>(
    transport: &Transport,
    idle_timeout: Duration,
    kind: &Kind,
    selector: &str,
    mut report: impl FnMut(WatchEvent<T>),
) -> ApiError {
    let connections = WatchTransport::new(transport.clone(), idle_timeout);
    let api = api_of::<T>(connections.kube_client(), kind);
    let config = watcher::Config::default()
        .labels(selector)
        .timeout(NO_TIMEOUT);
    let start_watcher = || watcher(api.clone(), config.clone()).boxed();
    let mut events = start_watcher();
    let mut list_buffer = ListBuffer::new();
    let mut outage = Outage::default();
    let mut unreadable_in_a_row = 0;
    while let Some(event) = events.next().await {
        match event.map_err(WatchFault::from) {
            Ok(event) => {
                if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                    unreadable_in_a_row = 0;
                }
                if let Some(event) = list_buffer.gather(event) {
                    outage = Outage::default();
                    report(event);
                }
            }
            Err(WatchFault::Unreadable(error)) if unreadable_in_a_row == MAX_UNREADABLE_EVENTS => {
                return error;
            }
            Err(fault @ (WatchFault::EventsLost | WatchFault::Unreadable(_))) => {
                if matches!(fault, WatchFault::Unreadable(_)) {
                    unreadable_in_a_row += 1;
                }
                transport.update_record(|record| record.relists += 1);
                // The watcher lists again by itself only after a 410 inside a stream.
                events = start_watcher();
            }
            Err(WatchFault::Permanent(error)) => return error,
            Err(WatchFault::Temporary(error)) => {
                if outage.extend(connections.take_first_accepted()) > MAX_OUTAGE {
                    return error;
                }
                if list_buffer.is_under_way() {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }
    ApiError::new(None, "the watch has ended".to_owned())
}

/// Gathers the objects of a list, which the watcher gives one by one.
struct ListBuffer<T> {
    items: Vec<T>,
    /// When the list was requested. This is `None` between lists.
    requested_at: Option<Instant>,
}

impl<T> ListBuffer<T> {
    fn new() -> Self {
        Self {
            items: Vec::new(),
            requested_at: None,
        }
    }

    fn is_under_way(&self) -> bool {
        self.requested_at.is_some()
    }

    /// Returns the event to report, or `None` in the middle of a list.
    fn gather(&mut self, event: Event<AsResource<T>>) -> Option<WatchEvent<T>> {
        match event {
            Event::Init => {
                self.items.clear();
                self.requested_at = Some(Instant::now());
                None
            }
            Event::InitApply(listed) => {
                self.items.push(listed.object);
                None
            }
            Event::InitDone => Some(WatchEvent::Listed {
                items: std::mem::take(&mut self.items),
                requested_at: self.requested_at.take()?,
            }),
            Event::Apply(stored) => Some(WatchEvent::Stored(stored.object)),
            Event::Delete(deleted) => Some(WatchEvent::Deleted(deleted.object)),
        }
    }
}

/// A stretch of time in which a watch meets nothing but errors.
#[derive(Default)]
struct Outage {
    started: Option<Instant>,
}

impl Outage {
    /// Records an error, and returns how long the outage has lasted. `accepted` is when the server
    /// first accepted a connection after the previous error.
    fn extend(&mut self, accepted: Option<Instant>) -> Duration {
        if accepted.is_some_and(|time| time.elapsed() >= RECOVERY_TIME) {
            self.started = None;
        }
        self.started.get_or_insert_with(Instant::now).elapsed()
    }
}

/// What one of the watcher's errors means for the watch.
enum WatchFault {
    /// The watch cannot resume where it was, usually because its resource version has expired. The
    /// objects must be listed again.
    EventsLost,
    /// An event could not be decoded. The objects must be listed again.
    Unreadable(ApiError),
    Temporary(ApiError),
    Permanent(ApiError),
}

impl From<watcher::Error> for WatchFault {
    fn from(error: watcher::Error) -> Self {
        let error = match error {
            watcher::Error::InitialListFailed(error) => {
                let error = ApiError::from(error);
                // The list has expired between two pages, and the watcher starts it over.
                if error.is(StatusCode::GONE) {
                    return Self::Temporary(error);
                }
                error
            }
            watcher::Error::WatchError(status) => {
                let code = StatusCode::from_u16(status.code).ok();
                // Throttling inside a stream is temporary, so it is treated like an outage.
                let code = code.filter(|code| *code != StatusCode::TOO_MANY_REQUESTS);
                let code = code.unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
                ApiError::new(Some(code), status.message)
            }
            // The watcher would go on without an event that it cannot decode. A new list shows what
            // the event would have, or fails with the reason.
            watcher::Error::WatchFailed(
                error @ (kube::Error::Api(_) | kube::Error::SerdeError(_)),
            ) => {
                return Self::Unreadable(error.into());
            }
            watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error) => {
                error.into()
            }
            watcher::Error::NoResourceVersion => ApiError::without_status(&error),
        };
        match error.code {
            Some(StatusCode::GONE) => Self::EventsLost,
            Some(code) if code.is_client_error() => Self::Permanent(error),
            _ => Self::Temporary(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_goes_on_until_a_connection_has_lasted() {
        let long_ago = Instant::now() - RECOVERY_TIME * 10;
        let mut outage = Outage {
            started: Some(long_ago),
        };
        assert!(outage.extend(None) >= RECOVERY_TIME * 10);
        assert!(outage.extend(Some(Instant::now())) >= RECOVERY_TIME * 10);
        assert!(outage.extend(Some(long_ago)) < RECOVERY_TIME * 10);
    }
}
