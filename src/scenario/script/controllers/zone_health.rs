//! Decides how fast the pods of a zone's unreachable nodes are evicted. Kubernetes slows down or
//! stops when so many nodes are silent that the fault may lie in the network.

use std::collections::BTreeMap;

use crate::base::{NodeId, Span};
use crate::k8s::NodeInstance;

/// The defaults of kube-controller-manager's `--node-eviction-rate` and
/// `--secondary-node-eviction-rate`, as the time from one node to the next.
const USUAL_INTERVAL: Span = Span::from_secs(10);
const SLOW_INTERVAL: Span = Span::from_secs(100);
/// A zone is unhealthy if at least this share of its nodes, and this many, are unreachable.
const UNHEALTHY_SHARE: f64 = 0.55;
const MIN_UNREACHABLE: usize = 3;
/// In an unhealthy zone of up to this many nodes, nothing is evicted.
const SMALL_ZONE_NODES: usize = 50;

/// A node's region and zone. The nodes that have neither form a zone too.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ZoneKey(Option<String>, Option<String>);

impl ZoneKey {
    pub fn of(node: &NodeInstance) -> Self {
        Self(
            node.region().map(str::to_owned),
            node.zone().map(str::to_owned),
        )
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    nodes: usize,
    unreachable: usize,
}

pub(super) struct ZoneHealth(BTreeMap<ZoneKey, Counts>);

impl ZoneHealth {
    pub fn of<'a>(
        nodes: impl Iterator<Item = (NodeId, &'a NodeInstance)>,
        is_unreachable: impl Fn(NodeId) -> bool,
    ) -> Self {
        let mut zones = BTreeMap::<ZoneKey, Counts>::new();
        for (id, node) in nodes {
            let counts = zones.entry(ZoneKey::of(node)).or_default();
            counts.nodes += 1;
            counts.unreachable += usize::from(is_unreachable(id));
        }
        Self(zones)
    }

    pub fn is_everything_down(&self) -> bool {
        self.0
            .values()
            .all(|counts| counts.unreachable == counts.nodes)
    }

    /// Returns the time from one node's evictions to the next's, or why there are none.
    pub fn eviction_interval(&self, zone: &ZoneKey) -> Result<Span, &'static str> {
        let Counts { nodes, unreachable } = self.0.get(zone).copied().unwrap_or_default();
        let is_unhealthy =
            unreachable >= MIN_UNREACHABLE && unreachable as f64 / nodes as f64 >= UNHEALTHY_SHARE;
        if self.is_everything_down() {
            Err("Kubernetes evicts nothing while every node of the cluster is down")
        } else if unreachable == nodes || !is_unhealthy {
            Ok(USUAL_INTERVAL)
        } else if nodes > SMALL_ZONE_NODES {
            Ok(SLOW_INTERVAL)
        } else {
            Err(
                "Kubernetes evicts nothing in a zone of up to 50 nodes while most of them, but not \
                 all, are down",
            )
        }
    }
}
