//! Counts how many pods of each of the scenario's pod groups got a node, and how many were then
//! preempted. This covers the whole run, measured or not.

use super::workloads::{WorkloadCounts, workload_name};
use crate::base::GroupId;
use crate::k8s::PodTemplate;
use crate::results::{GroupOutcome, RunRecord};

pub(super) struct GroupOutcomes {
    /// The outcome of each group, in the order of their ids.
    groups: Vec<GroupOutcome>,
    preempted_by_workload: WorkloadCounts,
}

impl GroupOutcomes {
    pub fn new(group_names: &[String]) -> Self {
        let groups = group_names.iter().map(|name| GroupOutcome {
            name: name.clone(),
            bound: 0,
            preempted: 0,
        });
        Self {
            groups: groups.collect(),
            preempted_by_workload: WorkloadCounts::default(),
        }
    }

    pub fn note_bound(&mut self, group: GroupId) {
        self.groups[group.index()].bound += 1;
    }

    pub fn note_preempted(&mut self, group: GroupId, template: &PodTemplate) {
        self.groups[group.index()].preempted += 1;
        if let Some(workload) = workload_name(template) {
            self.preempted_by_workload.add_pod(group, workload);
        }
    }

    pub fn finish(self, run: &mut RunRecord) {
        let group_name = |group: GroupId| self.groups[group.index()].name.clone();
        let preempted = self.preempted_by_workload.into_records(group_name);
        run.preempted_workloads.extend(preempted);
        run.group_outcomes = Some(self.groups);
    }
}
