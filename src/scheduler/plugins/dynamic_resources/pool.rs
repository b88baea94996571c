//! A pool: the slices that one driver publishes under one name, and which of their devices are in
//! use.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::selectors::Subject;
use crate::base::Fingerprint;
use crate::k8s::api::{AllocatedDevice, ResourceSlice};
use crate::scheduler::cluster::PodDelta;

pub(super) struct Pool {
    pub driver: String,
    pub name: String,
    /// The slices of every generation, in the order of their names.
    pub slices: Vec<Slice>,
    /// The devices that are in use, by name. They need not be published any longer.
    uses: FxHashMap<String, DeviceUse>,
}

pub(super) struct Slice {
    name: String,
    pub api: Arc<ResourceSlice>,
    /// For each device, a fingerprint of all that a selector can read of it.
    pub contents: Vec<Fingerprint>,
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
            uses: FxHashMap::default(),
        }
    }

    pub fn add_slice(&mut self, name: &str, api: Arc<ResourceSlice>) {
        let mut contents = Vec::new();
        for device in api.spec.devices.iter() {
            contents.push(Fingerprint::of(&(
                &self.driver,
                &device.attributes,
                &device.capacity,
                device.is_shareable(),
            )));
        }
        let position = self.slices.partition_point(|slice| *slice.name < *name);
        let name = name.to_owned();
        let slice = Slice {
            name,
            api,
            contents,
        };
        self.slices.insert(position, slice);
    }

    pub fn remove_slice(&mut self, name: &str) -> Option<Arc<ResourceSlice>> {
        let position = self.slices.iter().position(|slice| slice.name == name)?;
        Some(self.slices.remove(position).api)
    }

    /// Yields the devices of the pool's latest generation.
    pub fn latest_devices(&self) -> impl Iterator<Item = Subject<'_>> {
        let latest = self.slices.iter().map(Slice::generation).max();
        let slices = self
            .slices
            .iter()
            .filter(move |slice| Some(slice.generation()) == latest);
        let devices = slices.flat_map(|slice| slice.api.spec.devices.iter().zip(&slice.contents));
        devices.map(|(device, content)| Subject {
            driver: &self.driver,
            device,
            content: *content,
        })
    }

    pub fn use_of(&self, device: &str) -> Option<&DeviceUse> {
        self.uses.get(device)
    }

    pub fn count_use(&mut self, device: &AllocatedDevice, delta: PodDelta) {
        let r#use = self.uses.entry(device.device.clone()).or_default();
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
            self.uses.remove(&device.device);
        }
    }
}

impl Slice {
    pub fn generation(&self) -> i64 {
        self.api.spec.pool.generation
    }
}
