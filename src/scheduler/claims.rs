//! The methods of [`Scheduler`] that concern resource claims. The scheduler and the claim
//! controller both write to a claim, so the scheduler's copy stands for that of the API server.

use std::sync::Arc;

use super::Scheduler;
use super::cluster::Pod;
use super::framework::ClusterEvent;
use super::queue::QueueState;
use crate::base::{Moment, PodId};
use crate::k8s::api::{ResourceClaim, Timestamp};
use crate::k8s::{Body, ClaimChange, ClaimKey, Object, claim_sources};

impl Scheduler {
    /// Notes a pod that is held back, so that it is looked at again when one of its claims changes.
    pub(super) fn await_claims(&mut self, pod: &Pod) {
        let pod_name = pod.name();
        for source in claim_sources(&pod.spec.template.pod) {
            let key = ClaimKey::new(pod.spec.namespace(), &source.claim_name(pod.id, &pod_name));
            let waiting = self.awaiting_claims.entry(key).or_default();
            if !waiting.contains(&pod.id) {
                waiting.push(pod.id);
            }
        }
    }

    /// Stores a claim, which is the body of `object`, and lets the pods that it may help be tried.
    pub(super) fn note_claim(&mut self, object: &Object, claim: &Arc<ResourceClaim>, now: Moment) {
        let key = claim.key();
        let old = self.claims.insert(key, claim.clone());
        // Only an unschedulable pod looks at what an event says.
        let old = old
            .filter(|_| self.queue.has_unschedulable())
            .map(Object::of_claim);
        let old = old.as_deref();
        self.handle_event(ClusterEvent::ObjectPut { old, new: object }, now);
        self.release_users_of(key, now);
    }

    /// Releases the pods that nothing but this claim has held back.
    fn release_users_of(&mut self, claim: ClaimKey, now: Moment) {
        for id in self.awaiting_claims.remove(&claim).into_iter().flatten() {
            let Some(pending) = self
                .queue
                .get(id)
                .filter(|it| it.state == QueueState::Gated)
            else {
                continue;
            };
            if self.is_held(&pending.pod) {
                self.await_claims(&pending.pod.clone());
            } else {
                self.queue.release(id, now);
                self.released.push(id);
            }
        }
    }

    /// Yields the pods that have ceased to wait for a claim or for their group since the last call.
    pub fn drain_released(&mut self) -> impl Iterator<Item = PodId> {
        self.released.drain(..)
    }

    /// Stores what the plugins have written.
    pub(super) fn store_writes(&mut self, now: Moment) {
        for object in self.client.take_writes() {
            self.put_object(&object, now);
            self.written.push(object);
        }
    }

    /// Whether there is anything for [`Self::drain_released`] or [`Self::take_written_claims`].
    #[inline]
    pub fn has_news_of_claims(&self) -> bool {
        !self.written.is_empty() || !self.released.is_empty()
    }

    /// Takes the claims that plugins have written since the last call, in their new forms.
    pub fn take_written_claims(&mut self) -> Vec<Arc<Object>> {
        std::mem::take(&mut self.written)
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Arc<ResourceClaim>> {
        self.claims.get(&ClaimKey::new(namespace, name))
    }

    /// Returns the stored form of an object, if it is a claim that exists.
    fn stored_claim(&self, object: &Object) -> Option<Arc<ResourceClaim>> {
        match &object.body {
            Body::ResourceClaim(claim) => self.claims.get(&claim.key()).cloned(),
            _ => None,
        }
    }

    /// Applies an object as a user would. The spec of a claim cannot change, and applying one that
    /// exists leaves its status alone.
    pub fn apply_object(&mut self, object: &Arc<Object>, now: Moment) {
        if self.stored_claim(object).is_none() {
            self.put_object(object, now);
        }
    }

    /// Deletes an object as a user would. A claim stays for as long as pods use it.
    pub fn delete_object(&mut self, object: &Arc<Object>, now: Moment) {
        match self.stored_claim(object) {
            Some(claim) if claim.is_held() => {
                let mut claim = Arc::unwrap_or_clone(claim);
                claim.metadata.deletion_timestamp = Some(Timestamp(0));
                self.put_object(&Object::of_claim(claim), now);
            }
            Some(claim) => {
                let mut claim = Arc::unwrap_or_clone(claim);
                claim.status = Default::default();
                self.replace_and_remove(claim, now);
            }
            None => self.remove_object(object, now),
        }
    }

    /// Does what the claim controller does when a pod begins or ceases to use a claim.
    pub fn change_claim(&mut self, change: &ClaimChange, now: Moment) {
        let Some(stored) = self.claim(&change.namespace, &change.claim).cloned() else {
            return;
        };
        let claim = change.applied_to(&stored);
        let is_finalized = claim.metadata.deletion_timestamp.is_some() && !claim.has_finalizer();
        if is_finalized || change.deletes(&claim) {
            self.replace_and_remove(claim, now);
        } else if claim != *stored {
            self.put_object(&Object::of_claim(claim), now);
        }
    }

    /// Removes a claim after a last write, since only a write wakes the pods that wait for devices.
    fn replace_and_remove(&mut self, claim: ResourceClaim, now: Moment) {
        let object = Object::of_claim(claim);
        self.put_object(&object, now);
        self.remove_object(&object, now);
    }
}
