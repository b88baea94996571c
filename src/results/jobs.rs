//! What became of a run's batch jobs. `docs/jobs.md` defines every figure. Times are in seconds.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::figures::Latency;

/// The jobs of a run: those that are measured together, and those of each group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobsRecord {
    #[serde(flatten)]
    pub all: JobFigures,
    pub groups: Vec<JobGroupRecord>,
}

/// The jobs of one step, or of one part of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobGroupRecord {
    pub name: String,
    #[serde(flatten)]
    pub figures: JobFigures,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobFigures {
    pub created: u64,
    /// The jobs that had all of their pods bound at some time.
    pub started: u64,
    pub completed: u64,
    /// The jobs that, at the end, wait for their first start or for a restart.
    pub waiting: u64,
    /// The jobs that, at the end, hold nodes for some pods while others find none.
    pub deadlocked: u64,
    pub restarts: u64,
    /// The jobs that started, over the time from the first arrival to the last start.
    pub per_second: Option<f64>,
    /// The time from a job's arrival to its first start.
    pub wait: Latency,
    /// What the bound pods of jobs that had not started held: each resource's amount times seconds.
    pub held_while_waiting: IndexMap<String, f64>,
    /// What jobs had used since their start when they were restarted, in the same unit.
    pub lost_to_restarts: IndexMap<String, f64>,
    /// The amount of each resource that the deadlocked jobs hold at the end.
    pub held_by_deadlocked: IndexMap<String, f64>,
}
