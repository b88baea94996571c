//! What OpportunisticBatching keeps from one cycle for the next. `batching` has the rules.

use super::ranking::Ranking;
use crate::base::{Fingerprint, Moment, NodeId};

/// The nodes that lost when a profile last scored a pod with a signature.
pub(super) struct Batch {
    pub signature: Fingerprint,
    pub losers: Ranking,
    pub scored: Moment,
    /// The number of the profile's latest cycle that found a node, and that node.
    pub last_choice: (u64, NodeId),
}

/// What decides whether a batch is too old to use.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum BatchAge {
    #[default]
    ByClock,
    /// A real scheduler that is being followed took the batch as fresh.
    #[cfg(feature = "cli")]
    Fresh,
    /// A real scheduler that is being followed found the batch too old.
    #[cfg(feature = "cli")]
    Expired,
}
