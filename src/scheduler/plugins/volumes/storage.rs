//! Volumes, claims and the CSI objects around them, and the use that pods on nodes make of them.
//!
//! VolumeBinding also writes here: a claim that it has reserved a volume for is bound from then on,
//! as in upstream's assume cache.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::claims::count_attachable;
use super::volume_index::VolumeIndex;
use crate::base::NodeId;
use crate::k8s::api::{self, BindingMode, Claim, PersistentVolume};
use crate::k8s::{Body, Object, ObjectChange, ObjectKey};
use crate::scheduler::cluster::{
    ClusterObserver, NodeState, Pod, PodDelta, ResourceTable, Triggers,
};

type ByNamespace<T> = FxHashMap<String, FxHashMap<String, T>>;

/// The one [`Storage`] of a scheduler.
pub(super) type SharedStorage = Rc<RefCell<Storage>>;

#[derive(Default)]
pub(super) struct Storage {
    claims: ByNamespace<Arc<Claim>>,
    /// How many pods on nodes name each claim.
    claim_users: ByNamespace<i32>,
    /// How many volumes of each node's pods may need attaching, indexed by node id. A shared volume
    /// counts once for each pod.
    attachable_by_node: Vec<i32>,
    /// The sum of `attachable_by_node`.
    pub attachable_in_total: i32,
    pub volumes: VolumeIndex,
    pub classes: FxHashMap<String, api::StorageClass>,
    pub csi_nodes: FxHashMap<String, api::CsiNode>,
    pub drivers: FxHashMap<String, api::CsiDriver>,
    pub capacities: FxHashMap<ObjectKey, api::StorageCapacity>,
    /// The VolumeAttachments, by node name and then by their own name.
    pub attachments: FxHashMap<String, FxHashMap<String, api::AttachmentSpec>>,
}

/// Stores `value` under `key`, or removes the key. It is a macro because the maps differ in type.
macro_rules! store {
    ($map:expr, $key:expr, $value:expr, $change:expr) => {{
        match $change {
            ObjectChange::Put => _ = $map.insert($key.clone(), $value.clone()),
            ObjectChange::Removed => _ = $map.remove(&$key),
        }
    }};
}

impl ClusterObserver for RefCell<Storage> {
    fn pod_triggers(&self) -> Triggers {
        Triggers::VOLUMES
    }

    fn pod_changed(&self, pod: &Pod, node: &NodeState, delta: PodDelta, _: &ResourceTable) {
        let mut storage = self.borrow_mut();
        storage.update_claim_users(pod, delta);
        storage.add_attachable(node.id, delta.sign() * count_attachable(pod));
    }

    fn object_changed(&self, object: &Object, change: ObjectChange) {
        self.borrow_mut().observe(object, change);
    }
}

impl Storage {
    fn observe(&mut self, object: &Object, change: ObjectChange) {
        let key = &object.key;
        match &object.body {
            Body::Claim(claim) => {
                let claims = self.claims.entry(key.namespace.clone()).or_default();
                store!(claims, key.name, claim, change);
            }
            Body::Volume(volume) => store!(self.volumes, key.name, volume, change),
            Body::StorageClass(class) => store!(self.classes, key.name, class, change),
            Body::CsiNode(node) => store!(self.csi_nodes, key.name, node, change),
            Body::CsiDriver(driver) => store!(self.drivers, key.name, driver, change),
            Body::StorageCapacity(capacity) => store!(self.capacities, *key, capacity, change),
            Body::Attachment(api::VolumeAttachment { spec, .. }) => {
                let attachments = self.attachments.entry(spec.node_name.clone()).or_default();
                store!(attachments, key.name, spec, change);
            }
            _ => {}
        }
    }

    fn add_attachable(&mut self, node: NodeId, volumes: i32) {
        if self.attachable_by_node.len() <= node.index() {
            self.attachable_by_node.resize(node.index() + 1, 0);
        }
        self.attachable_by_node[node.index()] += volumes;
        self.attachable_in_total += volumes;
    }

    /// Returns how many volumes of the node's pods may need attaching.
    pub fn attachable_on(&self, node: NodeId) -> i32 {
        self.attachable_by_node
            .get(node.index())
            .copied()
            .unwrap_or(0)
    }

    fn update_claim_users(&mut self, pod: &Pod, delta: PodDelta) {
        for volume in pod.spec.volumes() {
            let Some(source) = &volume.persistent_volume_claim else {
                continue;
            };
            let users = self
                .claim_users
                .entry(pod.spec.namespace().to_owned())
                .or_default();
            let count = users.entry(source.claim_name.clone()).or_default();
            *count += delta.sign();
            if *count == 0 {
                users.remove(&source.claim_name);
            }
        }
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Arc<Claim>> {
        self.claims.get(namespace)?.get(name)
    }

    pub fn put_claim(&mut self, claim: Arc<Claim>) {
        let namespace = claim.metadata.namespace().to_owned();
        let claims = self.claims.entry(namespace).or_default();
        claims.insert(claim.metadata.name.clone(), claim);
    }

    pub fn put_volume(&mut self, volume: Arc<PersistentVolume>) {
        self.volumes.insert(volume.metadata.name.clone(), volume);
    }

    pub fn is_claim_in_use(&self, namespace: &str, name: &str) -> bool {
        self.claim_users
            .get(namespace)
            .is_some_and(|users| users.contains_key(name))
    }

    /// Whether the claim is left unbound until a pod is scheduled with it.
    pub fn waits_for_consumer(&self, claim: &Claim) -> bool {
        claim.spec.volume_name.is_empty()
            && self
                .classes
                .get(claim.class())
                .is_some_and(|class| class.volume_binding_mode == BindingMode::WaitForFirstConsumer)
    }
}
