//! The vocabulary that every other module shares: errors, time, seeds, ids, limits, and the events
//! of a run.

mod end_cause;
mod error;
mod event;
mod failure;
mod fault;
mod fingerprint;
#[cfg(test)]
pub(crate) mod generated;
mod ids;
pub(crate) mod limits;
mod pod_phase;
mod pod_table;
mod prefetch;
mod seed;
mod stopwatch;
mod time;
mod warning;
mod warning_code;
mod work;

pub(crate) use end_cause::EndCause;
pub(crate) use error::Result;
pub use error::{Error, ErrorKind};
pub(crate) use event::{
    AttemptTiming, CallOutcome, Event, ExtenderCall, FailedAttempt, NodeCounts, RepeatedAttempts,
    Verb,
};
#[cfg(feature = "live")]
pub(crate) use failure::NO_NODES;
pub(crate) use failure::{Failure, FailureKind, PostFilterNote, Reason, ReasonCounts};
pub(crate) use fault::{Fault, Location, Position};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use ids::{GroupId, NodeId, OwnerId, PodId, WindowId};
pub(crate) use pod_phase::PodPhase;
pub(crate) use pod_table::PodTable;
pub(crate) use prefetch::prefetch;
pub(crate) use seed::Seed;
pub(crate) use stopwatch::{Lap, Stopwatch};
pub(crate) use time::{Moment, Span};
pub(crate) use warning::{Warning, Warnings};
pub(crate) use warning_code::WarningCode;
pub(crate) use work::{DeviceWork, WorkCounts, WorkFigures};
