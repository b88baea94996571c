//! One entry of a scenario's `extenders` list, as it is written in the file. The doc comments here
//! are also the descriptions in the JSON Schema of scenario files.

use serde::{Deserialize, Serialize};

use crate::base::{Span, Verb};
use crate::distribution::DistributionSpec;
use crate::input::{ShortOrLong, Written};
use crate::k8s::Labels;

/// An extender that schedbench plays itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "MockExtender"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct MockSpec {
    /// Its name in results.
    pub name: String,
    /// The calls that it answers.
    pub(super) verbs: Vec<VerbName>,
    /// Multiplies its scores; 1 by default.
    pub(super) weight: Option<i64>,
    /// It is sent node names, not whole Node objects.
    #[serde(default)]
    pub(super) node_cache_capable: bool,
    /// The scheduler carries on without it when a call fails.
    #[serde(default)]
    pub(super) ignorable: bool,
    /// The time limit of one call; 5s by default.
    pub(super) http_timeout: Option<Written<Span>>,
    /// If there are any, only pods that request one of them reach the extender.
    #[serde(default)]
    pub(super) managed_resources: Vec<ResourceSpec>,
    /// How long each call takes.
    pub(super) delay: Option<DistributionSpec<Span>>,
    /// Added for each node in a call.
    pub(super) delay_per_node: Option<Written<Span>>,
    /// Added for each MiB of request and reply, in a simulation. Over HTTP, bytes take the time
    /// they really take.
    #[serde(rename = "delayPerMiB")]
    pub(super) delay_per_mebibyte: Option<Written<Span>>,
    /// The nodes that `filter` and `preempt` turn down.
    pub(super) reject: Option<RejectSpec>,
    /// How `prioritize` scores nodes; `random` by default.
    pub(super) scores: Option<ShortOrLong<ScoreRule, PreferSpec>>,
    /// The share of calls, from 0 to 1, that fail with status 500.
    #[serde(default)]
    pub(super) error_rate: f64,
    /// The share of calls, from 0 to 1, that get no answer.
    #[serde(default)]
    pub(super) timeout_rate: f64,
    /// A time in which every call fails.
    pub(super) outage: Option<OutageSpec>,
    /// The verbs that `errorRate`, `timeoutRate` and `outage` strike; all by default.
    pub(super) failing_verbs: Option<Vec<VerbName>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Verb"))]
#[serde(rename_all = "camelCase")]
pub(super) enum VerbName {
    Filter,
    Prioritize,
    Preempt,
    Bind,
}

impl From<VerbName> for Verb {
    fn from(name: VerbName) -> Self {
        match name {
            VerbName::Filter => Self::Filter,
            VerbName::Prioritize => Self::Prioritize,
            VerbName::Preempt => Self::Preempt,
            VerbName::Bind => Self::Bind,
        }
    }
}

/// An extended resource that the mock manages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "MockResource"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ResourceSpec {
    pub name: String,
    /// The scheduler does not check nodes for this resource.
    #[serde(default)]
    pub ignored_by_scheduler: bool,
    /// How much the whole cluster has. A bind takes from it, and deleting the pod gives it back.
    pub pool: Option<u32>,
    /// How much each node has.
    pub pool_per_node: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "MockRejection"))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RejectSpec {
    /// A share of the nodes, from 0 to 1, drawn once for each pod.
    pub share: f64,
    /// The nodes that have all of these labels.
    pub node_labels: Labels,
    /// The reason that the scheduler reports.
    pub reason: Option<String>,
    /// Preemption cannot help on these nodes.
    pub unresolvable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "MockScores"))]
#[serde(rename_all = "camelCase")]
pub(super) enum ScoreRule {
    /// From 0 to 10, drawn once for each pod and node.
    Random,
    /// 0 everywhere, which leaves the choice to the scheduler.
    Zero,
    /// Higher where more of `poolPerNode` is taken.
    Pack,
    /// Higher where more of `poolPerNode` is free.
    Spread,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(rename = "MockPreference")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct PreferSpec {
    /// Nodes that have all of these labels score 10, and the others 0.
    pub node_labels: Labels,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "MockOutage"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct OutageSpec {
    /// Counted from the start of the run.
    pub from: Written<Span>,
    /// Counted from the start of the run.
    pub until: Written<Span>,
    /// Calls get no answer, where they would otherwise fail at once with status 503.
    #[serde(default)]
    pub hangs: bool,
}
