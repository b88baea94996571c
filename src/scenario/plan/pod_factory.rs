//! Makes the pods of one revision of a pod group during a run.
//!
//! A kind here is one entry of the step's `mix`, and not an API kind.

use std::sync::Arc;

use super::shares::Shares;
use super::source::{Draw, Maker, NewPod};
use super::stateful_pod::stateful_pod;
use super::workload_manifest::WorkloadManifest;
use crate::base::{OwnerId, Result};
use crate::distribution::Sampler;
use crate::k8s::{PodInstance, PodTemplate};

/// A request that follows a distribution, and so is drawn for each pod.
pub(super) struct DrawnRequest {
    pub resource: Arc<str>,
    pub sampler: Sampler,
}

pub(super) struct PodFactory {
    /// The templates of all kinds of the first Deployment, then those of the second, and so on.
    pub templates: Vec<Arc<PodTemplate>>,
    pub deployments: u32,
    /// The owner of each Deployment's pods. This is empty if the pods have none.
    pub owners: Arc<[OwnerId]>,
    /// The drawn requests of each kind.
    pub drawn_requests: Vec<Vec<DrawnRequest>>,
    pub shares: Shares,
    pub lifetime: Option<Sampler>,
    /// The pods' StatefulSet, if they have one, with the name that their own names begin with.
    pub stateful_set: Option<(WorkloadManifest, String)>,
}

impl PodFactory {
    /// Returns a maker that deals its pods out to the Deployments in turn.
    pub fn maker(self: &Arc<Self>) -> Maker<NewPod> {
        let factory = self.clone();
        Arc::new(move |draw| factory.make(draw.ordinal % factory.deployments, draw))
    }

    pub fn maker_for_deployment(self: &Arc<Self>, deployment: u32) -> Maker<NewPod> {
        let factory = self.clone();
        Arc::new(move |draw| factory.make(deployment, draw))
    }

    #[inline]
    fn make(&self, deployment: u32, Draw { seed, ordinal, .. }: Draw) -> Result<NewPod> {
        // The pods of a Deployment are alike, so in a group of several Deployments the kind and the
        // requests are drawn for the Deployment and not for the pod.
        let draw_ordinal = if self.deployments > 1 {
            deployment
        } else {
            ordinal
        };
        let kind = self.shares.kind_of(draw_ordinal, seed);
        let kind_count = self.drawn_requests.len();
        let template = self.templates[deployment as usize * kind_count + kind].clone();

        let mut requests = None;
        if !self.drawn_requests[kind].is_empty() {
            let amounts = self.drawn_requests[kind].iter().map(|request| {
                let seed = seed.named(&request.resource).numbered(draw_ordinal.into());
                (request.resource.clone(), request.sampler.quantity(seed))
            });
            requests = Some(Arc::new(amounts.collect()));
        }
        let lifetime = self
            .lifetime
            .as_ref()
            .map(|sampler| sampler.duration(seed.named("lifetime").numbered(ordinal.into())));
        let pod = NewPod {
            labels: None,
            instance: PodInstance {
                template,
                ordinal,
                requests,
                gang: None,
            },
            owner: self.owners.get(deployment as usize).copied(),
            lifetime,
            volume_objects: Vec::new(),
        };
        let Some((set, name)) = &self.stateful_set else {
            return Ok(pod);
        };
        let index = u64::from(set.spec.ordinals.start) + u64::from(ordinal);
        stateful_pod(pod, set, name, &index.to_string())
    }
}
