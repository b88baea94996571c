//! Names the workload that a pod belongs to, and counts pods by workload. One of a scenario's pod
//! groups, such as the pods of a cluster snapshot, may hold many workloads.

use indexmap::IndexMap;

use crate::base::GroupId;
use crate::k8s::{Naming, PodTemplate};
use crate::results::WorkloadPods;

/// Numbers of pods, by their group and the name of their workload.
#[derive(Default)]
pub(super) struct WorkloadCounts(IndexMap<(GroupId, String), u64>);

impl WorkloadCounts {
    pub fn add_pod(&mut self, group: GroupId, workload: String) {
        *self.0.entry((group, workload)).or_default() += 1;
    }

    /// Returns the counts, sorted by group and then by workload.
    pub fn into_records(mut self, group_name: impl Fn(GroupId) -> String) -> Vec<WorkloadPods> {
        self.0.sort_keys();
        let mut records = Vec::new();
        for ((group, name), pods) in self.0 {
            let group = group_name(group);
            records.push(WorkloadPods { name, group, pods });
        }
        records
    }
}

/// Returns a name such as `ReplicaSet shop/payments`. Pods that have generated, numbered names and
/// no owner get `None`, because their group already names them.
pub(super) fn workload_name(template: &PodTemplate) -> Option<String> {
    let metadata = &template.pod.metadata;
    let namespace = metadata.namespace();
    if let Some(owner) = metadata.owner_references.first() {
        return Some(format!("{} {namespace}/{}", owner.kind, owner.name));
    }
    match &template.naming {
        Naming::Numbered(_) => None,
        Naming::Fixed(name) => Some(format!("Pod {namespace}/{name}")),
        Naming::Explicit(_) => {
            let labels: Vec<String> = metadata
                .labels
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            Some(format!(
                "pods in {namespace} with the labels {{{}}}",
                labels.join(",")
            ))
        }
    }
}
