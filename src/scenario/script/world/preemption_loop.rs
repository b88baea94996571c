//! Notices a scheduler that preempts for ever. Under 1.36 the members of a gang that can never
//! start still evict others, whose replacements take the same nodes and are evicted again. Each turn
//! looks like progress, so no wait would end.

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
    is_endless: bool,
}

impl PreemptionLoop {
    pub fn note_preempted_replacement(&mut self, pods_in_cluster: usize) {
        self.replacements_preempted += 1;
        let most = MIN_PREEMPTIONS + PREEMPTIONS_PER_POD * pods_in_cluster;
        self.is_endless |= self.replacements_preempted > most;
    }

    #[inline]
    pub fn may_have_begun(&self) -> bool {
        self.replacements_preempted > 0
    }

    pub fn is_endless(&self) -> bool {
        self.is_endless
    }
}
