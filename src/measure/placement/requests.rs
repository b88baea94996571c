//! The resource requests of a pod, and the set of the smallest requests that a run's pods make.
//! That set tells quickly whether any pod at all could fit a node.

use smallvec::SmallVec;

use crate::k8s::PodInstance;
use crate::k8s::api::{RequestRules, pod_requests};

pub(super) const COMMON_RESOURCES: [&str; 3] = ["cpu", "memory", "pods"];
/// A scenario may draw each pod's requests at random. A cache of those requests is emptied when it
/// reaches this size.
pub(in crate::measure) const MAX_CACHED_REQUESTS: usize = 16_384;

/// What one pod requests: pairs of a resource's index and an amount above zero.
pub(in crate::measure) type Requests = SmallVec<[(usize, f64); 4]>;

/// Returns what a pod takes of each resource, in the scheduler's unit for it.
pub(in crate::measure) fn requested_amounts(
    pod: &PodInstance,
    mut index_of: impl FnMut(&str) -> usize,
) -> Requests {
    let totals = pod_requests(
        &pod.template.pod,
        &pod.overrides(),
        RequestRules::AS_ALLOCATED,
    );
    let amounts = totals
        .iter()
        .map(|(name, amount)| (name, amount.scheduler_amount(name)))
        .chain([("pods", 1)]);
    let mut requests = Requests::new();
    for (name, amount) in amounts {
        if amount > 0 {
            requests.push((index_of(name), amount as f64));
        }
    }
    requests
}

/// Returns a key that sorts the common resources first, then the others by name.
pub(in crate::measure) fn resource_order(name: &str) -> (bool, &str) {
    (!COMMON_RESOURCES.contains(&name), name)
}

/// The smallest of the requests that have been added.
///
/// Invariant: no entry fits within another, and for every request that was added, some entry fits
/// within it. So a node that has room for no entry has room for none of the pods.
#[derive(Default)]
pub(super) struct SmallestRequests(Vec<Requests>);

impl SmallestRequests {
    pub fn add(&mut self, requests: &Requests) {
        if let Some(index) = self.0.iter().position(|known| fits_within(known, requests)) {
            // Entries that often match move towards the front, which shortens later searches.
            self.0.swap(index, index / 2);
        } else {
            self.0.retain(|known| !fits_within(requests, known));
            self.0.push(requests.clone());
        }
    }

    pub fn as_slice(&self) -> &[Requests] {
        &self.0
    }
}

/// Whether `large` has at least as much as `small` of every resource.
fn fits_within(small: &Requests, large: &Requests) -> bool {
    small.iter().all(|(resource, amount)| {
        large
            .iter()
            .any(|(other, room)| other == resource && amount <= room)
    })
}
