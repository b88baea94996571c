//! Where the pods, nodes and other objects that an op (plan instruction) creates come from. A plan
//! stores functions that make them on demand, so its size does not grow with their number.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::{GroupId, OwnerId, Result, Seed, Span, WindowId};
use crate::k8s::{NodeInstance, Object, OwnLabels, PodInstance, Quantity, TemplateId};

/// The ordinal (sequence number) of the first, or the only, object that is made from a template.
pub(crate) const FIRST_ORDINAL: u32 = 0;

/// A node group's index in its workload. Pod groups have a [`GroupId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeGroupId(pub usize);

/// The inputs from which a [`Maker`] generates one object. The same draw always gives the same
/// object.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    /// The seed of the object's group.
    pub seed: Seed,
    /// How many objects the group has had before this one.
    pub ordinal: u32,
    /// The object's position within the op that creates it.
    pub index: u64,
}

impl Draw {
    /// The draw of an object that belongs to no group, and so is numbered by its op alone.
    pub fn ungrouped(seed: Seed, index: u64) -> Self {
        Self {
            seed,
            ordinal: index as u32,
            index,
        }
    }
}

/// A function that makes one object.
pub(crate) type Maker<T> = Arc<dyn Fn(Draw) -> Result<T> + Send + Sync>;

/// A function that lists pods in order, each with its time from the op's start. Its arguments are
/// the group's seed, and a function that says how much of a resource all nodes have together.
pub(crate) type Timetable =
    Arc<dyn Fn(Seed, &dyn Fn(&str) -> Quantity) -> Result<Vec<(Span, NewPod)>> + Send + Sync>;

/// A pod that is about to be created.
#[derive(Clone)]
pub(crate) struct NewPod {
    pub instance: PodInstance,
    pub owner: Option<OwnerId>,
    /// How long after its bind the pod finishes, if it ever does.
    pub lifetime: Option<Span>,
    /// The pod's PersistentVolumes and PersistentVolumeClaims, to create just before the pod.
    pub volume_objects: Vec<Arc<Object>>,
    /// A pod with these gets a template of its own only once it is created, to save memory.
    pub labels: Option<OwnLabels>,
}

impl From<PodInstance> for NewPod {
    fn from(instance: PodInstance) -> Self {
        Self {
            instance,
            owner: None,
            lifetime: None,
            volume_objects: Vec::new(),
            labels: None,
        }
    }
}

/// A job that is about to be created.
#[derive(Clone)]
pub(crate) struct NewJob {
    /// The job's pods, of which there is at least one. They get their ordinals as they are created.
    pub pods: Vec<PodInstance>,
    /// How long after its start the job ends, if it ever does.
    pub runtime: Option<Span>,
    /// The time from the creation of one pod to that of the next.
    pub pod_interval: Span,
    pub is_gang: bool,
}

/// Makes the jobs of a group.
#[derive(Clone)]
pub(crate) struct JobSource {
    pub group: GroupId,
    /// The jobs of these templates go into groups of their own, which are parts of `group`.
    pub parts: FxHashMap<TemplateId, GroupId>,
    pub window: Option<WindowId>,
    pub make: Maker<NewJob>,
    /// Each job's time from the op's start. If this is set, it replaces the task's pace and count.
    pub arrivals: Option<Arc<[Span]>>,
}

/// A node that is about to be created.
pub(crate) struct NewNode {
    pub instance: NodeInstance,
    /// The node's CSINode and its ResourceSlices, to create just after the node.
    pub objects: Vec<Arc<Object>>,
}

impl From<NodeInstance> for NewNode {
    fn from(instance: NodeInstance) -> Self {
        Self {
            instance,
            objects: Vec::new(),
        }
    }
}

/// Makes the pods of a group.
#[derive(Clone)]
pub(crate) struct PodSource {
    pub group: GroupId,
    /// The measurement window that the pods are measured in, if they are measured.
    pub window: Option<WindowId>,
    pub make: Maker<NewPod>,
}

impl PodSource {
    /// Returns the group, if these pods are measured.
    pub fn measured_group(&self) -> Option<GroupId> {
        self.window.map(|_| self.group)
    }
}

/// Makes the nodes of a group.
#[derive(Clone)]
pub(crate) struct NodeSource {
    pub group: NodeGroupId,
    pub make: Maker<NewNode>,
}

/// Makes the members of a pod group or of a node group.
#[derive(Clone)]
pub(crate) enum Source {
    Pods(PodSource),
    Nodes(NodeSource),
}

impl Source {
    pub fn pod_group(&self) -> Option<GroupId> {
        match self {
            Self::Pods(pods) => Some(pods.group),
            Self::Nodes(_) => None,
        }
    }
}

/// Makes the members of a group, or objects of any other kind.
#[derive(Clone)]
pub(crate) enum AnySource {
    Member(Source),
    Object(Maker<Arc<Object>>),
}
