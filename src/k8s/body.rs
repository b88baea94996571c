//! What the scheduler reads of an object that is neither a pod nor a node.

use std::sync::Arc;

use super::api;
use super::labels::Labels;
use super::selector::LabelSelector;

/// The decoded content of an object, by its kind.
#[derive(Clone, Debug)]
pub(crate) enum Body {
    Namespace,
    /// A Service, with its selector.
    Service(Labels),
    /// A ReplicationController, with its selector.
    ReplicationController(Labels),
    /// A ReplicaSet or a StatefulSet, with its selector.
    Workload(Option<LabelSelector>),
    DisruptionBudget(api::DisruptionBudget),
    PriorityClass(api::PriorityClass),
    RuntimeClass(api::RuntimeClass),
    LimitRange(api::LimitRange),
    Volume(Arc<api::PersistentVolume>),
    Claim(Arc<api::Claim>),
    StorageClass(api::StorageClass),
    CsiNode(api::CsiNode),
    CsiDriver(api::CsiDriver),
    StorageCapacity(api::StorageCapacity),
    Attachment(api::VolumeAttachment),
    DeviceClass(Arc<api::DeviceClass>),
    ResourceSlice(Arc<api::ResourceSlice>),
    ResourceClaim(Arc<api::ResourceClaim>),
    ResourceClaimTemplate(Arc<api::ResourceClaimTemplate>),
    /// The pod groups of a Workload of `scheduling.k8s.io`, or the one of a PodGroup, which has no
    /// name here.
    PodGroups(Vec<api::NamedPodGroup>),
    /// A kind that the scheduler does not read.
    Inert,
}

impl Body {
    /// Whether the kind is one of dynamic resource allocation.
    pub fn is_about_devices(&self) -> bool {
        matches!(
            self,
            Self::DeviceClass(_)
                | Self::ResourceSlice(_)
                | Self::ResourceClaim(_)
                | Self::ResourceClaimTemplate(_)
        )
    }
}
