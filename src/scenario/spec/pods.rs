//! The settings of a `pods` step, with its short forms of affinity and topology spread.

use indexmap::IndexMap;
use serde_json::Value;

use super::{ArrivalSpec, ClaimSpec, TaintSpec, Wait};
use crate::base::Span;
use crate::distribution::DistributionSpec;
use crate::input::{OneOrMany, Written};
use crate::k8s::api::{InclusionPolicy, PreemptionPolicy, WhenUnsatisfiable};
use crate::k8s::{Labels, Quantity};

/// Amounts by resource name.
pub(crate) type Requests = IndexMap<String, DistributionSpec<Quantity>>;

grammar! {
    /// A group of pods.
    struct PodsSpec {
        /// The group's name. Its pods are named NAME-0 and up, and carry the label
        /// `schedbench/group: NAME`.
        name: String,
        /// How many pods to create. By default, the template's replicas.
        count: Option<u64>,
        /// Create pods one at a time until one does not fit. `count` is then a limit, a million by
        /// default.
        until_full: bool,
        namespace: Option<String>,
        /// The first container's requests. Each is a constant or a distribution.
        requests: Requests,
        /// Devices that each pod claims by dynamic resource allocation: of one class, or a list.
        #[serde(skip_serializing_if = "OneOrMany::is_empty")]
        claims: OneOrMany<ClaimSpec>,
        labels: Labels,
        priority: Option<i32>,
        preemption_policy: Option<PreemptionPolicy>,
        node_selector: Labels,
        /// Each toleration is `key` or `key=value`, with an optional `:Effect`; or `*` for all
        /// taints; or a map with Kubernetes' fields.
        tolerations: Vec<TaintSpec>,
        node_affinity: OneOrMany<NodeAffinitySpec>,
        spread: OneOrMany<SpreadSpec>,
        affinity: OneOrMany<AffinitySpec>,
        anti_affinity: OneOrMany<AffinitySpec>,
        /// Scheduling gates, which a later `patch` can lift.
        gates: Vec<String>,
        scheduler_name: Option<String>,
        /// How long a deleted pod keeps its node. 30s by default.
        grace_period: Option<Written<Span>>,
        /// Deal the pods out to this many Deployments, which spread them and replace lost ones.
        deployments: Option<u32>,
        /// Kinds of pod within the group, in exact shares.
        mix: Vec<PodKindSpec>,
        /// A Pod, Deployment, StatefulSet, Job or other workload manifest to start from, inline or
        /// as a path.
        template: Option<Value>,
        /// When the pods are created. All at once by default.
        arrival: Option<ArrivalSpec>,
        /// How long after its bind a pod finishes: a constant or a distribution.
        lifetime: Option<DistributionSpec<Span>>,
        /// How long after its bind a pod counts as ready. At once by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        startup: Option<Written<Span>>,
        /// Count these pods in the results. If no step asks to be measured, all pods count.
        measure: Option<bool>,
        /// The state that the step waits for its pods to reach. `settled` by default.
        wait: Option<Wait>,
        /// How long the wait may go without progress. 10m by default.
        timeout: Option<Written<Span>>,
    }

    /// One kind of pod in a mix. Its settings add to the group's and override them.
    struct PodKindSpec {
        /// The settings that a builder was given for the kind, and that only a whole group can
        /// have.
        #[serde(skip)]
        other_settings: Vec<String>,
        weight: Option<f64>,
        requests: Requests,
        /// These replace the group's claims.
        #[serde(skip_serializing_if = "OneOrMany::is_empty")]
        claims: OneOrMany<ClaimSpec>,
        labels: Labels,
        priority: Option<i32>,
        node_selector: Labels,
        tolerations: Vec<TaintSpec>,
    }

    /// A node label that pods need or prefer.
    struct NodeAffinitySpec {
        /// `zone`, `region`, `rack`, `node`, or any label key.
        key: String,
        /// The node has one of these values. With neither list, it only has to carry the key.
        r#in: Vec<String>,
        /// The node has none of these values.
        not_in: Vec<String>,
        /// A weight from 1 to 100, which makes the term a preference.
        weight: Option<i32>,
    }

    /// A topology spread constraint over the group's own pods.
    struct SpreadSpec {
        /// `zone`, `region`, `rack`, `node`, or any label key.
        by: String,
        /// 1 by default.
        max_skew: Option<i32>,
        /// DoNotSchedule by default.
        when_unsatisfiable: Option<WhenUnsatisfiable>,
        min_domains: Option<i32>,
        node_affinity_policy: Option<InclusionPolicy>,
        node_taints_policy: Option<InclusionPolicy>,
        /// Count only the pods that share the values of these labels. With `pod-template-hash`,
        /// each revision is spread by itself.
        match_label_keys: Vec<String>,
        /// Count the pods with these labels, in place of the group's own.
        selector: Option<Labels>,
    }

    /// A pod affinity or anti-affinity term, by default over the group's own pods.
    struct AffinitySpec {
        /// `zone`, `region`, `rack`, `node`, or any label key.
        by: String,
        /// Refer to another pod group, in any namespace.
        pods: Option<String>,
        /// Refer to the pods with these labels, in the group's namespace.
        selector: Option<Labels>,
        /// A weight from 1 to 100, which makes the term a preference.
        weight: Option<i32>,
    }
}
