//! Counts binds of equal pods that follow one another, so that the levels of their resources need
//! updating only once for all of them. Most binds of most runs are in such a streak.

use crate::base::Moment;
use crate::k8s::PodInstance;

pub(super) struct Streak {
    /// The pod that the others equal. It has been counted by itself, and is not among `pods`.
    pub model: PodInstance,
    pub occupies_node: bool,
    pub pods: f64,
    /// How many of the pods came before the moment of the last one.
    pub earlier_pods: f64,
    pub last_bind: Moment,
    /// The sum of the times from each pod's bind to the last, in nanoseconds.
    pub pod_nanos: f64,
}

impl Streak {
    pub fn after(model: &PodInstance, occupies_node: bool, now: Moment) -> Self {
        Self {
            model: model.clone(),
            occupies_node,
            pods: 0.0,
            earlier_pods: 0.0,
            last_bind: now,
            pod_nanos: 0.0,
        }
    }

    #[inline]
    pub fn takes(&self, pod: &PodInstance) -> bool {
        pod.requests.is_none() && pod.template.id == self.model.template.id
    }

    #[inline]
    pub fn add_pod(&mut self, now: Moment) {
        if now > self.last_bind {
            self.pod_nanos += self.pods * (now - self.last_bind).nanos() as f64;
            self.earlier_pods = self.pods;
            self.last_bind = now;
        }
        self.pods += 1.0;
    }
}
