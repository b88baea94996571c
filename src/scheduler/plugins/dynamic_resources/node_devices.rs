//! The devices that one node can reach, in the order in which the allocator tries them.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::inventory::Inventory;
use super::pool::{DeviceUse, Pool, Slice, key_of_name};
use super::selectors::Subject;
use crate::base::Fingerprint;
use crate::k8s::api::{Alternative, Device, Reach};
use crate::k8s::{NodeInstance, Quantity, ResourceList};

/// A device of a slice that reaches the node.
pub(super) struct Candidate<'a> {
    pub pool: &'a Pool,
    pub device: &'a Device,
    /// A fingerprint of all that a selector can read of the device.
    content: Fingerprint,
    pub reach: Reach<'a>,
    /// This is false if the slice selects nodes for each device, and this one is for other nodes.
    pub reaches_node: bool,
    r#use: Option<&'a DeviceUse>,
    /// What taking the device draws: indices into [`NodeDevices::counters`], each with an amount.
    pub draws: Vec<(usize, u128)>,
}

#[derive(Default)]
pub(super) struct NodeDevices<'a> {
    pub candidates: Vec<Candidate<'a>>,
    /// What the devices in use have left of each counter of the pools, in thousandths.
    pub counters: Vec<u128>,
    /// The first pool that is incomplete or invalid, and upstream's words for which it is.
    pub broken_pool: Option<(&'a Pool, &'static str)>,
    pub has_invalid_pool: bool,
    /// The error that ends a search that gets past the last candidate, where an invalid pool is.
    pub error_at_end: Option<String>,
}

/// What is left of a pool's counters, by the names of the set and the counter.
type Counters<'a> = IndexMap<(&'a str, &'a str), u128, FxBuildHasher>;

impl Inventory {
    pub(super) fn devices_of(&self, node: &NodeInstance) -> NodeDevices<'_> {
        let mut devices = NodeDevices::default();
        for pool in self.pools_near(&node.name) {
            if devices.error_at_end.is_none() {
                devices.add_pool(pool, node, self.skips_broken_pools);
            }
        }
        devices
    }
}

impl<'a> NodeDevices<'a> {
    fn add_pool(&mut self, pool: &'a Pool, node: &NodeInstance, skips_broken_pools: bool) {
        let reaches_node = |slice: &&Slice| slice.api.spec.reaches(&node.name, &node.labels);
        let mut seen: SmallVec<[&Slice; 4]> = pool.slices.iter().filter(reaches_node).collect();
        let Some(generation) = seen.iter().map(|slice| slice.generation()).max() else {
            return;
        };
        seen.retain(|slice| slice.generation() == generation);
        let is_current = |slice: &&Slice| slice.generation() == generation;
        let current = || pool.slices.iter().filter(is_current);

        let announced = seen[0].api.spec.pool.resource_slice_count as usize;
        let mut is_complete = seen.len() == announced;
        if !is_complete && skips_broken_pools {
            // From 1.35 on, the pool's slices for other nodes count too.
            if pool
                .slices
                .iter()
                .any(|slice| slice.generation() > generation)
            {
                return;
            }
            is_complete = current().count() == announced;
        }
        if !is_complete {
            self.broken_pool.get_or_insert((pool, "being updated"));
            if skips_broken_pools {
                return;
            }
        }

        match check_device_names(&seen).and_then(|()| counters_left(pool, current())) {
            Ok(counters) => self.add_candidates(pool, &seen, &counters, node),
            Err(fault) => {
                self.broken_pool.get_or_insert((pool, "invalid"));
                self.has_invalid_pool = true;
                if !skips_broken_pools {
                    self.error_at_end = Some(format!("pool {} is invalid: {fault}", pool.name));
                }
            }
        }
    }

