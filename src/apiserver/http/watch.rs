//! Serves the `watch` verb. A watch is a response body that reads its collection's history as fast
//! as the client receives it, so it needs no queue of its own.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame};
use hyper::header::USER_AGENT;
use serde_json::json;
use tokio::time::{Instant, Sleep};

use super::metadata_only;
use super::request::ResourceRequest;
use super::table::Table;
use crate::apiserver::json::set;
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;
use crate::apiserver::state::EndpointState;
use crate::apiserver::store::{
    Change, ChangeKind, CollectionId, Filter, ObjectKey, ResourceVersion, Revision, WatchId,
};

const EVENTS_PER_FRAME: usize = 64;
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);

enum WatchPhase {
    /// The watch is sending the objects that existed at `version`, when it was opened.
    Initial {
        objects: std::vec::IntoIter<Arc<Revision>>,
        version: ResourceVersion,
    },
    /// The watch is sending changes as they happen.
    Following,
    Ended,
}

/// Why a bookmark is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bookmark {
    Periodic,
    InitialEventsEnd,
}

/// One open watch, which is also the streaming body of its response.
pub(super) struct Watch {
    state: Arc<EndpointState>,
    collection: CollectionId,
    id: WatchId,
    resource: Arc<Resource>,
    filter: Filter,
    /// The table to send each object as, if the client asked for one.
    table: Option<Table>,
    sends_only_metadata: bool,
    phase: WatchPhase,
    sends_bookmarks: bool,
    /// Whether a bookmark follows the initial objects, as `sendInitialEvents` asks.
    marks_initial_end: bool,
    /// When the watch times out.
    end: Instant,
    /// Fires when the next bookmark is due or the watch times out, whichever is first.
    timer: Pin<Box<Sleep>>,
}

/// Appends one watch event as a line of JSON.
fn push_event(frame: &mut Vec<u8>, kind: &str, object: &[u8]) {
    const MAX_ENVELOPE_BYTES: usize = 32;
    frame.reserve(object.len() + MAX_ENVELOPE_BYTES);
    for part in [
        br#"{"type":""#,
        kind.as_bytes(),
        br#"","object":"#,
        object,
        b"}\n",
    ] {
        frame.extend_from_slice(part);
    }
}

impl Watch {
    pub fn open(state: &Arc<EndpointState>, request: &ResourceRequest<'_>) -> ApiResult<Self> {
        let time_limit = match request.number::<u32>("timeoutSeconds")? {
            None | Some(0) => DEFAULT_TIME_LIMIT,
            Some(seconds) => Duration::from_secs(seconds.into()),
        };
        let end = Instant::now() + time_limit;
        let asked = request
            .number::<ResourceVersion>("resourceVersion")?
            .filter(|version| *version != ResourceVersion::ANY);
        let marks_initial_end = request.flag("sendInitialEvents");
        let sends_initial = marks_initial_end
            || (asked.is_none() && request.parameter("sendInitialEvents").is_empty());

        let mut store = state.store();
        let collection = request.collection(&store)?;
        let current = store.version();
        if let Some(asked) = asked
            && asked > current
        {
            return Err(Refusal::version_too_large(asked, current));
        }
        let resource = store.resource(collection).clone();
        let filter = request.filter(&resource)?;
        let watched = store.collection(collection);
        let (phase, after) = if sends_initial {
            let objects = watched.list(&filter, current, &ObjectKey::default(), usize::MAX)?;
            let phase = WatchPhase::Initial {
                objects: objects.into_iter(),
                version: current,
            };
            (phase, current)
        } else {
            (WatchPhase::Following, asked.unwrap_or(current))
        };
        let first_wakeup = end.min(Instant::now() + BOOKMARK_INTERVAL);
        Ok(Self {
            state: state.clone(),
            collection,
            id: watched.open_watch(after, request.header(USER_AGENT).to_owned()),
            table: Table::requested_by(request, &resource),
            sends_only_metadata: metadata_only::is_requested_by(request),
            resource,
            filter,
            phase,
            sends_bookmarks: request.flag("allowWatchBookmarks"),
            marks_initial_end,
            end,
            timer: Box::pin(tokio::time::sleep_until(first_wakeup)),
        })
    }

