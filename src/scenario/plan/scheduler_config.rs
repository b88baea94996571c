//! Chooses and reads the KubeSchedulerConfiguration that a scenario runs with.

use std::path::PathBuf;

use super::workload::Workload;
use crate::base::Result;
use crate::input::Document;
use crate::k8s::Release;
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::scenario::Scenario;
use crate::scheduler::PluginFactory;
use crate::scheduler::config::SchedulerConfig;

/// A config that has been found, but not yet checked against the rules of a release.
pub(super) enum WrittenConfig {
    /// Nothing states a config, so the defaults apply.
    None,
    OfUser(Document),
    OfSchedulerPerf(Document),
}

impl WrittenConfig {
    /// Returns the first of these that exists: the override, the scenario's own config, and that of
    /// its scheduler_perf workload. If either of the last two is a file, it is added to `files`.
    pub fn find(scenario: &Scenario, files: &mut Vec<PathBuf>) -> Result<Self> {
        if let Some(document) = &scenario.config_override {
            return Ok(Self::OfUser(document.clone()));
        }
        let stated = match &scenario.spec.scheduler {
            Some(value) => Some((value.clone(), scenario.place.key("scheduler"))),
            None => scenario
                .perf
                .as_ref()
                .and_then(|perf| perf.scheduler_config()),
        };
        let Some((value, place)) = stated else {
            return Ok(Self::None);
        };
        if let Some(path) = value.as_str() {
            files.push(scenario.folder.join(path));
        }
        // A spare workload reads the file, so that the real one's hash stays free of the config.
        let document = Workload::default().inline_or_file(
            &scenario.folder,
            &value,
            place,
            "a KubeSchedulerConfiguration",
        )?;
        if scenario.spec.scheduler.is_some() {
            Ok(Self::OfUser(document))
        } else {
            Ok(Self::OfSchedulerPerf(document))
        }
    }

    /// Returns the scheduler names that the config serves, if it is valid.
    pub fn profile_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Self::OfUser(document) | Self::OfSchedulerPerf(document) = self {
            for profile in document.value["profiles"].as_array().into_iter().flatten() {
                names.extend(profile["schedulerName"].as_str().map(str::to_owned));
            }
        }
        if names.is_empty() {
            names.push(DEFAULT_SCHEDULER.to_owned());
        }
        names
    }

    pub fn decode(&self, release: Release, plugins: &[PluginFactory]) -> Result<SchedulerConfig> {
        match self {
            Self::None => SchedulerConfig::defaults(release, plugins),
            Self::OfUser(document) => SchedulerConfig::decode(document, release, plugins),
            Self::OfSchedulerPerf(document) => {
                let mut config = SchedulerConfig::decode(document, release, plugins)?;
                config.forget_client_connection();
                Ok(config)
            }
        }
    }
}
