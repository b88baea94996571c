//! Finds stranded capacity, which is free but of no use to any pod of the run because its node has
//! run out of another resource.

use super::ledger::{Ledger, ResourceTotals};
use super::requests::Requests;

/// Returns the stranded amount of `resource`, which must be an entry of `ledger.resources`. That is
/// what is free on the nodes that have enough of the resource for some pod, and yet have room for
/// no pod that requests it.
pub(super) fn amount(resource: &ResourceTotals, ledger: &Ledger<'_>) -> f64 {
    let smallest_requests = resource.smallest_requests.as_slice();
    let mut smallest_amount = f64::INFINITY;
    for &(index, amount) in smallest_requests.iter().flatten() {
        if std::ptr::eq(&ledger.resources[index], resource) {
            smallest_amount = smallest_amount.min(amount);
        }
    }

    let mut stranded = 0.0;
    for node in 0..ledger.nodes.len() {
        let fits = |requests: &Requests| {
            requests
                .iter()
                .all(|&(index, amount)| amount <= ledger.resources[index].available_to(node))
        };
        let free = resource.free_on(node);
        if free >= smallest_amount && !smallest_requests.iter().any(fits) {
            stranded += free;
        }
    }
    stranded
}