    fn push_object(&self, frame: &mut Vec<u8>, kind: &str, object: &Revision) {
        match &self.table {
            Some(table) => push_event(frame, kind, table.of_one(object).to_string().as_bytes()),
            None if self.sends_only_metadata => push_event(
                frame,
                kind,
                metadata_only::of(object).to_string().as_bytes(),
            ),
            None => push_event(frame, kind, &object.json),
        }
    }

    /// Appends the event for a change, if there is one. The client sees only the objects that its
    /// filter matches, so an update can look to it like an addition or a deletion.
    fn push_change(&self, frame: &mut Vec<u8>, change: &Change) {
        let is_removal = change.kind == ChangeKind::Removed;
        let visible_before = change.old.as_ref().filter(|old| self.filter.matches(old));
        let is_visible_now = !is_removal && self.filter.matches(&change.new);
        match (visible_before, is_visible_now) {
            (None, false) => {}
            (None, true) => self.push_object(frame, "ADDED", &change.new),
            (Some(_), true) => self.push_object(frame, "MODIFIED", &change.new),
            (Some(_), false) if is_removal => self.push_object(frame, "DELETED", &change.new),
            // An object that no longer matches is sent as the client last saw it, but with the new
            // version.
            (Some(old), false) => {
                let last_seen = Revision::new(&mut old.value(), change.new.version);
                self.push_object(frame, "DELETED", &last_seen);
            }
        }
    }

    fn push_bookmark(&self, frame: &mut Vec<u8>, version: ResourceVersion, purpose: Bookmark) {
        let mut metadata = json!({"resourceVersion": version.to_string()});
        if purpose == Bookmark::InitialEventsEnd {
            let annotations = json!({"k8s.io/initial-events-end": "true"});
            set(&mut metadata, "annotations", annotations);
        }
        let bookmark = if self.sends_only_metadata {
            metadata_only::object_with(&metadata)
        } else {
            json!({
                "kind": self.resource.kind,
                "apiVersion": self.resource.api_version,
                "metadata": metadata,
            })
        };
        push_event(frame, "BOOKMARK", bookmark.to_string().as_bytes());
    }

    /// Adds the next changes to the frame. If there are none yet, the task will be woken.
    fn follow(&mut self, frame: &mut Vec<u8>, context: &mut Context<'_>) -> Poll<()> {
        let mut store = self.state.store();
        let changes =
            store
                .collection(self.collection)
                .read(self.id, EVENTS_PER_FRAME, context.waker());
        let current = store.version();
        drop(store);
        self.state.watch_progress.notify_waiters();
        let changes = match changes {
            Ok(changes) => changes,
            Err(expired) => {
                push_event(frame, "ERROR", expired.status().to_string().as_bytes());
                self.phase = WatchPhase::Ended;
                return Poll::Ready(());
            }
        };
        for change in &changes {
            self.push_change(frame, change);
        }
        if self.timer.as_mut().poll(context).is_pending() {
            return if changes.is_empty() {
                Poll::Pending
            } else {
                Poll::Ready(())
            };
        }
        if self.sends_bookmarks && self.table.is_none() {
            let version = changes.last().map_or(current, |last| last.new.version);
            self.push_bookmark(frame, version, Bookmark::Periodic);
        }
        let now = Instant::now();
        if now >= self.end {
            self.phase = WatchPhase::Ended;
        } else {
            let next_wakeup = self.end.min(now + BOOKMARK_INTERVAL);
            self.timer.as_mut().reset(next_wakeup);
        }
        Poll::Ready(())
    }
}

impl Body for Watch {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let mut frame = Vec::new();
        while frame.is_empty() {
            match &mut self.phase {
                WatchPhase::Initial { objects, version } => {
                    let version = *version;
                    let batch: Vec<_> = objects.take(EVENTS_PER_FRAME).collect();
                    for object in &batch {
                        self.push_object(&mut frame, "ADDED", object);
                    }
                    if batch.is_empty() {
                        self.phase = WatchPhase::Following;
                        if self.marks_initial_end {
                            self.push_bookmark(&mut frame, version, Bookmark::InitialEventsEnd);
                        }
                    }
                }
                WatchPhase::Following => std::task::ready!(self.follow(&mut frame, context)),
                WatchPhase::Ended => return Poll::Ready(None),
            }
        }
        Poll::Ready(Some(Ok(Frame::data(frame.into()))))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.state
            .store()
            .collection(self.collection)
            .close_watch(self.id);
        self.state.watch_progress.notify_waiters();
    }
}
