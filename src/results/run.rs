//! The record of one run, which ties together the other parts of the results.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::decisions::DecisionRecord;
use super::figures::{ExtenderRecord, Figures, GroupRecord, TimeShare, Timeline, WindowRecord};
use super::gate::GateVerdict;
use super::jobs::JobsRecord;
use super::live::LiveRecord;
use super::outcomes::{FailureReason, GroupOutcome, LostPods, PendingCause, WorkloadPods};
use super::placement::{PlacementRecord, UsageRecord, Utilisation, ZoneRecord};
use super::provenance::Provenance;
use super::target::{Clock, TargetKind};
use super::workloads::{AvailabilityRecord, WorkloadRecord};
use crate::base::Warning;

/// Everything that is recorded about one run of one scenario.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunRecord {
    pub name: String,
    /// Which scheduler config or binary of an A/B run this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
    /// The values that `--sweep` gave to the scenario's params in this run.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub sweep: IndexMap<String, String>,
    #[serde(default)]
    pub description: String,
    pub target: TargetKind,
    pub seed: u64,
    /// Which repetition of the scenario this is, counting from 0.
    pub repeat: u32,
    /// False if real time affected the run, so that the same seed may give other figures.
    #[serde(default)]
    pub repeatable: bool,
    pub status: RunStatus,
    #[serde(default)]
    pub end_reason: String,
    pub clock: Clock,
    /// The length of the whole run on the run's clock, including set-up.
    #[serde(default)]
    pub duration: f64,
    /// The figures of all measured windows together.
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(default)]
    pub windows: Vec<WindowRecord>,
    #[serde(default)]
    pub groups: Vec<GroupRecord>,
    #[serde(default)]
    pub extenders: Vec<ExtenderRecord>,
    #[serde(default)]
    pub timeline: Timeline,
    #[serde(default)]
    pub zones: Vec<ZoneRecord>,
    #[serde(default)]
    pub time_spent: Vec<TimeShare>,
    #[serde(default)]
    pub utilisation: Vec<Utilisation>,
    #[serde(default)]
    pub placement: PlacementRecord,
    /// The usage of each resource, and then that of the nodes.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub usage: IndexMap<String, UsageRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadRecord>,
    /// This is `None` if no workload keeps a number of pods serving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub availability: Option<AvailabilityRecord>,
    /// This is `None` if the run had no jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<JobsRecord>,
    /// This is `None` in results of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_pods: Option<LostPods>,
    #[serde(default)]
    pub failure_reasons: Vec<FailureReason>,
    #[serde(default)]
    pub pending: Vec<PendingCause>,
    /// The pods that ended rejected or gated, by workload. `None` in results of the first release,
    /// which did not record them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_workloads: Option<Vec<WorkloadPods>>,
    /// What became of every pod group, measured or not. `None` in results of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_outcomes: Option<Vec<GroupOutcome>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preempted_workloads: Vec<WorkloadPods>,
    /// The figures that only a run against a real scheduler has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<LiveRecord>,
    /// The wall time of single decisions, if the run is that of a benchmark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decisions: Option<DecisionRecord>,
    /// A hash of every decision to bind a pod to a node.
    #[serde(default)]
    pub placement_digest: String,
    /// The results of the scenario's `expect` checks.
    #[serde(default)]
    pub gates: Vec<GateVerdict>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    #[serde(default)]
    pub provenance: Provenance,
}

impl RunRecord {
    /// Names what the run ran on. Another scheduler's name stands in for that of the target
    /// `kube-scheduler`, which would mislead.
    pub fn target_label(&self) -> String {
        let target = self.target.name();
        match &self.provenance.scheduler {
            None => target.to_owned(),
            Some(scheduler) if self.target == TargetKind::KubeScheduler => scheduler.clone(),
            Some(scheduler) => format!("{scheduler} ({target})"),
        }
    }

    /// Returns whether the pods of this group belong to jobs.
    pub fn is_group_of_jobs(&self, group: &str) -> bool {
        let mut groups = self.jobs.iter().flat_map(|jobs| &jobs.groups);
        groups.any(|jobs| jobs.name == group)
    }

    /// Returns whether the cluster has been clearly fuller than the run left it, so that the final
    /// placement does not show what it held.
    pub fn was_fuller_before_end(&self) -> bool {
        const CLEARLY_FULLER: f64 = 1.25;

        self.placement.allocation.iter().any(|(resource, at_end)| {
            let usage = self.usage.get(resource);
            usage.is_some_and(|usage| usage.peak > at_end * CLEARLY_FULLER)
        })
    }
}

/// One of the scheduler configs or binaries that an A/B run compares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub name: String,
    /// The variant's position on the command line. The others are compared with variant 0.
    pub index: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum RunStatus {
    #[default]
    Completed,
    Failed,
    Interrupted,
}
