//! A pod's claims: their names, the message for a missing one, and the events that concern them.

use std::borrow::Cow;

use crate::k8s::Body;
use crate::k8s::api::Volume;
use crate::scheduler::cluster::Pod;
use crate::scheduler::framework::ClusterEvent;

/// Returns the name of the claim behind one of the pod's volumes, if it has one.
pub(super) fn claim_name<'a>(pod: &Pod, volume: &'a Volume) -> Option<Cow<'a, str>> {
    match (&volume.persistent_volume_claim, &volume.ephemeral) {
        (Some(source), _) => Some(Cow::Borrowed(&source.claim_name)),
        (None, Some(_)) => Some(Cow::Owned(format!("{}-{}", pod.name(), volume.name))),
        (None, None) => None,
    }
}

/// Returns how many of the pod's volumes may need attaching to its node.
pub(super) fn count_attachable(pod: &Pod) -> i32 {
    let is_attachable = |volume: &&Volume| {
        volume.persistent_volume_claim.is_some()
            || volume.ephemeral.is_some()
            || volume.migrated_disk().is_some()
    };
    pod.spec.volumes().iter().filter(is_attachable).count() as i32
}

pub(super) fn claim_not_found(name: &str) -> String {
    format!("persistentvolumeclaim \"{name}\" not found")
}

/// Which of a pod's claims a queueing hint looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WatchedClaims {
    All,
    /// Only the claims that the pod names, and not those of its ephemeral volumes.
    Named,
}

impl WatchedClaims {
    /// Whether the event creates one of these claims.
    pub fn are_added(self, pod: &Pod, event: ClusterEvent<'_>) -> bool {
        matches!(event, ClusterEvent::ObjectPut { old: None, .. })
            && self.are_added_or_updated(pod, event)
    }

    /// Whether the event creates or updates one of these claims.
    pub fn are_added_or_updated(self, pod: &Pod, event: ClusterEvent<'_>) -> bool {
        let ClusterEvent::ObjectPut { new, .. } = event else {
            return false;
        };
        let mut names = pod
            .spec
            .volumes()
            .iter()
            .filter(|volume| self == Self::All || volume.ephemeral.is_none())
            .filter_map(|volume| claim_name(pod, volume));
        matches!(new.body, Body::Claim(_))
            && new.key.namespace == pod.spec.namespace()
            && names.any(|name| name == new.key.name)
    }
}
