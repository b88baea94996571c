//! Makes the store of a new cluster, with a collection for each built-in resource and the objects
//! that kube-apiserver creates by itself.

use serde_json::json;

use super::admission::Admitter;
use super::collection_id::{FIXED_ID_KINDS, NAMESPACES};
use super::events::Events;
use super::identities::Identities;
use super::{Collection, ResourceVersion, Store, Writer};
use crate::apiserver::refusal::ApiResult;
use crate::apiserver::resource::Resource;
use crate::k8s::kinds;

const INITIAL_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
const INITIAL_PRIORITY_CLASSES: [(&str, i32); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

impl Store {
    /// Returns a store with the objects of a new cluster. `salt` keeps its UIDs apart from those of
    /// other stores.
    pub fn new(salt: u64) -> ApiResult<Self> {
        let other_kinds = kinds::all().filter(|kind| !FIXED_ID_KINDS.contains(kind));
        let resources = FIXED_ID_KINDS
            .into_iter()
            .chain(other_kinds)
            .flat_map(Resource::built_in);
        let mut store = Self {
            collections: resources.map(Collection::new).collect(),
            version: ResourceVersion::default(),
            admitter: Admitter::default(),
            identities: Identities::new(salt),
            events: Events::default(),
            claim_subscribers: Vec::new(),
            pod_subscribers: Vec::new(),
            deletes_in_one_change: false,
        };
        for name in INITIAL_NAMESPACES {
            let namespace = json!({"metadata": {"name": name}});
            store.create(NAMESPACES, "", namespace, Writer::Local)?;
        }
        let classes = store.collection_at("scheduling.k8s.io/v1", "priorityclasses")?;
        for (name, value) in INITIAL_PRIORITY_CLASSES {
            let class = json!({"metadata": {"name": name}, "value": value});
            store.create(classes, "", class, Writer::Local)?;
        }
        Ok(store)
    }
}
