//! The API types in which drivers publish devices for dynamic resource allocation (DRA), and the
//! classes of those devices.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::ObjectMeta;
use crate::k8s::cel::{DeviceVariable, Selector};
use crate::k8s::{Labels, NodeSelector, Quantity};

pub(crate) const MAX_DEVICES_PER_SLICE: usize = 128;

/// Each class answers to the extended resource of this prefix and its own name.
pub(crate) const CLASS_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

api_types! {
    struct DeviceClass {
        metadata: ObjectMeta,
        spec: DeviceClassSpec,
    }
    ignoring { api_version, kind }

    struct DeviceClassSpec {
        selectors: Vec<DeviceSelector>,
        extended_resource_name: String,
    }
    ignoring { config }

    #[derive(Serialize)]
    struct DeviceSelector {
        cel: CelSelector,
    }

    #[derive(Serialize)]
    struct CelSelector {
        expression: Option<Selector>,
    }

    struct ResourceSlice {
        metadata: ObjectMeta,
        spec: ResourceSliceSpec,
    }
    ignoring { api_version, kind }

    #[derive(Serialize)]
    struct ResourceSliceSpec {
        driver: String,
        pool: ResourcePool,
        node_name: Option<String>,
        node_selector: Option<NodeSelector>,
        all_nodes: Option<bool>,
        per_device_node_selection: Option<bool>,
        // The slices of a group of nodes share this list.
        devices: Arc<[Device]>,
        shared_counters: Vec<CounterSet>,
    }

    #[derive(Serialize)]
    struct ResourcePool {
        name: String,
        generation: i64,
        resource_slice_count: i64,
    }

    #[derive(Serialize)]
    struct Device {
        name: String,
        attributes: BTreeMap<String, DeviceAttribute>,
        capacity: BTreeMap<String, DeviceCapacity>,
        consumes_counters: Vec<CounterConsumption>,
        node_name: Option<String>,
        node_selector: Option<NodeSelector>,
        all_nodes: Option<bool>,
        taints: Vec<DeviceTaint>,
        binds_to_node: Option<bool>,
        binding_conditions: Vec<String>,
        allow_multiple_allocations: Option<bool>,
    }
    ignoring { binding_failure_conditions, node_allocatable_resource_mappings }

    #[derive(Serialize)]
    struct DeviceAttribute {
        int: Option<i64>,
        bool: Option<bool>,
        string: Option<String>,
        version: Option<String>,
    }

    #[derive(Serialize)]
    struct DeviceCapacity {
        value: Quantity,
        request_policy: Option<CapacityRequestPolicy>,
    }

    #[derive(Serialize)]
    struct CapacityRequestPolicy {
        default: Option<Quantity>,
        valid_values: Vec<Quantity>,
        valid_range: Option<CapacityRange>,
    }

    #[derive(Serialize)]
    struct CapacityRange {
        min: Quantity,
        max: Option<Quantity>,
        step: Option<Quantity>,
    }

    #[derive(Serialize)]
    struct CounterSet {
        name: String,
        counters: BTreeMap<String, Counter>,
    }

    #[derive(Serialize)]
    struct CounterConsumption {
        counter_set: String,
        counters: BTreeMap<String, Counter>,
    }

    #[derive(Serialize)]
    struct Counter {
        value: Quantity,
    }

    #[derive(Serialize)]
    struct DeviceTaint {
        key: String,
        value: String,
        effect: String,
    }
    ignoring { time_added }
}

/// The nodes from which a slice's devices, or one device, can be used.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    Node(&'a str),
    Selected(&'a NodeSelector),
    AllNodes,
}

impl<'a> Reach<'a> {
    fn of(name: &'a Option<String>, selector: &'a Option<NodeSelector>) -> Self {
        match (name, selector) {
            (Some(name), _) => Self::Node(name),
            (None, Some(selector)) => Self::Selected(selector),
            (None, None) => Self::AllNodes,
        }
    }

