//! The results of runs as plain data, in the form that `results.json` stores them.
//! `docs/metrics.md` defines every figure, which is any one number in the results.
//!
//! Stored results must stay readable, so a field that is added here needs a default. A new figure
//! is also declared in `analysis/metrics/declarations.rs`, so that `expect` checks and comparisons
//! can name it.

pub(crate) mod cost;
mod decisions;
mod figures;
mod file;
mod gate;
mod jobs;
pub(crate) mod live;
mod outcomes;
pub(crate) mod placement;
mod provenance;
mod run;
mod target;
mod workloads;

pub(crate) use crate::base::WorkFigures;
pub(crate) use decisions::DecisionRecord;
pub(crate) use figures::{
    ExtenderRecord, Figures, GroupRecord, Latency, PodCounts, PodFigures, SimulatorSpeed, Summary,
    Throughput, TimeKind, TimeShare, Timeline, VerbRecord, WindowRecord,
};
pub(crate) use file::{Refusal, ResultsFile, SCHEMA_VERSION, Shard};
pub(crate) use gate::{Gate, GateVerdict, Verdict};
pub(crate) use jobs::{JobFigures, JobGroupRecord, JobsRecord};
pub(crate) use outcomes::{FailureReason, GroupOutcome, LostPods, PendingCause, WorkloadPods};
pub(crate) use placement::{NODES_IN_USE, UsageRecord, Utilisation, ZoneRecord, ZoneUtilisation};
pub(crate) use provenance::{ClientRateLimit, Provenance, UnpricedSettings};
pub(crate) use run::{RunRecord, RunStatus, Variant};
pub(crate) use target::{Clock, Host, TargetKind};
pub(crate) use workloads::{AvailabilityRecord, WorkloadRecord};
