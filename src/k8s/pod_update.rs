//! The rules by which an API server refuses a change to the spec of a pod that exists.

use super::api::{Container, NodeAffinity, PodSpec, Toleration};
use crate::base::Result;
use crate::input::Place;

/// Fails if a pod's spec may not change from `old` to `new`. Both have been admitted.
pub(super) fn check_update(old: &PodSpec, new: &PodSpec, patch: &Place) -> Result<()> {
    let refuse = |field: &'static str, why: &str| Err(patch.key("spec").key(field).error(why));
    let is_gated = !old.scheduling_gates.is_empty();
    if new
        .scheduling_gates
        .iter()
        .any(|gate| !old.scheduling_gates.contains(gate))
    {
        return refuse(
            "schedulingGates",
            "a pod's gates can only be removed; give them to its step",
        );
    }
    let mut old_selector = old.node_selector.iter();
    let has_only_additions =
        old_selector.all(|(key, value)| new.node_selector.get(key) == Some(value));
    if new.node_selector != old.node_selector && !(is_gated && has_only_additions) {
        let why = "a pod's node selector can only be added to, and only while the pod has a \
                   scheduling gate; give its step `gates`, or create new pods";
        return refuse("nodeSelector", why);
    }
    let keeps_pod_terms = new.affinity.pod_affinity == old.affinity.pod_affinity
        && new.affinity.pod_anti_affinity == old.affinity.pod_anti_affinity;
    if new.affinity != old.affinity && !(is_gated && keeps_pod_terms) {
        let why = "only a pod's node affinity can change, and only while the pod has a scheduling \
                   gate; give its step `gates`, or create new pods";
        return refuse("affinity", why);
    }
    if !is_narrowed(&old.affinity.node_affinity, &new.affinity.node_affinity) {
        let why = "a pod's required node affinity can only be narrowed; repeat each term, and add \
                   to the end of its requirements";
        return refuse("affinity", why);
    }
    let is_kept = |old: &Toleration| {
        new.tolerations.iter().any(|new| {
            let toleration_seconds = old.toleration_seconds;
            *old == Toleration {
                toleration_seconds,
                ..new.clone()
            }
        })
    };
    if let Some(dropped) = old
        .tolerations
        .iter()
        .find(|toleration| !is_kept(toleration))
    {
        let why = format!(
            "a pod's tolerations can only be added to; repeat that of `{}`",
            dropped.key
        );
        return refuse("tolerations", &why);
    }
    for (field, old, new) in [
        ("containers", &old.containers, &new.containers),
        ("initContainers", &old.init_containers, &new.init_containers),
    ] {
        if names(old) != names(new) {
            let why = format!(
                "a pod keeps its containers; list exactly [{}]",
                names(old).join(", ")
            );
            return refuse(field, &why);
        }
        if old.iter().zip(new).any(|(old, new)| old.ports != new.ports) {
            return refuse(
                field,
                "a container's ports cannot change; repeat them as they are",
            );
        }
    }
    Ok(())
}

/// Returns whether `new` has every required term of `old`, at most with further requirements.
fn is_narrowed(old: &NodeAffinity, new: &NodeAffinity) -> bool {
    let [old, new] = [old, new].map(|affinity| match &affinity.required {
        Some(selector) => &selector.node_selector_terms[..],
        None => &[],
    });
    let keeps_requirements = old.iter().zip(new).all(|(old, new)| {
        new.match_expressions.starts_with(&old.match_expressions)
            && new.match_fields.starts_with(&old.match_fields)
    });
    old.is_empty() || (old.len() == new.len() && keeps_requirements)
}

fn names(containers: &[Container]) -> Vec<&str> {
    containers
        .iter()
        .map(|container| container.name.as_str())
        .collect()
}
