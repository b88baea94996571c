//! What is known of devices: their classes, the pools that drivers publish, and the claims that
//! hold them. A device is *in use* while a claim's allocation lists it, or Reserve has promised it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::pool::{DeviceKeys, Pool, key_of_name};
use super::selectors::SelectorCache;
use crate::base::Fingerprint;
use crate::k8s::api::{
    AllocatedDevice, Allocation, Device, DeviceClass, ResourceClaim, ResourceSlice,
    ResourceSliceSpec,
};
use crate::k8s::{Body, Change, ClaimKey, Object, ObjectChange, Release};
use crate::scheduler::cluster::{ClusterObserver, PodDelta, Triggers};

/// The log of changed pools starts again when it has this many entries.
const MAX_LOGGED_CHANGES: usize = 1 << 16;

type KeyedDevices = (Arc<[Device]>, Rc<[DeviceKeys]>);
/// Some pools, by their indices.
type PoolList = SmallVec<[usize; 4]>;

pub(crate) struct Inventory {
    /// A pool that is incomplete or invalid gives no devices, and causes no error.
    pub(super) skips_broken_pools: bool,
    /// A request's next device is sought only after its last one.
    pub(super) tries_combinations: bool,
    classes: BTreeMap<String, Arc<DeviceClass>>,
    /// The pools, by driver and name. None is ever removed, so that indices stay valid.
    pools: IndexMap<Fingerprint, Pool, FxBuildHasher>,
    /// The pools that have had a slice for one node, by that node's name.
    pools_of_node: FxHashMap<Fingerprint, PoolList>,
    /// The pools that have had a slice for several nodes.
    shared_pools: PoolList,
    pool_of_slice: FxHashMap<String, usize>,
    /// The devices of each driver's latest slice.
    latest_keys: FxHashMap<String, KeyedDevices>,
    claims: FxHashMap<ClaimKey, Arc<ResourceClaim>>,
    /// The allocations that Reserve has promised, and that PreBind has yet to write.
    promises: FxHashMap<ClaimKey, Arc<Allocation>>,
    pub(super) devices_in_use: u64,
    pub(super) slices_with_counters: u64,
    /// A number that rises whenever every cached answer may be out of date.
    pub(super) generation: u64,
    /// The pools in which a device came, went, was taken or was freed since `generation` last rose.
    pub(super) changed_pools: Vec<usize>,
    pub(super) selectors: SelectorCache,
}

impl Inventory {
    pub(super) fn new(release: Release) -> Self {
        Self {
            skips_broken_pools: release.has(Change::BrokenPoolsAreSkipped),
            tries_combinations: release.has(Change::AllocatorTriesCombinations),
            classes: BTreeMap::new(),
            pools: IndexMap::default(),
            pools_of_node: FxHashMap::default(),
            shared_pools: PoolList::new(),
            pool_of_slice: FxHashMap::default(),
            latest_keys: FxHashMap::default(),
            claims: FxHashMap::default(),
            promises: FxHashMap::default(),
            devices_in_use: 0,
            slices_with_counters: 0,
            generation: 0,
            changed_pools: Vec::new(),
            selectors: SelectorCache::default(),
        }
    }

    /// Stores or forgets a class, a slice or a claim, and ignores any other object. Returns the
    /// pools in which devices have come, gone, been taken or been freed.
    pub fn observe(&mut self, object: &Object, change: ObjectChange) -> PoolList {
        let mut pools = PoolList::new();
        let exists = change == ObjectChange::Put;
        match &object.body {
            Body::DeviceClass(class) => {
                self.classes.remove(&object.key.name);
                if exists {
                    self.classes.insert(object.key.name.clone(), class.clone());
                }
                self.outdate_answers();
            }
            Body::ResourceSlice(slice) => {
                pools.extend(self.remove_slice(&object.key.name));
                if exists {
                    pools.push(self.add_slice(&object.key.name, slice));
                }
                self.log_changes(&pools);
            }
            Body::ResourceClaim(claim) => {
                let key = ClaimKey::new(&object.key.namespace, &object.key.name);
                pools = self.replace_claim(key, exists.then_some(claim));
            }
            _ => {}
        }
        pools.dedup();
        pools
    }

    fn outdate_answers(&mut self) {
        self.generation += 1;
        self.changed_pools.clear();
    }

    fn log_changes(&mut self, pools: &[usize]) {
        if self.changed_pools.len() >= MAX_LOGGED_CHANGES {
            self.outdate_answers();
        }
        self.changed_pools.extend(pools);
    }

    fn pool_index(&mut self, driver: &str, name: &str) -> usize {
        let entry = self.pools.entry(Fingerprint::of_name(driver, name));
        let index = entry.index();
        entry.or_insert_with(|| Pool::new(driver, name));
        index
    }

    /// Returns the keys of a slice's devices. The nodes of a group share their lists of devices.
    fn keys_of(&mut self, slice: &Arc<ResourceSlice>) -> Rc<[DeviceKeys]> {
        let spec = &slice.spec;
        if let Some((latest, keys)) = self.latest_keys.get(&spec.driver)
            && Arc::ptr_eq(latest, &spec.devices)
        {
            return keys.clone();
        }
        let keys = DeviceKeys::of_slice(spec);
        self.latest_keys
            .insert(spec.driver.clone(), (spec.devices.clone(), keys.clone()));
        keys
    }

