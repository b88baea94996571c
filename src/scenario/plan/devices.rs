//! Turns the short forms `devices` and `claims` into the objects of dynamic resource allocation.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::base::Result;
use crate::input::{Faults, Place};
use crate::k8s::api::{MAX_DEVICES_PER_CLAIM, MAX_DEVICES_PER_SLICE, ResourceSlice};
use crate::k8s::cel::Selector;
use crate::k8s::{Body, Object, kinds};
use crate::scenario::spec::{ClaimSpec, DevicesSpec};

/// The name of the one entry that `claims` adds to a pod's `resourceClaims`.
pub(super) const CLAIM_ENTRY: &str = "devices";

/// The devices that one driver has on each of some nodes.
#[derive(Clone)]
pub(crate) struct DeviceModel(Arc<ResourceSlice>);

impl DeviceModel {
    /// Checks a list of devices in the API's form.
    pub fn new(driver: &str, devices: Vec<Value>, place: &Place) -> Result<Self> {
        let manifest = json!({
            "apiVersion": kinds::RESOURCE_SLICE.api_version,
            "kind": kinds::RESOURCE_SLICE.name,
            "metadata": {"name": "node"},
            "spec": {
                "driver": driver,
                "nodeName": "node",
                "pool": {"name": "node", "generation": 0, "resourceSliceCount": 1},
                "devices": devices,
            },
        });
        match &Object::generated(manifest, place)?.body {
            Body::ResourceSlice(slice) => Ok(Self(slice.clone())),
            _ => Err(place.error("these are not the devices of a ResourceSlice")),
        }
    }

    /// Returns a node's slice, which is the only one of a pool with the node's name.
    pub fn slice_for(&self, node_name: &str) -> Arc<Object> {
        let mut slice = ResourceSlice::clone(&self.0);
        slice.metadata.name = format!("{node_name}-{}", slice.spec.driver.to_lowercase());
        slice.spec.node_name = Some(node_name.to_owned());
        node_name.clone_into(&mut slice.spec.pool.name);
        Object::of_slice(slice)
    }

    /// Returns a DeviceClass for all devices of the driver, under the driver's name.
    pub(super) fn class(&self, place: &Place) -> Result<Arc<Object>> {
        let driver = &self.0.spec.driver;
        let expression = format!("device.driver == \"{driver}\"");
        let manifest = json!({
            "apiVersion": kinds::DEVICE_CLASS.api_version,
            "kind": kinds::DEVICE_CLASS.name,
            "metadata": {"name": driver.to_lowercase()},
            "spec": {"selectors": [{"cel": {"expression": expression}}]},
        });
        Object::generated(manifest, place)
    }
}

/// Plans the `devices` at `place`, and adds them to `models` by driver.
pub(super) fn add_device_models(
    models: &mut IndexMap<String, DeviceModel>,
    specs: &[DevicesSpec],
    place: &Place,
    faults: &mut Faults,
) {
    for (index, (place, spec)) in place.each(specs).enumerate() {
        faults.require(
            specs[..index]
                .iter()
                .all(|earlier| earlier.driver != spec.driver),
            &place.key("driver"),
            "this driver is listed twice; give its attributes lists of values instead",
        );
        if let Some(model) = faults.ok_or_record(device_model(spec, &place)) {
            models.insert(spec.driver.clone(), model);
        }
    }
}

