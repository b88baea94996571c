//! The settings of the `drain` and `outage` steps.

use crate::base::Span;
use crate::input::Written;
use crate::k8s::Labels;

grammar! {
    /// Cordons nodes and evicts their pods, as far as disruption budgets allow. DaemonSet pods and
    /// static pods stay.
    struct DrainSpec {
        /// The node group to drain.
        nodes: String,
        /// Drain only the nodes with these labels.
        selector: Labels,
        /// Drain only the nodes in this zone.
        zone: Option<String>,
        /// Drain only the node of this name.
        node: Option<String>,
        /// How many of the matching nodes to drain, beginning with those drained least often. All
        /// by default.
        count: Option<u64>,
        /// Delete the nodes once they are empty.
        remove: bool,
        /// Count the new pods in the results. If no step asks to be measured, all pods count.
        measure: Option<bool>,
        /// How long the drain, and the wait for the new pods, may go without progress. 10m by
        /// default.
        timeout: Option<Written<Span>>,
    }

    /// Makes nodes fail. They stay in the cluster and turn unreachable, and their pods are evicted
    /// once they have tolerated that for long enough.
    struct OutageSpec {
        /// The node group that the nodes are in.
        nodes: String,
        /// Fail only the nodes with these labels.
        selector: Labels,
        /// Fail only the nodes in this zone.
        zone: Option<String>,
        /// Fail only the node of this name.
        node: Option<String>,
        /// How many of the matching nodes fail, of those that are up. All by default.
        count: Option<u64>,
        /// How long until the nodes return. By default they never do.
        r#for: Option<Written<Span>>,
        /// How long until Kubernetes marks the nodes as unreachable. 50s by default.
        noticed_after: Option<Written<Span>>,
        /// Start the next step as soon as the nodes have failed.
        background: bool,
        /// Count the new pods in the results. If no step asks to be measured, all pods count.
        measure: Option<bool>,
        /// How long the wait for the new pods may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }
}
