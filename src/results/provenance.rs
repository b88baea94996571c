//! The inputs of a run: versions, hashes, settings and the cost model.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cost::CostModel;
use super::live::KUBE_SCHEDULER;
use super::target::Host;

/// A run's inputs and its host, which tell whether two runs can be compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Provenance {
    pub tool_version: String,
    /// The name of a scheduler other than kube-scheduler, which is also that of its process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<String>,
    pub scheduler_version: String,
    pub started_at: String,
    /// How long the run took on the wall clock. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall_seconds: Option<f64>,
    /// The path of the scenario's file, as the user gave it.
    pub source: Option<String>,
    /// A shell command that repeats this run alone.
    pub command: Option<String>,
    pub params: IndexMap<String, Value>,
    pub workload_hash: String,
    /// A hash of the workload without its mock extenders. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps_hash: Option<String>,
    /// A hash of the mock extenders alone. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extenders_hash: Option<String>,
    pub config_hash: String,
    pub cost_model: Option<CostModel>,
    /// The scheduler's rate limit, or `None` where it is not known: in a cluster, for a scheduler
    /// that is no kube-scheduler, and in results of the first release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_rate_limit: Option<ClientRateLimit>,
    /// The settings that the cost model ignores. Only simulated runs have them, and the first
    /// release did not record them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpriced_settings: Option<UnpricedSettings>,
    pub host: Host,
    /// How many runs shared the host, if more than one did. This affects only the `simulator`
    /// figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<usize>,
}

impl Provenance {
    pub fn scheduler_name(&self) -> &str {
        self.scheduler.as_deref().unwrap_or(KUBE_SCHEDULER)
    }

    /// Names the inputs in which two runs differ, and which may explain a change in their figures.
    pub fn differences_from(&self, other: &Self) -> Vec<&'static str> {
        let inputs = [
            ("workload", self.workload_hash != other.workload_hash),
            ("scheduler config", self.config_hash != other.config_hash),
            (
                "scheduler version",
                self.scheduler_and_version() != other.scheduler_and_version(),
            ),
            ("cost model", self.cost_model != other.cost_model),
            ("host", self.host != other.host),
        ];
        let differing = inputs.into_iter().filter(|(_, differs)| *differs);
        differing.map(|(input, _)| input).collect()
    }

    /// Returns the scheduler's version, after its name unless it is kube-scheduler.
    pub fn scheduler_and_version(&self) -> String {
        match &self.scheduler {
            Some(name) => format!("{name} {}", self.scheduler_version),
            None => self.scheduler_version.clone(),
        }
    }
}

/// The limit that the scheduler's API client put on its own requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClientRateLimit {
    /// Requests per second, or null if the limit was lifted.
    pub qps: Option<f64>,
}

/// How the scheduler's config departs from the default one in ways that change real time but not
/// modelled time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UnpricedSettings {
    /// The config's `parallelism`, or null if it is the default.
    pub parallelism: Option<u64>,
    /// Default plugins that do not run, each named `Plugin/ExtensionPoint`.
    pub disabled_plugins: BTreeSet<String>,
    /// Plugins that run although they are not default ones, each named `Plugin/ExtensionPoint`.
    pub added_plugins: BTreeSet<String>,
}
