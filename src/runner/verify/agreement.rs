//! What `verify` reports: how much agreed, and the first thing that did not.

use crate::base::{Warnings, WorkCounts};
use crate::runner::explain::Explanation;

/// How far the simulated core agreed with the real scheduler over one run.
#[derive(Default)]
pub(crate) struct Agreement {
    /// The outcomes of the real scheduler's attempts.
    pub decisions: Tally,
    /// The times that either side gave a rejected pod another attempt.
    pub retries: Tally,
    /// The times that a pod had to wait at Permit on either side, or its wait timed out.
    pub permits: Tally,
    /// The decisions that drew one of several equally good nodes.
    pub draws: u64,
    /// The times that timing may have decided among pods: by the order in which waiting pods were
    /// tried, or by the start times of possible victims.
    pub contests: u64,
    /// Whether a run at its own pace could differ: a batch's age mattered, or a pod had a retry to
    /// come for which a run in lockstep does not wait, such as the periodic one.
    pub depends_on_clock: bool,
    /// Where the pods stand at the end, against a simulated run of its own, if one was compared.
    pub placements: Option<Tally>,
    /// The work that the core counted for the compared decisions.
    pub simulated: WorkCounts,
    /// The work that the real scheduler's metrics report, if they could be read.
    pub real: Option<WorkCounts>,
    /// What the run on the real scheduler warned of.
    pub warnings: Warnings,
    pub first_difference: Option<Difference>,
}

impl Agreement {
    /// Whether another run of the scheduler could rightly have ended in another way.
    pub fn was_left_to_chance(&self) -> bool {
        self.draws + self.contests > 0 || self.depends_on_clock
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub compared: u64,
    pub agreed: u64,
}

impl Tally {
    pub fn count(&mut self, agrees: bool) {
        self.compared += 1;
        self.agreed += u64::from(agrees);
    }
}

/// Something that the core and the real scheduler did differently. Pods are named as
/// `NAMESPACE/NAME`.
pub(crate) enum Difference {
    Decision {
        /// The decision's position in the run, counted from 1.
        number: u64,
        /// What the real scheduler did, in words that continue "The real scheduler ...".
        real: String,
        /// What the core decided, and why.
        simulated: Box<Explanation>,
    },
    /// Only one side tried a pod after a change, such as "the creation of the node a".
    Attempt {
        pod: String,
        change: String,
        only_by: Side,
    },
    /// Once the cluster was at rest, the two had a pod nominated to different nodes.
    Nomination(Standing),
    /// A pod waited at Permit on one side only.
    Permit(Standing),
    /// At the end, a pod stood elsewhere than in a simulated run of its own.
    Placement(Standing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Real,
    Simulated,
}

/// A pod with the node that it has on each side, or with words that say why it has none.
pub(crate) struct Standing {
    pub pod: String,
    pub real: String,
    pub simulated: String,
}
