//! NodeVolumeLimits keeps a node within the number of volumes that each CSI driver can attach to
//! it.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::claims::{WatchedClaims, claim_name, claim_not_found, count_attachable};
use super::storage::{SharedStorage, Storage};
use crate::base::{Fingerprint, Reason};
use crate::k8s::api::{AttachmentSpec, CsiNode, MIGRATIONS, Migration, Volume};
use crate::k8s::{Body, Change};
use crate::scheduler::cluster::{NodeState, Pod, PodDelta, Slot, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin, PreFilter,
    Rejection,
};
use crate::scheduler::plugins::signatures;

// Each of these is a bit of a rejection, which `reason` turns into text.
const LIMIT_EXCEEDED: usize = 0;
const CLAIM_MISSING: usize = 1;

pub(crate) struct VolumeLimits {
    /// Every in-tree volume counts, whatever a node's CSINode lists as migrated.
    is_all_migrated: bool,
    storage: SharedStorage,
}

#[derive(Clone)]
pub(crate) struct WantedVolumes {
    /// The pod's distinct volumes.
    volumes: Rc<FxHashSet<AttachableVolume>>,
    /// How many attachable volumes the current trial has added to its node, less those removed.
    added_in_trial: i32,
}

/// A volume that counts against a driver's limit.
#[derive(Clone, PartialEq, Eq, Hash)]
struct AttachableVolume {
    driver: String,
    handle: String,
    /// The volume counts only on nodes that list this in-tree plugin as migrated.
    only_if_migrated: Option<&'static str>,
}

impl AttachableVolume {
    fn csi(driver: &str, handle: &str) -> Self {
        Self {
            driver: driver.to_owned(),
            handle: handle.to_owned(),
            only_if_migrated: None,
        }
    }

    fn in_tree((migration, handle): (&Migration, &str)) -> Self {
        Self {
            only_if_migrated: migration.needs_annotation.then_some(migration.plugin),
            ..Self::csi(migration.driver, handle)
        }
    }

    /// Returns the CSI volume that a VolumeAttachment attaches, if there is one.
    fn of_attachment(attachment: &AttachmentSpec, storage: &Storage) -> Option<Self> {
        let volume = storage
            .volumes
            .get(&attachment.source.persistent_volume_name)?;
        let csi = volume.spec.csi.as_ref()?;
        Some(Self::csi(&attachment.attacher, &csi.volume_handle))
    }

    fn counts_on(&self, node: &CsiNode) -> bool {
        self.only_if_migrated
            .is_none_or(|plugin| node.has_migrated(plugin))
    }
}

/// Returns what one of a pod's volumes counts as, if it counts against any driver's limit.
fn attachable_volume(pod: &Pod, volume: &Volume, storage: &Storage) -> Option<AttachableVolume> {
    let Some(name) = claim_name(pod, volume) else {
        return volume.migrated_disk().map(AttachableVolume::in_tree);
    };
    let claim = storage.claim(pod.spec.namespace(), &name)?;
    if let Some(volume) = storage.volumes.get(&claim.spec.volume_name) {
        return match &volume.spec.csi {
            Some(csi) => Some(AttachableVolume::csi(&csi.driver, &csi.volume_handle)),
            None => volume.spec.migrated_disk().map(AttachableVolume::in_tree),
        };
    }
    // A claim without a volume counts as one volume of its class's provisioner.
    let provisioner = &storage.classes.get(claim.class())?.provisioner;
    let handle = format!("claim {}/{name}", pod.spec.namespace());
    let migration = MIGRATIONS
        .iter()
        .find(|migration| migration.plugin == provisioner);
    Some(match migration {
        Some(migration) => AttachableVolume::in_tree((migration, &handle)),
        None => AttachableVolume::csi(provisioner, &handle),
    })
}

fn attachable_volumes<'a>(
    pod: &'a Pod,
    storage: &'a Storage,
) -> impl Iterator<Item = AttachableVolume> {
    pod.spec
        .volumes()
        .iter()
        .filter_map(|volume| attachable_volume(pod, volume, storage))
}

/// Returns the name of the first of the pod's claims that does not exist.
fn missing_claim(pod: &Pod, storage: &Storage) -> Option<String> {
    let volumes = pod.spec.volumes().iter();
    volumes
        .filter_map(|volume| claim_name(pod, volume))
        .find(|name| storage.claim(pod.spec.namespace(), name).is_none())
        .map(String::from)
}

/// Notes that upstream translates in-tree volumes to CSI anew for each node that has a CSINode. If
/// the pod has in-tree volumes, the estimate assumes that the volumes on nodes are in-tree too.
fn note_translations(context: CycleContext<'_>, storage: &Storage) {
    let cluster = context.cluster;
    let is_in_tree = |volume: &&Volume| {
        let claim = claim_name(context.pod, volume)
            .and_then(|name| storage.claim(context.pod.spec.namespace(), &name));
        let bound = claim.and_then(|claim| storage.volumes.get(&claim.spec.volume_name));
        volume.migrated_disk().is_some()
            || bound.is_some_and(|bound| bound.spec.migrated_disk().is_some())
    };
    let own = context.pod.spec.volumes().iter().filter(is_in_tree).count();
    if own > 0 {
        let per_node = |count: usize| count as f32 / cluster.nodes().len() as f32;
        let on_each = own as f32 + per_node(storage.attachable_in_total as usize);
        cluster.estimated_work().translations =
            on_each * per_node(storage.csi_nodes.len()).min(1.0);
    }
}

