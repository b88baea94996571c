//! The resource requests of a pod, and the set of the smallest requests that a run's pods make.
//! That set tells quickly whether any pod at all could fit a node.

use smallvec::SmallVec;

/// What one pod requests: pairs of a resource's index in `Ledger::resources` and an amount above
/// zero.
pub(super) type Requests = SmallVec<[(usize, f64); 4]>;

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
