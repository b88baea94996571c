//! The read-only context that each call to a plugin gets.

use crate::scheduler::cluster::{Cluster, NodeState, Pod, Slot, Triggers};

/// The pod being scheduled, and the cluster that it is tried against.
#[derive(Clone, Copy)]
pub(crate) struct CycleContext<'a> {
    pub pod: &'a Pod,
    pub cluster: &'a Cluster,
}

impl<'a> CycleContext<'a> {
    #[inline(always)]
    pub fn node(self, slot: Slot) -> &'a NodeState {
        self.cluster.node(slot)
    }

    /// Returns this cycle's [`Triggers`], the conditions that decide which plugins have to run.
    /// With caches off all are set, so no plugin is skipped.
    #[inline]
    pub fn triggers(self) -> Triggers {
        if self.cluster.uses_caches() {
            self.pod.spec.triggers | self.cluster.triggers()
        } else {
            Triggers::all()
        }
    }
}