    fn add_slice(&mut self, name: &str, slice: &Arc<ResourceSlice>) -> usize {
        let index = self.pool_index(&slice.spec.driver, &slice.spec.pool.name);
        let keys = self.keys_of(slice);
        self.pools[index].add_slice(name, slice.clone(), keys);
        self.pool_of_slice.insert(name.to_owned(), index);
        self.slices_with_counters += u64::from(!slice.spec.shared_counters.is_empty());
        let pools = match &slice.spec.node_name {
            Some(node) => self.pools_of_node.entry(key_of_name(node)).or_default(),
            None => &mut self.shared_pools,
        };
        if !pools.contains(&index) {
            pools.push(index);
            let pool = &mut self.pools[index];
            pool.nodes.extend(slice.spec.node_name.clone());
            pool.is_shared |= slice.spec.node_name.is_none();
        }
        index
    }

    fn remove_slice(&mut self, name: &str) -> Option<usize> {
        let index = self.pool_of_slice.remove(name)?;
        let slice = self.pools[index].remove_slice(name)?;
        self.slices_with_counters -= u64::from(!slice.spec.shared_counters.is_empty());
        Some(index)
    }

    fn replace_claim(&mut self, key: ClaimKey, new: Option<&Arc<ResourceClaim>>) -> PoolList {
        let old = match new {
            Some(new) => self.claims.insert(key, new.clone()),
            None => self.claims.remove(&key),
        };
        let held = old.as_ref().map_or(&[][..], |old| old.allocated_devices());
        let holds = new.map_or(&[][..], |new| new.allocated_devices());
        if held == holds {
            return PoolList::new();
        }
        let mut pools = self.count_uses(held, PodDelta::Removed);
        pools.extend(self.count_uses(holds, PodDelta::Added));
        pools
    }

    fn count_uses(&mut self, devices: &[AllocatedDevice], delta: PodDelta) -> PoolList {
        let mut pools = PoolList::new();
        for device in devices {
            if device.admin_access == Some(true) {
                continue;
            }
            let index = self.pool_index(&device.driver, &device.pool);
            self.pools[index].count_use(device, delta);
            self.devices_in_use = self.devices_in_use.wrapping_add_signed(delta.sign().into());
            pools.push(index);
        }
        pools.dedup();
        self.log_changes(&pools);
        pools
    }

    /// Whether a device of a slice is in use, be that slice published yet or not.
    pub fn is_in_use(&self, slice: &ResourceSliceSpec, device: &str) -> bool {
        let pool = self
            .pools
            .get(&Fingerprint::of_name(&slice.driver, &slice.pool.name));
        pool.is_some_and(|pool| pool.use_of(key_of_name(device)).is_some())
    }

    pub(super) fn promise(&mut self, claim: ClaimKey, allocation: Arc<Allocation>) {
        self.end_promise(claim);
        self.count_uses(&allocation.devices.results, PodDelta::Added);
        self.promises.insert(claim, allocation);
    }

    pub(super) fn end_promise(&mut self, claim: ClaimKey) {
        if let Some(allocation) = self.promises.remove(&claim) {
            self.count_uses(&allocation.devices.results, PodDelta::Removed);
        }
    }

    pub(super) fn is_promised(&self, claim: ClaimKey) -> bool {
        self.promises.contains_key(&claim)
    }

    pub fn claim(&self, key: ClaimKey) -> Option<&Arc<ResourceClaim>> {
        self.claims.get(&key)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Arc<ResourceClaim>> {
        self.claims.values()
    }

    pub(super) fn class(&self, name: &str) -> Option<&DeviceClass> {
        self.classes.get(name).map(Arc::as_ref)
    }

    /// Yields the classes in the order of their names.
    pub fn classes(&self) -> impl Iterator<Item = &Arc<DeviceClass>> {
        self.classes.values()
    }

    /// Finds the class that answers to an extended resource. Of several, the first by name counts.
    pub(super) fn class_backing(&self, resource: &str) -> Option<&Arc<DeviceClass>> {
        self.classes().find(|class| class.answers_to(resource))
    }

    pub(super) fn pool_count(&self) -> usize {
        self.pools.len()
    }

    pub(super) fn slice_count(&self) -> u64 {
        self.pool_of_slice.len() as u64
    }

    pub(super) fn pool(&self, index: usize) -> &Pool {
        &self.pools[index]
    }

    /// Returns the pools that may have devices for a node, by driver and then by name.
    pub(super) fn pools_near(&self, node: &str) -> SmallVec<[&Pool; 4]> {
        let own = self
            .pools_of_node
            .get(&key_of_name(node))
            .into_iter()
            .flatten();
        let indices = own.chain(&self.shared_pools);
        let mut pools: SmallVec<[&Pool; 4]> = indices.map(|index| self.pool(*index)).collect();
        pools.sort_by_key(|pool| (&pool.driver, &pool.name));
        pools.dedup_by(|one, other| std::ptr::eq(*one, *other));
        pools
    }
}

impl ClusterObserver for RefCell<Inventory> {
    fn pod_triggers(&self) -> Triggers {
        Triggers::empty()
    }

    fn object_changed(&self, object: &Object, change: ObjectChange) {
        self.borrow_mut().observe(object, change);
    }
}
