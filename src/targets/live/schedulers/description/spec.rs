//! The file that describes a scheduler, as it is written. `docs/schedulers.md` explains each field.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::base::Span;
use crate::input::Written;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DescriptionSpec {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub program: Option<String>,
    pub scheduler_name: Option<String>,
    pub period: Option<Written<Span>>,
    pub kube_scheduler: Option<KubeSchedulerSpec>,
    pub command: Option<CommandSpec>,
    pub gangs: Option<GangsSpec>,
    #[serde(default)]
    pub install: Vec<Value>,
}

/// A scheduler that has kube-scheduler's flags, config and metrics.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct KubeSchedulerSpec {
    /// What to add to the `plugins` of every profile, by extension point.
    #[serde(default)]
    pub plugins: IndexMap<String, PluginSetSpec>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PluginSetSpec {
    pub enabled: Vec<Value>,
    pub disabled: Vec<Value>,
}

/// A scheduler with a command line of its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CommandSpec {
    #[serde(default)]
    pub arguments: Vec<String>,
    #[serde(default)]
    pub environment: IndexMap<String, String>,
    pub version: Option<VersionSpec>,
    pub ready: ReadySpec,
    pub metrics: Option<MetricsSpec>,
    /// Whether the scheduler, started in this way, allocates the resource claims of pods.
    #[serde(default)]
    pub allocates_claims: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct VersionSpec {
    pub arguments: Vec<String>,
    /// The text with which the line that has the version begins.
    #[serde(default)]
    pub after: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ReadySpec {
    /// The page to ask for. Without one, the scheduler's log is read.
    pub path: Option<String>,
    #[serde(default)]
    pub contains: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct MetricsSpec {
    pub path: String,
    /// The counter of the scheduler's passes over all pending pods.
    pub cycles: Option<String>,
    pub phases: Option<PhasesSpec>,
}

/// A counter of the time that the scheduler has spent, with a label that names the phase.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct PhasesSpec {
    pub metric: String,
    pub label: String,
    pub unit: Written<Span>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GangsSpec {
    pub object: Value,
    pub pod: Value,
    #[serde(default)]
    pub every_pod: bool,
}
