//! The timing settings that several steps share: how fast objects arrive, and what a step waits
//! for.

use serde::{Deserialize, Serialize};

use crate::base::Span;
use crate::input::Written;

/// When objects are created. Rates are per second.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Arrival"))]
#[serde(rename_all = "camelCase")]
pub(crate) enum ArrivalSpec {
    /// All at once.
    Burst,
    /// At even gaps.
    Constant(f64),
    /// At random gaps, with this mean rate.
    Poisson(f64),
    Ramp(RampSpec),
}

/// The state that a step waits for its pods to reach. A pod that is deleted no longer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Wait {
    /// Each pod has a node.
    Bound,
    /// Each pod has been tried at least once, or is gated.
    Attempted,
    /// Each pod has a node, is gated, or was rejected with nothing under way that could change
    /// that.
    Settled,
    /// The step does not wait: the next one starts while the pods arrive.
    None,
}

grammar! {
    /// A rate that changes evenly from `from` to `to`, and then stays at `to`.
    struct RampSpec {
        from: f64,
        to: f64,
        over: Option<Written<Span>>,
    }
}
