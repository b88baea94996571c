//! The owners of a run's pods: the Deployments, StatefulSets and other workloads whose controllers
//! keep pods running, and what the steps ask of them.

use std::sync::Arc;

use super::source::{Maker, NewPod};
use crate::base::{GroupId, OwnerId, Span};
use crate::k8s::Labels;
use crate::k8s::api::{UpdateStrategy, WorkloadSpec};
use crate::k8s::names::DEFAULT_NAMESPACE;
use crate::scenario::snapshot::KeptClaims;

/// A workload that owns pods.
#[derive(Clone)]
pub(crate) struct Owner {
    /// The name in the results, which no other owner of the run has.
    pub name: String,
    /// The workload's API kind, such as `Deployment`.
    pub kind: String,
    pub group: GroupId,
    pub origin: OwnerOrigin,
}

#[derive(Clone)]
pub(crate) enum OwnerOrigin {
    /// A step makes the pods from a template.
    Template,
    /// The owner is known from its pods, which a snapshot or a `create` step lists one by one.
    Listed(Arc<Listing>),
    /// The pods have no owner in Kubernetes. This one only carries out a `rollingUpdate` step on
    /// their group, and replaces no pod that is lost.
    RollingUpdateOnly,
}

/// What limits the replacement of pods that are listed one by one.
pub(crate) struct Listing {
    /// The schedulers that run. A pod of any other cannot be scheduled again.
    pub schedulers: Vec<String>,
    /// Whether the cluster's devices are known, so that pods with resource claims can be replaced.
    pub knows_devices: bool,
    pub kept_claims: KeptClaims,
}

/// The controller that keeps an owner's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControllerKind {
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
}

impl ControllerKind {
    pub const COUNT: usize = Self::Job as usize + 1;

    /// Returns the controller of an API kind. That of a custom resource is taken to replace a lost
    /// pod at once, as a ReplicaSet's does.
    pub fn of(kind: &str) -> Self {
        match kind {
            "StatefulSet" => Self::StatefulSet,
            "DaemonSet" => Self::DaemonSet,
            "Job" | "CronJob" => Self::Job,
            _ => Self::ReplicaSet,
        }
    }
}

impl Owner {
    pub fn controller(&self) -> ControllerKind {
        ControllerKind::of(&self.kind)
    }

    /// Returns whether the pods have this owner in Kubernetes too.
    pub fn is_real(&self) -> bool {
        !matches!(self.origin, OwnerOrigin::RollingUpdateOnly)
    }

    /// Returns `namespace/name`, or in the default namespace only the name.
    pub fn qualified_name(namespace: &str, name: &str) -> String {
        if namespace == DEFAULT_NAMESPACE {
            name.to_owned()
        } else {
            format!("{namespace}/{name}")
        }
    }
}

/// What a step asks of one owner. It holds until another step asks something else.
#[derive(Clone, Default)]
pub(crate) struct Desired {
    /// The workload's own fields. `replicas` and `strategy` below stand for those of that meaning.
    pub spec: WorkloadSpec,
    /// How many pods the owner is to have, or for a Job to complete. `None` leaves the number as
    /// it is. Each pod that a step creates itself raises the number by one.
    pub replicas: Option<u32>,
    /// Makes a pod. Most owners of listed pods have no template, and only copy a pod that is lost.
    pub make: Option<Maker<NewPod>>,
    /// Whether the owner's present pods are of an earlier template.
    pub outdates_pods: bool,
    /// The labels that only the pods of this template have.
    pub revision_labels: Labels,
    pub strategy: UpdateStrategy,
    pub daemon_nodes: DaemonNodes,
}

/// The eligible nodes to which a DaemonSet gives a pod.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum DaemonNodes {
    #[default]
    All,
    /// The present nodes have the pods that are listed for them, so only later nodes get one.
    Later,
    /// As `Later`, but the DaemonSet's node affinity is unknown. Later nodes get a pod only if
    /// every present node that could have one does.
    LaterIfAllHaveOne,
}

/// What a step asks of a pod group and of its owners.
#[derive(Clone)]
pub(crate) struct Apply {
    pub group: GroupId,
    /// The step's own `measure`, which also holds for the pods that the owners create later.
    pub measure: Option<bool>,
    /// Whether the owners now create pods that are measured.
    pub creates_measured_pods: bool,
    /// How long after its bind a pod of the group is ready.
    pub startup: Span,
    pub owners: Vec<(OwnerId, Arc<Desired>)>,
    /// Makes the group's pods from now on, if the step has changed their template.
    pub revised_make: Option<Maker<NewPod>>,
}

/// Which of the pods that owners create are measured, while a window is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OwnedPodsMeasured {
    None,
    /// Those of the groups whose step has `measure: true`.
    #[default]
    IfAsked,
    /// Those of all groups but the ones whose step has `measure: false`.
    UnlessDeclined,
    All,
}

impl OwnedPodsMeasured {
    /// `measure` is the setting of the group's step.
    pub fn includes(self, measure: Option<bool>) -> bool {
        match self {
            Self::None => false,
            Self::IfAsked => measure == Some(true),
            Self::UnlessDeclined => measure != Some(false),
            Self::All => true,
        }
    }
}
