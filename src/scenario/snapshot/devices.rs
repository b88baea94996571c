//! Fits a dump's slices and resource claims to the nodes and pods that a `snapshot` step keeps.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::nodes::ScaledNodes;
use super::scale::copy_name;
use crate::k8s::api::{ResourceClaim, ResourceSlice};
use crate::k8s::{Body, ClaimChange, ClaimKey, ClaimUse, Object, PodInstance};

/// Drops and copies slices with their nodes, and takes the pods that are not `placed` off their
/// claims. Such a pod gets new claims from its templates if it is scheduled again.
pub(crate) fn fit_devices(
    objects: &mut Vec<Arc<Object>>,
    nodes: &ScaledNodes,
    placed: &[PodInstance],
) {
    if !objects.iter().any(|object| object.body.is_about_devices()) {
        return;
    }
    let key_of = |pod: &PodInstance| ClaimKey::new(pod.namespace(), &pod.name());
    let placed: FxHashSet<ClaimKey> = placed.iter().map(key_of).collect();
    for object in std::mem::take(objects) {
        match &object.body {
            Body::ResourceSlice(slice) if let Some(node) = &slice.spec.node_name => {
                let count = nodes.count_of(node).unwrap_or(0);
                if count > 0 {
                    objects.push(object.clone());
                }
                objects.extend((1..count).map(|nth| copy_of(slice, node, nth)));
            }
            Body::ResourceClaim(claim) => {
                let is_placed =
                    |pod: &str| placed.contains(&ClaimKey::new(&object.key.namespace, pod));
                let mut users = claim.status.reserved_for.iter();
                if claim.owning_pod().is_some_and(|pod| !is_placed(pod)) {
                    continue;
                }
                if users.all(|user| is_placed(&user.name)) {
                    objects.push(object.clone());
                } else {
                    objects.push(Object::of_claim(with_users(claim, is_placed)));
                }
            }
            _ => objects.push(object.clone()),
        }
    }
}

fn copy_of(slice: &ResourceSlice, node: &str, nth: usize) -> Arc<Object> {
    let mut copy = slice.clone();
    copy.metadata.name = copy_name(&slice.metadata.name, nth);
    copy.spec.node_name = Some(copy_name(node, nth));
    copy.spec.pool.name = copy_name(&slice.spec.pool.name, nth);
    Object::of_slice(copy)
}

/// Returns the claim as it is once all pods but those that `stays` accepts have left it.
fn with_users(stored: &ResourceClaim, stays: impl Fn(&str) -> bool) -> ResourceClaim {
    let mut claim = stored.clone();
    for user in stored
        .status
        .reserved_for
        .iter()
        .filter(|user| !stays(&user.name))
    {
        let change = ClaimChange {
            namespace: stored.metadata.namespace().to_owned(),
            claim: stored.metadata.name.clone(),
            pod: user.name.clone(),
            r#use: ClaimUse::Ends,
        };
        claim = change.applied_to(&claim);
    }
    claim
}
