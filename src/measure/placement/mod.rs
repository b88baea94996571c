//! Measures the quality of the placement, from the cluster as a run left it. `docs/placement.md`
//! says what each figure means.

mod devices;
mod ledger;
mod requests;
mod skew;
mod stranded;
mod utilisation;

pub(super) use devices::{extended_resource_of, resource_of_class};
pub(crate) use ledger::Ledger;
pub(super) use requests::{MAX_CACHED_REQUESTS, Requests, requested_amounts, resource_order};

use super::zones;
use crate::results::RunRecord;
use crate::results::placement::PlacementRecord;

const MILLICORES_PER_CORE: f64 = 1000.0;

impl Ledger<'_> {
    /// Fills in the placement metrics and the utilisation of `run`. The recorder must have finished
    /// first, because this reads the run's work counts, victims and zones.
    pub fn finish(&self, run: &mut RunRecord) {
        zones::count_nodes(&mut run.zones, &self.nodes);
        let nodes_in_use = self.is_in_use.iter().filter(|in_use| **in_use).count();
        let mut record = PlacementRecord {
            nodes: self.nodes.len() as u64,
            nodes_in_use: nodes_in_use as u64,
            skew: skew::by_key(&self.nodes, self.workloads.values(), &self.spread_keys),
            preemptions: run.figures.work.preemptions,
            victims: run.placement.victims,
            pending_pods: self.pending_pods,
            ..PlacementRecord::default()
        };
        for (name, totals) in self.resources_in_order() {
            let allocatable = totals.allocatable.iter().sum::<f64>() + totals.shared_allocatable;
            if allocatable > 0.0 {
                let requested = totals.requested.iter().sum::<f64>() + totals.shared_requested;
                record
                    .allocation
                    .insert(name.to_owned(), requested / allocatable);
                let stranded = stranded::amount(totals, self);
                record
                    .stranded
                    .insert(name.to_owned(), stranded / allocatable);
            }
            if allocatable > 0.0 || totals.pending > 0.0 {
                let demand = if name == "cpu" {
                    totals.pending / MILLICORES_PER_CORE
                } else {
                    totals.pending
                };
                record.pending_demand.insert(name.to_owned(), demand);
            }
        }
        run.placement = record;
        run.utilisation = utilisation::by_resource(self);
    }
}
