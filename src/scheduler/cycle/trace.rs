//! The record of how one cycle reached its decision, which `explain` prints and `verify` checks.

use rustc_hash::FxHashMap;

use crate::base::Reason;
use crate::scheduler::cluster::Slot;
use crate::scheduler::framework::NodeNote;

/// Everything behind one decision. Keeping it costs far more than the decision, so it is kept only
/// on request.
#[derive(Default)]
pub(crate) struct Trace {
    /// The caller sets this to have every node filtered, where the scheduler would stop at enough
    /// feasible ones.
    pub visits_all: bool,
    pub feasible: Vec<Slot>,
    pub rejections: Vec<TracedRejection>,
    pub notes: FxHashMap<Slot, NodeNote>,
    /// The weighted scores of each plugin. It is empty with fewer than two feasible nodes.
    pub scores: Vec<(&'static str, FxHashMap<Slot, i64>)>,
    pub totals: FxHashMap<Slot, i64>,
    /// The nodes tied for the top, or the only feasible one.
    pub best: Vec<Slot>,
    /// Chance decided among several nodes, be they the best ones or candidates for preemption.
    pub was_drawn: bool,
    /// The age of a batch decided whether the pod could take a node from it.
    pub depends_on_clock: bool,
}

/// Nodes that one plugin rejected for the same reasons.
pub(crate) struct TracedRejection {
    pub plugin: &'static str,
    pub reasons: Vec<Reason>,
    pub nodes: Vec<Slot>,
}

/// The name under which a trace lists what the extenders did.
pub(super) const EXTENDERS: &str = "Extender";
