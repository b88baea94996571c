//! Holds the objects of one resource, their recent changes, and how far each watch has read.
//!
//! The history holds every change after `compacted_version`, oldest first. Watches read it
//! forwards, and a list at an earlier version undoes it backwards.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::filter::Filter;
use super::revision::{ObjectKey, ResourceVersion, Revision};
use crate::apiserver::refusal::{ApiResult, Refusal};
use crate::apiserver::resource::Resource;

/// How many changes the history keeps, which is how far back a watch or a paged list can resume.
const CHANGES_KEPT: usize = 20_000;
/// The history grows up to this length for a watch that lags behind, so that a burst of changes
/// does not force its client to list again.
const MAX_CHANGES_UNREAD: usize = 500_000;

/// Whether a change leaves its object in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    /// The object was created or updated.
    Stored,
    Removed,
}

/// One entry of a collection's history.
#[derive(Clone)]
pub(crate) struct Change {
    /// The object before the change, unless the change created it.
    pub old: Option<Arc<Revision>>,
    /// The object after the change. For a removal, this is its last state.
    pub new: Arc<Revision>,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct WatchId(u64);

/// How far one open watch has come in the history.
struct WatchCursor {
    /// The client's User-Agent.
    agent: String,
    /// The version up to which changes have been handed to the watch.
    read: ResourceVersion,
    /// The value of `read` when the watch last asked for more. It asks only once it has sent what
    /// it had, so the changes up to this version have been sent.
    sent: Option<ResourceVersion>,
    /// Set while the watch waits for a change.
    waker: Option<Waker>,
}

pub(crate) struct Collection {
    pub resource: Arc<Resource>,
    /// Whether a client has ever listed or watched the collection.
    pub(super) was_read: bool,
    /// What each field manager last applied to an object.
    pub(super) applied: FxHashMap<ObjectKey, serde_json::Map<String, Value>>,
    objects: BTreeMap<ObjectKey, Arc<Revision>>,
    history: VecDeque<Change>,
    /// The version of the latest change that `history` has dropped.
    compacted_version: ResourceVersion,
    cursors: IndexMap<WatchId, WatchCursor>,
    last_watch: WatchId,
}

impl Collection {
    pub(super) fn new(resource: Resource) -> Self {
        Self {
            resource: Arc::new(resource),
            was_read: false,
            applied: FxHashMap::default(),
            objects: BTreeMap::new(),
            history: VecDeque::new(),
            compacted_version: ResourceVersion::default(),
            cursors: IndexMap::new(),
            last_watch: WatchId::default(),
        }
    }

    pub(super) fn get(&self, key: &ObjectKey) -> Option<&Arc<Revision>> {
        self.objects.get(key)
    }

    pub(super) fn was_written(&self) -> bool {
        !self.history.is_empty()
    }

    pub(super) fn is_watched(&self) -> bool {
        !self.cursors.is_empty()
    }

    /// Stores or removes an object, and wakes the waiting watches. Returns whether the collection
    /// had no object with its key before.
    pub(super) fn record(&mut self, new: Arc<Revision>, change_kind: ChangeKind) -> bool {
        let old = match change_kind {
            ChangeKind::Stored => self.objects.insert(new.key.clone(), new.clone()),
            ChangeKind::Removed => {
                self.applied.remove(&new.key);
                self.objects.remove(&new.key)
            }
        };
        let is_new = old.is_none();
        self.history.push_back(Change {
            old,
            new,
            kind: change_kind,
        });
        self.compact_history();
        for cursor in self.cursors.values_mut() {
            if let Some(waker) = cursor.waker.take() {
                waker.wake();
            }
        }
        is_new
    }

    fn compact_history(&mut self) {
        while self.history.len() > CHANGES_KEPT {
            let oldest = self.history[0].new.version;
            if self.history.len() <= MAX_CHANGES_UNREAD
                && self.cursors.values().any(|cursor| cursor.read < oldest)
            {
                break;
            }
            self.history.pop_front();
            self.compacted_version = oldest;
        }
    }

