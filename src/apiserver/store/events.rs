//! The store's bookkeeping for Event objects. It keeps only the most recent events, and copies each
//! one of `events.k8s.io` to the core API group.

use std::collections::VecDeque;

use bytes::Bytes;
use serde_json::{Value, json};

use super::collection_id::CollectionId;
use super::revision::ObjectKey;
use crate::apiserver::json::{fields, set};

/// Beyond this many unparsed events, the oldest is dropped.
pub(super) const MAX_UNPARSED: usize = 1000;
/// Beyond this many stored events, the oldest is removed. An event of `events.k8s.io` counts twice,
/// because it has a copy in the core group.
pub(super) const MAX_STORED: usize = 2 * MAX_UNPARSED;

/// The fields of `events.k8s.io/v1`, and their names in the core group, where kubectl looks.
const CORE_NAMES: [(&str, &str); 7] = [
    ("regarding", "involvedObject"),
    ("note", "message"),
    ("reportingController", "reportingComponent"),
    ("deprecatedSource", "source"),
    ("deprecatedCount", "count"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
];

/// A request to create an event, which waits in a queue until a client reads events.
pub(super) struct Unparsed {
    pub id: CollectionId,
    pub namespace: String,
    pub body: Bytes,
}

#[derive(Default)]
pub(super) struct Events {
    pub unparsed: VecDeque<Unparsed>,
    /// The events that are in collections, oldest first.
    pub stored: VecDeque<(CollectionId, ObjectKey)>,
}

/// Converts an event of `events.k8s.io` to the core group.
pub(super) fn to_core_event(mut event: Value) -> Value {
    for (name, core_name) in CORE_NAMES {
        let value = fields(&mut event).shift_remove(name);
        set(&mut event, core_name, value);
    }
    json_patch::merge(&mut event, &json!({"apiVersion": "v1"}));
    event
}
