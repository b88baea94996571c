//! A pool: the slices that one driver publishes under one name, and which of their devices are in
//! use.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::selectors::Subject;
use crate::base::Fingerprint;
use crate::k8s::api::{AllocatedDevice, Device, ResourceSlice, ResourceSliceSpec};
use crate::scheduler::cluster::PodDelta;

pub(super) struct Pool {
    pub driver: String,
    pub name: String,
    /// The slices of every generation, in the order of their names.
    pub slices: Vec<Slice>,
    /// The nodes that any of the pool's slices has named, now or earlier.
    pub nodes: Vec<String>,
    /// Whether the pool has had a slice without a `nodeName`, whose devices any node may reach.
    pub is_shared: bool,
    /// The devices that are in use, by name. They need not be published any longer.
    uses: FxHashMap<Fingerprint, DeviceUse>,
}

pub(super) struct Slice {
    name: String,
    pub api: Arc<ResourceSlice>,
    /// The keys of each device. Slices with the same list of devices share them.
    pub keys: Rc<[DeviceKeys]>,
}

#[derive(Clone, Copy)]
pub(super) struct DeviceKeys {
    pub name: Fingerprint,
    /// A fingerprint of all that a selector can read of the device.
    pub content: Fingerprint,
}

impl DeviceKeys {
    pub fn of_slice(slice: &ResourceSliceSpec) -> Rc<[Self]> {
        let of_device = |device: &Device| Self {
            name: key_of_name(&device.name),
            content: Fingerprint::of(&(
                &slice.driver,
                &device.attributes,
                &device.capacity,
                device.is_shareable(),
            )),
        };
        slice.devices.iter().map(of_device).collect()
    }
}

pub(super) fn key_of_name(name: &str) -> Fingerprint {
    Fingerprint::of_name("", name)
}

#[derive(Default, PartialEq, Eq)]
pub(super) struct DeviceUse {
    /// How many claims hold the whole device. Only a dump's claims can make this more than one.
    pub holders: i32,
    /// How many shares of the device have been given out.
    shares: i32,
    /// How much of each capacity those shares have, in thousandths.
    pub consumed: BTreeMap<String, u128>,
}

impl Pool {
    pub fn new(driver: &str, name: &str) -> Self {
        Self {
            driver: driver.to_owned(),
            name: name.to_owned(),
            slices: Vec::new(),
            nodes: Vec::new(),
            is_shared: false,
            uses: FxHashMap::default(),
        }
    }

    pub fn add_slice(&mut self, name: &str, api: Arc<ResourceSlice>, keys: Rc<[DeviceKeys]>) {
        self.slices.reserve_exact(1);
        let position = self.slices.partition_point(|slice| *slice.name < *name);
        let name = name.to_owned();
        let slice = Slice { name, api, keys };
        self.slices.insert(position, slice);
    }

    pub fn remove_slice(&mut self, name: &str) -> Option<Arc<ResourceSlice>> {
        let position = self.slices.iter().position(|slice| slice.name == name)?;
        Some(self.slices.remove(position).api)
    }

    /// Yields the devices of the pool's latest generation, each with whether it is in use.
    pub fn latest_devices(&self) -> impl Iterator<Item = (Subject<'_>, bool)> {
        let latest = self.slices.iter().map(Slice::generation).max();
        let slices = self
            .slices
            .iter()
            .filter(move |slice| Some(slice.generation()) == latest);
        let devices = slices.flat_map(|slice| slice.api.spec.devices.iter().zip(slice.keys.iter()));
        devices.map(|(device, keys)| {
            let subject = Subject {
                driver: &self.driver,
                device,
                content: keys.content,
            };
            (subject, self.use_of(keys.name).is_some())
        })
    }

    pub fn use_of(&self, name: Fingerprint) -> Option<&DeviceUse> {
        self.uses.get(&name)
    }

    pub fn count_use(&mut self, device: &AllocatedDevice, delta: PodDelta) {
        let key = key_of_name(&device.device);
        let r#use = self.uses.entry(key).or_default();
        let sign = delta.sign();
        if device.share_id.is_some() {
            r#use.shares += sign;
        } else {
            r#use.holders += sign;
        }
        for (name, amount) in &device.consumed_capacity {
            let total = r#use.consumed.entry(name.clone()).or_default();
            *total = match delta {
                PodDelta::Added => total.saturating_add(amount.millis()),
                PodDelta::Removed => total.saturating_sub(amount.millis()),
            };
        }
        if r#use.holders == 0 && r#use.shares == 0 {
            self.uses.remove(&key);
        }
    }
}

impl Slice {
    pub fn generation(&self) -> i64 {
        self.api.spec.pool.generation
    }
}
