//! Warnings about settings that kube-scheduler accepts but that have no effect.

use std::sync::Arc;

use super::{ConfiguredPlugin, SchedulerConfig};
use crate::base::{WarningCode, Warnings};
use crate::k8s::NodeTemplate;
use crate::scheduler::framework::PluginOrigin;

impl SchedulerConfig {
    /// Warns of settings without effect. `nodes` has one of each kind of node in the cluster.
    pub fn warn_of_ineffective_settings(
        &self,
        nodes: &[Arc<NodeTemplate>],
        warnings: &mut Warnings,
    ) {
        for profile in &self.profiles {
            for ConfiguredPlugin { plugin, args } in &profile.configured {
                // A user's plugin is skipped, because reading its arguments calls the user's
                // `build` function. `Runner::plugin` guarantees that for each profile this is
                // called only once to check the config and once for each run.
                if plugin.origin == PluginOrigin::InTree {
                    plugin.warn_of_args(args, nodes, warnings);
                }
            }
        }
        let connection = &self.manifest["clientConnection"];
        if connection["qps"].is_null() && !connection["burst"].is_null() {
            warnings.raise(
                WarningCode::NoEffect,
                "the scheduler config's `burst` limits nothing without a `qps`; add one",
            );
        }
    }
}
