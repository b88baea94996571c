//! Decides which of a dump's pods stay on their nodes, which are scheduled again, and which are
//! dropped or copied.
//!
//! A dump is the saved objects of a real cluster, such as the output of `kubectl get -o json`. A
//! identity is what one pod does not share with its template: its name, node and start time.

use std::sync::Arc;

use super::caveats::{Caveat, Caveats};
use super::nodes::ScaledNodes;
use super::rescheduling::{
    KeptClaims, can_reschedule, new_pod_template, nominated_template, pending_identity,
    pending_template,
};
use super::scale::{Scale, copy_name};
use crate::base::{Result, Warnings};
use crate::dump::PodsOfTemplate;
use crate::k8s::{Naming, Object, PodIdentity, PodInstance, PodTemplate};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::spec::Placements;

/// What the `snapshot` step asks of the pods, and the rest of the dump that they live in.
pub(crate) struct Settings<'a> {
    pub placements: Placements,
    /// The factor by which the number of pods is scaled.
    pub factor: f64,
    /// The schedulers whose pods may be moved and copied.
    pub schedulers: &'a [String],
    pub nodes: &'a ScaledNodes,
    /// The dump's objects other than pods and nodes.
    pub objects: &'a [Arc<Object>],
}

impl Settings<'_> {
    /// Whether the dump has all that is needed to give pods with resource claims new devices.
    pub fn knows_devices(&self) -> bool {
        let needed = ["DeviceClass", "ResourceSlice", "ResourceClaim"];
        needed.into_iter().all(|kind| self.has_object_of_kind(kind))
    }

    fn has_object_of_kind(&self, kind: &str) -> bool {
        self.objects.iter().any(|object| object.key.kind == kind)
    }
}

/// The pods that a `snapshot` step creates.
#[derive(Default)]
pub(crate) struct SnapshotPods {
    /// The pods that are created with `spec.nodeName` set.
    pub placed: Vec<PodInstance>,
    /// The pods that the scheduler is to place.
    pub pending: Vec<PodInstance>,
    /// The templates of all of these pods.
    pub templates: Vec<Arc<PodTemplate>>,
    /// The claims that a pod keeps when it is scheduled again, which are none if the dump has none.
    pub kept_claims: KeptClaims,
    caveats: Caveats,
}

/// The pods of one template, grouped by what becomes of them.
#[derive(Default)]
struct PartitionedPods {
    placed: Vec<PodIdentity>,
    pending: Vec<PodIdentity>,
    /// The pods that scaling adds. They are pending too, but cannot share their original's
    /// PersistentVolumeClaims.
    copies: Vec<PodIdentity>,
}

impl SnapshotPods {
    pub fn of(pods: Vec<PodsOfTemplate>, settings: &Settings<'_>) -> Result<Self> {
        let dump_has_claims = settings.has_object_of_kind("PersistentVolumeClaim");
        let dump_has_owners =
            settings.has_object_of_kind("ReplicaSet") || settings.has_object_of_kind("StatefulSet");
        let kept_claims = if dump_has_claims {
            KeptClaims::All
        } else {
            KeptClaims::None
        };
        let mut snapshot = Self {
            kept_claims,
            ..Self::default()
        };
        let mut scale = Scale::by(settings.factor);
        let mut memory_watch = MemoryWatch::for_items(pods.len(), "kinds of pod");
        for PodsOfTemplate { template, members } in pods {
            memory_watch
                .add_one()
                .map_err(|problem| template.place.error(problem))?;
            let caveats = &mut snapshot.caveats;
            let PartitionedPods {
                placed,
                pending,
                copies,
            } = partition_pods(&template, members, settings, &mut scale, caveats);

            let has_claims = claims_volumes(&template);
            let lacks_claims = has_claims && !dump_has_claims;
            let lacks_owner = has_default_spreading(&template) && !dump_has_owners;
            let scheduled = pending.len() + copies.len();
            caveats.add(
                Caveat::DumpLacksClaims,
                if lacks_claims { pending.len() } else { 0 },
            );
            caveats.add(
                Caveat::CopiesLackClaims,
                if has_claims { copies.len() } else { 0 },
            );
            caveats.add(
                Caveat::DumpLacksOwners,
                if lacks_owner { scheduled } else { 0 },
            );

            let keeps_nomination = settings.placements == Placements::Keep
                && template.pod.spec.node_name.is_empty()
                && !template.pod.status.nominated_node_name.is_empty();
            if keeps_nomination && !pending.is_empty() {
                snapshot.add_pending(nominated_template(&template, kept_claims)?, pending);
            } else if !pending.is_empty() {
                snapshot.add_pending(pending_template(&template, kept_claims)?, pending);
            }
            if !copies.is_empty() {
                snapshot.add_pending(new_pod_template(&template, KeptClaims::None)?, copies);
            }
            if !placed.is_empty() {
                let instances = snapshot.instantiate(template, placed);
                snapshot.placed.extend(instances);
            }
        }
        Ok(snapshot)
    }

