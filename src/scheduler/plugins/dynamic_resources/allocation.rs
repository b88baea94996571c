//! Turns the devices that a search has picked into the allocations of its claims.

use std::sync::Arc;

use super::inventory::Inventory;
use super::problem::Problem;
use super::search::{Pick, Stop};
use crate::base::Fingerprint;
use crate::k8s::api::{AllocatedDevice, Allocation, MAX_ALTERNATIVES, Reach, ResourceClaim};
use crate::k8s::{NodeInstance, NodeSelector, NodeSelectorTerm, Requirement, ResourceList};

impl Inventory {
    /// Returns the allocation that each claim would get on a node, in the order of the claims. It
    /// is `None` if they do not all fit, and an error is worded as kube-scheduler's.
    pub fn allocate(
        &self,
        claims: &[Arc<ResourceClaim>],
        node: &NodeInstance,
    ) -> Result<Option<Vec<Allocation>>, String> {
        let problem = Problem::new(self, claims, node)?;
        let (solution, _) = problem.solve(u64::MAX);
        match solution {
            Ok(picks) => Ok(Some(problem.allocations(&picks, &node.name))),
            Err(Stop::Exhausted | Stop::TimedOut) => Ok(None),
            Err(Stop::Error(error)) => Err(error),
        }
    }
}

/// Returns the score for getting the alternative at this position of a prioritized list.
pub(super) fn score_of_rank(rank: usize) -> i32 {
    MAX_ALTERNATIVES.saturating_sub(rank) as i32
}

impl Problem<'_> {
    /// Returns the share of a device's capacity that a pick gets after the `earlier` ones.
    pub fn share_after(&self, earlier: &[Pick], pick: Pick) -> Option<ResourceList> {
        let candidate = &self.devices.candidates[pick.device];
        let alternative = |pick: &Pick| self.choices[pick.choice].alternative;
        let mut taken = Vec::new();
        for other in earlier.iter().filter(|other| other.device == pick.device) {
            taken.extend(candidate.share_for(alternative(other), &[]));
        }
        candidate.share_for(alternative(&pick), &taken)
    }

    /// Sums the scores of the alternatives that the prioritized lists got.
    pub fn score(&self, picks: &[Pick]) -> i32 {
        let by_choice = picks.chunk_by(|one, next| one.choice == next.choice);
        by_choice
            .map(|picks| &self.choices[picks[0].choice])
            .filter(|choice| choice.request.exactly.is_none())
            .map(|choice| score_of_rank(choice.rank))
            .sum()
    }

    fn allocations(&self, picks: &[Pick], node_name: &str) -> Vec<Allocation> {
        let mut allocations = Vec::with_capacity(self.claims.len());
        for claim in 0..self.claims.len() {
            let is_own = |pick: &Pick| self.choices[pick.choice].claim == claim;
            let mut allocation = Allocation {
                node_selector: self.nodes_reaching(picks.iter().copied().filter(is_own), node_name),
                ..Allocation::default()
            };
            allocation
                .devices
                .results
                .reserve_exact(picks.iter().filter(|pick| is_own(pick)).count());
            for (position, pick) in picks.iter().enumerate() {
                if is_own(pick) {
                    let device = self.allocated_device(&picks[..position], *pick);
                    allocation.devices.results.push(device);
                }
            }
            allocations.push(allocation);
        }
        allocations
    }

    fn allocated_device(&self, earlier: &[Pick], pick: Pick) -> AllocatedDevice {
        let choice = &self.choices[pick.choice];
        let candidate = &self.devices.candidates[pick.device];
        let mut device = AllocatedDevice {
            request: choice.request.name_of(choice.alternative),
            driver: candidate.pool.driver.clone(),
            pool: candidate.pool.name.clone(),
            device: candidate.device.name.clone(),
            admin_access: choice.alternative.has_admin_access().then_some(true),
            ..AllocatedDevice::default()
        };
        if candidate.device.is_shareable() {
            // An API server takes only a UUID as the id of a share.
            let claim = self.claims[choice.claim].full_name();
            let number = Fingerprint::of(&(claim, earlier.len())).low_bits() >> 16;
            device.share_id = Some(format!("00000000-0000-4000-8000-{number:012x}"));
            device.consumed_capacity = self.share_after(earlier, pick).unwrap_or_default();
        }
        device
    }

    /// Returns a selector for the nodes that can reach all these devices, unless every node can.
    fn nodes_reaching(
        &self,
        picks: impl Iterator<Item = Pick>,
        node_name: &str,
    ) -> Option<NodeSelector> {
        let mut term = NodeSelectorTerm::default();
        for pick in picks {
            let candidate = &self.devices.candidates[pick.device];
            let is_local = matches!(candidate.reach, Reach::Node(_));
            if is_local || candidate.device.binds_to_node == Some(true) {
                term = NodeSelectorTerm {
                    match_fields: vec![Requirement::equals("metadata.name", node_name)],
                    match_expressions: Vec::new(),
                };
                break;
            }
            if let Reach::Selected(selector) = candidate.reach {
                for other in &selector.node_selector_terms {
                    add_new(&mut term.match_fields, &other.match_fields);
                    add_new(&mut term.match_expressions, &other.match_expressions);
                }
            }
        }
        (term != NodeSelectorTerm::default()).then(|| NodeSelector {
            node_selector_terms: vec![term],
        })
    }
}

fn add_new(requirements: &mut Vec<Requirement>, others: &[Requirement]) {
    for other in others {
        if !requirements.contains(other) {
            requirements.push(other.clone());
        }
    }
}
