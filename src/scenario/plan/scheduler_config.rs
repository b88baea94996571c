//! Chooses and reads the KubeSchedulerConfiguration that a scenario runs with.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::workload::Workload;
use crate::base::{Error, Result, Verb, WarningCode};
use crate::input::{Document, Place};
use crate::k8s::Release;
use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::scenario::Scenario;
use crate::scenario::trace::{GPU_MILLI, shared_gpus_plugin};
use crate::scheduler::config::{
    ConfiguredPlugin, KIND, Profile, SchedulerConfig, config_in, profile_names, serve_unnamed_pods,
};
use crate::scheduler::{ExtensionPoint, PluginFactory};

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
        let mut spare = Workload::default();
        let document = match &value {
            Value::String(path) => config_in(&spare.include(&scenario.folder, path, &place)?)?,
            _ => spare.inline_or_file(
                &scenario.folder,
                &value,
                place,
                "a KubeSchedulerConfiguration",
            )?,
        };
        if scenario.spec.scheduler.is_some() {
            Ok(Self::OfUser(document))
        } else {
            Ok(Self::OfSchedulerPerf(document))
        }
    }

    /// Returns the scheduler names that the config serves, if it is valid.
    pub fn profile_names(&self) -> Vec<String> {
        match self {
            Self::OfUser(config) | Self::OfSchedulerPerf(config) => profile_names(config),
            Self::None => vec![DEFAULT_SCHEDULER.to_owned()],
        }
    }

    /// Returns the profile of another side of a comparison, if pods name it and this config lacks
    /// it. The config's only profile has to stand in for it, or this side would not bind those
    /// pods.
    pub fn stands_in_for<'a>(
        &self,
        compared: &'a [String],
        workload: &Workload,
    ) -> Result<Option<&'a str>> {
        let own = self.profile_names();
        let is_named = |name: &String| {
            let mut pods = workload.sample_pods.iter();
            pods.any(|sample| sample.pod.spec.scheduler_name() == *name)
        };
        let lacking: Vec<&str> = compared
            .iter()
            .filter(|name| !own.contains(name) && is_named(name))
            .map(String::as_str)
            .collect();
        match (&lacking[..], own.len()) {
            ([], _) => Ok(None),
            ([name], 1) => Ok(Some(name)),
            _ => Err(Error::input(format!(
                "pods name the profiles `{}`, which only some of the compared configs have, so the \
                 others would never try those pods; give every config profiles of these names",
                lacking.join("` and `")
            ))),
        }
    }

    /// Makes the config serve the pods that name no scheduler, or every pod with the `chosen`
    /// profile.
    pub fn choose_profile(&mut self, chosen: Option<&str>, workload: &mut Workload) -> Result<()> {
        // One side of a comparison may well lack the name, so this is no error.
        if let (Some(chosen), [only]) = (chosen, &self.profile_names()[..])
            && chosen != only
            && !matches!(self, Self::None)
        {
            let message = format!(
                "no profile is named `{chosen}`, so the only one, `{only}`, serves the pods"
            );
            workload.warnings.raise(WarningCode::NoEffect, message);
        }
        let mut pods = workload.sample_pods.iter();
        let has_unnamed_pods =
            pods.any(|sample| sample.pod.spec.scheduler_name() == DEFAULT_SCHEDULER);
        match self {
            Self::None if chosen.is_some() => {
                let mut defaults = Document {
                    value: json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": KIND}),
                    place: Place::described("--scheduler-name"),
                };
                serve_unnamed_pods(&mut defaults, chosen)?;
                *self = Self::OfUser(defaults);
                Ok(())
            }
            Self::OfUser(config) if has_unnamed_pods => serve_unnamed_pods(config, chosen),
            Self::OfUser(config) | Self::OfSchedulerPerf(config) if chosen.is_some() => {
                serve_unnamed_pods(config, chosen)
            }
            _ => Ok(()),
        }
    }

    /// Decodes the config. Where pods share GPUs, it gets a plugin that fits them onto single ones,
    /// unless something of the user's has that job.
    pub fn decode_for(
        &self,
        workload: &mut Workload,
        release: Release,
        plugins: &[PluginFactory],
    ) -> Result<SchedulerConfig> {
        let plain = self.decode(release, plugins);
        if !workload.shares_gpus {
            return plain;
        }
        if let Some(fitter) = plain.as_ref().ok().and_then(own_gpu_fitter) {
            let message = format!("{fitter} alone decides whether a pod fits on single GPUs");
            workload.warnings.raise(WarningCode::OwnGpuFitter, message);
            return plain;
        }
        let fitter = shared_gpus_plugin();
        let name = fitter.name;
        let config = self.decode(release, &[plugins, &[fitter]].concat())?;
        if !config
            .profiles
            .iter()
            .all(|profile| filters_with(profile, name))
        {
            return Err(Error::input(format!(
                "the scheduler config disables the filter {name}, without which pods that share \
                 GPUs would be fitted only to a node's total; enable it in every profile"
            )));
        }
        Ok(config)
    }

    fn decode(&self, release: Release, plugins: &[PluginFactory]) -> Result<SchedulerConfig> {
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

fn filters_with(profile: &Profile, plugin: &str) -> bool {
    profile
        .plugins
        .points_of(plugin)
        .contains(&ExtensionPoint::Filter)
}

/// Returns the user's plugin or extender that may be fitting pods onto single GPUs, if there is
/// one. A plugin without reservations cannot, since it does not know which GPUs a pod is on.
fn own_gpu_fitter(config: &SchedulerConfig) -> Option<String> {
    for extender in &config.extenders {
        let mut resources = extender.managed_resources.iter();
        if extender.has(Verb::Filter) && resources.any(|resource| resource.name == GPU_MILLI) {
            return Some(format!("the extender at {}", extender.place));
        }
    }
    for profile in &config.profiles {
        for ConfiguredPlugin { plugin, .. } in &profile.configured {
            if plugin.has_reservations && filters_with(profile, plugin.name) {
                return Some(format!("the plugin {}", plugin.name));
            }
        }
    }
    None
}
