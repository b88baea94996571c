//! The record of the pods that plugins are still concerned with between Reserve and the bind.

use rustc_hash::FxHashMap;

use super::framework::PluginSet;
use crate::base::{Moment, PodId, Span};

/// The binding cycles in progress. Most pods have no entry, because no plugin reserves anything for
/// them or makes them wait.
pub(super) type BindingCycles = FxHashMap<PodId, BindingCycle>;

pub(super) struct BindingCycle {
    pub profile: usize,
    /// The plugins that hold a reservation for the pod.
    pub reserved: PluginSet,
    /// The Permit plugins that have yet to allow the pod.
    pub waits: Vec<PermitWait>,
    /// Whether the pod's group has gained a member during the wait. That is a reason to try the pod
    /// again if the wait fails.
    pub has_seen_new_member: bool,
}

#[derive(Clone, Copy)]
pub(super) struct PermitWait {
    pub plugin: usize,
    pub timeout: Span,
    pub deadline: Moment,
}
