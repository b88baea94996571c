//! The builder of a `nodes` step.

use serde::Serialize;

use super::manifest::to_json;
use super::mix::other_settings;
use super::{Arrival, Devices};
use crate::input::{ShortOrLong, Written};
use crate::scenario::spec::{NodeKindSpec, NodesSpec};

/// A group of nodes. Unless told otherwise each has 4 CPU, 32Gi of memory and room for 110 pods.
#[derive(Clone, Debug)]
pub struct Nodes(pub(super) NodesSpec);

impl Nodes {
    /// `count` nodes named `name-0` and up.
    pub fn new(name: &str, count: u32) -> Self {
        Self(NodesSpec::default()).renamed(name, count)
    }

    /// Changes the name and the count, so that a clone can serve as another group with the same
    /// settings.
    pub fn renamed(mut self, name: &str, count: u32) -> Self {
        self.0.name = name.to_owned();
        self.0.count = Some(count.into());
        self
    }

    /// How much each node has of a resource such as `cpu`, `pods`, `hugepages-2Mi` or
    /// `nvidia.com/gpu`.
    pub fn capacity(mut self, resource: &str, amount: impl ToString) -> Self {
        self.0
            .capacity
            .insert(resource.to_owned(), Written::parse(amount.to_string()));
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Adds a taint, written as for kubectl: `key=value:NoSchedule`.
    pub fn taint(mut self, taint: &str) -> Self {
        self.0.taints.push(ShortOrLong::Short(taint.to_owned()));
        self
    }

    /// Gives each node the devices of one driver.
    pub fn devices(mut self, devices: Devices) -> Self {
        self.0.devices.0.push(devices.0);
        self
    }

    /// Marks the nodes unschedulable.
    pub fn cordoned(mut self) -> Self {
        self.0.unschedulable = true;
        self
    }

    /// Assigns the zones round-robin to regions named `region-1` and up.
    pub fn regions(mut self, count: u32) -> Self {
        self.0.regions = Some(ShortOrLong::Short(count));
        self
    }

    /// Assigns the nodes round-robin to zones named `zone-1` and up.
    pub fn zones(mut self, count: u32) -> Self {
        self.0.zones = Some(ShortOrLong::Short(count));
        self
    }

    /// Does what [`Self::regions`] does, with regions of these names.
    pub fn named_regions(mut self, names: &[&str]) -> Self {
        self.0.regions = Some(ShortOrLong::Long(
            names.iter().map(ToString::to_string).collect(),
        ));
        self
    }

    /// Does what [`Self::zones`] does, with zones of these names.
    pub fn named_zones(mut self, names: &[&str]) -> Self {
        self.0.zones = Some(ShortOrLong::Long(
            names.iter().map(ToString::to_string).collect(),
        ));
        self
    }

    /// Assigns each zone's nodes round-robin to racks, under the label `rack`.
    pub fn racks(mut self, per_zone: u32) -> Self {
        self.0.racks = Some(per_zone);
        self
    }

    /// Adds a kind of node with a share of the group. The capacity, labels, taints and devices that
    /// `kind` sets add to the group's and override them. Any other setting makes the scenario
    /// invalid.
    pub fn mix(mut self, weight: f64, kind: impl FnOnce(Self) -> Self) -> Self {
        let mut spec = kind(Self(NodesSpec::default())).0;
        let devices = std::mem::take(&mut spec.devices);
        self.0.mix.push(NodeKindSpec {
            weight: Some(weight),
            other_settings: other_settings(&spec, &NodeKindSpec::default()),
            capacity: spec.capacity,
            labels: spec.labels,
            taints: spec.taints,
            devices,
        });
        self
    }

    /// Starts from a Node manifest: anything that serializes to one, or a path.
    pub fn template(mut self, manifest: impl Serialize) -> Self {
        self.0.template = Some(to_json(manifest));
        self
    }

    /// Grows each Node object to about `size`, such as `12Ki`, for extenders that are sent whole
    /// nodes.
    pub fn padding(mut self, size: &str) -> Self {
        self.0.padding = Some(Written::parse(size));
        self
    }

    /// When the nodes are created. All at once by default.
    pub fn arrival(mut self, arrival: Arrival) -> Self {
        self.0.arrival = Some(arrival.0);
        self
    }

    /// Goes on with the next step while the nodes arrive.
    pub fn in_background(mut self) -> Self {
        self.0.background = true;
        self
    }
}
