//! The builders of the steps that take nodes away from their pods.

use std::time::Duration;

use crate::scenario::spec::{DrainSpec, OutageSpec};

/// Adds the setters with which [`Drain`] and [`Outage`] choose their nodes.
macro_rules! node_setters {
    () => {
        /// Takes only the nodes with this label.
        pub fn with_label(mut self, key: &str, value: &str) -> Self {
            self.0.selector.insert(key.to_owned(), value.to_owned());
            self
        }

        /// Takes only the nodes in this zone.
        pub fn in_zone(mut self, zone: &str) -> Self {
            self.0.zone = Some(zone.to_owned());
            self
        }

        /// Takes only the node of this name.
        pub fn node(mut self, name: &str) -> Self {
            self.0.node = Some(name.to_owned());
            self
        }

        /// Takes only the oldest `count` of the matching nodes, leaving out those that an earlier
        /// step of this kind still holds.
        pub fn count(mut self, count: u32) -> Self {
            self.0.count = Some(count.into());
            self
        }
    };
}

/// Cordons nodes and evicts their pods, as far as disruption budgets allow. DaemonSet pods and
/// static pods stay.
#[derive(Clone, Debug)]
pub struct Drain(pub(super) DrainSpec);

impl Drain {
    /// Drains a node group.
    pub fn nodes(group: &str) -> Self {
        Self(DrainSpec {
            nodes: group.to_owned(),
            ..DrainSpec::default()
        })
    }

    /// Deletes the nodes once they are empty.
    pub fn remove(mut self) -> Self {
        self.0.remove = true;
        self
    }

    node_setters!();
    shared_setters!(measure, timeout);
}

/// Makes nodes fail. They stay in the cluster and turn unreachable, and their pods are evicted once
/// they have tolerated that for long enough.
#[derive(Clone, Debug)]
pub struct Outage(pub(super) OutageSpec);

impl Outage {
    /// Makes a node group fail, until the end of the run.
    pub fn nodes(group: &str) -> Self {
        Self(OutageSpec {
            nodes: group.to_owned(),
            ..OutageSpec::default()
        })
    }

    /// Lets the nodes return after this long.
    pub fn lasting(mut self, duration: Duration) -> Self {
        self.0.r#for = Some(duration.into());
        self
    }

    /// How long until Kubernetes marks the nodes as unreachable. 50 seconds by default.
    pub fn noticed_after(mut self, delay: Duration) -> Self {
        self.0.noticed_after = Some(delay.into());
        self
    }

    /// Starts the next step as soon as the nodes have failed.
    pub fn in_background(mut self) -> Self {
        self.0.background = true;
        self
    }

    node_setters!();
    shared_setters!(measure, timeout);
}
