//! Counts how many pods of each of the scenario's pod groups got a node, how many were then
//! preempted, and how many pods were lost for good. This covers the whole run, measured or not.

use super::workloads::{WorkloadCounts, workload_name};
use crate::base::{EndCause, GroupId};
use crate::results::{GroupOutcome, LostPods, RunRecord};
use crate::scenario::EndedPod;

pub(super) struct GroupOutcomes {
    /// The outcome of each group, in the order of their ids.
    groups: Vec<GroupOutcome>,
    preempted_by_workload: WorkloadCounts,
    lost: LostPods,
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
            lost: LostPods::default(),
        }
    }

    pub fn note_bound(&mut self, group: GroupId) {
        self.groups[group.index()].bound += 1;
    }

    pub fn note_end(&mut self, ended: &EndedPod) {
        if ended.cause == EndCause::Preempted && ended.was_bound {
            self.groups[ended.group.index()].preempted += 1;
            if let Some(workload) = workload_name(&ended.instance.template) {
                self.preempted_by_workload.add_pod(ended.group, workload);
            }
        }
        if !ended.is_owned {
            self.note_loss(ended.cause);
        }
    }

    fn note_loss(&mut self, cause: EndCause) {
        let count = match cause {
            EndCause::Preempted => &mut self.lost.preempted,
            EndCause::Drained => &mut self.lost.drained,
            EndCause::Tainted => &mut self.lost.tainted,
            EndCause::NodeDeleted => &mut self.lost.node_deleted,
            EndCause::Finished
            | EndCause::Deleted
            | EndCause::DeletedByOwner
            | EndCause::WasTerminating => return,
        };
        *count += 1;
        self.lost.total += 1;
    }

    pub fn finish(self, run: &mut RunRecord) {
        let group_name = |group: GroupId| self.groups[group.index()].name.clone();
        let preempted = self.preempted_by_workload.into_records(group_name);
        run.preempted_workloads.extend(preempted);
        run.group_outcomes = Some(self.groups);
        run.lost_pods = Some(self.lost);
    }
}
