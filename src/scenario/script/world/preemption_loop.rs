//! Notices a scheduler that preempts for ever. Under 1.36 the members of a gang that can never
//! start still evict others, whose replacements take the same nodes and are evicted again. Each turn
//! looks like progress, so no wait would end.

use super::pods::PodStore;
use crate::base::Moment;

/// A chain of preemptions that ends by itself may evict each pod several times.
const PREEMPTIONS_PER_POD: usize = 10;
const MIN_PREEMPTIONS: usize = 100;

pub(super) const WARNING: &str = "the same pods are preempted and replaced over and over, while no \
                                  new pod is bound; a gang that can never start does that, so make \
                                  it fit or give it `preemptionPolicy: Never`";

#[derive(Default)]
pub(super) struct PreemptionLoop {
    /// How many replacements have been preempted since a new pod was last bound, or a pod was
    /// lost in another way.
    replacements_preempted: usize,
    /// When the last of those was preempted.
    latest: Moment,
    /// This is set once there have been too many.
    endless: Option<Endless>,
}

#[derive(Clone, Copy)]
struct Endless {
    since: Moment,
    /// A gang was waiting at that time. Otherwise the preemptors come from churn.
    is_of_gang: bool,
}

impl PreemptionLoop {
    pub fn note_preempted_replacement(&mut self, pods: &PodStore, now: Moment) {
        self.replacements_preempted += 1;
        self.latest = now;
        if self.replacements_preempted > MIN_PREEMPTIONS + PREEMPTIONS_PER_POD * pods.count() {
            self.endless.get_or_insert_with(|| Endless {
                since: now,
                is_of_gang: pods.is_gang_waiting(),
            });
        }
    }

    #[inline]
    pub fn may_have_begun(&self) -> bool {
        self.replacements_preempted > 0
    }

    pub fn is_endless(&self) -> bool {
        self.endless.is_some()
    }

    /// Returns when the preemptions were found to be endless and when the last one happened, if a
    /// gang is their cause.
    pub fn period_of_gang(&self) -> Option<(Moment, Moment)> {
        let endless = self.endless.filter(|endless| endless.is_of_gang)?;
        Some((endless.since, self.latest))
    }
}
