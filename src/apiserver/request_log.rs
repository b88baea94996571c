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

#[derive(Default)]
pub(super) struct RequestLog {
    /// The number of requests by resource and verb.
    counts: IndexMap<(String, &'static str), u64>,
    /// A sentence about each distinct request that was not served.
    unserved: BTreeSet<String>,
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
