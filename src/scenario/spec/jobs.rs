//! The settings of a `jobs` step.

use serde_json::Value;

use super::{
    AffinitySpec, ArrivalSpec, ClaimSpec, NodeAffinitySpec, PodKindSpec, PodsSpec, Requests,
    SpreadSpec, TaintSpec, Wait,
};
use crate::base::Span;
use crate::distribution::DistributionSpec;
use crate::input::{OneOrMany, Written};
use crate::k8s::api::PreemptionPolicy;
use crate::k8s::{Labels, Quantity};

grammar! {
    /// Batch jobs. A job runs only once all of its pods are bound, and losing one restarts it.
    struct JobsSpec {
        /// The settings that a builder was given for the jobs' pods, and that those cannot have.
        #[serde(skip)]
        other_settings: Vec<String>,
        /// The name of the group that the jobs' pods form. They are named NAME-0 and up.
        name: String,
        /// How many jobs to create.
        count: Option<u64>,
        /// How many pods one job has: a constant or a distribution.
        size: Option<DistributionSpec<Quantity>>,
        /// Ask the scheduler to place each job's pods all together or not at all. True by default.
        gang: Option<bool>,
        /// How long a job runs once all of its pods are bound: a constant or a distribution. By
        /// default it never ends.
        runtime: Option<DistributionSpec<Span>>,
        /// When the jobs are created. All at once by default.
        arrival: Option<ArrivalSpec>,
        /// The time from the creation of one of a job's pods to that of the next. None by default.
        pod_interval: Option<Written<Span>>,
        namespace: Option<String>,
        /// What each pod requests. A distribution is drawn once for each job.
        requests: Requests,
        /// Devices that each pod claims by dynamic resource allocation: of one class, or a list.
        claims: OneOrMany<ClaimSpec>,
        labels: Labels,
        priority: Option<i32>,
        preemption_policy: Option<PreemptionPolicy>,
        node_selector: Labels,
        /// Each toleration is `key` or `key=value`, with an optional `:Effect`; or `*` for all
        /// taints; or a map with Kubernetes' fields.
        tolerations: Vec<TaintSpec>,
        node_affinity: OneOrMany<NodeAffinitySpec>,
        /// By default a constraint counts the pods of one job.
        spread: OneOrMany<SpreadSpec>,
        /// By default a term refers to the pods of the same job.
        affinity: OneOrMany<AffinitySpec>,
        /// By default a term refers to the pods of the same job.
        anti_affinity: OneOrMany<AffinitySpec>,
        scheduler_name: Option<String>,
        /// How long a deleted pod keeps its node. 30s by default.
        grace_period: Option<Written<Span>>,
        /// Kinds of job within the step, in exact shares.
        mix: Vec<PodKindSpec>,
        /// A Pod, or a workload with a pod template, that every pod starts from: inline or as a
        /// path.
        template: Option<Value>,
        /// Count these jobs and their pods in the results. If no step asks to be measured, all count.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. `settled` by default.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }
}

/// Copies the settings that a `jobs` step and a `pods` step share from one spec to the other.
macro_rules! copy_pod_settings {
    ($from:expr => $to:expr) => {
        $to.namespace = $from.namespace.clone();
        $to.requests = $from.requests.clone();
        $to.claims = $from.claims.clone();
        $to.labels = $from.labels.clone();
        $to.priority = $from.priority;
        $to.preemption_policy = $from.preemption_policy;
        $to.node_selector = $from.node_selector.clone();
        $to.tolerations = $from.tolerations.clone();
        $to.node_affinity = $from.node_affinity.clone();
        $to.spread = $from.spread.clone();
        $to.affinity = $from.affinity.clone();
        $to.anti_affinity = $from.anti_affinity.clone();
        $to.scheduler_name = $from.scheduler_name.clone();
        $to.grace_period = $from.grace_period.clone();
        $to.mix = $from.mix.clone();
        $to.template = $from.template.clone();
    };
}

impl JobsSpec {
    /// Returns the settings that describe the jobs' pods, as a `pods` step would have them.
    pub fn pods(&self) -> PodsSpec {
        let mut pods = PodsSpec {
            name: self.name.clone(),
            ..PodsSpec::default()
        };
        copy_pod_settings!(self => pods);
        pods
    }

    /// Takes over those of the settings that a job's pods can have.
    pub fn set_pods(&mut self, pods: &PodsSpec) {
        copy_pod_settings!(pods => self);
    }
}