impl Plugin for VolumeLimits {
    const NAME: &'static str = "NodeVolumeLimits";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreFilter, ExtensionPoint::Filter];
    const WORKS_WITHOUT_PRE_FILTER: bool = true;

    type Args = NoArgs;
    /// This is `None` if one of the pod's claims is missing.
    type PreFilterState = Option<WantedVolumes>;
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            is_all_migrated: handle.release.has(Change::PortworxIsAlwaysMigrated),
            storage: handle.shared_state(Default::default),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::VOLUMES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_volumes(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        let storage = &self.storage.borrow();
        if count_attachable(context.pod) == 0 {
            PreFilter::Skip
        } else if missing_claim(context.pod, storage).is_some() {
            PreFilter::Run(None)
        } else if storage.csi_nodes.is_empty() {
            PreFilter::Skip
        } else {
            note_translations(context, storage);
            PreFilter::Run(Some(WantedVolumes {
                volumes: Rc::new(attachable_volumes(context.pod, storage).collect()),
                added_in_trial: 0,
            }))
        }
    }

    fn filter(
        &self,
        state: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let Some(state) = state else {
            return Rejection::unresolvable(CLAIM_MISSING);
        };
        let wanted = &state.volumes;
        let storage = &self.storage.borrow();
        let Some(csi_node) = storage.csi_nodes.get(&node.info.name) else {
            return Ok(());
        };
        let attachments = storage.attachments.get(&node.info.name);
        // Most nodes are so far from any limit that their volumes need not be listed.
        let on_node = storage.attachable_on(node.id) + state.added_in_trial;
        let at_most = on_node as usize + attachments.map_or(0, |all| all.len()) + wanted.len();
        let is_near_limit = |volume: &AttachableVolume| {
            csi_node
                .limit(&volume.driver)
                .is_some_and(|limit| at_most > limit as usize)
        };
        if !wanted.iter().any(is_near_limit) {
            return Ok(());
        }
        let of_pods = node
            .pods
            .iter()
            .flat_map(|pod| attachable_volumes(pod, storage));
        let counts = |volume: &AttachableVolume| self.is_all_migrated || volume.counts_on(csi_node);
        let mut used: FxHashSet<AttachableVolume> =
            of_pods.filter(|volume| counts(volume)).collect();
        let new: Vec<&AttachableVolume> = wanted
            .iter()
            .filter(|volume| counts(volume) && !used.contains(volume))
            .collect();
        for attachment in attachments.into_iter().flat_map(|all| all.values()) {
            if let Some(volume) = AttachableVolume::of_attachment(attachment, storage) {
                used.insert(volume);
            }
        }
        let total = |driver: &str| {
            used.iter()
                .chain(new.iter().copied())
                .filter(|volume| volume.driver == driver)
                .count()
        };
        let exceeds = |volume: &&AttachableVolume| {
            csi_node
                .limit(&volume.driver)
                .is_some_and(|limit| total(&volume.driver) > limit as usize)
        };
        if new.iter().any(exceeds) {
            Rejection::resolvable(LIMIT_EXCEEDED)
        } else {
            Ok(())
        }
    }

    fn apply_pod_delta(
        &self,
        state: &mut Self::PreFilterState,
        _: CycleContext<'_>,
        other: &Pod,
        _: Slot,
        delta: PodDelta,
    ) {
        if let Some(state) = state {
            state.added_in_trial += delta.sign() * count_attachable(other);
        }
    }

    fn reason(&self, bit: usize, context: CycleContext<'_>) -> Reason {
        if bit == CLAIM_MISSING
            && let Some(name) = missing_claim(context.pod, &self.storage.borrow())
        {
            let namespace = context.pod.spec.namespace();
            let cause = claim_not_found(&name);
            return format!("looking up PVC {namespace}/{name}: {cause}").into();
        }
        "node(s) exceed max volume count".into()
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        match event {
            ClusterEvent::ObjectPut { old, new } => match (old.map(|old| &old.body), &new.body) {
                (Some(Body::CsiNode(old)), Body::CsiNode(new)) => new
                    .spec
                    .drivers
                    .iter()
                    .any(|driver| driver.allocatable.count > old.limit(&driver.name)),
                (_, Body::CsiNode(_)) => true,
                _ => WatchedClaims::All.are_added(context.pod, event),
            },
            ClusterEvent::ObjectRemoved(object) => {
                let Body::Attachment(attachment) = &object.body else {
                    return false;
                };
                let may_use_driver = |volume: &Volume| {
                    let driver = volume
                        .migrated_disk()
                        .map(|(migration, _)| migration.driver);
                    volume.persistent_volume_claim.is_some()
                        || driver.is_some_and(|driver| driver == attachment.spec.attacher)
                };
                context.pod.spec.volumes().iter().any(may_use_driver)
            }
            _ => event
                .departed_pod()
                .is_some_and(|gone| count_attachable(gone) > 0),
        }
    }
}
