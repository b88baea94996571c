//! Holds the endpoint's objects, in a collection for each resource, and applies the API server's
//! rules for changing them. `create`, `update` and `delete` have the rules of those verbs, and
//! every change ends in [`Store::commit`].

mod admission;
mod collection;
mod create;
mod defaults;
mod delete;
mod events;
mod filter;
mod identities;
mod pod_state;
mod pods;
mod revision;
mod types;
mod update;
mod volumes;

use std::sync::Arc;
use std::time::Instant;

use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::admission::Admitter;
pub(super) use self::collection::{Change, ChangeKind, Collection, WatchId};
pub(super) use self::create::Writer;
pub(super) use self::delete::{DeleteOptions, DeleteOutcome};
use self::events::Events;
pub(super) use self::filter::Filter;
use self::identities::Identities;
pub(crate) use self::pod_state::{PodChange, PodState};
pub(super) use self::revision::{ObjectKey, ResourceVersion, Revision};
pub(super) use self::update::ObjectPart;
use super::refusal::{ApiResult, Refusal};
use super::resource::Resource;
use crate::k8s::kinds::{self, Kind, Scope};

/// The index of a collection in the store. Collections are never removed, so it stays valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CollectionId(usize);

/// These kinds are stored first, so that their collections have the fixed ids below.
const LEADING_KINDS: [&Kind; 4] = [&kinds::POD, &kinds::NODE, &kinds::NAMESPACE, &kinds::EVENT];
const PODS: CollectionId = CollectionId(0);
const NODES: CollectionId = CollectionId(1);
const NAMESPACES: CollectionId = CollectionId(2);
const CORE_EVENTS: CollectionId = CollectionId(3);

