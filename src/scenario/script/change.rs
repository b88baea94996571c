//! What a script does, or knows, that no event of the target shows. Measurements read these changes
//! beside the events.

use std::sync::Arc;

use crate::base::{EndCause, GroupId, NodeId, PodId};
use crate::k8s::api::DeviceClass;
use crate::k8s::{NodeInstance, PodInstance};
use crate::scheduler::DeviceCount;

pub(crate) enum Change {
    /// A node was created or patched.
    NodePut {
        node: NodeId,
        instance: Arc<NodeInstance>,
    },
    /// A node was deleted, and these pods were on it.
    NodeDeleted {
        node: NodeId,
        pods: Vec<PodInstance>,
    },
    /// A pod that has a node was patched.
    PodPatched {
        node: NodeId,
        old: PodInstance,
        new: PodInstance,
    },
    /// A class has this many more devices, and this many more of them are in use.
    DevicesCounted {
        class: Arc<DeviceClass>,
        count: DeviceCount,
    },
    PodEnded(EndedPod),
}

/// A pod that has stopped counting for its workload. It may keep its node for a grace period.
pub(crate) struct EndedPod {
    pub pod: PodId,
    pub group: GroupId,
    pub instance: PodInstance,
    pub cause: EndCause,
    pub was_bound: bool,
    /// Whether the pod has an owner, or belongs to its node as a static pod does.
    pub is_owned: bool,
}
