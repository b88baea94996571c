//! Preemption's dry run, which finds the pods that have to leave one node, as upstream's
//! `SelectVictimsOnNode`.

use std::cmp::Reverse;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::scheduler::cluster::{Budgets, BudgetsRead, NodeState, Pod, PodDelta, StartTime};
use crate::scheduler::framework::{Candidate, DryRun, Filters};

/// Takes every pod of lower priority off a copy of the node, and then puts back as many as
/// possible, the most important first. Those that cannot go back are the victims.
pub(super) fn dry_run(filters: &mut Filters<'_>, node: &NodeState) -> DryRun {
    let priority = filters.context.pod.spec.priority;
    let lower = node
        .pods
        .iter()
        .enumerate()
        .filter(|(_, other)| other.spec.priority < priority);
    let mut lower: SmallVec<[(usize, &Pod); 16]> = lower.collect();
    if lower.is_empty() {
        return DryRun::NoLowerPriority;
    }
    let mut trial = node.clone();
    filters.begin_trial();
    for (index, other) in lower.iter().rev() {
        trial.remove_pod(*index);
        filters.apply_in_trial(other, node.slot, PodDelta::Removed);
    }
    if let Err(rejected) = filters.check_trial(&trial) {
        return DryRun::StillFails(rejected);
    }
    lower.sort_unstable_by_key(|&(index, pod)| {
        // Upstream reads the clock anew for each comparison of pods that have not started, which
        // reverses their order.
        let position = if pod.started != StartTime::NOT_YET {
            index
        } else {
            usize::MAX - index
        };
        (Reverse(pod.spec.priority), pod.started, position)
    });
    let (violating, budgets) = budget_violations(
        lower.iter().map(|(_, pod)| *pod),
        &filters.context.cluster.catalog.budgets,
    );
    let mut stays = SmallVec::<[bool; 16]>::from_elem(true, lower.len());
    let mut violations = 0;
    // The pods whose eviction would violate a budget get the first chance to go back.
    for is_violating in [true, false] {
        for (rank, &(_, other)) in lower.iter().enumerate() {
            if violating[rank] != is_violating {
                continue;
            }
            trial.add_pod(other.clone());
            filters.apply_in_trial(other, node.slot, PodDelta::Added);
            if filters.check_trial(&trial).is_err() {
                trial.remove_pod(trial.pods.len() - 1);
                filters.apply_in_trial(other, node.slot, PodDelta::Removed);
                stays[rank] = false;
                violations += i64::from(is_violating);
            }
        }
    }
    let victims = lower
        .iter()
        .zip(stays)
        .filter(|(_, stays)| !stays)
        .map(|((_, pod), _)| (*pod).clone())
        .collect();
    DryRun::Fits(Rc::new(Candidate {
        node: node.slot,
        victims,
        violations,
        budgets,
    }))
}

/// Returns for each pod whether its eviction, after that of all those before it, would exceed a
/// PodDisruptionBudget. It also returns the budgets that it has read.
fn budget_violations<'a>(
    pods: impl Iterator<Item = &'a Pod>,
    budgets: &Budgets,
) -> (SmallVec<[bool; 64]>, BudgetsRead) {
    let mut read = Vec::new();
    // This has a budget's number once for each eviction that it has had to allow.
    let mut disruptions = SmallVec::<[usize; 64]>::new();
    let mut violating = SmallVec::new();
    for pod in pods {
        let mut violates = false;
        for (budget, status) in budgets.covering(&pod.spec) {
            read.push(budget);
            // The budget's status already counts the pods that it lists as disrupted.
            let disrupted = &status.disrupted_pods;
            if !disrupted.is_empty() && disrupted.contains_key(&pod.name()) {
                continue;
            }
            let earlier = disruptions.iter().filter(|other| **other == budget);
            violates |= earlier.count() as i32 >= status.disruptions_allowed;
            disruptions.push(budget);
        }
        violating.push(violates);
    }
    (violating, budgets.as_read(read))
}
