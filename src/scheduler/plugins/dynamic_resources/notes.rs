//! What `explain` shows of devices: those that a pod would get on a node, or why it would get none.

use std::collections::BTreeMap;

use super::inventory::Inventory;
use super::pod_claims::{PodClaims, is_available_on};
use super::problem::{Choice, Problem, Verdict};
use crate::k8s::api::AllocatedDevice;
use crate::scheduler::cluster::{NodeState, Pod};
use crate::scheduler::framework::NodeNote;

pub(super) fn note_on(
    claims: &PodClaims,
    pod: &Pod,
    node: &NodeState,
    inventory: &Inventory,
) -> Option<NodeNote> {
    let to_allocate = claims.to_allocate(pod, node);
    let Some(allocations) = inventory.allocate(&to_allocate, &node.info).ok()? else {
        let problem = Problem::new(inventory, &to_allocate, &node.info).ok()?;
        return Some(NodeNote::Cause(problem.cause_of_failure()));
    };
    if let Some(claim) = claims
        .allocated()
        .find(|claim| !is_available_on(claim, node))
    {
        let name = claim.full_name();
        return Some(NodeNote::Cause(format!(
            "claim {name} has its devices elsewhere"
        )));
    }
    let mut devices = BTreeMap::new();
    for claim in claims.allocated() {
        devices.insert(claim.full_name(), listed(claim.allocated_devices()));
    }
    for (claim, allocation) in to_allocate.iter().zip(allocations) {
        devices.insert(claim.full_name(), listed(&allocation.devices.results));
    }
    Some(NodeNote::Devices(devices))
}

fn listed(devices: &[AllocatedDevice]) -> Vec<String> {
    let line =
        |it: &AllocatedDevice| format!("{}={}/{}/{}", it.request, it.driver, it.pool, it.device);
    let mut lines: Vec<String> = devices.iter().map(line).collect();
    lines.sort();
    lines
}

impl Problem<'_> {
    fn cause_of_failure(&self) -> String {
        for request in &self.requests {
            let choices = self.choices[request.clone()].iter();
            let shortages: Option<Vec<String>> = choices.map(|it| self.shortage_of(it)).collect();
            if let Some(mut shortages) = shortages {
                if let Some((pool, state)) = self.devices.broken_pool {
                    shortages.push(format!("a pool of {} is {state}", pool.driver));
                }
                return shortages.join("; ");
            }
        }
        let attributes: Vec<&str> = self.constraints.iter().map(|it| it.attribute).collect();
        if attributes.is_empty() {
            return "the free devices, their capacity or their counters do not suffice for all \
                    that is wanted"
                .to_owned();
        }
        format!(
            "each request has enough free devices, but no set of them meets the constraint on {}",
            attributes.join(" and ")
        )
    }

    /// Says why a choice cannot be met even if nothing else were wanted, if that is so.
    fn shortage_of(&self, choice: &Choice<'_>) -> Option<String> {
        let mut free = 0;
        let mut obstacles = BTreeMap::<&str, usize>::new();
        for (candidate, (verdict, _)) in self.devices.candidates.iter().zip(&choice.verdicts) {
            let mut draws = candidate.draws.iter();
            let obstacle = match verdict {
                Verdict::NoMatch | Verdict::Faulty(_) => "not matching",
                _ if candidate.is_held() && !choice.alternative.has_admin_access() => "in use",
                Verdict::TooSmall => "short of capacity",
                Verdict::Tainted => "tainted",
                _ if draws.any(|(counter, amount)| *amount > self.devices.counters[*counter]) => {
                    "short of counters"
                }
                Verdict::Suitable => {
                    free += 1;
                    continue;
                }
            };
            *obstacles.entry(obstacle).or_default() += 1;
        }
        if free >= choice.count.max(1) {
            return None;
        }
        let wanted = match choice.all {
            Some(_) => "all matching devices".to_owned(),
            None => choice.count.to_string(),
        };
        let mut text = format!(
            "{} wants {wanted}, and the node has {free} free",
            self.title_of(choice)
        );
        for (obstacle, devices) in obstacles {
            text += &format!(", {devices} {obstacle}");
        }
        Some(text)
    }
}
