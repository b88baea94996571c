//! Ends a run as soon as a ResourceQuota would have refused one of its pods or claims. What a
//! cluster does after that is not modelled, so a run may have only quotas that never bite.

use super::interface::{Context, Controller};
use crate::base::{Error, Event, Moment, Result};
use crate::k8s::{PodInstance, Quantity};
use crate::scenario::plan::Quota;
use crate::scenario::script::action::Wake;
use crate::scenario::script::world::World;

pub(super) struct QuotaGuard {
    quota: Quota,
    /// How much is used of each of the quota's items, in thousandths.
    used: Vec<u128>,
    /// How many of the world's claims have been counted.
    claims_counted: usize,
    refusal: Option<Error>,
}

impl QuotaGuard {
    pub fn new(quota: &Quota) -> Self {
        Self {
            quota: quota.clone(),
            used: vec![0; quota.spec.hard.len()],
            claims_counted: 0,
            refusal: None,
        }
    }

    /// Adds what a new object uses, and returns why the quota would refuse it, if it would.
    fn add(&mut self, use_of: impl Fn(&str) -> Quantity) -> Option<String> {
        let mut reason = None;
        for ((item, hard), used) in self.quota.spec.hard.iter().zip(&mut self.used) {
            let amount = use_of(item).millis();
            *used += amount;
            if amount > 0 && *used > hard.millis() {
                reason = Some(format!("it takes `{item}` above {hard}"));
            }
        }
        reason
    }

    fn admit(&mut self, pod: &PodInstance) {
        let mut reason = self.add(|item| Quota::use_by_pod(item, pod));
        if let Some(item) = self
            .quota
            .spec
            .hard
            .keys()
            .find(|item| Quota::is_left_open(item, pod))
        {
            reason = Some(format!("one of its containers does not state `{item}`"));
        }
        if let Some(reason) = reason {
            let what = format!("the pod `{}`, as {reason}", pod.name());
            self.refusal
                .get_or_insert_with(|| self.quota.refusal(&what));
        }
    }
}

impl Controller for QuotaGuard {
    fn observe(&mut self, _now: Moment, event: &Event, world: &mut World) {
        let (Event::Created { pod, .. } | Event::Placed { pod, .. } | Event::Deleted { pod }) =
            *event
        else {
            return;
        };
        let instance = world.pods.get(pod).map(|known| &known.instance);
        let Some(pod) = instance.filter(|pod| self.quota.covers(pod)) else {
            return;
        };
        match event {
            Event::Created { .. } => self.admit(pod),
            // A pod that has its node has been admitted already.
            Event::Placed { .. } => {
                self.add(|item| Quota::use_by_pod(item, pod));
            }
            _ => {
                for (item, used) in self.quota.spec.hard.keys().zip(&mut self.used) {
                    *used = used.saturating_sub(Quota::use_by_pod(item, pod).millis());
                }
            }
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Result<Wake> {
        while let Some((key, claim)) = context.world.claims.get_index(self.claims_counted) {
            self.claims_counted += 1;
            if key.namespace == self.quota.key.namespace
                && let Some(reason) = self.add(|item| Quota::use_by_object(item, claim))
            {
                return Err(self
                    .quota
                    .refusal(&format!("the claim `{}`, as {reason}", key.name)));
            }
        }
        match self.refusal.take() {
            Some(refusal) => Err(refusal),
            None => Ok(Wake::At(Moment::NEVER)),
        }
    }
}
