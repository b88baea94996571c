//! Counts the devices of each class, and those in use, while slices and claims come and go.

use std::sync::Arc;

use super::inventory::Inventory;
use super::node_devices::Candidate;
use super::pool::Pool;
use crate::k8s::api::{DeviceClass, Reach};
use crate::k8s::{Body, NodeInstance, Object, ObjectChange, Release};

/// A number of devices of one class, or a change in that number.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct DeviceCount {
    pub all: i64,
    pub in_use: i64,
}

impl DeviceCount {
    fn add(&mut self, is_in_use: bool) {
        self.all += 1;
        self.in_use += i64::from(is_in_use);
    }
}

impl Inventory {
    /// Counts those devices of a class that a node can reach.
    pub(super) fn count_reachable(&self, class: &DeviceClass, node: &NodeInstance) -> DeviceCount {
        self.count_on_node(class, node, |candidate| candidate.reaches_node)
    }

    /// Counts those devices of a class that only this node can reach.
    pub fn count_local(&self, class: &DeviceClass, node: &NodeInstance) -> DeviceCount {
        self.count_on_node(class, node, |candidate| {
            candidate.reaches_node && matches!(candidate.reach, Reach::Node(_))
        })
    }

    fn count_on_node(
        &self,
        class: &DeviceClass,
        node: &NodeInstance,
        counts: impl Fn(&Candidate<'_>) -> bool,
    ) -> DeviceCount {
        let mut count = DeviceCount::default();
        for candidate in &self.devices_of(node).candidates {
            if counts(candidate) && self.selectors.is_of_class(class, candidate.subject()) {
                count.add(candidate.is_in_use());
            }
        }
        count
    }

    /// Counts the devices of a class in the latest generation of a pool.
    fn count_in_pool(&self, class: &DeviceClass, pool: &Pool) -> DeviceCount {
        let mut count = DeviceCount::default();
        for (subject, is_in_use) in pool.latest_devices() {
            if self.selectors.is_of_class(class, subject) {
                count.add(is_in_use);
            }
        }
        count
    }
}

/// An inventory that tells how each change alters the counts of its classes.
pub(crate) struct Census {
    inventory: Inventory,
    /// For each pool, the count of each class in the order of the classes.
    counts: Vec<Vec<DeviceCount>>,
}

impl Census {
    pub fn new(release: Release) -> Self {
        Self {
            inventory: Inventory::new(release),
            counts: Vec::new(),
        }
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Yields each class with its count over all pools.
    pub fn totals(&self) -> impl Iterator<Item = (&Arc<DeviceClass>, DeviceCount)> {
        self.inventory.classes().enumerate().map(|(index, class)| {
            let mut total = DeviceCount::default();
            for count in self.counts.iter().filter_map(|counts| counts.get(index)) {
                total.all += count.all;
                total.in_use += count.in_use;
            }
            (class, total)
        })
    }

    /// Takes a change to an object, and calls `report` with each change in a class's count.
    pub fn observe(
        &mut self,
        object: &Object,
        change: ObjectChange,
        mut report: impl FnMut(&Arc<DeviceClass>, DeviceCount),
    ) {
        let is_class = matches!(object.body, Body::DeviceClass(_));
        if is_class {
            // Everything is counted anew, because the classes change their positions.
            for (class, total) in self.totals() {
                report(class, difference(DeviceCount::default(), total));
            }
            self.counts.clear();
        }
        let mut pools = self.inventory.observe(object, change);
        if is_class {
            pools = (0..self.inventory.pool_count()).collect();
        }
        self.counts.resize(self.inventory.pool_count(), Vec::new());
        for pool in pools {
            let counts = &mut self.counts[pool];
            counts.resize(self.inventory.classes().count(), DeviceCount::default());
            for (class, old) in self.inventory.classes().zip(counts) {
                let new = self
                    .inventory
                    .count_in_pool(class, self.inventory.pool(pool));
                if new != *old {
                    report(class, difference(new, *old));
                    *old = new;
                }
            }
        }
    }
}

fn difference(new: DeviceCount, old: DeviceCount) -> DeviceCount {
    DeviceCount {
        all: new.all - old.all,
        in_use: new.in_use - old.in_use,
    }
}
