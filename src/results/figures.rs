//! The figures of speed in a run: throughput, latency, calls to extenders and where time went.
//! Times are in seconds. A window is a period of the run in which pods are measured.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::WorkFigures;

/// The figures of a set of measured pods, such as those of one group or one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodFigures {
    pub pods: PodCounts,
    pub throughput: Throughput,
    pub latency: Latency,
    /// The time that pods waited in the scheduling queue. `sim` only.
    #[serde(default)]
    pub queue_wait: Summary,
    /// The time of each scheduling attempt. `sim` only.
    #[serde(default)]
    pub attempt_latency: Summary,
}

/// The figures of one or more measured windows: those of their pods, and the scheduler's work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Figures {
    #[serde(flatten)]
    pub measured: PodFigures,
    #[serde(default)]
    pub work: WorkFigures,
    pub simulator: Option<SimulatorSpeed>,
}

/// One measured window. Its opening and closing times count from the run's start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WindowRecord {
    pub name: String,
    pub opened_at: f64,
    pub closed_at: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The measured pods of one pod group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GroupRecord {
    pub name: String,
    #[serde(flatten)]
    pub measured: PodFigures,
}

/// What became of the measured pods. `created` is the sum of the other three counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodCounts {
    pub created: u64,
    pub scheduled: u64,
    pub unscheduled: u64,
    pub deleted_before_bind: u64,
}

/// Binds per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Throughput {
    /// The rate from each window's opening to its last bind.
    pub overall: Option<f64>,
    /// The rate while some measured pod was waiting, which is the scheduler's capacity.
    pub while_backlogged: Option<f64>,
}

/// The time from when a pod was meant to be created until it was bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Latency {
    /// The pods that were never bound, and so gave no sample.
    pub censored: u64,
    #[serde(flatten)]
    pub samples: Summary,
}

/// Statistics of a set of times. With no sample, every figure but `count` is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub count: u64,
    pub min: Option<f64>,
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub max: Option<f64>,
    /// The samples in nanoseconds, in HdrHistogram's compressed V2 encoding, as base64.
    pub histogram: Option<String>,
}

/// How fast the simulation itself ran, in wall time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SimulatorSpeed {
    pub pods_per_second: f64,
    pub attempts_per_second: f64,
    pub wall_seconds: f64,
}

/// The calls to one extender.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExtenderRecord {
    pub name: String,
    /// A record for each verb that the extender is configured with.
    #[serde(flatten)]
    pub verbs: IndexMap<String, VerbRecord>,
}

/// The calls to one verb of one extender in the measured windows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct VerbRecord {
    pub calls: u64,
    /// The calls that failed, including timeouts.
    pub errors: u64,
    pub timeouts: u64,
    /// The errors after which the scheduler went on without the extender.
    pub skipped: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The times of the calls that were answered or timed out.
    pub latency: Summary,
    /// The share of the scheduling cycles' time that was spent waiting for these calls, from 0 to
    /// 1.
    pub share_of_scheduling_time: Option<f64>,
    /// The further share that the cost model charges for making the calls. `sim` only.
    #[serde(default)]
    pub overhead_share: Option<f64>,
    pub last_error: Option<String>,
    /// The calls in the whole run, including those outside the measured windows. The first release
    /// did not record them.
    #[serde(default)]
    pub calls_in_run: Option<u64>,
    /// The errors in the whole run. The first release did not record them.
    #[serde(default)]
    pub errors_in_run: Option<u64>,
}

/// Every pod of the run, measured or not, in equal intervals from the run's start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Timeline {
    /// The length of an interval. Each list has one entry for each interval.
    pub interval: f64,
    pub binds: Vec<u64>,
    pub failed_attempts: Vec<u64>,
    /// The calls to extenders that failed. It is empty if none did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extender_errors: Vec<u64>,
    /// The most pods without a node at any time in the interval.
    pub pending: Vec<u64>,
    /// The mean latency of the pods bound in the interval, or null if none was.
    #[serde(default)]
    pub latency_mean: Vec<Option<f64>>,
    #[serde(default)]
    pub latency_max: Vec<Option<f64>>,
    /// The mean in the interval of each entry of the run's `usage` that was ever above zero.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub usage: IndexMap<String, Vec<f64>>,
}

/// Time that the scheduler spent on one thing in the measured windows, on the run's clock. Entries
/// of one `kind` do not overlap; a plugin's or an extender's time may also be part of some phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimeShare {
    pub kind: TimeKind,
    pub name: String,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum TimeKind {
    Phase,
    Plugin,
    Extender,
}