    fn add_candidates(
        &mut self,
        pool: &'a Pool,
        slices: &[&'a Slice],
        counters: &Counters<'a>,
        node: &NodeInstance,
    ) {
        let first_counter = self.counters.len();
        self.counters.extend(counters.values());
        for slice in slices {
            let spec = &slice.api.spec;
            self.candidates.reserve(spec.devices.len());
            for (device, keys) in spec.devices.iter().zip(slice.keys.iter()) {
                let r#use = pool.use_of(keys.name);
                let mut draws = Vec::new();
                // A device that is shared draws on the counters only for its first user.
                if r#use.is_none() || !device.is_shareable() {
                    for (counter, amount) in draws_of(device) {
                        let index = counters.get_index_of(&counter);
                        draws.extend(index.map(|index| (first_counter + index, amount)));
                    }
                }
                let reach = spec.reach_of(device);
                self.candidates.push(Candidate {
                    pool,
                    device,
                    content: keys.content,
                    reach,
                    reaches_node: !spec.selects_nodes_per_device()
                        || reach.includes(&node.name, &node.labels),
                    r#use,
                    draws,
                });
            }
        }
    }
}

/// Looks for a name that two slices have. The API server refuses one that a slice has twice.
fn check_device_names(slices: &[&Slice]) -> Result<(), String> {
    if slices.len() < 2 {
        return Ok(());
    }
    let mut names = FxHashSet::default();
    for device in slices
        .iter()
        .flat_map(|slice| slice.api.spec.devices.iter())
    {
        if !names.insert(&device.name) {
            return Err(format!("duplicate device name {}", device.name));
        }
    }
    Ok(())
}

fn draws_of(device: &Device) -> impl Iterator<Item = ((&str, &str), u128)> {
    device.consumes_counters.iter().flat_map(|consumption| {
        let set = consumption.counter_set.as_str();
        let counters = consumption.counters.iter();
        counters.map(move |(name, counter)| ((set, name.as_str()), counter.value.millis()))
    })
}

/// Returns what the devices in use have left of a pool's counters, or why the pool is invalid.
fn counters_left<'a>(
    pool: &Pool,
    slices: impl Iterator<Item = &'a Slice> + Clone,
) -> Result<Counters<'a>, String> {
    let mut counters = Counters::default();
    for set in slices
        .clone()
        .flat_map(|slice| &slice.api.spec.shared_counters)
    {
        if counters.keys().any(|(known, _)| *known == set.name) {
            return Err(format!("duplicate counter set name {}", set.name));
        }
        for (name, counter) in &set.counters {
            counters.insert((&set.name, name), counter.value.millis());
        }
    }
    for device in slices.flat_map(|slice| slice.api.spec.devices.iter()) {
        for (counter @ (set, name), amount) in draws_of(device) {
            let Some(left) = counters.get_mut(&counter) else {
                return Err(format!("counter {name} not found in counter set {set}"));
            };
            if pool.use_of(key_of_name(&device.name)).is_some() {
                *left = left.saturating_sub(amount);
            }
        }
    }
    Ok(counters)
}

impl Candidate<'_> {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            driver: &self.pool.driver,
            device: self.device,
            content: self.content,
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.r#use.is_some()
    }

    /// Whether a claim has the whole device.
    pub fn is_held(&self) -> bool {
        self.r#use.is_some_and(|r#use| r#use.holders > 0)
    }

    pub fn full_name(&self) -> String {
        format!(
            "{}/{}/{}",
            self.pool.driver, self.pool.name, self.device.name
        )
    }

    /// Returns how much of each capacity the alternative would take, or `None` if the device has
    /// not so much left. `taken` has the shares that the same search has taken of it.
    pub fn share_for(
        &self,
        alternative: &Alternative,
        taken: &[ResourceList],
    ) -> Option<ResourceList> {
        let asked = alternative
            .capacity
            .as_ref()
            .map(|capacity| &capacity.requests);
        let mut names = asked.into_iter().flat_map(ResourceList::keys);
        if !names.all(|name| self.device.capacity.contains_key(name)) {
            return None;
        }
        let mut share = ResourceList::new();
        for (name, capacity) in &self.device.capacity {
            let amount = capacity.consumed_by(asked.and_then(|asked| asked.get(name)).copied())?;
            let in_use = self.r#use.and_then(|r#use| r#use.consumed.get(name));
            let mut total = amount + Quantity::from_millis(in_use.copied().unwrap_or(0));
            for other in taken.iter().filter_map(|share| share.get(name)) {
                total = total + *other;
            }
            if total > capacity.value {
                return None;
            }
            share.insert(name.clone(), amount);
        }
        Some(share)
    }
}