    /// Warns of the pods that were passed over or changed.
    pub fn warn(&self, warnings: &mut Warnings) {
        self.caveats.warn(warnings);
    }

    fn add_pending(&mut self, template: Arc<PodTemplate>, identities: Vec<PodIdentity>) {
        let instances = self.instantiate(template, identities);
        self.pending.extend(instances);
    }

    /// Adds a template that lists these pods, and returns the pods.
    fn instantiate(
        &mut self,
        template: Arc<PodTemplate>,
        identities: Vec<PodIdentity>,
    ) -> impl Iterator<Item = PodInstance> + use<> {
        let count = identities.len() as u32;
        let template = PodTemplate::renamed(template, Naming::Explicit(identities.into()));
        self.templates.push(template.clone());
        (0..count).map(move |ordinal| PodInstance::of(template.clone(), ordinal))
    }
}

/// Sorts the pods of one template into placed, pending and copied ones, and drops the rest.
fn partition_pods(
    template: &PodTemplate,
    members: Vec<PodIdentity>,
    settings: &Settings<'_>,
    scale: &mut Scale,
    caveats: &mut Caveats,
) -> PartitionedPods {
    // Looking through the objects takes time, so it is done only for a pod with claims.
    let knows_devices = template.pod.spec.resource_claims.is_empty() || settings.knows_devices();
    let is_movable = can_reschedule(template, settings.schedulers, knows_devices);
    let is_terminating = template.pod.metadata.deletion_timestamp.is_some();
    let is_daemon = template.is_daemon_or_static();
    let keeps_placements = settings.placements == Placements::Keep;
    let step_changes_pods = !keeps_placements || settings.factor != 1.0;
    let mut partitioned = PartitionedPods::default();
    for member in members {
        let is_bound = !member.node.is_empty();
        // This is how many nodes the pod's node has become by scaling.
        let node_count = if is_bound {
            settings.nodes.count_of(&member.node)
        } else {
            Some(0)
        };
        let Some(node_count) = node_count else {
            caveats.add(Caveat::UnknownNode, 1);
            continue;
        };
        let has_node = node_count > 0;
        if is_terminating {
            if has_node && keeps_placements {
                partitioned.placed.push(member);
            }
        } else if is_daemon && is_bound {
            for nth in 1..node_count {
                partitioned.placed.push(PodIdentity {
                    name: copy_name(&member.name, nth),
                    node: copy_name(&member.node, nth),
                    started: member.started,
                });
            }
            if has_node {
                partitioned.placed.push(member);
            }
        } else if !is_movable {
            let caveat = if is_bound {
                Caveat::NotMoved
            } else {
                Caveat::NotScheduled
            };
            let is_affected = step_changes_pods || !has_node;
            caveats.add(caveat, usize::from(is_affected));
            if has_node {
                partitioned.placed.push(member);
            }
        } else {
            let count = if is_daemon { 1 } else { scale.next_count() };
            if count == 0 {
                continue;
            }
            for nth in 1..count {
                partitioned
                    .copies
                    .push(pending_identity(copy_name(&member.name, nth)));
            }
            if has_node && keeps_placements {
                partitioned.placed.push(member);
            } else {
                partitioned.pending.push(pending_identity(member.name));
            }
        }
    }
    partitioned
}

fn claims_volumes(template: &PodTemplate) -> bool {
    let volumes = &template.pod.spec.volumes;
    volumes
        .iter()
        .any(|volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some())
}

/// Returns whether the scheduler spreads these pods by default, for which it must find their owner.
fn has_default_spreading(template: &PodTemplate) -> bool {
    let owner = template.pod.metadata.controller();
    owner.is_some_and(|owner| matches!(&*owner.kind, "ReplicaSet" | "StatefulSet"))
}