    /// Returns the changes after `version`, or an `Expired` error if some have been dropped.
    fn changes_after(
        &self,
        version: ResourceVersion,
    ) -> ApiResult<impl DoubleEndedIterator<Item = &Change>> {
        if version < self.compacted_version {
            return Err(Refusal::expired(format!(
                "too old resource version: {version} ({})",
                self.compacted_version
            )));
        }
        let start = self
            .history
            .partition_point(|change| change.new.version <= version);
        Ok(self.history.range(start..))
    }

    /// Returns the first `limit` matching objects whose keys follow `after`, as they were at
    /// `version`.
    pub fn list(
        &mut self,
        filter: &Filter,
        version: ResourceVersion,
        after: &ObjectKey,
        limit: usize,
    ) -> ApiResult<Vec<Arc<Revision>>> {
        self.was_read = true;
        let namespace_start = ObjectKey {
            namespace: filter.namespace.clone(),
            name: String::new(),
        };
        let start = after.clone().max(namespace_start);
        let is_wanted = |object: &&Arc<Revision>| object.key > start && filter.matches(object);

        // Going backwards leaves each changed object with its state before the first of its
        // changes, which is `None` for an object that did not exist yet.
        let earlier_states: FxHashMap<&ObjectKey, _> = self
            .changes_after(version)?
            .rev()
            .map(|change| (&change.new.key, change.old.as_ref()))
            .collect();
        let unchanged = self
            .objects
            .range(&start..)
            .map(|(_, object)| object)
            .take_while(|object| {
                filter.namespace.is_empty() || object.key.namespace == filter.namespace
            })
            .filter(|object| object.version <= version);

        let mut page: Vec<_> = unchanged.filter(is_wanted).take(limit).cloned().collect();
        let changed = earlier_states.into_values().flatten();
        page.extend(changed.filter(is_wanted).cloned());
        page.sort_by(|a, b| a.key.cmp(&b.key));
        page.truncate(limit);
        Ok(page)
    }

    /// Registers a watch that will read the changes after the version `after`.
    pub fn open_watch(&mut self, after: ResourceVersion, agent: String) -> WatchId {
        self.was_read = true;
        self.last_watch.0 += 1;
        let cursor = WatchCursor {
            agent,
            read: after,
            sent: None,
            waker: None,
        };
        self.cursors.insert(self.last_watch, cursor);
        self.last_watch
    }

    pub fn close_watch(&mut self, watch: WatchId) {
        self.cursors.shift_remove(&watch);
    }

    /// Returns the watch's next changes, at most `limit` of them. If there are none, the next
    /// change wakes `waker`.
    pub fn read(&mut self, watch: WatchId, limit: usize, waker: &Waker) -> ApiResult<Vec<Change>> {
        let Some(read) = self.cursors.get(&watch).map(|cursor| cursor.read) else {
            return Ok(Vec::new());
        };
        let changes: Vec<Change> = self.changes_after(read)?.take(limit).cloned().collect();
        if let Some(cursor) = self.cursors.get_mut(&watch) {
            cursor.sent = Some(read);
            match changes.last() {
                Some(last) => cursor.read = last.new.version,
                None => cursor.waker = Some(waker.clone()),
            }
        }
        Ok(changes)
    }

    /// Yields, for each watch with `agent` in its User-Agent, whether it has been sent all changes
    /// up to `version`.
    pub(super) fn watches_sent(
        &self,
        agent: &str,
        version: ResourceVersion,
    ) -> impl Iterator<Item = bool> {
        self.cursors
            .values()
            .filter(move |cursor| cursor.agent.contains(agent))
            .map(move |cursor| self.has_sent(cursor, version))
    }

    fn has_sent(&self, cursor: &WatchCursor, version: ResourceVersion) -> bool {
        let Some(sent) = cursor.sent else {
            return false;
        };
        let Ok(mut unsent) = self.changes_after(sent) else {
            return false;
        };
        unsent
            .next()
            .is_none_or(|change| change.new.version > version)
    }
}
