//! What only a real scheduler can tell: its own metrics, and what each process cost. Times are in
//! seconds.

use serde::{Deserialize, Serialize};

/// The extension points that a scheduling cycle runs one after another. Binding runs concurrently
/// with later cycles.
pub(crate) const SERIAL_PHASES: [&str; 7] = [
    "PreFilter",
    "Filter",
    "PostFilter",
    "PreScore",
    "Score",
    "Reserve",
    "Permit",
];
/// The name of the scheduler that a run measures unless it is given another.
pub(crate) const KUBE_SCHEDULER: &str = "kube-scheduler";
/// The start of the process name of a companion, which is a command that `--companion` runs beside
/// the scheduler. The companion's number follows it.
pub(crate) const COMPANION_PREFIX: &str = "companion-";

/// The figures that only a run against a real scheduler has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LiveRecord {
    /// The time from the start of the run to the first bind of any pod. It includes the start-up of
    /// the programs.
    pub first_bind: Option<f64>,
    /// The scheduler's own metrics over the measured windows, or null if its `/metrics` cannot be
    /// reached.
    pub scheduler: Option<SchedulerMetrics>,
    /// The CPU time and memory of each process. It is empty if the operating system does not report
    /// them.
    pub processes: Vec<ProcessRecord>,
    /// What the in-memory API server served over HTTP in the whole run.
    pub requests: Vec<RequestRecord>,
    pub client: ClientRecord,
    /// The host's speed. It is null if no window was long enough to measure it, and in a cluster,
    /// whose scheduler runs on another host.
    pub host_speed: Option<HostSpeed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extender_trials: Vec<ExtenderTrial>,
    /// The pprof files that were written.
    pub profiles: Vec<String>,
    /// The file with the scheduler's log, within the output folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

/// The test calls that schedbench itself made to one verb of a real extender, after the scenario's
/// last step. They reveal failures that the scheduler ignores silently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExtenderTrial {
    pub extender: String,
    pub verb: String,
    pub calls: u64,
    pub errors: u64,
    pub last_error: Option<String>,
}

/// How fast the host itself was during the measured windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HostSpeed {
    /// The time of one small, fixed task at the mean speed of the cores.
    pub reference_seconds: f64,
    /// The share of the cores' time that a hypervisor gave to other machines.
    pub stolen_share: f64,
}

/// Figures from kube-scheduler's `/metrics`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SchedulerMetrics {
    /// The times of attempts, by result: `scheduled`, `unschedulable` or `error`.
    pub attempts: Vec<Timing>,
    pub extension_points: Vec<Timing>,
    /// The times of plugins, each named `Plugin/ExtensionPoint`. The scheduler times plugins in one
    /// cycle out of ten.
    pub plugins: Vec<Timing>,
    /// Pods that entered a queue, named `queue/event`.
    pub queue_incoming: Vec<Tally>,
    /// Pods in each queue when the last window closed.
    pub queue_pending: Vec<Tally>,
    /// Time that API requests waited for the client's rate limiter, by verb.
    pub rate_limiter: Vec<Timing>,
    /// The requests that the scheduler sent to the API server. Null if it does not count them.
    pub api_requests: Option<u64>,
}

/// One of the scheduler's histograms. Percentiles are interpolated within its buckets; `mean` is
/// exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub name: String,
    pub count: u64,
    pub total: f64,
    pub mean: f64,
    /// The median. Each percentile is null if it lies above the last bucket.
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    /// The upper edge of the bucket that holds the longest sample.
    pub max: Option<f64>,
}

/// A named count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub name: String,
    pub count: u64,
}

/// What one process used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProcessRecord {
    pub name: String,
    /// User and system time in the whole run.
    pub cpu_seconds: f64,
    pub cpu_seconds_in_windows: f64,
    /// The peak of resident memory since the process started.
    pub peak_memory_bytes: u64,
}

/// How many requests of one verb the in-memory API server served for one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RequestRecord {
    pub verb: String,
    pub resource: String,
    pub count: u64,
}

/// schedbench's own calls to an API server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClientRecord {
    pub requests: u64,
    /// Requests that were answered with status 429. Each was sent again after a wait.
    pub throttled: u64,
    pub watch_restarts: u64,
    /// Restarts of a watch that needed a new list, after status 410.
    pub relists: u64,
}

/// Returns the start of the names of a run's profiles and log, such as `app-candidate-seed1`.
/// `side` names the variant of an A/B run.
pub(crate) fn file_stem(scenario: &str, side: Option<&str>, seed: u64) -> String {
    const MAX_NAME_CHARS: usize = 100;
    let safe = |name: &str| -> String {
        name.chars()
            .take(MAX_NAME_CHARS)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect()
    };
    match side {
        Some(side) => format!("{}-{}-seed{seed}", safe(scenario), safe(side)),
        None => format!("{}-seed{seed}", safe(scenario)),
    }
}
