//! What has become of each workload that owns pods, at the end of a run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::world::{OwnerState, World};
use crate::base::{Moment, OwnerId, Span};
use crate::scenario::plan::ControllerKind;

pub(crate) struct OwnerReport<'a> {
    pub state: &'a OwnerState,
    /// Whether the workload is meant to keep a number of pods serving, as a Deployment or a
    /// StatefulSet is.
    pub is_service: bool,
    /// The active pods that have a node.
    pub bound: u32,
    /// How many zones the ready pods are in, or `None` if no node has a zone.
    pub zones: Option<usize>,
    /// The worst of the budgets that select the workload's pods, if any does.
    pub budget: Option<BudgetReport>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BudgetReport {
    pub time_below: Span,
    pub is_below: bool,
}

/// Returns a report on each owner that Kubernetes would have too, for a run that ended at `end`.
pub(super) fn owner_reports(world: &World, end: Moment) -> Vec<OwnerReport<'_>> {
    let mut budgets = FxHashMap::<OwnerId, BudgetReport>::default();
    for budget in world.budgets.iter() {
        for owner in budget.pods_by_owner.keys() {
            let worst = budgets.entry(*owner).or_default();
            worst.time_below = worst.time_below.max(budget.history.time_below(end));
            worst.is_below |= budget.history.is_below();
        }
    }
    let mut reports = Vec::new();
    let mut zone_of_node = None;
    for (owner, state) in world
        .owners
        .iter()
        .filter(|(_, state)| state.owner.is_real())
    {
        let zone_of_node: &FxHashMap<_, _> = zone_of_node.get_or_insert_with(|| {
            let nodes = world.nodes.iter();
            nodes
                .filter_map(|(id, node)| Some((id, node.zone()?)))
                .collect()
        });
        let mut bound = 0;
        let mut zones = FxHashSet::<&str>::default();
        for pod in state.active_pods(&world.pods) {
            if let Some(known) = world.pods.get(pod)
                && let Some(node) = known.node
            {
                bound += 1;
                zones.extend(
                    zone_of_node
                        .get(&node)
                        .copied()
                        .filter(|_| known.is_ready()),
                );
            }
        }
        reports.push(OwnerReport {
            state,
            is_service: matches!(
                state.controller,
                ControllerKind::ReplicaSet | ControllerKind::StatefulSet
            ),
            bound,
            zones: (!zone_of_node.is_empty()).then_some(zones.len()),
            budget: budgets.get(&owner).copied(),
        });
    }
    reports
}
