//! The short forms for dynamic resource allocation: the `devices` of nodes and the `claims` of
//! pods.

use indexmap::IndexMap;
use serde_json::Value;

use crate::input::Written;
use crate::k8s::Quantity;

grammar! {
    /// The devices that one driver publishes on each node. They are named device-0 and up, and get
    /// a DeviceClass with the driver's name.
    struct DevicesSpec {
        /// The driver's name, such as gpu.example.com.
        driver: String,
        /// How many devices each node has, up to 128.
        count: Option<u32>,
        /// Each attribute is a text, a whole number, a boolean or `{version: 1.2.3}`. With a list
        /// of those, the devices are divided into as many equal runs, and each run gets one value.
        attributes: IndexMap<String, Value>,
        /// What each device has, such as `memory: 80Gi`.
        capacity: IndexMap<String, Written<Quantity>>,
    }

    /// Devices that each pod wants. All of a pod's entries are requests of one ResourceClaim.
    struct ClaimSpec {
        /// The name of a DeviceClass.
        class: String,
        /// 1 by default.
        count: Option<u32>,
        /// A CEL expression that each device has to meet.
        selector: Option<String>,
        /// An attribute in which all the devices of the entries that name it must agree, such as
        /// resource.kubernetes.io/pcieRoot.
        match_attribute: Option<String>,
    }
}