fn device_model(spec: &DevicesSpec, place: &Place) -> Result<DeviceModel> {
    if spec.driver.is_empty() {
        return Err(place.error("add a `driver`, such as gpu.example.com"));
    }
    let count = match spec.count {
        None => return Err(place.error("add a `count` of devices for each node")),
        Some(count) if count as usize <= MAX_DEVICES_PER_SLICE => count as usize,
        Some(_) => {
            return Err(place
                .key("count")
                .error(format!("use at most {MAX_DEVICES_PER_SLICE}")));
        }
    };
    let mut capacity = Map::new();
    for (name, amount) in &spec.capacity {
        let at_fault = |problem| place.key("capacity").key(name.clone()).error(problem);
        capacity.insert(
            name.clone(),
            json!({"value": amount.value().map_err(at_fault)?}),
        );
    }
    let mut devices = Vec::new();
    for index in 0..count {
        let mut attributes = Map::new();
        for (name, written) in &spec.attributes {
            let at_fault = |problem| place.key("attributes").key(name.clone()).error(problem);
            let value = value_of_device(written, index, count).and_then(attribute);
            attributes.insert(name.clone(), value.map_err(at_fault)?);
        }
        let name = format!("device-{index}");
        devices.push(json!({"name": name, "attributes": attributes, "capacity": capacity}));
    }
    DeviceModel::new(&spec.driver, devices, place)
}

/// Picks one device's value of an attribute that may be a list.
fn value_of_device(written: &Value, device: usize, devices: usize) -> Result<&Value, String> {
    let Value::Array(values) = written else {
        return Ok(written);
    };
    if values.is_empty() || !devices.is_multiple_of(values.len()) {
        return Err(format!(
            "{devices} devices cannot be divided equally among {} values; change the list",
            values.len()
        ));
    }
    Ok(&values[device * values.len() / devices])
}

fn attribute(value: &Value) -> Result<Value, String> {
    match value {
        Value::Bool(_) => Ok(json!({"bool": value})),
        Value::Number(number) if number.is_i64() => Ok(json!({"int": value})),
        Value::String(_) => Ok(json!({"string": value})),
        Value::Object(_) => Ok(value.clone()),
        _ => {
            Err("use a text in quotes, a whole number, true, false or {version: 1.2.3}".to_owned())
        }
    }
}

/// Returns the ResourceClaimTemplate for the `claims` at `place`.
pub(super) fn claim_template(
    specs: &[ClaimSpec],
    namespace: &str,
    name: &str,
    place: &Place,
) -> Result<Arc<Object>> {
    let wanted: u64 = specs
        .iter()
        .map(|spec| u64::from(spec.count.unwrap_or(1)))
        .sum();
    if wanted > MAX_DEVICES_PER_CLAIM as u64 {
        return Err(place.error(format!(
            "a claim can have {MAX_DEVICES_PER_CLAIM} devices, and this wants {wanted}; lower `count`"
        )));
    }
    let mut requests = Vec::new();
    let mut matching = IndexMap::<&str, Vec<String>>::new();
    for (place, spec) in place.each(specs) {
        if spec.class.is_empty() {
            return Err(place.error("add a `class`, such as the `driver` of the nodes' devices"));
        }
        if spec.count == Some(0) {
            return Err(place.key("count").error("use 1 or more"));
        }
        let mut selectors = Vec::new();
        if let Some(expression) = &spec.selector {
            Selector::compile(expression)
                .map_err(|problem| place.key("selector").error(problem))?;
            selectors.push(json!({"cel": {"expression": expression}}));
        }
        let name = format!("request-{}", requests.len());
        if let Some(attribute) = &spec.match_attribute {
            matching.entry(attribute).or_default().push(name.clone());
        }
        let count = spec.count.unwrap_or(1);
        let exactly =
            json!({"deviceClassName": spec.class, "count": count, "selectors": selectors});
        requests.push(json!({"name": name, "exactly": exactly}));
    }
    let constraints: Vec<Value> = matching
        .into_iter()
        .map(|(attribute, requests)| json!({"requests": requests, "matchAttribute": attribute}))
        .collect();
    let manifest = json!({
        "apiVersion": kinds::RESOURCE_CLAIM_TEMPLATE.api_version,
        "kind": kinds::RESOURCE_CLAIM_TEMPLATE.name,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"spec": {"devices": {"requests": requests, "constraints": constraints}}},
    });
    Object::generated(manifest, place)
}
