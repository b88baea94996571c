//! Does for `explain` what the API server and the claim controller would do about devices.

use std::sync::Arc;

use crate::base::{PodId, Result, Warnings};
use crate::k8s::{
    Body, ClaimSource, DeviceAdmission, Object, PodInstance, Release, claim_sources,
    generated_claim,
};

/// Replaces the objects by what the release's API server would store.
pub(super) fn admit(
    lists: [&mut Vec<Arc<Object>>; 2],
    release: Release,
    warnings: &mut Warnings,
) -> Result<()> {
    let mut admission = DeviceAdmission::new(release);
    let mut objects: Vec<_> = lists.into_iter().flatten().collect();
    objects.sort_by_key(|object| !matches!(object.body, Body::Namespace));
    for object in objects {
        *object = admission.admit(object.clone(), warnings)?;
    }
    Ok(())
}

/// Makes the claims that a pod has templates for. Of templates with one name, the last counts.
pub(super) fn claims_from_templates<'a>(
    id: PodId,
    pod: &PodInstance,
    objects: impl DoubleEndedIterator<Item = &'a Arc<Object>> + Clone,
) -> Vec<Arc<Object>> {
    let mut claims = Vec::new();
    for source in claim_sources(&pod.template.pod) {
        let ClaimSource::Template { entry, template } = source else {
            continue;
        };
        let found = objects.clone().rev().find_map(|object| match &object.body {
            Body::ResourceClaimTemplate(found)
                if object.key.name == template && object.key.namespace == pod.namespace() =>
            {
                Some(found)
            }
            _ => None,
        });
        claims
            .extend(found.map(|it| Object::of_claim(generated_claim(id, &pod.name(), entry, it))));
    }
    claims
}