const INITIAL_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
const INITIAL_PRIORITY_CLASSES: [(&str, i32); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

pub(super) struct Store {
    collections: Vec<Collection>,
    /// The version of the latest change to any collection.
    version: ResourceVersion,
    admitter: Admitter,
    identities: Identities,
    events: Events,
    pod_subscribers: Vec<UnboundedSender<PodChange>>,
}

impl Store {
    /// Returns a store with the objects of a new cluster. `salt` keeps its UIDs apart from those of
    /// other stores.
    pub fn new(salt: u64) -> ApiResult<Self> {
        let other_kinds = kinds::all().filter(|kind| !LEADING_KINDS.contains(kind));
        let resources = LEADING_KINDS
            .into_iter()
            .chain(other_kinds)
            .flat_map(Resource::built_in);
        let mut store = Self {
            collections: resources.map(Collection::new).collect(),
            version: ResourceVersion::default(),
            admitter: Admitter::default(),
            identities: Identities::new(salt),
            events: Events::default(),
            pod_subscribers: Vec::new(),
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

    pub fn version(&self) -> ResourceVersion {
        self.version
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> + Clone {
        self.collections
            .iter()
            .map(|collection| &*collection.resource)
    }

    pub fn resource(&self, id: CollectionId) -> &Arc<Resource> {
        &self.collections[id.0].resource
    }

    pub fn collection(&mut self, id: CollectionId) -> &mut Collection {
        &mut self.collections[id.0]
    }

    fn find(&self, is_wanted: impl Fn(&Resource) -> bool) -> Option<CollectionId> {
        self.resources().position(is_wanted).map(CollectionId)
    }

    /// Finds a collection by the names in its URL.
    pub fn collection_at(&self, api_version: &str, plural: &str) -> ApiResult<CollectionId> {
        self.find(|known| known.plural == plural && known.api_version == api_version)
            .ok_or_else(Refusal::no_such_path)
    }

    /// Finds a collection by a manifest's `apiVersion`, which may be empty, and `kind`. An unknown
    /// kind gets a new collection.
    pub fn collection_of_kind(
        &mut self,
        api_version: &str,
        kind: &str,
        scope_if_unknown: Scope,
    ) -> ApiResult<CollectionId> {
        let known = self.find(|known| {
            known.kind == kind && (known.api_version == api_version || api_version.is_empty())
        });
        match known {
            Some(id) => Ok(id),
            None => self.add_resource(Resource::guessed(api_version, kind, scope_if_unknown)),
        }
    }

    /// Starts to serve a custom resource, or replaces the description of one that is served.
    pub fn add_resource(&mut self, new: Resource) -> ApiResult<CollectionId> {
        if new.api_version.is_empty() || new.kind.is_empty() {
            return Err(Refusal::bad_request(
                "this is not a Kubernetes object; give it `apiVersion` and `kind`",
            ));
        }
        // A built-in kind under a wrong version of a built-in group is a mistake, not a new kind.
        let built_in = || self.resources().filter(|known| known.is_built_in);
        let is_in_built_in_group = built_in().any(|known| known.group() == new.group());
        if is_in_built_in_group && let Some(known) = built_in().find(|known| known.kind == new.kind)
        {
            let message = format!(
                "{} has no kind {}; use {}",
                new.api_version, new.kind, known.api_version
            );
            return Err(Refusal::new(StatusCode::NOT_FOUND, "NotFound", message).unserved());
        }
        match self.collection_at(&new.api_version, &new.plural) {
            Ok(id) if self.resource(id).is_built_in => {
                Err(Refusal::bad_request(format!("{new} is built in")))
            }
            Ok(id) => {
                self.collection(id).resource = Arc::new(new);
                Ok(id)
            }
            Err(_) => {
                self.collections.push(Collection::new(new));
                Ok(CollectionId(self.collections.len() - 1))
            }
        }
    }

    pub fn get(&self, id: CollectionId, key: &ObjectKey) -> ApiResult<&Arc<Revision>> {
        self.collections[id.0]
            .get(key)
            .ok_or_else(|| Refusal::not_found(self.resource(id), &key.name))
    }

    pub fn subscribe_to_pods(&mut self) -> UnboundedReceiver<PodChange> {
        let (sender, receiver) = unbounded_channel();
        self.pod_subscribers.push(sender);
        receiver
    }

    /// Whether `agent` watches `plural`, and all those watches have been sent the changes up to
    /// `version`.
    pub fn has_sent(&self, plural: &str, agent: &str, version: ResourceVersion) -> bool {
        let collections = self
            .collections
            .iter()
            .filter(|collection| collection.resource.plural == plural);
        let mut watches = collections
            .flat_map(|collection| collection.watches_sent(agent, version))
            .peekable();
        watches.peek().is_some() && watches.all(|is_sent| is_sent)
    }

    /// Warns of each resource that was written in one API version and read in another. The store
    /// does not convert between versions, so the reader missed those objects.
    pub fn unconverted_versions(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for read in self
            .collections
            .iter()
            .filter(|collection| collection.was_read)
        {
            for written in self
                .collections
                .iter()
                .filter(|collection| collection.was_written())
            {
                let resource = &read.resource;
                let is_same_resource = resource.group() == written.resource.group()
                    && resource.plural == written.resource.plural;
                let read_as = resource.version();
                let written_as = written.resource.version();
                if is_same_resource && read_as != written_as {
                    warnings.push(format!(
                        "list {resource} as {read_as}: those created as {written_as} are not \
                         converted; create them as {read_as}"
                    ));
                }
            }
        }
        warnings
    }

    /// Gives the object the next version, stores or removes it, and tells the watches, the pod
    /// subscribers and whatever else in the store depends on its kind.
    fn commit(
        &mut self,
        id: CollectionId,
        mut object: Value,
        change_kind: ChangeKind,
    ) -> Arc<Revision> {
        self.version = self.version.next();
        let revision = Arc::new(if id == PODS {
            Revision::of_pod(&mut object, self.version)
        } else {
            Revision::new(&mut object, self.version)
        });
        let is_new = self.collection(id).record(revision.clone(), change_kind);
        if let Some(pod) = &revision.pod {
            let change = PodChange {
                at: Instant::now(),
                is_gone: change_kind == ChangeKind::Removed,
                pod: pod.clone(),
            };
            self.pod_subscribers
                .retain(|subscriber| subscriber.send(change.clone()).is_ok());
            return revision;
        }
        match self.resource(id).built_in_kind() {
            "PriorityClass" | "RuntimeClass" | "LimitRange" | "StorageClass" => {
                self.admitter.observe(object, change_kind)
            }
            "Event" => {
                if is_new && change_kind == ChangeKind::Stored {
                    self.track_new_event(id, &object);
                }
                self.mirror_event(id, object, change_kind);
                self.remove_oldest_events();
            }
            "CustomResourceDefinition" if change_kind == ChangeKind::Stored => {
                // A definition that collides with a built-in kind is stored but never served, as
                // upstream.
                for resource in Resource::defined_by(&object) {
                    _ = self.add_resource(resource);
                }
            }
            _ => {}
        }
        revision
    }
}
