//! Enters devices in the ledger. Each DeviceClass counts as a resource, whose unit is one device.

use super::ledger::Ledger;
use super::requests::Requests;
use crate::k8s::PodInstance;
use crate::k8s::api::{CLASS_RESOURCE_PREFIX, DeviceClass};
use crate::scenario::DeviceStore;

/// Returns the name under which the results list the devices of a class.
pub(in crate::measure) fn resource_of_class(class: &str) -> String {
    format!("devices/{class}")
}

/// Returns the extended resources that the devices of a class add to, which pods may request as
/// they would those of a device plugin.
pub(in crate::measure) fn extended_resource_of(class: &DeviceClass) -> Option<&str> {
    let name = class.spec.extended_resource_name.as_str();
    (!name.is_empty()).then_some(name)
}

impl Ledger<'_> {
    /// Enters the devices that exist and those that are in use. It must come before the pods.
    pub(super) fn add_devices(&mut self, devices: &DeviceStore) {
        for (class, total) in devices.census.totals() {
            let resource = self.resource_index(&resource_of_class(&class.metadata.name));
            let extended = extended_resource_of(class).map(|name| self.resource_index(name));
            let mut shared = total;
            for node in 0..self.nodes.len() {
                let local = devices.inventory().count_local(class, self.nodes[node]);
                self.resources[resource].allocatable[node] = local.all as f64;
                self.resources[resource].requested[node] = local.in_use as f64;
                shared.all -= local.all;
                shared.in_use -= local.in_use;
                if let Some(extended) = extended
                    && self.resources[extended].allocatable[node] == 0.0
                {
                    self.resources[extended].allocatable[node] = local.all as f64;
                }
            }
            let totals = &mut self.resources[resource];
            totals.shared_allocatable = shared.all as f64;
            totals.shared_requested = shared.in_use as f64;
        }
    }

    /// Returns a pod's `requests` with the devices that its claims ask for.
    pub(super) fn with_devices(
        &mut self,
        requests: &Requests,
        pod: &PodInstance,
        devices: &DeviceStore,
    ) -> Requests {
        let mut requests = requests.clone();
        for (resource, _) in &mut requests {
            let name = self.resources.get_index(*resource).map(|(name, _)| name);
            if let Some(class) = name.and_then(|name| name.strip_prefix(CLASS_RESOURCE_PREFIX)) {
                *resource = self.resource_index(&resource_of_class(class));
            }
        }
        for (class, count) in devices.wanted_by(pod) {
            let resource = self.resource_index(&resource_of_class(class));
            match requests.iter_mut().find(|(known, _)| *known == resource) {
                Some((_, amount)) => *amount += count as f64,
                None => requests.push((resource, count as f64)),
            }
        }
        requests
    }

    /// Enters what the claims of the pods without a node ask for.
    pub fn add_device_demand(&mut self, demand: &[(&str, usize)]) {
        for (class, count) in demand {
            let resource = self.resource_index(&resource_of_class(class));
            self.resources[resource].pending += *count as f64;
        }
    }
}
