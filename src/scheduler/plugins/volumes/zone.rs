//! VolumeZone keeps a pod in the zones and regions that its bound volumes are labelled with.

use std::rc::Rc;

use super::claims::{WatchedClaims, claim_not_found, count_attachable};
use super::storage::{SharedStorage, Storage};
use crate::base::Fingerprint;
use crate::k8s::api::BindingMode;
use crate::k8s::names::{BETA_REGION, BETA_ZONE, REGION, ZONE};
use crate::k8s::{Body, Labels};
use crate::scheduler::cluster::{NodeState, Pod, Triggers};
use crate::scheduler::framework::{
    ClusterEvent, CycleContext, ExtensionPoint, FilterResult, Handle, NoArgs, Plugin, PreFilter,
    Rejection,
};
use crate::scheduler::plugins::signatures;

/// The index of the only entry of `REASONS`.
const ZONE_CONFLICT: usize = 0;

pub(crate) struct VolumeZone {
    storage: SharedStorage,
}

/// Each topology label of a volume, with the label that a node may carry in its place.
const KEYS: [(&str, &str); 4] = [
    (BETA_ZONE, ZONE),
    (BETA_REGION, REGION),
    (ZONE, ZONE),
    (REGION, REGION),
];

/// What one topology label of a volume requires of a node.
pub(crate) struct Location {
    key: &'static str,
    /// The label that is read from a node that lacks `key`.
    fallback_key: &'static str,
    allowed: Vec<String>,
}

/// Reads a volume's topology labels. As upstream, it ignores a label that lists an empty value.
fn locations(labels: &Labels) -> impl Iterator<Item = Location> {
    KEYS.into_iter().filter_map(|(key, fallback_key)| {
        let allowed: Vec<String> = labels
            .get(key)?
            .split("__")
            .map(|value| value.trim().to_owned())
            .collect();
        allowed
            .iter()
            .all(|value| !value.is_empty())
            .then_some(Location {
                key,
                fallback_key,
                allowed,
            })
    })
}

/// Returns what the pod's volumes require of a node. The error is the reason to reject the pod.
fn pod_locations(pod: &Pod, storage: &Storage) -> Result<Vec<Location>, String> {
    let mut all = Vec::new();
    for volume in pod.spec.volumes() {
        let Some(source) = &volume.persistent_volume_claim else {
            continue;
        };
        let name = &source.claim_name;
        if name.is_empty() {
            return Err("PersistentVolumeClaim had no name".to_owned());
        }
        let claim = storage
            .claim(pod.spec.namespace(), name)
            .ok_or_else(|| claim_not_found(name))?;
        if storage.waits_for_consumer(claim) {
            continue;
        }
        match (claim.spec.volume_name.as_str(), claim.class()) {
            ("", "") => {
                return Err("PersistentVolumeClaim had no pv name and storageClass name".to_owned());
            }
            ("", class) if storage.classes.contains_key(class) => {
                return Err("PersistentVolume had no name".to_owned());
            }
            ("", class) => {
                return Err(format!("storageclass.storage.k8s.io \"{class}\" not found"));
            }
            (name, _) => {
                let volume = storage
                    .volumes
                    .get(name)
                    .ok_or_else(|| format!("persistentvolume \"{name}\" not found"))?;
                all.extend(locations(&volume.metadata.labels));
            }
        }
    }
    Ok(all)
}

impl Plugin for VolumeZone {
    const NAME: &'static str = "VolumeZone";
    const POINTS: &'static [ExtensionPoint] = &[ExtensionPoint::PreFilter, ExtensionPoint::Filter];
    const WORKS_WITHOUT_PRE_FILTER: bool = true;
    const REASONS: &'static [&'static str] = &["node(s) had no available volume zone"];

    type Args = NoArgs;
    type PreFilterState = Rc<[Location]>;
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

    fn pre_filter(&self, context: CycleContext<'_>) -> PreFilter<Self::PreFilterState> {
        if count_attachable(context.pod) == 0 {
            return PreFilter::Skip;
        }
        match pod_locations(context.pod, &self.storage.borrow()) {
            Err(reason) => PreFilter::Reject(reason.into()),
            Ok(locations) if locations.is_empty() => PreFilter::Skip,
            Ok(locations) => PreFilter::Run(locations.into()),
        }
    }

    fn filter(
        &self,
        locations: &Self::PreFilterState,
        _: CycleContext<'_>,
        node: &NodeState,
    ) -> FilterResult {
        let labels = &node.info.labels;
        let is_within = |location: &Location| {
            labels
                .get(location.key)
                .or_else(|| labels.get(location.fallback_key))
                .is_some_and(|value| location.allowed.contains(value))
        };
        // A node without any topology label passes, as in a cluster with a single zone.
        let has_no_location = || KEYS.iter().all(|(key, _)| !labels.contains_key(*key));
        if locations.iter().all(is_within) || has_no_location() {
            Ok(())
        } else {
            Rejection::unresolvable(ZONE_CONFLICT)
        }
    }

    fn requeues(&self, context: CycleContext<'_>, event: ClusterEvent<'_>) -> bool {
        let ClusterEvent::ObjectPut { old, new } = event else {
            return event.reopens_node() || event.adds_or_relabels_node();
        };
        match &new.body {
            Body::StorageClass(class) => {
                old.is_none() && class.volume_binding_mode == BindingMode::WaitForFirstConsumer
            }
            Body::Volume(_) => old.is_none_or(|old| {
                KEYS.iter()
                    .any(|(key, _)| old.metadata.labels.get(*key) != new.metadata.labels.get(*key))
            }),
            _ => WatchedClaims::Named.are_added_or_updated(context.pod, event),
        }
    }
}
