//! Warnings about settings that kube-scheduler accepts but that have no effect.

use std::sync::Arc;

use serde_json::Value;

use super::SchedulerConfig;
use crate::base::{WarningCode, Warnings};
use crate::k8s::NodeTemplate;
use crate::k8s::names::check_resource_name;

/// Returns the items of a JSON array, or none for any other value.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl SchedulerConfig {
    /// Warns of settings without effect. `nodes` has one of each kind of node in the cluster.
    pub fn warn_of_ineffective_settings(
        &self,
        nodes: &[Arc<NodeTemplate>],
        warnings: &mut Warnings,
    ) {
        for plugin in items(&self.manifest["profiles"])
            .iter()
            .flat_map(|profile| items(&profile["pluginConfig"]))
        {
            let args = &plugin["args"];
            let strategy = &args["scoringStrategy"];
            for resource in items(&strategy["resources"])
                .iter()
                .chain(items(&args["resources"]))
            {
                let Some(name) = resource["name"].as_str() else {
                    continue;
                };
                if let Err(problem) = check_resource_name(name) {
                    warnings.raise(
                        WarningCode::UnknownResource,
                        format!("the scheduler config scores by an {problem}"),
                    );
                } else if !nodes.is_empty()
                    && nodes
                        .iter()
                        .all(|node| node.node.allocatable().get(name).is_none())
                {
                    let message =
                        format!("the scheduler config scores by `{name}`, which no node has");
                    warnings.raise(WarningCode::UnknownResource, message);
                }
            }
            let has_shape = !items(&strategy["requestedToCapacityRatio"]["shape"]).is_empty();
            if has_shape && strategy["type"] != "RequestedToCapacityRatio" {
                let fix = "the scheduler config's `shape` is not used; set `type: \
                           RequestedToCapacityRatio` beside it";
                warnings.raise(WarningCode::NoEffect, fix);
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
