//! The API types in which pods ask for devices, and in which the scheduler records what they got.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DeviceSelector, DeviceTaint, ObjectMeta};
use crate::k8s::{NodeSelector, ResourceList};

/// The scheduler adds this to a claim that it allocates.
pub(crate) const CLAIM_FINALIZER: &str = "resource.kubernetes.io/delete-protection";
/// The most devices that one claim can be given.
pub(crate) const MAX_DEVICES_PER_CLAIM: usize = 32;
/// The most alternatives that a prioritized list can have.
pub(crate) const MAX_ALTERNATIVES: usize = 8;
/// The most pods that can use one claim.
pub(crate) const MAX_CLAIM_USERS: usize = 256;

api_types! {
    struct ResourceClaim {
        metadata: ObjectMeta,
        // The claims that are made from one template share this.
        spec: Arc<ResourceClaimSpec>,
        status: ResourceClaimStatus,
        // For a claim that a run has made for a pod, this is the pod's entry. An annotation would
        // double the claim's size, so there is one only in a manifest.
        #[serde(skip)]
        entry: String,
    }
    ignoring { api_version, kind }

    struct ResourceClaimTemplate {
        metadata: ObjectMeta,
        spec: ResourceClaimTemplateSpec,
    }
    ignoring { api_version, kind }

    struct ResourceClaimTemplateSpec {
        metadata: ObjectMeta,
        spec: Arc<ResourceClaimSpec>,
    }

    #[derive(Serialize)]
    struct ResourceClaimSpec {
        devices: DeviceClaim,
    }

    #[derive(Serialize)]
    struct DeviceClaim {
        requests: Vec<DeviceRequest>,
        constraints: Vec<DeviceConstraint>,
    }
    ignoring { config }

    #[derive(Serialize)]
    struct DeviceRequest {
        name: String,
        exactly: Option<Alternative>,
        first_available: Vec<Alternative>,
    }

    /// One way to meet a request. Only an entry of `firstAvailable` has a name, and only `exactly`
    /// can have admin access.
    #[derive(Serialize)]
    struct Alternative {
        #[serde(skip_serializing_if = "String::is_empty")]
        name: String,
        device_class_name: String,
        selectors: Vec<DeviceSelector>,
        allocation_mode: AllocationMode,
        count: Option<i64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        admin_access: Option<bool>,
        tolerations: Vec<DeviceToleration>,
        capacity: Option<CapacityRequirements>,
    }

    #[derive(Serialize)]
    struct DeviceToleration {
        key: String,
        operator: String,
        value: String,
        effect: String,
        toleration_seconds: Option<i64>,
    }

    #[derive(Serialize)]
    struct CapacityRequirements {
        requests: ResourceList,
    }

    #[derive(Serialize)]
    struct DeviceConstraint {
        requests: Vec<String>,
        match_attribute: Option<String>,
        distinct_attribute: Option<String>,
    }

    #[derive(Serialize)]
    struct ResourceClaimStatus {
        allocation: Option<Arc<Allocation>>,
        reserved_for: Vec<ClaimUser>,
    }
    ignoring { devices }

    #[derive(Serialize)]
    struct Allocation {
        devices: AllocatedDevices,
        node_selector: Option<NodeSelector>,
    }
    ignoring { allocation_timestamp }

    #[derive(Serialize)]
    struct AllocatedDevices {
        results: Vec<AllocatedDevice>,
    }
    ignoring { config }

    #[derive(Serialize)]
    struct AllocatedDevice {
        request: String,
        driver: String,
        pool: String,
        device: String,
        admin_access: Option<bool>,
        #[serde(rename = "shareID")]
        share_id: Option<String>,
        consumed_capacity: ResourceList,
    }
    ignoring { binding_conditions, binding_failure_conditions, tolerations }

    /// An entry of a claim's `reservedFor`.
    #[derive(Serialize)]
    struct ClaimUser {
        resource: String,
        name: String,
        uid: String,
    }
    ignoring { api_group }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum AllocationMode {
    #[default]
    #[serde(alias = "")]
    ExactCount,
    All,
}

impl ResourceClaim {
    /// Returns `namespace/name`, as kube-scheduler's messages name a claim.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace(), self.metadata.name)
    }

    /// Returns the name of the pod that the claim was made for, if it was made for one.
    pub fn owning_pod(&self) -> Option<&str> {
        let owner = self.metadata.controller()?;
        (owner.kind == "Pod").then_some(&owner.name)
    }

    pub fn allocated_devices(&self) -> &[AllocatedDevice] {
        let allocation = self.status.allocation.as_ref();
        allocation.map_or(&[], |allocation| &allocation.devices.results)
    }

    /// Finds the alternative that an allocated device was chosen for, with its request.
    pub fn alternative_for(&self, device: &AllocatedDevice) -> Option<(&DeviceRequest, usize)> {
        let (name, alternative) = device
            .request
            .split_once('/')
            .unwrap_or((&device.request, ""));
        let mut requests = self.spec.devices.requests.iter();
        let request = requests.find(|request| request.name == name)?;
        let mut alternatives = request.alternatives().iter();
        Some((request, alternatives.position(|it| it.name == alternative)?))
    }
}

impl ResourceClaimSpec {
    /// Yields the class and the number of devices of each request. A prioritized list counts as its
    /// first alternative, a request for all devices as one for one, and admin access not at all.
    pub fn wanted_devices(&self) -> impl Iterator<Item = (&str, usize)> {
        let requests = self.devices.requests.iter();
        requests
            .filter_map(|request| request.alternatives().first())
            .filter(|first| !first.has_admin_access())
            .map(|first| {
                (
                    first.device_class_name.as_str(),
                    first.exact_count().unwrap_or(1),
                )
            })
    }
}

impl DeviceRequest {
    /// Returns the ways to meet the request, the most wanted first.
    pub fn alternatives(&self) -> &[Alternative] {
        match &self.exactly {
            Some(only) => std::slice::from_ref(only),
            None => &self.first_available,
        }
    }

    /// Returns `request`, or `request/alternative` for an entry of a prioritized list.
    pub fn name_of(&self, alternative: &Alternative) -> String {
        if alternative.name.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.name, alternative.name)
        }
    }
}

impl Alternative {
    /// Returns how many devices are wanted, or `None` for all that match.
    pub fn exact_count(&self) -> Option<usize> {
        let count = self.count.filter(|count| *count > 0).unwrap_or(1);
        (self.allocation_mode == AllocationMode::ExactCount).then_some(count as usize)
    }

    pub fn has_admin_access(&self) -> bool {
        self.admin_access == Some(true)
    }
}

impl DeviceToleration {
    pub fn tolerates(&self, taint: &DeviceTaint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

impl DeviceConstraint {
    pub fn attribute(&self) -> &str {
        let name = self.match_attribute.as_ref();
        name.or(self.distinct_attribute.as_ref())
            .map_or("", String::as_str)
    }

    /// Whether the constraint applies to the devices of this alternative.
    pub fn covers(&self, request: &DeviceRequest, alternative: &Alternative) -> bool {
        self.requests.is_empty()
            || self.requests.contains(&request.name)
            || self.requests.contains(&request.name_of(alternative))
    }
}

impl ClaimUser {
    /// Names a pod. Simulated pods have no UID, and are told apart by their names.
    pub fn pod(name: &str) -> Self {
        Self {
            resource: "pods".to_owned(),
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn is_pod(&self, name: &str) -> bool {
        self.resource == "pods" && self.name == name
    }
}
