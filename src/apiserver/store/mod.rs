//! Holds the API server's objects, in a collection for each resource, and applies its rules for
//! changing them. `create`, `update` and `delete` have the rules of those verbs, and every change
//! ends in [`Store::commit`].

mod admission;
mod collection;
mod collection_id;
mod commit;
mod create;
mod defaults;
mod delete;
mod event_intake;
mod events;
mod filter;
mod identities;
mod new_cluster;
mod pod_state;
mod pods;
mod preconditions;
mod revision;
mod types;
mod update;
mod volumes;

use std::sync::Arc;

use hyper::StatusCode;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::admission::Admitter;
pub(super) use self::collection::{Change, ChangeKind, Collection, WatchId};
pub(super) use self::collection_id::CollectionId;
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
use crate::k8s::ObjectChange;
use crate::k8s::kinds::Scope;

pub(super) struct Store {
    collections: Vec<Collection>,
    /// The version of the latest change to any collection.
    version: ResourceVersion,
    admitter: Admitter,
    identities: Identities,
    events: Events,
    pod_subscribers: Vec<UnboundedSender<PodChange>>,
    claim_subscribers: Vec<UnboundedSender<(Value, ObjectChange)>>,
    /// Whether watchers are spared the termination of a pod that is removed in the same request. A
    /// scheduler then cannot begin a cycle between the two.
    pub deletes_in_one_change: bool,
}

impl Store {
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

    pub fn subscribe_to_claims(&mut self) -> UnboundedReceiver<(Value, ObjectChange)> {
        let (sender, receiver) = unbounded_channel();
        self.claim_subscribers.push(sender);
        receiver
    }

    /// Whether a client with `agent` in its User-Agent watches the resource `plural`, and all those
    /// watches have been sent the changes up to `version`.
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

    /// Returns a warning for each resource that was written in one API version and read in another.
    /// The store does not convert between versions, so the reader missed those objects.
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
}
