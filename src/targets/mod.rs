//! The targets that a script runs against: the simulator in `sim`, and real schedulers in `live`.
//! Every target carries out the same orders and reports the same events, and this file holds the
//! types that they share.

mod control;
#[cfg(feature = "live")]
pub(crate) mod live;
pub(crate) mod sim;
mod sinks;

pub(crate) use self::control::Control;
pub(crate) use self::sinks::EventSinks;
use crate::base::{Error, Moment, Warnings};
use crate::results::TimeShare;
use crate::results::cost::CostModel;
use crate::results::live::LiveRecord;

/// How a run ended.
pub(crate) enum Ending {
    Completed,
    Failed(Error),
    Interrupted,
}

/// What a target hands back, however the run ended.
pub(crate) struct Outcome<'a> {
    pub sinks: EventSinks<'a>,
    pub ending: Ending,
    /// The time on the run's clock at which it ended.
    pub ended: Moment,
    /// Whether the same seed would give the same results again.
    pub is_repeatable: bool,
    pub scheduler_version: String,
    /// The model that priced the simulator's work. A live run has none.
    pub cost_model: Option<CostModel>,
    /// The scheduler's time by phase and plugin. The recorder adds the time spent in extenders.
    pub time_spent: Vec<TimeShare>,
    /// The figures that only a real scheduler gives.
    pub live: Option<LiveRecord>,
    /// What the scheduler printed, if the run started one.
    pub scheduler_log: Option<String>,
    pub warnings: Warnings,
}
