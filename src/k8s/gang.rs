//! A *gang* is a set of pods that a scheduler must place all together or not at all. Each scheduler
//! has objects of its own that say so, so a scenario gives its target a [`Gang`], and the target
//! makes those objects. [`GangApi`] knows those of kube-scheduler, which calls a gang a *pod group*.

use std::sync::Arc;

use super::api;
use super::body::Body;
use super::gang_id::GangId;
use super::instance::PodInstance;
use super::kinds::{self, Kind};
use super::object::{Object, ObjectKey};
use super::release::{FeatureGate, Release};

#[derive(Clone, Debug)]
pub(crate) struct Gang {
    pub id: GangId,
    /// How many pods must have a node before any is bound.
    pub size: u32,
    /// A pod like those of the gang, which all have its namespace, priority and requests.
    pub member: PodInstance,
}

/// The kind of object by which a release of kube-scheduler knows of a gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GangApi {
    /// A pod's `workloadRef` names a Workload, and one of the pod groups in it.
    Workload,
    /// A pod's `schedulingGroup` names a PodGroup.
    PodGroup,
}

/// Identifies one of kube-scheduler's pod groups.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodGroupKey {
    /// The Workload or the PodGroup that has the group's policy.
    pub object: ObjectKey,
    /// The group's name within its Workload. It is empty for a PodGroup.
    pub name: String,
    /// Tells apart the groups that share one policy of a Workload.
    pub replica: String,
}

impl GangApi {
    /// The feature gates that make kube-scheduler place gangs.
    pub const GATES: [FeatureGate; 2] = [FeatureGate::GenericWorkload, FeatureGate::GangScheduling];

    /// Returns `None` for a release that has no gangs.
    pub fn of(release: Release) -> Option<Self> {
        if release.has_pod_field("schedulingGroup") {
            Some(Self::PodGroup)
        } else if release.has_pod_field("workloadRef") {
            Some(Self::Workload)
        } else {
            None
        }
    }

    pub fn kind(self) -> &'static Kind {
        match self {
            Self::Workload => &kinds::WORKLOAD,
            Self::PodGroup => &kinds::POD_GROUP,
        }
    }

    /// Returns the name that a job's gang has within its object.
    pub fn name_within_object(self) -> &'static str {
        match self {
            Self::Workload => "workers",
            Self::PodGroup => "",
        }
    }

    /// Returns a gang's object as the simulated scheduler reads it.
    pub fn object_of(self, gang: &Gang) -> Arc<Object> {
        let metadata = api::ObjectMeta {
            name: gang.id.name(),
            namespace: gang.member.namespace().to_owned(),
            ..Default::default()
        };
        let min_count = gang.size;
        let group = api::NamedPodGroup {
            name: self.name_within_object().to_owned(),
            policy: api::PodGroupPolicy {
                basic: None,
                gang: Some(api::GangPolicy { min_count }),
            },
        };
        let body = Body::PodGroups(vec![group]);
        Arc::new(Object::without_manifest(self.kind(), metadata, body))
    }

    /// Returns the pod's group: its job's gang, or else the one that its manifest names.
    pub fn group_of(self, pod: &PodInstance) -> Option<PodGroupKey> {
        let Some(gang) = pod.gang else {
            return PodGroupKey::named_by(&pod.template.pod);
        };
        Some(PodGroupKey {
            object: ObjectKey::built_in(self.kind().name, pod.namespace(), &gang.name()),
            name: self.name_within_object().to_owned(),
            replica: String::new(),
        })
    }
}

impl PodGroupKey {
    /// Returns the group that a pod's spec names, if it names one.
    pub fn named_by(pod: &api::Pod) -> Option<Self> {
        let object =
            |kind: &Kind, name| ObjectKey::built_in(kind.name, pod.metadata.namespace(), name);
        if let Some(reference) = &pod.spec.workload_ref {
            return Some(Self {
                object: object(&kinds::WORKLOAD, &reference.name),
                name: reference.pod_group.clone(),
                replica: reference.pod_group_replica_key.clone(),
            });
        }
        let group = pod.spec.scheduling_group.as_ref()?;
        Some(Self {
            object: object(&kinds::POD_GROUP, &group.pod_group_name),
            name: String::new(),
            replica: String::new(),
        })
    }
}
