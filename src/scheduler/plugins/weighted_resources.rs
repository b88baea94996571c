//! The list of resources to score by, which the arguments of two plugins have.

use std::sync::Arc;

use serde::Deserialize;

use crate::base::{WarningCode, Warnings};
use crate::k8s::NodeTemplate;
use crate::k8s::names::check_resource_name;

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct WeightedResources(pub Vec<WeightedResource>);

#[derive(Clone, Debug, Deserialize)]
pub(super) struct WeightedResource {
    pub name: String,
    #[serde(default)]
    pub weight: u32,
}

impl WeightedResources {
    /// Returns each resource with its weight. If none is listed, CPU and memory count equally.
    pub fn or_default(&self) -> Vec<(&str, i64)> {
        if self.0.is_empty() {
            return vec![("cpu", 1), ("memory", 1)];
        }
        self.0
            .iter()
            .map(|resource| (resource.name.as_str(), resource.weight.max(1).into()))
            .collect()
    }

    /// Warns of each resource that is misspelt, or that none of the `nodes` has.
    pub fn warn_of_unknown(&self, nodes: &[Arc<NodeTemplate>], warnings: &mut Warnings) {
        for WeightedResource { name, .. } in &self.0 {
            let has_it = |node: &Arc<NodeTemplate>| node.node.allocatable().get(name).is_some();
            if let Err(problem) = check_resource_name(name) {
                let message = format!("the scheduler config scores by an {problem}");
                warnings.raise(WarningCode::UnknownResource, message);
            } else if !nodes.is_empty() && !nodes.iter().any(has_it) {
                let message = format!("the scheduler config scores by `{name}`, which no node has");
                warnings.raise(WarningCode::UnknownResource, message);
            }
        }
    }
}
