//! What a script does, or knows, that no event of the target shows. Measurements read these changes
//! beside the events.

use std::sync::Arc;

use crate::base::{EndCause, GroupId, Moment, NodeId, PodId, Span};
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
    /// Something has happened to a job of this group.
    Job(GroupId, JobChange),
}

pub(crate) enum JobChange {
    Created {
        is_measured: bool,
        arrived: Moment,
    },
    /// All of the job's pods are bound for the first time, so long after its arrival.
    Started {
        wait: Span,
    },
    Completed,
    Restarted,
    /// One of the job's pods has had its node for this long to no purpose.
    Held(Waste, PodInstance, Span),
    /// The run has ended while the job waits for its first start, or for a new one.
    LeftWaiting,
    /// The run has ended with these pods of the job bound, and others that find no node.
    Deadlocked(Vec<PodInstance>),
}

/// Why a job has done nothing with a node that it had.
#[derive(Clone, Copy)]
pub(crate) enum Waste {
    /// Its other pods were not bound.
    Waiting,
    /// It had to start again.
    Restart,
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
