//! What a back end (the connection to the API server) reports to the driver (the run's main loop).
//! An order is one action that the scenario asks for, such as creating a pod.

use super::pod_update::PodWatchEvent;
use super::write::WriteOutcome;
use crate::base::{PodId, Result};
use crate::scenario::Origin;
use crate::targets::live::client::GracePeriod;

pub(crate) enum BackendEvent {
    WriteFinished(WriteContext, Result<WriteOutcome>),
    Watch(PodWatchEvent),
}

/// Data that is passed in with a write and returned with its outcome, so that the driver knows
/// which order to acknowledge.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WriteContext {
    /// Who gave the order. This is `None` for a write that the back end makes of its own accord,
    /// such as the creation of a missing namespace.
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
    /// Whether the write belongs to an order that no step of the scenario waits for.
    pub(super) fn is_background(&self) -> bool {
        matches!(self.origin, Some(Origin::Background | Origin::BestEffort))
    }
}
