//! The builders of a node's devices and of a pod's claims for them.

use serde::Serialize;

use super::manifest::to_json;
use crate::input::Written;
use crate::scenario::spec::{ClaimSpec, DevicesSpec};

/// The devices that one driver publishes on each node of a group, for dynamic resource allocation.
#[derive(Clone, Debug)]
pub struct Devices(pub(super) DevicesSpec);

impl Devices {
    /// `count` devices on each node, and a DeviceClass with the driver's name.
    pub fn new(driver: &str, count: u32) -> Self {
        Self(DevicesSpec {
            driver: driver.to_owned(),
            count: Some(count),
            ..DevicesSpec::default()
        })
    }

    /// Adds an attribute: a text, a whole number or a boolean. With a list of those, the devices
    /// are divided into as many equal runs, and each run gets one value.
    pub fn attribute(mut self, name: &str, value: impl Serialize) -> Self {
        self.0.attributes.insert(name.to_owned(), to_json(value));
        self
    }

    /// Adds an attribute that is a semantic version, such as `1.2.3`.
    pub fn version(self, name: &str, version: &str) -> Self {
        self.attribute(name, serde_json::json!({"version": version}))
    }

    /// How much each device has of something, such as `80Gi` of `memory`.
    pub fn capacity(mut self, name: &str, amount: impl ToString) -> Self {
        let amount = Written::parse(amount.to_string());
        self.0.capacity.insert(name.to_owned(), amount);
        self
    }
}

/// Devices that each pod of a group wants.
#[derive(Clone, Debug)]
pub struct Claim(pub(super) ClaimSpec);

impl Claim {
    /// `count` devices of a DeviceClass.
    pub fn new(class: &str, count: u32) -> Self {
        Self(ClaimSpec {
            class: class.to_owned(),
            count: Some(count),
            ..ClaimSpec::default()
        })
    }

    /// Takes only the devices for which a CEL expression is true.
    pub fn selector(mut self, expression: &str) -> Self {
        self.0.selector = Some(expression.to_owned());
        self
    }

    /// Makes these devices agree in an attribute, among themselves and with those of the pod's
    /// other claims that name it.
    pub fn match_attribute(mut self, name: &str) -> Self {
        self.0.match_attribute = Some(name.to_owned());
        self
    }
}
