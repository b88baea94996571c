//! Reads the cluster's DaemonSets. They need special care, because one that tolerates every taint
//! puts its pods on the run's fake nodes (Node objects without a machine) too.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::placement::{ClusterPod, is_daemon};
use crate::k8s::api::Pod;
use crate::k8s::kinds;
use crate::targets::live::client::{ApiResult, Client, EVERYTHING};

#[derive(Clone, Default, PartialEq)]
pub(super) struct DaemonSets {
    pub templates: Vec<ClusterPod>,
    /// The DaemonSets whose pods are still being updated, named as in [`ClusterPod::owner`].
    pub rolling_out: HashSet<String>,
}

impl DaemonSets {
    pub async fn list(client: &Client) -> ApiResult<Self> {
        let listed: Vec<DaemonSet> = client.all(&kinds::DAEMON_SET).list(EVERYTHING).await?;
        let mut daemon_sets = Self::default();
        for daemon_set in listed {
            let owner = format!(
                "DaemonSet {}/{}",
                daemon_set.metadata.namespace, daemon_set.metadata.name
            );
            if daemon_set.is_rolling_out() {
                daemon_sets.rolling_out.insert(owner.clone());
            }
            daemon_sets.templates.push(ClusterPod {
                owner,
                pod: daemon_set.spec.template,
            });
        }
        Ok(daemon_sets)
    }

    /// Infers the DaemonSets from their pods, for a user who may not list them.
    pub fn infer_from_pods(cluster_pods: &[ClusterPod]) -> Self {
        let daemons = cluster_pods
            .iter()
            .filter(|cluster_pod| is_daemon(&cluster_pod.pod));
        let by_owner: IndexMap<&str, &ClusterPod> = daemons
            .map(|daemon| (daemon.owner.as_str(), daemon))
            .collect();
        let mut templates: Vec<ClusterPod> = by_owner.into_values().cloned().collect();
        for template in &mut templates {
            // The controller has replaced the template's affinity with the name of one node.
            let spec = Arc::make_mut(&mut template.pod.spec);
            spec.affinity.node_affinity.required = None;
        }
        Self {
            templates,
            rolling_out: HashSet::new(),
        }
    }
}

/// The fields of a DaemonSet that the hazard checks read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSet {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    generation: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    template: Pod,
    update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UpdateStrategy {
    r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: u64,
    current_number_scheduled: u64,
    updated_number_scheduled: u64,
}

impl DaemonSet {
    fn is_rolling_out(&self) -> bool {
        // A DaemonSet that has never been changed has no old pods, and `OnDelete` waits for no pod
        // to be ready.
        if self.metadata.generation <= 1 || self.spec.update_strategy.r#type == "OnDelete" {
            return false;
        }
        self.status.observed_generation < self.metadata.generation
            || self.status.updated_number_scheduled < self.status.current_number_scheduled
    }
}
