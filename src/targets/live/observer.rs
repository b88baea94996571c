//! The hook by which the `verify` command follows a live run, to replay the real scheduler's
//! decisions on the simulated scheduler.

use crate::base::{Event, Moment, Result};
use crate::scenario::Order;

/// Receives a run's orders (the scenario's actions, such as creating a pod) as they are sent, and
/// its events as they are seen, in order. An error from either method ends the run.
pub(crate) trait Observer {
    fn order(&mut self, now: Moment, order: &Order) -> Result<()>;
    /// If the event is a rejection, `nominated` names the node that preemption chose for the pod,
    /// if any.
    fn event(&mut self, now: Moment, event: &Event, nominated: Option<&str>) -> Result<()>;
}
