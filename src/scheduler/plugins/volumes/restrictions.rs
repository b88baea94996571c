//! VolumeRestrictions keeps pods from sharing a disk on one node, or a ReadWriteOncePod claim
//! anywhere, where that is not allowed.

use super::claims::{WatchedClaims, claim_not_found};
use super::storage::SharedStorage;
use crate::base::Fingerprint;
use crate::k8s::api::Volume;
use crate::scheduler::cluster::{NodeState, Pod, PodDelta, Slot, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin, PreFilter,
    Rejection,
};
use crate::scheduler::plugins::signatures;

// Each of these is an index into `REASONS`.
const DISK_CONFLICT: usize = 0;
const CLAIM_IN_USE: usize = 1;

pub(crate) struct VolumeRestrictions {
    storage: SharedStorage,
}

/// The volumes of the pod that other pods may not use at the same time.
#[derive(Clone)]
pub(crate) struct ExclusiveVolumes {
    /// The pod names an EBS, GCE, iSCSI or RBD disk directly.
    has_inline_disk: bool,
    /// The pod's ReadWriteOncePod claims.
    claims: Vec<String>,
    /// How many of `claims` are used by other pods, as corrected by the current trial.
    uses_by_others: i32,
}

fn claim_names(pod: &Pod) -> impl Iterator<Item = &String> {
    pod.spec
        .volumes()
        .iter()
        .filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.claim_name))
}

/// Whether two volumes name the same disk in a way that rules out sharing a node.
fn volumes_conflict(own: &Volume, other: &Volume) -> bool {
    fn both<'a, T>(own: &'a Option<Box<T>>, other: &'a Option<Box<T>>) -> Option<(&'a T, &'a T)> {
        own.as_deref().zip(other.as_deref())
    }
    both(&own.aws_elastic_block_store, &other.aws_elastic_block_store)
        .is_some_and(|(a, b)| a.volume_id == b.volume_id)
        || both(&own.gce_persistent_disk, &other.gce_persistent_disk)
            .is_some_and(|(a, b)| a.pd_name == b.pd_name && !(a.read_only && b.read_only))
        || both(&own.iscsi, &other.iscsi)
            .is_some_and(|(a, b)| a.iqn == b.iqn && !(a.read_only && b.read_only))
        || both(&own.rbd, &other.rbd).is_some_and(|(a, b)| {
            a.monitors
                .iter()
                .any(|monitor| b.monitors.contains(monitor))
                && a.pool.as_deref().unwrap_or("rbd") == b.pool.as_deref().unwrap_or("rbd")
                && a.image == b.image
                && !(a.read_only && b.read_only)
        })
}

fn has_disk_conflict(own: &Pod, other: &Pod) -> bool {
    let others = other.spec.volumes();
    own.spec
        .volumes()
        .iter()
        .any(|own| others.iter().any(|other| volumes_conflict(own, other)))
}

impl Plugin for VolumeRestrictions {
    const NAME: &'static str = "VolumeRestrictions";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreFilter, ExtensionPoint::Filter];
    const REASONS: &'static [&'static str] = &[
        "node(s) had no available disk",
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode \
         already in-use by another pod",
    ];

    type Args = NoArgs;
    type PreFilterState = ExclusiveVolumes;
    type PreScoreState = ();
    type Reservation = ();

    fn new(_: NoArgs, handle: &mut Handle<'_>) -> Self {
        Self {
            storage: handle.shared_state(Default::default),
        }
    }

    fn triggers(&self) -> Triggers {
        Triggers::VOLUMES
    }

    fn sign(&self, pod: &Pod) -> Option<Fingerprint> {
        Some(signatures::of_volumes(pod))
    }

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<ExclusiveVolumes> {
        let volumes = context.pod.spec.volumes();
        let storage = self.storage.borrow();
        if volumes.is_empty() {
            return PreFilter::Skip;
        }
        let mut claims = Vec::new();
        for name in claim_names(context.pod) {
            let Some(claim) = storage.claim(context.pod.spec.namespace(), name) else {
                return PreFilter::Reject(claim_not_found(name).into());
            };
            let modes = &claim.spec.access_modes;
            if modes.iter().any(|mode| mode == "ReadWriteOncePod") && !claims.contains(name) {
                claims.push(name.clone());
            }
        }
        let uses_by_others = claims
            .iter()
            .filter(|name| storage.is_claim_in_use(context.pod.spec.namespace(), name))
            .count() as i32;
        let has_inline_disk = volumes.iter().any(|volume| {
            volume.aws_elastic_block_store.is_some()
                || volume.gce_persistent_disk.is_some()
                || volume.iscsi.is_some()
                || volume.rbd.is_some()
        });
        if has_inline_disk || uses_by_others > 0 {
            PreFilter::Run(ExclusiveVolumes {
                has_inline_disk,
                claims,
                uses_by_others,
            })
        } else {
            PreFilter::Skip
        }
    }

    fn filter(
        &self,
        exclusive: &ExclusiveVolumes,
        context: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let conflicts = |other| has_disk_conflict(context.pod, other);
        if exclusive.has_inline_disk && node.pods.iter().any(conflicts) {
            Rejection::resolvable(DISK_CONFLICT)
        } else if exclusive.uses_by_others > 0 {
            Rejection::resolvable(CLAIM_IN_USE)
        } else {
            Ok(())
        }
    }

    // Upstream compares the claims' names here, and not their namespaces.
    fn apply_pod_delta(
        &self,
        exclusive: &mut ExclusiveVolumes,
        _: CycleContext<'_>,
        other: &Pod,
        _: Slot,
        delta: PodDelta,
    ) {
        let shared = claim_names(other)
            .filter(|name| exclusive.claims.contains(name))
            .count();
        exclusive.uses_by_others += delta.sign() * shared as i32;
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let was_in_the_way = |gone: &Pod| {
            gone.spec.namespace() == context.pod.spec.namespace()
                && (has_disk_conflict(context.pod, gone)
                    || claim_names(gone)
                        .any(|name| claim_names(context.pod).any(|own| own == name)))
        };
        event.reopens_node()
            || matches!(event, ClusterEvent::NodeAdded(_))
            || WatchedClaims::Named.are_added(context.pod, event)
            || event.departed_pod().is_some_and(was_in_the_way)
    }
}
