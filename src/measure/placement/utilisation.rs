//! Records how full each node is at the end of a run, for the report's heat maps.

use indexmap::IndexMap;

use super::ledger::{Ledger, ResourceTotals};
use super::requests::COMMON_RESOURCES;
use crate::k8s::NodeInstance;
use crate::results::{Utilisation, ZoneUtilisation};

/// In a cluster with more nodes than this, one cell of a heat map holds the mean of several nodes.
const MAX_CELLS: usize = 2000;

/// Returns the utilisation of CPU, memory, the number of pods, and each other resource that some
/// bound pod requests.
pub(super) fn by_resource(ledger: &Ledger<'_>) -> Vec<Utilisation> {
    let mut utilisations = Vec::new();
    for (resource, totals) in ledger.resources_in_order() {
        let is_shown = if COMMON_RESOURCES.contains(&resource) {
            ledger.bound_pods > 0
        } else {
            totals.requested.iter().any(|amount| *amount > 0.0)
        };
        if !is_shown {
            continue;
        }
        let zones = by_zone(&ledger.nodes, totals);
        if !zones.is_empty() {
            let resource = resource.to_owned();
            utilisations.push(Utilisation { resource, zones });
        }
    }
    utilisations
}

/// Returns the utilisation of one resource on the nodes that have it, with the zones sorted by
/// name.
fn by_zone(nodes: &[&NodeInstance], totals: &ResourceTotals) -> Vec<ZoneUtilisation> {
    let mut shares_by_zone = IndexMap::<&str, Vec<f64>>::new();
    for (index, node) in nodes.iter().enumerate() {
        let allocatable = totals.allocatable[index];
        if allocatable > 0.0 {
            let shares = shares_by_zone.entry(node.zone().unwrap_or("")).or_default();
            shares.push(totals.requested[index] / allocatable);
        }
    }
    shares_by_zone.sort_keys();

    let nodes_per_cell = nodes.len().div_ceil(MAX_CELLS).max(1);
    let mut zones = Vec::new();
    for (name, shares) in shares_by_zone {
        zones.push(ZoneUtilisation {
            name: name.to_owned(),
            nodes: shares.len() as u64,
            cells: shares.chunks(nodes_per_cell).map(mean_percent).collect(),
        });
    }
    zones
}

fn mean_percent(shares: &[f64]) -> u8 {
    (100.0 * shares.iter().sum::<f64>() / shares.len() as f64).round() as u8
}
