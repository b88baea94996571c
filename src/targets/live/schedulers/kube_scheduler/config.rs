//! Completes the KubeSchedulerConfiguration with which a run starts kube-scheduler.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::k8s::names::DEFAULT_SCHEDULER;
use crate::scheduler::config::KIND;
use crate::targets::live::schedulers::description::spec::PluginSetSpec;
use crate::targets::live::schedulers::under_test::{Encoding, Launch};

pub(super) struct Config {
    /// The KubeSchedulerConfiguration as the user wrote it.
    pub written: Value,
    /// What the scheduler's description adds to every profile, by extension point.
    pub plugins: IndexMap<String, PluginSetSpec>,
    pub parallelism: Parallelism,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parallelism {
    AsWritten,
    /// The scheduler looks at one node at a time, so that its decisions can be checked.
    Serial,
}

impl Config {
    /// Returns the user's config with the settings that the run needs.
    pub fn complete(&self, launch: &Launch<'_>) -> Value {
        let mut config = json!({});
        json_patch::merge(&mut config, &self.written);
        let overrides = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": KIND,
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": launch.kubeconfig.to_string_lossy()},
        });
        json_patch::merge(&mut config, &overrides);
        let connection = &mut config["clientConnection"];
        if connection["qps"].as_f64().is_none_or(|qps| qps == 0.0) {
            // A negative rate turns client-go's limiter off.
            connection["qps"] = json!(-1);
        }
        if launch.encoding == Encoding::JsonOnly {
            connection["contentType"] = json!("application/json");
            connection["acceptContentTypes"] = json!("application/json");
        }
        if self.parallelism == Parallelism::Serial {
            config["parallelism"] = json!(1);
        }
        let written = config["extenders"].as_array().into_iter().flatten();
        config["extenders"] = written.chain(&launch.mock_extenders).cloned().collect();
        if !self.plugins.is_empty() {
            self.add_plugins(&mut config);
        }
        config
    }

    fn add_plugins(&self, config: &mut Value) {
        let mut profiles = config["profiles"].as_array().cloned().unwrap_or_default();
        if profiles.is_empty() {
            profiles.push(json!({"schedulerName": DEFAULT_SCHEDULER}));
        }
        for profile in &mut profiles {
            for (point, added) in &self.plugins {
                let set = &mut profile["plugins"][point];
                add_missing(&mut set["enabled"], &added.enabled);
                add_missing(&mut set["disabled"], &added.disabled);
            }
        }
        config["profiles"] = profiles.into();
    }
}

/// Adds the plugins that `list` does not name. The scheduler refuses one that is enabled twice.
fn add_missing(list: &mut Value, plugins: &[Value]) {
    let mut listed = list.as_array().cloned().unwrap_or_default();
    for plugin in plugins {
        if !listed.iter().any(|other| other["name"] == plugin["name"]) {
            listed.push(plugin.clone());
        }
    }
    *list = listed.into();
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn config_for(written: &Value) -> Value {
        let added = PluginSetSpec {
            enabled: vec![json!({"name": "Added"})],
            disabled: Vec::new(),
        };
        let config = Config {
            written: written.clone(),
            plugins: IndexMap::from([("multiPoint".to_owned(), added)]),
            parallelism: Parallelism::AsWritten,
        };
        config.complete(&Launch {
            kubeconfig: Path::new("ours"),
            encoding: Encoding::JsonOrProtobuf,
            feature_gates: &Default::default(),
            mock_extenders: vec![json!({"urlPrefix": "mock"})],
        })
    }

    #[test]
    fn the_rate_limit_is_lifted_unless_the_config_sets_one() {
        assert_eq!(config_for(&json!({}))["clientConnection"]["qps"], -1);
        assert_eq!(
            config_for(&json!({"clientConnection": {"qps": 20}}))["clientConnection"]["qps"],
            20
        );
    }

    #[test]
    fn every_profile_has_the_description_s_plugins_once() {
        let with = |names: &[&str]| {
            let enabled: Value = names.iter().map(|name| json!({"name": name})).collect();
            json!({"plugins": {"multiPoint": {"enabled": enabled, "disabled": []}}})
        };
        let config = config_for(&json!({"profiles": [with(&["Own"]), with(&["Added"])]}));
        assert_eq!(
            config["profiles"],
            json!([with(&["Own", "Added"]), with(&["Added"])])
        );
        assert_eq!(
            config_for(&json!({}))["profiles"][0]["plugins"],
            with(&["Added"])["plugins"]
        );
    }

    #[test]
    fn a_config_cannot_point_the_scheduler_at_another_cluster() {
        let written = json!({
            "clientConnection": {"kubeconfig": "theirs"},
            "extenders": [{"urlPrefix": "real"}],
        });
        let config = config_for(&written);
        assert_eq!(config["clientConnection"]["kubeconfig"], "ours");
        assert_eq!(
            config["extenders"],
            json!([{"urlPrefix": "real"}, {"urlPrefix": "mock"}])
        );
    }
}
