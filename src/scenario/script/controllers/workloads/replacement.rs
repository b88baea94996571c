//! Makes the pods that take the place of lost ones. A replacement is a copy of the lost pod as it
//! was submitted, so it keeps the requests and the lifetime that were drawn for that pod.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::reconciler::Owned;
use crate::base::{PodId, Result, WarningCode};
use crate::k8s::{Naming, PodInstance, PodTemplate, TemplateId};
use crate::scenario::plan::{NewPod, OwnerOrigin};
use crate::scenario::script::world::Replica;
use crate::scenario::snapshot::{KeptClaims, can_reschedule, new_pod_template, pending_identity};

/// What is added to the name of a listed pod to name its replacement.
const MOVED: &str = "-moved";

/// Creates a pod under a new name for each lost pod that can be replaced, and returns those.
pub(super) fn replace_all(lost: Vec<Replica>, owned: &mut Owned<'_>) -> Result<Vec<PodId>> {
    let mut by_template = IndexMap::<TemplateId, Vec<Replica>>::new();
    for replica in lost {
        by_template
            .entry(replica.instance.template.id)
            .or_default()
            .push(replica);
    }
    let mut created = Vec::new();
    for replicas in by_template.into_values() {
        let template = replicas[0].instance.template.as_submitted();
        if !can_replace(&template, owned) {
            continue;
        }
        let instances = renamed(&replicas, template, owned)?;
        for (instance, replica) in instances.into_iter().zip(&replicas) {
            created.push(owned.create(copy_of(replica, instance), Some(replica))?);
        }
    }
    Ok(created)
}

/// Returns a pod with the very name of one that is gone, if that can be replaced.
pub(super) fn same_again(lost: &Replica, owned: &mut Owned<'_>) -> Result<Option<NewPod>> {
    let template = lost.instance.template.as_submitted();
    if !can_replace(&template, owned) {
        return Ok(None);
    }
    let template = listed_template(&template, vec![lost.instance.name()], owned)?;
    Ok(Some(copy_of(lost, PodInstance::of(template, 0))))
}

/// Warns that an owner's lost pod gets no replacement, because the run could not schedule that.
pub(super) fn warn_of_unreplaced_pod(owned: &mut Owned<'_>) {
    let owner = &owned.state().owner;
    let message = format!(
        "the lost pods of the {} `{}` did not come back, because they have resource claims or a \
         scheduler that neither the config nor `schedulers` names",
        owner.kind, owner.name
    );
    owned.world.warnings.raise(WarningCode::PodLost, message);
}

fn can_replace(template: &PodTemplate, owned: &mut Owned<'_>) -> bool {
    if let OwnerOrigin::Listed(listing) = &owned.state().owner.origin
        && !can_reschedule(template, &listing.schedulers, listing.knows_devices)
    {
        warn_of_unreplaced_pod(owned);
        return false;
    }
    true
}

fn copy_of(lost: &Replica, mut instance: PodInstance) -> NewPod {
    instance.requests.clone_from(&lost.instance.requests);
    NewPod {
        lifetime: lost.lifetime,
        ..instance.into()
    }
}

/// Returns a pod for each of some lost pods of one template. They have new names, because the old
/// pods may still be in the API.
fn renamed(
    lost: &[Replica],
    template: Arc<PodTemplate>,
    owned: &mut Owned<'_>,
) -> Result<Vec<PodInstance>> {
    let group = owned.state().owner.group;
    // A listed pod's node is the one that it happened to get, but a template's is meant.
    let is_listed = matches!(owned.state().owner.origin, OwnerOrigin::Listed(_));
    let must_leave_node = is_listed && !template.pod.spec.node_name.is_empty();
    let pods = &mut owned.world.pods;
    if matches!(template.naming, Naming::Numbered(_)) && !must_leave_node {
        let numbered = |_| PodInstance::of(template.clone(), pods.take_replacement_ordinal(group));
        return Ok(lost.iter().map(numbered).collect());
    }
    // These pods have names or a node of their own, so they need a new template.
    let mut names = Vec::new();
    let mut chosen = FxHashSet::default();
    for Replica { instance, .. } in lost {
        let mut name = moved_name(&instance.name());
        while pods.has_name(instance.namespace(), &name) || !chosen.insert(name.clone()) {
            name = moved_name(&name);
        }
        names.push(name);
    }
    let template = listed_template(&template, names, owned)?;
    let ordinals = 0..lost.len() as u32;
    Ok(ordinals
        .map(|ordinal| PodInstance::of(template.clone(), ordinal))
        .collect())
}

/// Returns a template for new pods that are like those of `old`, and have these names.
fn listed_template(
    old: &PodTemplate,
    names: Vec<String>,
    owned: &Owned<'_>,
) -> Result<Arc<PodTemplate>> {
    let kept_claims = match &owned.state().owner.origin {
        OwnerOrigin::Listed(listing) => listing.kept_claims,
        OwnerOrigin::Template | OwnerOrigin::RollingUpdateOnly => KeptClaims::Persistent,
    };
    let naming = Naming::Explicit(names.into_iter().map(pending_identity).collect());
    Ok(PodTemplate::renamed(
        new_pod_template(old, kept_claims)?,
        naming,
    ))
}

/// Returns the name after `name` in the sequence `web`, `web-moved`, `web-moved-2` and so on.
fn moved_name(name: &str) -> String {
    if name.ends_with(MOVED) {
        return format!("{name}-2");
    }
    if let Some((stem, number)) = name.rsplit_once('-')
        && stem.ends_with(MOVED)
        && let Ok(number) = number.parse::<u32>()
    {
        return format!("{stem}-{}", u64::from(number) + 1);
    }
    format!("{name}{MOVED}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_does_not_grow_with_each_move() {
        for (name, next) in [
            ("web-7", "web-7-moved"),
            ("web-7-moved", "web-7-moved-2"),
            ("web-7-moved-9", "web-7-moved-10"),
        ] {
            assert_eq!(moved_name(name), next);
        }
    }
}
