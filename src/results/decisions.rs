//! The wall time of the simulated core's single decisions, which only a benchmark measures. Times
//! are in seconds.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::figures::Summary;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DecisionRecord {
    /// The time of each scheduling cycle in the measured windows, over all of the `runs`.
    pub wall_time: Summary,
    pub runs: u64,
    /// The lowest and the highest mean of a single run.
    pub least_mean: f64,
    pub most_mean: f64,
    /// How long one reading of the clock takes. Each time includes one.
    pub clock_reading: f64,
    pub is_debug_build: bool,
    /// The part of the decisions' time that each of the user's plugins took, from 0 to 1.
    pub plugin_shares: IndexMap<String, f64>,
}

impl DecisionRecord {
    /// Returns the share of all of the user's plugins together, if there are any.
    pub fn share_of_plugins(&self) -> Option<f64> {
        let shares = self.plugin_shares.values().copied();
        shares.reduce(|sum, share| sum + share)
    }
}
