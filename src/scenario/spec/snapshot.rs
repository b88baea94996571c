//! The settings of the `snapshot` and `drain` steps.

use serde::{Deserialize, Serialize};

use super::{Share, Wait};
use crate::base::Span;
use crate::input::{OneOrMany, Written};
use crate::k8s::Labels;

/// What becomes of the pods that have a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) enum Placements {
    /// The pods stay on their nodes.
    #[default]
    Keep,
    /// The pods are scheduled again, in an order drawn from the seed. DaemonSet pods and static
    /// pods stay.
    Afresh,
}

grammar! {
    /// The nodes, pods and other objects of a real cluster.
    struct SnapshotSpec {
        /// The name of the snapshot's node group and of its pod group. `cluster` by default.
        name: Option<String>,
        /// Files from `schedbench snapshot` or `kubectl get -o json` or `-o yaml`, or folders of
        /// manifests.
        from: OneOrMany<String>,
        placements: Placements,
        /// A factor such as 80% or 1.5. Nodes are dropped or copied evenly over sizes and zones,
        /// with their DaemonSets' pods.
        scale_nodes: Option<Written<Share>>,
        /// A factor such as 80% or 1.5. Pods are dropped or copied evenly over workloads.
        scale_pods: Option<Written<Share>>,
        /// The schedulers whose pods may be moved and copied. `default-scheduler` by default.
        schedulers: OneOrMany<String>,
        /// Count the pods that are scheduled in the results. If no step asks to be measured, all
        /// pods count.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. `settled` by default.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }

    /// Cordons nodes, and replaces their pods with pending ones. DaemonSet pods and static
    /// pods are not replaced.
    struct DrainSpec {
        /// The node group to drain.
        nodes: String,
        /// Drain only the nodes with these labels.
        selector: Labels,
        /// Drain only the nodes in this zone.
        zone: Option<String>,
        /// Drain only the node of this name.
        node: Option<String>,
        /// How many of the matching nodes to drain. All by default.
        count: Option<u64>,
        /// Delete the nodes too, as when they are lost.
        remove: bool,
        /// Count the new pods in the results. If no step asks to be measured, all pods count.
        measure: Option<bool>,
        /// How long the wait for the new pods may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }
}
