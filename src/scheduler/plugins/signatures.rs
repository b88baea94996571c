//! The parts of a pod's signature that several plugins give. Pods with equal signatures may share
//! their scores under OpportunisticBatching.

use std::hash::Hash;

use crate::base::Fingerprint;
use crate::scheduler::cluster::Pod;

/// Returns a fingerprint of the items that does not depend on their order.
pub(super) fn unordered(items: impl IntoIterator<Item = impl Hash>) -> Fingerprint {
    let mut parts: Vec<_> = items
        .into_iter()
        .map(|item| Fingerprint::of(&item))
        .collect();
    parts.sort_unstable();
    Fingerprint::of(&parts)
}

pub(super) fn of_tolerations(pod: &Pod) -> Fingerprint {
    // The manifest is read because `tolerationSeconds` counts too, and the typed pod lacks it.
    let tolerations = pod.spec.template.manifest.spec()["tolerations"].as_array();
    unordered(tolerations.into_iter().flatten())
}

pub(super) fn of_requests(pod: &Pod) -> Fingerprint {
    Fingerprint::of(&pod.demand.to_fit)
}

/// Signs the sources of the pod's volumes, apart from ConfigMaps and Secrets.
pub(super) fn of_volumes(pod: &Pod) -> Fingerprint {
    let volumes = pod.spec.template.manifest.spec()["volumes"].as_array();
    let mut sources = Vec::new();
    for volume in volumes.into_iter().flatten() {
        for (field, source) in volume.as_object().into_iter().flatten() {
            if !matches!(field.as_str(), "name" | "configMap" | "secret") {
                sources.push((field, source));
            }
        }
    }
    unordered(sources)
}
