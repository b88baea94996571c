//! The outcome of a preemption dry run on one node. `preemption` computes it, a profile caches it,
//! and extenders may revise it.

use std::rc::Rc;

use super::PluginRejection;
use crate::base::Reason;
use crate::scheduler::cluster::{BudgetsRead, NodeState, Pod, Slot};

#[derive(Clone)]
pub(crate) enum DryRun {
    /// The node has no pod of a lower priority.
    NoLowerPriority,
    /// The pod fails even with every lower-priority pod gone.
    StillFails(PluginRejection),
    /// The pod fits once the candidate's victims are gone.
    Fits(Rc<Candidate>),
}

/// A node and the pods that would have to leave it.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub node: Slot,
    /// The pods to evict, the most important first.
    pub victims: Vec<Pod>,
    /// How many of the evictions violate a PodDisruptionBudget.
    pub violations: i64,
    /// The budgets that had a say in the choice of the victims.
    pub budgets: BudgetsRead,
}

/// Returns upstream's error for a candidate that has no victims.
pub(crate) fn no_victims_error(node: &NodeState) -> Reason {
    format!(
        "expected at least one victim pod on node \"{}\"",
        node.info.name
    )
    .into()
}
