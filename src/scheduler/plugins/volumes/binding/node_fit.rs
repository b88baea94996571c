//! VolumeBinding's checks of one node: whether it can reach the bound volumes, and whether each
//! delayed claim can get a volume there.

use std::sync::Arc;

use super::pod_claims::{Candidates, DelayedClaim, can_serve};
use crate::k8s::NodeInstance;
use crate::k8s::api::{self, Claim, PersistentVolume, SELECTED_NODE};
use crate::k8s::names::{BETA_ZONE, ZONE};
use crate::scheduler::plugins::volumes::storage::Storage;

/// Why a node fails. Each variant's number is an index into [`REASONS`].
#[derive(Clone, Copy)]
pub(super) enum Conflict {
    NodeAffinity = 0,
    NothingToBind = 1,
    NotEnoughSpace = 2,
    VolumeMissing = 3,
}

pub(super) const REASONS: &[&str] = &[
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) didn't find available persistent volumes to bind",
    "node(s) did not have enough free storage",
    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
];

/// A delayed claim with the volume that it would get on one node, or `None` if one is to be
/// provisioned.
pub(super) type Choice<'a> = (&'a Arc<Claim>, Option<Arc<PersistentVolume>>);

/// Checks that each bound volume exists and can be reached from the node.
pub(super) fn check_bound(
    volumes: &[Option<Arc<PersistentVolume>>],
    node: &NodeInstance,
    storage: &Storage,
) -> Result<(), Conflict> {
    for volume in volumes {
        let volume = volume.as_ref().ok_or(Conflict::VolumeMissing)?;
        if !is_bound_volume_reachable(volume, node, storage) {
            return Err(Conflict::NodeAffinity);
        }
    }
    Ok(())
}

/// Whether the node matches the volume's node affinity.
fn is_reachable(volume: &PersistentVolume, node: &NodeInstance) -> bool {
    let required = volume.spec.node_affinity.required.as_ref();
    required.is_none_or(|terms| terms.matches(None, &node.labels))
}

/// Does what [`is_reachable`] does, allowing for CSI migration. On a node where a CSI driver has
/// replaced an in-tree plugin, the volume's zones are matched by the driver's own zone label.
fn is_bound_volume_reachable(
    volume: &PersistentVolume,
    node: &NodeInstance,
    storage: &Storage,
) -> bool {
    let zones = volume
        .metadata
        .labels
        .get(ZONE)
        .or_else(|| volume.metadata.labels.get(BETA_ZONE));
    let required = &volume.spec.node_affinity.required;
    if zones.is_none() && required.is_none() {
        return true;
    }
    let is_migrated = |plugin| {
        storage
            .csi_nodes
            .get(&node.name)
            .is_some_and(|csi_node| csi_node.has_migrated(plugin))
    };
    let migration = volume
        .spec
        .migrated_disk()
        .map(|(migration, _)| migration)
        .filter(|migration| is_migrated(migration.plugin));
    let Some(driver_key) = migration.and_then(|migration| migration.zone_key) else {
        return is_reachable(volume, node);
    };
    let mut translated = required.clone();
    let mut names_zone = false;
    let terms = translated
        .iter_mut()
        .flat_map(|selector| &mut selector.node_selector_terms);
    for requirement in terms
        .flat_map(|term| &mut term.match_expressions)
        .filter(|requirement| requirement.key == ZONE || requirement.key == BETA_ZONE)
    {
        driver_key.clone_into(&mut requirement.key);
        names_zone = true;
    }
    let in_labelled_zone = zones.is_none_or(|zones| {
        zones
            .split("__")
            .any(|zone| node.label(driver_key) == Some(zone))
    });
    translated.is_none_or(|terms| terms.matches(None, &node.labels))
        && (names_zone || in_labelled_zone)
}

/// Checks that the claim's class can provision a volume for the node, and has the capacity there.
fn check_provisioning(
    claim: &Claim,
    node: &NodeInstance,
    storage: &Storage,
) -> Result<(), Conflict> {
    let class = storage
        .classes
        .get(claim.class())
        .ok_or(Conflict::NothingToBind)?;
    let allows = |term: &api::TopologyTerm| {
        let mut requirements = term.match_label_expressions.iter().peekable();
        requirements.peek().is_some()
            && requirements.all(|requirement| {
                let value = node.labels.get(&requirement.key);
                value.is_some_and(|value| requirement.values.contains(value))
            })
    };
    let is_allowed =
        class.allowed_topologies.is_empty() || class.allowed_topologies.iter().any(allows);
    let has_provisioner = !matches!(
        class.provisioner.as_str(),
        "" | "kubernetes.io/no-provisioner"
    );
    if !has_provisioner || !is_allowed {
        return Err(Conflict::NothingToBind);
    }
    let tracks_capacity = storage
        .drivers
        .get(&class.provisioner)
        .is_some_and(|driver| driver.spec.storage_capacity);
    let has_room = |capacity: &api::StorageCapacity| {
        capacity.storage_class_name == claim.class()
            && capacity.maximum_volume_size.or(capacity.capacity) >= claim.size()
            && capacity
                .node_topology
                .as_ref()
                .is_some_and(|selector| selector.matches(&node.labels))
    };
    if tracks_capacity && claim.size().is_some() && !storage.capacities.values().any(has_room) {
        Err(Conflict::NotEnoughSpace)
    } else {
        Ok(())
    }
}

/// Gives each delayed claim the smallest free volume that the node can reach, and checks that the
/// rest can be provisioned.
pub(super) fn choose_volumes<'a>(
    delayed: &'a [DelayedClaim],
    node: &NodeInstance,
    storage: &Storage,
) -> Result<Vec<Choice<'a>>, Conflict> {
    let mut choices: Vec<Choice<'a>> = Vec::new();
    for DelayedClaim { claim, candidates } in delayed {
        let is_taken = |volume: &Arc<PersistentVolume>| {
            choices.iter().any(|(_, taken)| {
                taken
                    .as_ref()
                    .is_some_and(|taken| Arc::ptr_eq(taken, volume))
            })
        };
        let volume = match claim.metadata.annotation(SELECTED_NODE) {
            Some(selected) if selected != node.name => return Err(Conflict::NothingToBind),
            Some(_) => None,
            None => {
                let is_usable = |volume: &_| !is_taken(volume) && is_reachable(volume, node);
                match candidates {
                    Candidates::Listed(volumes) => volumes.iter().find(|volume| is_usable(volume)),
                    Candidates::Free => {
                        let is_wanted = |volume: &_| is_usable(volume) && can_serve(volume, claim);
                        storage
                            .volumes
                            .smallest_free(claim, &node.labels, is_wanted)
                    }
                }
            }
        };
        choices.push((claim, volume.cloned()));
    }
    let mut to_provision: Vec<&Claim> = choices
        .iter()
        .filter(|(_, volume)| volume.is_none())
        .map(|(claim, _)| claim.as_ref())
        .collect();
    // Upstream checks the claims that already have a selected node first.
    to_provision.sort_by_key(|claim| claim.metadata.annotation(SELECTED_NODE).is_none());
    for claim in to_provision {
        check_provisioning(claim, node, storage)?;
    }
    Ok(choices)
}
