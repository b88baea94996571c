//! The problem that the allocator solves on one node: the requests of some claims, and how each
//! device suits each way of meeting them.

use std::ops::Range;
use std::sync::Arc;

use super::inventory::Inventory;
use super::node_devices::{Candidate, NodeDevices};
use crate::k8s::NodeInstance;
use crate::k8s::api::{
    Alternative, DeviceAttribute, DeviceRequest, MAX_DEVICES_PER_CLAIM, ResourceClaim,
};

pub(super) struct Problem<'a> {
    pub claims: &'a [Arc<ResourceClaim>],
    pub devices: NodeDevices<'a>,
    /// The requests of all claims in order, each as its range of `choices`.
    pub requests: Vec<Range<usize>>,
    pub choices: Vec<Choice<'a>>,
    pub constraints: Vec<Constraint<'a>>,
    pub tries_combinations: bool,
}

/// One alternative of one request.
pub(super) struct Choice<'a> {
    /// The index of the claim.
    pub claim: usize,
    pub request: &'a DeviceRequest,
    pub alternative: &'a Alternative,
    /// The alternative's position in its prioritized list.
    pub rank: usize,
    /// How many devices are wanted.
    pub count: usize,
    /// The candidates that an alternative for all devices has to have.
    pub all: Option<Vec<usize>>,
    /// The indices of the constraints that cover the alternative.
    pub constraints: Vec<usize>,
    /// The verdict on each candidate, with the number of selectors that it took.
    pub verdicts: Vec<(Verdict, u32)>,
}

/// How a device suits an alternative, whichever other devices are taken.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Verdict {
    Suitable,
    NoMatch,
    /// The device has too little capacity.
    TooSmall,
    Tainted,
    /// A selector fails with this error, which counts only if the search gets to the device.
    Faulty(String),
}

pub(super) struct Constraint<'a> {
    pub attribute: &'a str,
    /// The devices must all differ in the attribute, where otherwise they must all agree.
    pub is_distinct: bool,
    /// Each candidate's value of the attribute.
    pub values: Vec<Option<&'a DeviceAttribute>>,
}

impl<'a> Problem<'a> {
    /// Fails with upstream's error if no search can begin.
    pub fn new(
        inventory: &'a Inventory,
        claims: &'a [Arc<ResourceClaim>],
        node: &NodeInstance,
    ) -> Result<Self, String> {
        let mut problem = Self {
            claims,
            devices: inventory.devices_of(node),
            requests: Vec::new(),
            choices: Vec::new(),
            constraints: Vec::new(),
            tries_combinations: inventory.tries_combinations,
        };
        for index in 0..claims.len() {
            problem.add_claim(inventory, index)?;
        }
        Ok(problem)
    }

    fn add_claim(&mut self, inventory: &Inventory, index: usize) -> Result<(), String> {
        let claim: &'a ResourceClaim = &self.claims[index];
        let first_choice = self.choices.len();
        let mut fewest_devices: usize = 0;
        for request in &claim.spec.devices.requests {
            let start = self.choices.len();
            for rank in 0..request.alternatives().len() {
                let choice = self.choice(inventory, index, request, rank)?;
                self.choices.push(choice);
            }
            let counts = self.choices[start..].iter().map(|choice| choice.count);
            fewest_devices = fewest_devices.saturating_add(counts.min().unwrap_or(0));
            self.requests.push(start..self.choices.len());
        }
        if fewest_devices > MAX_DEVICES_PER_CLAIM {
            return Err(format!(
                "claim {}: number of requested devices {fewest_devices} exceeds the claim limit \
                 of {MAX_DEVICES_PER_CLAIM}",
                claim.full_name()
            ));
        }
        for constraint in &claim.spec.devices.constraints {
            for choice in &mut self.choices[first_choice..] {
                if constraint.covers(choice.request, choice.alternative) {
                    choice.constraints.push(self.constraints.len());
                }
            }
            let attribute = constraint.attribute();
            let value = |it: &Candidate<'a>| it.device.attribute(attribute, &it.pool.driver);
            self.constraints.push(Constraint {
                attribute,
                is_distinct: constraint.distinct_attribute.is_some(),
                values: self.devices.candidates.iter().map(value).collect(),
            });
        }
        Ok(())
    }

    fn choice(
        &self,
        inventory: &Inventory,
        claim: usize,
        request: &'a DeviceRequest,
        rank: usize,
    ) -> Result<Choice<'a>, String> {
        let alternative = &request.alternatives()[rank];
        let mut choice = Choice {
            claim,
            request,
            alternative,
            rank,
            count: alternative.exact_count().unwrap_or(0),
            all: None,
            constraints: Vec::new(),
            verdicts: Vec::with_capacity(self.devices.candidates.len()),
        };
        for candidate in &self.devices.candidates {
            let mut runs = 0;
            let verdict = verdict(
                inventory,
                &self.claims[claim],
                alternative,
                candidate,
                &mut runs,
            );
            choice
                .verdicts
                .push((verdict.unwrap_or_else(Verdict::Faulty), runs));
        }
        if alternative.exact_count().is_none() {
            let all = self.all_that_match(&choice)?;
            choice.count = all.len();
            choice.all = Some(all);
        }
        Ok(choice)
    }

    fn all_that_match(&self, choice: &Choice<'_>) -> Result<Vec<usize>, String> {
        if let Some((pool, state)) = self.devices.broken_pool {
            return Err(format!(
                "{}: asks for all devices, but resource pool {}/{} is currently {state}",
                self.title_of(choice),
                pool.driver,
                pool.name
            ));
        }
        let mut all = Vec::new();
        for (index, (verdict, _)) in choice.verdicts.iter().enumerate() {
            match verdict {
                Verdict::Suitable | Verdict::Tainted => all.push(index),
                Verdict::NoMatch | Verdict::TooSmall => {}
                Verdict::Faulty(error) => return Err(error.clone()),
            }
        }
        Ok(all)
    }

    /// Names a choice as upstream's errors do, which call an alternative by its own short name.
    pub fn title_of(&self, choice: &Choice<'_>) -> String {
        let mut name = &choice.alternative.name;
        if name.is_empty() {
            name = &choice.request.name;
        }
        format!(
            "claim {}, request {name}",
            self.claims[choice.claim].full_name()
        )
    }
}

fn verdict(
    inventory: &Inventory,
    claim: &ResourceClaim,
    alternative: &Alternative,
    candidate: &Candidate<'_>,
    runs: &mut u32,
) -> Result<Verdict, String> {
    let class_name = &alternative.device_class_name;
    let Some(class) = inventory.class(class_name) else {
        return Ok(Verdict::NoMatch);
    };
    let mut all_match = |selectors| {
        inventory
            .selectors
            .all_match(selectors, candidate.subject(), runs)
    };
    let matches = all_match(&class.spec.selectors)
        .map_err(|error| format!("class {class_name}: {error}"))?
        && all_match(&alternative.selectors)
            .map_err(|error| format!("claim {}: {error}", claim.full_name()))?;
    if !matches || !candidate.reaches_node {
        return Ok(Verdict::NoMatch);
    }
    let capacity_matters = alternative.capacity.is_some() || candidate.device.is_shareable();
    if capacity_matters && candidate.share_for(alternative, &[]).is_none() {
        return Ok(Verdict::TooSmall);
    }
    for taint in &candidate.device.taints {
        let mut tolerations = alternative.tolerations.iter();
        if taint.blocks_allocation() && !tolerations.any(|it| it.tolerates(taint)) {
            return Ok(Verdict::Tainted);
        }
    }
    Ok(Verdict::Suitable)
}
