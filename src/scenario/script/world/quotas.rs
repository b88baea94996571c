//! Counts what pods and claims use of each ResourceQuota, to end a run as soon as a quota would have
//! refused one of them. What a cluster does after that is not modelled.

use std::sync::Arc;

use crate::base::Error;
use crate::k8s::{Object, PodInstance, Quantity};
use crate::scenario::plan::Quota;

#[derive(Default)]
pub(crate) struct QuotaStore {
    quotas: Vec<QuotaUse>,
    /// The error for the first object that a quota would have refused.
    pub refusal: Option<Error>,
}

struct QuotaUse {
    quota: Quota,
    /// How much is used of each of the quota's items, in thousandths.
    used: Vec<u128>,
}

impl QuotaStore {
    pub(super) fn apply<'a>(
        &mut self,
        quota: &Quota,
        pods: impl Iterator<Item = &'a PodInstance>,
        claims: impl Iterator<Item = &'a Arc<Object>>,
    ) {
        let mut new = QuotaUse {
            quota: quota.clone(),
            used: vec![0; quota.spec.hard.len()],
        };
        for pod in pods {
            new.add_pod(pod);
        }
        for claim in claims {
            new.add_claim(claim);
        }
        self.quotas.retain(|earlier| earlier.quota.key != quota.key);
        self.quotas.push(new);
    }

    #[inline]
    pub(super) fn add_pod(&mut self, pod: &PodInstance) {
        if !self.quotas.is_empty() {
            self.add_pod_to_each(pod);
        }
    }

    #[cold]
    fn add_pod_to_each(&mut self, pod: &PodInstance) {
        for each in &mut self.quotas {
            // A pod that is created on its node has been admitted already, as a snapshot's has.
            if let Some(reason) = each.add_pod(pod)
                && pod.node_name().is_empty()
            {
                let what = format!("the pod `{}`, as {reason}", pod.name());
                self.refusal
                    .get_or_insert_with(|| each.quota.refusal(&what));
            }
        }
    }

    #[inline]
    pub(super) fn remove_pod(&mut self, pod: &PodInstance) {
        for each in self.quotas.iter_mut().filter(|each| each.quota.covers(pod)) {
            for (item, used) in each.quota.spec.hard.keys().zip(&mut each.used) {
                *used = used.saturating_sub(Quota::use_by_pod(item, pod).millis());
            }
        }
    }

    pub(super) fn add_claim(&mut self, claim: &Object) {
        for each in &mut self.quotas {
            if let Some(reason) = each.add_claim(claim) {
                let what = format!("the claim `{}`, as {reason}", claim.key.name);
                self.refusal
                    .get_or_insert_with(|| each.quota.refusal(&what));
            }
        }
    }
}

/// Each method adds what an object uses, and returns why the quota would refuse it, if it would.
impl QuotaUse {
    fn add_pod(&mut self, pod: &PodInstance) -> Option<String> {
        if !self.quota.covers(pod) {
            return None;
        }
        let excess = self.add(|item| Quota::use_by_pod(item, pod));
        let mut items = self.quota.spec.hard.keys();
        match items.find(|item| Quota::is_left_open(item, pod)) {
            Some(item) => Some(format!("one of its containers does not state `{item}`")),
            None => excess,
        }
    }

    fn add_claim(&mut self, claim: &Object) -> Option<String> {
        if claim.key.namespace != self.quota.key.namespace {
            return None;
        }
        self.add(|item| Quota::use_by_object(item, claim))
    }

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
}
