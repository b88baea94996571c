//! Counts the HTTP requests that clients make, and remembers those that a real API server might
//! have served but this one could not. A run reports both in its results.

use std::collections::BTreeSet;

use indexmap::IndexMap;

/// How many requests had one verb and resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestCount {
    /// The verb as RBAC names it: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or
    /// `deletecollection`.
    pub verb: String,
    /// The resource, such as `pods` or `pods/binding`. Paths that name none count as `discovery`.
    pub resource: String,
    pub count: u64,
}

/// Clients can make up resource names, so beyond this many counters new names count as `other`.
const MAX_COUNTERS: usize = 1000;
/// The most unserved requests that are remembered. Later ones are dropped.
const MAX_UNSERVED: usize = 100;

/// A client may ask once to learn whether a resource exists, and an informer first watches and then
/// lists. One that asks this often is waiting for the resource.
const ASKED_IN_VAIN: u32 = 3;

#[derive(Default)]
pub(super) struct RequestLog {
    /// The number of requests by resource and verb.
    counts: IndexMap<(String, &'static str), u64>,
    /// A sentence about each distinct request that was not served.
    unserved: BTreeSet<String>,
    /// How often each resource that does not exist was to be listed or watched, since it last was.
    missing: IndexMap<String, u32>,
}

impl RequestLog {
    pub fn count(&mut self, verb: &'static str, resource: String) {
        let mut key = (resource, verb);
        if self.counts.len() >= MAX_COUNTERS && !self.counts.contains_key(&key) {
            key = ("other".to_owned(), verb);
        }
        *self.counts.entry(key).or_default() += 1;
    }

    pub fn record_unserved(&mut self, request: String) {
        if self.unserved.len() < MAX_UNSERVED {
            self.unserved.insert(request);
        }
    }

    /// Notes a request to list or watch a resource.
    pub fn record_reading(&mut self, resource: String, exists: bool) {
        if exists {
            self.missing.shift_remove(&resource);
        } else if self.missing.len() < MAX_UNSERVED {
            *self.missing.entry(resource).or_default() += 1;
        }
    }

    pub fn missing_resource(&self) -> Option<String> {
        let mut missing = self.missing.iter();
        let (resource, _) = missing.find(|(_, requests)| **requests >= ASKED_IN_VAIN)?;
        Some(resource.clone())
    }

    pub fn counts(&self) -> Vec<RequestCount> {
        let mut counts = Vec::from_iter(&self.counts);
        counts.sort();
        counts
            .into_iter()
            .map(|((resource, verb), count)| RequestCount {
                verb: (*verb).to_owned(),
                resource: resource.clone(),
                count: *count,
            })
            .collect()
    }

    pub fn unserved(&self) -> Vec<String> {
        self.unserved.iter().cloned().collect()
    }
}
