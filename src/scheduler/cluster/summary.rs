//! Facts about the nodes as a whole, which tell plugins whether they have anything to do.

use super::{NodeSet, Triggers};
use crate::k8s::NodeInstance;
use crate::k8s::api::TaintEffect;

#[derive(Default)]
pub(crate) struct NodeSummary {
    pub triggers: Triggers,
    /// Some node has a NoSchedule or NoExecute taint.
    pub any_blocking_taint: bool,
    /// Some node has a PreferNoSchedule taint.
    pub any_soft_taint: bool,
    /// The nodes that pending pods are nominated to.
    pub nominated: NodeSet,
}

/// Running counts, from which a summary is made without a look at each node.
#[derive(Default)]
pub(super) struct NodeTotals {
    cordoned: isize,
    taints: isize,
    blocking_taints: isize,
    soft_taints: isize,
}

impl NodeTotals {
    pub fn add(&mut self, node: &NodeInstance) {
        self.count(node, 1);
    }

    pub fn remove(&mut self, node: &NodeInstance) {
        self.count(node, -1);
    }

    fn count(&mut self, node: &NodeInstance, sign: isize) {
        let spec = node.spec();
        self.cordoned += sign * isize::from(spec.unschedulable);
        for taint in &spec.taints {
            self.taints += sign;
            self.blocking_taints += sign * isize::from(taint.blocks_scheduling());
            self.soft_taints += sign * isize::from(taint.effect == TaintEffect::PreferNoSchedule);
        }
    }

    pub fn summary(&self, other_triggers: Triggers, nominated: NodeSet) -> NodeSummary {
        NodeSummary {
            triggers: other_triggers
                | Triggers::CORDONED_NODES.when(self.cordoned > 0)
                | Triggers::TAINTED_NODES.when(self.taints > 0),
            any_blocking_taint: self.blocking_taints > 0,
            any_soft_taint: self.soft_taints > 0,
            nominated,
        }
    }
}
