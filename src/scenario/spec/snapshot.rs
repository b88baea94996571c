//! The settings of a `snapshot` step.

use serde::{Deserialize, Serialize};

use super::{Share, Wait};
use crate::base::Span;
use crate::input::{OneOrMany, Written};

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
        /// How long after its bind a pod that is scheduled counts as ready. At once by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        startup: Option<Written<Span>>,
        /// Count the pods that are scheduled in the results. If no step asks to be measured, all
        /// pods count.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. `settled` by default.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }
}
