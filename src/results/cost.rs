//! The cost model, which gives the time that each unit of the scheduler's work takes in a
//! simulation. These types are the content of its file, which `docs/calibration.md` explains.
//!
//! A *term* is one kind of work, and its *price* is the seconds that one unit of it takes.
//! `calibrate` fits the prices to *probes*, short bursts of pods on a real scheduler.

use serde::{Deserialize, Serialize};

use super::target::{Host, TargetKind};
use crate::base::WorkCounts;

/// The prices of a cost model, and how they were found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CostModel {
    pub api_version: String,
    pub kind: String,
    /// A description of where the prices come from.
    #[serde(default)]
    pub origin: String,
    pub seconds: Terms,
    /// How the model was fitted. A model that was written by hand has no calibration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
}

impl CostModel {
    pub const API_VERSION: &str = "schedbench/v1";
    pub const KIND: &str = "CostModel";
    /// The lowest price of an attempt, in seconds. If attempts took no time, a scenario that runs
    /// for a set time would never end.
    pub const MIN_ATTEMPT_SECONDS: f64 = 1e-9;
}

impl Terms {
    /// The title of the time that a cycle waits for extenders. That time is measured or mocked, so
    /// it has no price.
    pub const IN_EXTENDERS: &str = "waiting for extenders";
    /// The title of the time of the searches for devices that run into `filterTimeout`. The config
    /// sets that time, so it has no price either.
    pub const IN_TIMEOUTS: &str = "searching for devices until the timeout";

    pub fn prices_devices(&self) -> bool {
        self.claim_write + self.device_search + self.selector_run + self.search_step > 0.0
    }
}

/// A kind of work that takes time in the scheduling cycle, which handles one pod at a time.
pub(crate) struct Term {
    pub title: &'static str,
    /// Picks the count that this term prices.
    pub count: fn(&WorkCounts) -> u64,
}

/// Declares [`Terms`] from lines of the form `price_field = work_count_field, "title";`.
macro_rules! terms {
    ($($term:ident = $count:ident, $title:literal;)*) => {
        /// The price in seconds of one unit of each kind of work. A term that a file leaves out
        /// costs nothing.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct Terms {
            $(pub $term: f64,)*
            /// The time of a bind, or of the deletion of a victim. It does not hold up the cycle.
            pub api_call: f64,
        }

        /// The number of terms that take time in the scheduling cycle, which is all but `api_call`.
        pub(crate) const CYCLE_TERMS: usize = [$($title),*].len();

        impl Terms {
            pub const OF_CYCLE: [Term; CYCLE_TERMS] =
                [$(Term { title: $title, count: |work| work.$count }),*];

            /// Builds the terms from their prices, which are in the order of `OF_CYCLE`.
            pub fn new([$($term),*]: [f64; CYCLE_TERMS], api_call: f64) -> Self {
                Self { $($term,)* api_call }
            }

            /// Returns the seconds that `work` costs under each term, in the order of `OF_CYCLE`.
            #[inline]
            pub fn shares(&self, work: &WorkCounts) -> [f64; CYCLE_TERMS] {
                // The counts go through `i64`, because a signed integer converts to `f64` in one
                // instruction.
                [$(work.$count as i64 as f64 * self.$term),*]
            }
        }
    };
}

terms! {
    attempt = attempts, "fixed cost of attempts";
    node_filtered = nodes_filtered, "filtering nodes";
    node_scored = nodes_scored, "scoring nodes";
    node_walked = estimated_nodes_walked, "walking nodes for spread and affinity";
    pod_walked = estimated_pods_walked, "walking pods for spread and affinity";
    failed_attempt = failed_attempts, "reporting failures";
    dry_run = estimated_dry_runs, "preemption's dry runs";
    node_contested = estimated_nodes_contested, "trying nodes with their nominees";
    domain = estimated_domains, "tallying domains for spread";
    pod_compared = estimated_pods_compared, "comparing labels for spread and affinity";
    term_matched = estimated_terms_matched, "counting pods for affinity";
    rule_score = estimated_rule_scores, "scoring by affinity and spread";
    claim_check = estimated_claim_checks, "checking volumes";
    volume_translated = estimated_volumes_translated, "translating in-tree volumes";
    victim = victims, "removing victims";
    extender_call = estimated_extender_calls, "making calls to extenders";
    extender_name = estimated_extender_names, "node names to and from extenders";
    extender_node = estimated_extender_nodes, "Node objects to and from extenders";
    extender_byte = estimated_extender_bytes, "bytes to and from extenders";
    claim_write = estimated_claim_writes, "writing resource claims";
    device_listed = estimated_devices_listed, "listing devices in use";
    device_search = estimated_device_searches, "starting searches for devices";
    slice_scanned = estimated_slices_scanned, "finding a node's slices";
    device_read = estimated_devices_read, "reading a node's devices";
    selector_run = estimated_selector_runs, "evaluating device selectors";
    search_step = estimated_search_steps, "searching for devices";
}

/// How a model was fitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Calibration {
    pub target: TargetKind,
    pub scheduler_version: String,
    pub tool_version: String,
    pub started_at: String,
    pub host: Host,
    /// The largest cluster that the probes reached.
    pub range: Extent,
    pub error: FitError,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<ProbeRecord>,
}

/// The most nodes and pods that a cluster held during any attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Extent {
    pub nodes: usize,
    /// Only pods that are on a node count.
    pub pods: usize,
}

impl Extent {
    /// Returns the smallest extent that covers both.
    pub fn with(self, other: Self) -> Self {
        Self {
            nodes: self.nodes.max(other.nodes),
            pods: self.pods.max(other.pods),
        }
    }
}

/// How far the fitted throughput of the probes' windows is from the measured throughput, as a share
/// of the measured one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FitError {
    pub median: f64,
    pub worst: f64,
}

/// The throughput of one calibration probe, in pods per second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProbeRecord {
    pub name: String,
    /// The throughput in each pass over the probes.
    pub measured: Vec<f64>,
    /// The throughput that the fitted model predicts.
    pub fitted: f64,
}
