//! Kubernetes' ResourceClaim controller. It makes the claims of a pod from their templates, and
//! takes a pod that is gone off its claims, which frees their devices.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::interface::{Context, Controller};
use crate::base::{Event, Moment, PodId, Result};
use crate::k8s::api::ResourceClaim;
use crate::k8s::{
    ClaimChange, ClaimKey, ClaimSource, ClaimUse, Object, ObjectChange, claim_sources,
    generated_claim,
};
use crate::scenario::script::action::{Action, Origin, Wake};
use crate::scenario::script::world::World;

/// Stands for a pod's namespace and name, by which claims refer to it.
type PodKey = ClaimKey;

#[derive(Default)]
pub(super) struct ClaimController {
    /// The new pods whose claims have yet to be made.
    new_pods: VecDeque<PodId>,
    /// The pods that name a template which does not exist.
    awaiting_template: Vec<PodId>,
    changes: VecDeque<ClaimChange>,
    /// The claims that a pod owns but may not name, as that for its extended resources.
    unnamed_claims: FxHashMap<PodKey, BTreeSet<String>>,
    /// The pods that went before they were bound. A real scheduler may yet allocate their claims.
    gone_unbound: FxHashSet<PodKey>,
}

impl ClaimController {
    /// Notes a new pod. No scheduler reserves the claims of one that is created on a node.
    fn note_new_pod(&mut self, pod: PodId, is_placed: bool, world: &World) {
        let Some(instance) = world.pods.get(pod).map(|known| &known.instance) else {
            return;
        };
        if !self.gone_unbound.is_empty() {
            self.gone_unbound
                .remove(&PodKey::new(instance.namespace(), &instance.name()));
        }
        let api = &instance.template.pod;
        if api.spec.resource_claims.is_empty() || api.status.is_finished() {
            return;
        }
        self.new_pods.push_back(pod);
        if !is_placed {
            return;
        }
        let name = instance.name();
        for source in claim_sources(api) {
            if let Some(claim) = world
                .devices
                .claim(instance.namespace(), &source.claim_name(pod, &name))
                && claim.status.allocation.is_some()
                && claim.owning_pod().is_none_or(|owner| owner == name)
                && !claim.is_reserved_for(&name)
            {
                self.changes
                    .push_back(change_of(claim, &name, ClaimUse::Begins));
            }
        }
    }

    fn note_departure(&mut self, pod: PodId, world: &World) {
        let Some(known) = world.pods.get(pod) else {
            return;
        };
        let namespace = known.instance.namespace();
        let name = known.instance.name();
        let key = PodKey::new(namespace, &name);
        if known.node.is_none() {
            self.gone_unbound.insert(key);
        }
        let mut claims = self.unnamed_claims.remove(&key).unwrap_or_default();
        for source in claim_sources(&known.instance.template.pod) {
            claims.insert(source.claim_name(pod, &name).into_owned());
        }
        for claim in claims {
            if let Some(claim) = world.devices.claim(namespace, &claim) {
                self.changes
                    .push_back(change_of(claim, &name, ClaimUse::Ends));
            }
        }
    }

    fn note_allocation(&mut self, claim: &ResourceClaim) {
        let namespace = claim.metadata.namespace();
        if claim.pod_entry().is_empty()
            && let Some(pod) = claim.owning_pod()
        {
            let claims = self
                .unnamed_claims
                .entry(PodKey::new(namespace, pod))
                .or_default();
            claims.insert(claim.metadata.name.clone());
        }
        if self.gone_unbound.is_empty() {
            return;
        }
        for user in &claim.status.reserved_for {
            if self
                .gone_unbound
                .contains(&PodKey::new(namespace, &user.name))
            {
                self.changes
                    .push_back(change_of(claim, &user.name, ClaimUse::Ends));
            }
        }
    }

    fn create_claims(&mut self, pod: PodId, context: &mut Context<'_>) {
        let World {
            pods,
            devices,
            changes,
            ..
        } = &mut *context.world;
        let Some(known) = pods.active(pod) else {
            return;
        };
        let name = known.instance.name();
        let mut claims = Vec::new();
        for source in claim_sources(&known.instance.template.pod) {
            if let ClaimSource::Template { entry, template } = source {
                let Some(template) = devices.template(known.instance.namespace(), template) else {
                    self.awaiting_template.push(pod);
                    return;
                };
                claims.push(Object::of_claim(generated_claim(
                    pod, &name, entry, template,
                )));
            }
        }
        for claim in &claims {
            devices.observe(claim, ObjectChange::Put, changes);
        }
        if !claims.is_empty() {
            context.outbox.send(Action::CreateClaims { pod, claims });
        }
    }
}

fn change_of(claim: &ResourceClaim, pod: &str, r#use: ClaimUse) -> ClaimChange {
    ClaimChange {
        namespace: claim.metadata.namespace().to_owned(),
        claim: claim.metadata.name.clone(),
        pod: pod.to_owned(),
        r#use,
    }
}

impl Controller for ClaimController {
    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        let devices = &mut context.world.devices;
        if let Some(refusal) = devices.refusal.take() {
            return Err(refusal);
        }
        for claim in devices.allocated_claims.drain(..) {
            self.note_allocation(&claim);
        }
        if std::mem::take(&mut devices.has_new_template) {
            self.new_pods.extend(self.awaiting_template.drain(..));
        }
        let has_work = !self.changes.is_empty() || !self.new_pods.is_empty();
        // All changes go at once, since a later controller may give a new pod an old one's name.
        for change in self.changes.drain(..) {
            let world = &mut *context.world;
            world.devices.anticipate(&change, &mut world.changes);
            context.outbox.send(Action::ChangeClaim(Box::new(change)));
        }
        while let Some(pod) = self.new_pods.pop_front() {
            self.create_claims(pod, context);
        }
        // The next step must not begin before the target has had these orders.
        context.world.is_disturbed |= has_work;
        Ok(Wake::At(Moment::NEVER))
    }

    fn observe(&mut self, _now: Moment, event: &Event, world: &mut World) {
        match *event {
            Event::Created { pod, .. } => self.note_new_pod(pod, false, world),
            Event::Placed { pod, .. } => self.note_new_pod(pod, true, world),
            Event::Deleted { pod } | Event::Withdrawn { pod } => {
                for claim in std::mem::take(&mut world.devices.allocated_claims) {
                    self.note_allocation(&claim);
                }
                self.note_departure(pod, world);
            }
            _ => {}
        }
    }

    fn background_origin(&self) -> Origin {
        Origin::Controller
    }
}
