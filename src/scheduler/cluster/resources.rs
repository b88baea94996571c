//! Resource names as small integers, amounts of resources, and the sums of a pod's requests.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::PodDelta;
use crate::base::{Fingerprint, Reason};
use crate::k8s::api::{RequestRules, pod_requests};
use crate::k8s::names::is_scalar_resource;
use crate::k8s::{PodInstance, Quantity, RequestOverrides};

/// A resource's index in the [`ResourceTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ResourceId(u32);

impl ResourceId {
    pub const CPU: Self = Self(0);
    pub const MEMORY: Self = Self(1);
    const EPHEMERAL_STORAGE: Self = Self(2);

    /// Whether upstream counts this among its "scalar" resources, which are all but CPU, memory and
    /// ephemeral storage.
    pub fn is_scalar(self) -> bool {
        self > Self::EPHEMERAL_STORAGE
    }

    /// Returns the fingerprint of a list of resources.
    pub fn fingerprint(resources: impl Iterator<Item = Self>) -> Fingerprint {
        resources.fold(Fingerprint::default(), |list, resource| {
            list.then(Fingerprint::of_number(resource.0 as usize))
        })
    }
}

/// Every resource name seen so far, each with the reason given when a node is short of it.
pub(crate) struct ResourceTable(IndexMap<String, Reason, FxBuildHasher>);

impl Default for ResourceTable {
    fn default() -> Self {
        let mut table = Self(IndexMap::default());
        for name in ["cpu", "memory", "ephemeral-storage"] {
            table.register(name);
        }
        table
    }
}

impl ResourceTable {
    fn register(&mut self, name: &str) -> usize {
        let shortage = format!("Insufficient {name}").into();
        let (index, _) = self.0.insert_full(name.to_owned(), shortage);
        index
    }

    /// Returns the resource's id, or `None` for a name that the scheduler does not track.
    pub fn intern(&mut self, name: &str) -> Option<ResourceId> {
        let index = match self.0.get_index_of(name) {
            Some(index) => index,
            None if is_scalar_resource(name) => self.register(name),
            None => return None,
        };
        Some(ResourceId(index as u32))
    }

    pub fn name(&self, resource: ResourceId) -> &str {
        self.0
            .get_index(resource.0 as usize)
            .map_or("", |(name, _)| name)
    }

    /// Returns the reason that is given for a node with too little of the resource.
    pub fn shortage(&self, resource: ResourceId) -> Reason {
        self.0[resource.0 as usize].clone()
    }

    pub fn amounts<'a>(
        &mut self,
        quantities: impl IntoIterator<Item = (&'a str, Quantity)>,
    ) -> Amounts {
        let mut amounts = Amounts::default();
        for (name, quantity) in quantities {
            if let Some(resource) = self.intern(name) {
                amounts.add(resource, quantity.scheduler_amount(name));
            }
        }
        amounts
    }
}

/// An amount of each resource: millicores of CPU, whole units of the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Amounts {
    /// CPU, memory and ephemeral storage, indexed by their ids.
    plain: [i64; 3],
    /// The other resources, sorted by id and without zeros.
    scalars: SmallVec<[(ResourceId, i64); 1]>,
}

impl Amounts {
    #[inline]
    pub fn get(&self, resource: ResourceId) -> i64 {
        match self.plain.get(resource.0 as usize) {
            Some(amount) => *amount,
            None => self
                .scalars
                .iter()
                .find(|(known, _)| *known == resource)
                .map_or(0, |(_, amount)| *amount),
        }
    }

    /// Yields the amounts that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (ResourceId, i64)> {
        let plain = (0..)
            .map(ResourceId)
            .zip(self.plain)
            .filter(|(_, amount)| *amount != 0);
        plain.chain(self.scalars.iter().copied())
    }

    // Sums wrap, as Go's do, so that taking a pod away always undoes adding it.
    fn add(&mut self, resource: ResourceId, amount: i64) {
        if let Some(total) = self.plain.get_mut(resource.0 as usize) {
            *total = total.wrapping_add(amount);
            return;
        }
        match self
            .scalars
            .binary_search_by_key(&resource, |(known, _)| *known)
        {
            Ok(index) => self.scalars[index].1 = self.scalars[index].1.wrapping_add(amount),
            Err(index) => self.scalars.insert(index, (resource, amount)),
        }
        self.scalars.retain(|(_, total)| *total != 0);
    }

    /// Adds or subtracts a pod's amounts.
    #[inline]
    pub fn apply(&mut self, other: &Self, delta: PodDelta) {
        let sign = i64::from(delta.sign());
        for (total, amount) in self.plain.iter_mut().zip(other.plain) {
            *total = total.wrapping_add(amount * sign);
        }
        for (resource, amount) in &other.scalars {
            self.add(*resource, amount * sign);
        }
    }
}

/// A pod's requests, summed in each of the ways that the scheduler sums them.
#[derive(Debug)]
pub(crate) struct Demand {
    /// What must be free for the pod to fit.
    pub to_fit: SmallVec<[(ResourceId, i64); 4]>,
    /// What NodeResourcesFit scores.
    pub to_score: Amounts,
    /// What the pod adds to its node's requested total.
    pub held: Amounts,
    /// CPU and memory as scoring counts them once the pod is on its node.
    pub held_non_zero: [i64; 2],
    /// A cache key that is equal for pods that the resource plugins cannot tell apart.
    pub class: Fingerprint,
    /// The requests in which the pod differs from its template.
    pub overrides: Option<Arc<RequestOverrides>>,
}

impl Demand {
    /// `allowed` has the rules that the release's feature gates allow.
    pub fn of(instance: &PodInstance, allowed: RequestRules, table: &mut ResourceTable) -> Self {
        let pod = &instance.template.pod;
        let overrides = instance.overrides();
        let mut sum = |rules| table.amounts(pod_requests(pod, &overrides, rules).iter());
        let to_fit = sum(RequestRules {
            pod_level: allowed.pod_level,
            ..RequestRules::default()
        });
        let to_score = sum(RequestRules {
            non_zero: true,
            ..RequestRules::default()
        });
        let held = sum(allowed);
        let non_zero = sum(RequestRules {
            non_zero: true,
            ..allowed
        });
        Self {
            class: Fingerprint::of(&(&to_fit, &to_score, &held)),
            to_fit: to_fit.iter().collect(),
            to_score,
            held,
            held_non_zero: [
                non_zero.get(ResourceId::CPU),
                non_zero.get(ResourceId::MEMORY),
            ],
            overrides: instance.requests.clone(),
        }
    }
}
