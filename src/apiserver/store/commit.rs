//! Commits a change to the store and applies its side effects: it notifies subscribers, updates
//! admission, mirrors and evicts Events, and starts to serve custom resources.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::collection_id::{CORE_EVENTS, CollectionId, PODS};
use super::events::{MAX_STORED, to_core_event};
use super::{ChangeKind, ObjectKey, PodChange, Revision, Store};
use crate::apiserver::resource::Resource;
use crate::k8s::ObjectChange;

impl Store {
    /// Gives the object the next version, stores or removes it, and tells the watches, the pod
    /// subscribers and whatever else in the store depends on its kind.
    pub(super) fn commit(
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
            "ResourceClaim" => {
                let change = match change_kind {
                    ChangeKind::Stored => ObjectChange::Put,
                    ChangeKind::Removed => ObjectChange::Removed,
                };
                self.claim_subscribers
                    .retain(|subscriber| subscriber.send((object.clone(), change)).is_ok());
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

    /// Records a newly stored event, so that it can be removed once it is the oldest.
    fn track_new_event(&mut self, id: CollectionId, event: &Value) {
        self.events.stored.push_back((id, ObjectKey::of(event)));
    }

    /// Repeats a change to an event of `events.k8s.io` on its copy in the core group.
    fn mirror_event(&mut self, id: CollectionId, event: Value, change_kind: ChangeKind) {
        if id == CORE_EVENTS {
            return;
        }
        if change_kind == ChangeKind::Removed
            && self.get(CORE_EVENTS, &ObjectKey::of(&event)).is_err()
        {
            return;
        }
        self.commit(CORE_EVENTS, to_core_event(event), change_kind);
    }

    fn remove_oldest_events(&mut self) {
        while self.events.stored.len() > MAX_STORED
            && let Some((id, key)) = self.events.stored.pop_front()
        {
            if let Ok(oldest) = self.get(id, &key) {
                self.commit(id, oldest.value(), ChangeKind::Removed);
            }
        }
    }
}