    pub fn includes(self, node_name: &str, labels: &Labels) -> bool {
        match self {
            Self::Node(name) => name == node_name,
            Self::Selected(selector) => selector.matches(Some(node_name), labels),
            Self::AllNodes => true,
        }
    }
}

impl DeviceClass {
    /// Whether a pod can ask for the class's devices as this extended resource.
    pub fn answers_to(&self, resource: &str) -> bool {
        self.spec.extended_resource_name == resource
            || resource.strip_prefix(CLASS_RESOURCE_PREFIX) == Some(&self.metadata.name)
    }
}

impl ResourceSliceSpec {
    pub fn selects_nodes_per_device(&self) -> bool {
        self.per_device_node_selection == Some(true)
    }

    /// Returns the reach of one of the slice's devices.
    pub fn reach_of<'a>(&'a self, device: &'a Device) -> Reach<'a> {
        if self.selects_nodes_per_device() {
            Reach::of(&device.node_name, &device.node_selector)
        } else {
            Reach::of(&self.node_name, &self.node_selector)
        }
    }

    pub fn reaches(&self, node_name: &str, labels: &Labels) -> bool {
        if self.selects_nodes_per_device() {
            let mut devices = self.devices.iter();
            return devices.any(|device| self.reach_of(device).includes(node_name, labels));
        }
        Reach::of(&self.node_name, &self.node_selector).includes(node_name, labels)
    }
}

impl Device {
    /// Whether several claims can each have a share of the device's capacity.
    pub fn is_shareable(&self) -> bool {
        self.allow_multiple_allocations == Some(true)
    }

    /// Finds an attribute by a name with a domain. The device may have left out that of its driver.
    pub fn attribute(&self, qualified_name: &str, driver: &str) -> Option<&DeviceAttribute> {
        self.attributes.get(qualified_name).or_else(|| {
            let name = qualified_name.strip_prefix(driver)?.strip_prefix('/')?;
            self.attributes.get(name)
        })
    }

    /// Returns the device as a selector sees it.
    pub fn to_variable<'a>(&'a self, driver: &'a str) -> DeviceVariable<'a> {
        let mut variable = DeviceVariable::new(driver, self.is_shareable());
        for (name, attribute) in &self.attributes {
            if let Some(value) = attribute.int {
                variable.add_int(name, value);
            } else if let Some(value) = attribute.bool {
                variable.add_bool(name, value);
            } else if let Some(value) = &attribute.string {
                variable.add_string(name, value);
            } else if let Some(Ok(value)) = attribute.version.as_deref().map(str::parse) {
                variable.add_version(name, value);
            }
        }
        for (name, capacity) in &self.capacity {
            variable.add_capacity(name, capacity.value);
        }
        variable
    }
}

impl DeviceCapacity {
    /// Returns how much a request for `asked` takes of this capacity, or `None` if the device's
    /// policy has no such amount. A request that names no amount takes the default, or else all.
    pub fn consumed_by(&self, asked: Option<Quantity>) -> Option<Quantity> {
        let Some(policy) = &self.request_policy else {
            return asked.or(Some(self.value));
        };
        let Some(asked) = asked else {
            return policy.default.or(Some(self.value));
        };
        if let Some(CapacityRange { min, max, step }) = policy.valid_range {
            let step = step.map_or(1, Quantity::millis).max(1);
            let above_min = asked.millis().saturating_sub(min.millis());
            let rounded = min + Quantity::from_millis(above_min.next_multiple_of(step));
            return max.is_none_or(|max| rounded <= max).then_some(rounded);
        }
        if policy.valid_values.is_empty() {
            return Some(asked);
        }
        let mut valid_values = policy.valid_values.iter().copied();
        valid_values.find(|valid| *valid >= asked)
    }
}

impl DeviceTaint {
    pub fn evicts(&self) -> bool {
        self.effect == "NoExecute"
    }

    /// Any other effect than these two is only for information.
    pub fn blocks_allocation(&self) -> bool {
        self.evicts() || self.effect == "NoSchedule"
    }
}
