//! What a back end reports to the driver.

use super::pod_update::PodWatchEvent;
use super::write::WriteOutcome;
use crate::base::{PodId, Result};
use crate::scenario::Origin;
use crate::targets::live::client::GracePeriod;

pub(crate) enum BackendEvent {
    WriteFinished(WriteContext, Result<WriteOutcome>),
    Watch(PodWatchEvent),
}

/// Goes in with a write and comes back with its outcome, so that the driver knows what to
/// acknowledge.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WriteContext {
    /// The origin of the order. This is `None` for a write that the back end makes of its own
    /// accord, such as a missing namespace.
    pub origin: Option<Origin>,
    /// The pod that the write is about, and what it does to that pod.
    pub pod: Option<(PodId, PodWrite)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodWrite {
    Creation,
    Change,
    Deletion(GracePeriod),
}

impl WriteContext {
    /// Whether the write belongs to an order that no step waits for.
    pub(super) fn is_background(&self) -> bool {
        matches!(self.origin, Some(Origin::Background | Origin::BestEffort))
    }
}
