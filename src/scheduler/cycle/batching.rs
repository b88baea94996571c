//! OpportunisticBatching, by which a pod takes the next best node of a like pod that was scored
//! just before it, and so needs no search of its own.
//!
//! Pods are alike if they have the same *signature*, which the profile's plugins make of the parts
//! of a pod that they read. The node that a pod is offered in this way is its *hint*.

use super::Cycle;
use super::batch::{Batch, BatchAge};
use super::ranking::Ranking;
use crate::base::{Fingerprint, NodeId, Span};
use crate::scheduler::framework::Filters;

/// Scores that are older than this are not used.
const MAX_AGE: Span = Span::from_millis(500);

impl Cycle<'_> {
    /// Takes the pod's hint from its profile's batch. There is one only if the cycle just before
    /// placed a like pod on a node that has no room for this one.
    pub(super) fn take_hint(
        &mut self,
        signature: Fingerprint,
        filters: &mut Filters<'_>,
    ) -> Option<NodeId> {
        let profile = self.context.pod.spec.profile_index();
        let batch = self.shared.batches[profile].as_mut()?;
        let (last_cycle, last_node) = batch.last_choice;
        let is_fresh = match self.batch_age {
            BatchAge::ByClock => self.now - batch.scored <= MAX_AGE,
            #[cfg(feature = "cli")]
            stated => stated == BatchAge::Fresh,
        };
        let follows_on = last_cycle + 1 == self.shared.cycles && batch.signature == signature;
        if batch.losers.is_empty() || !follows_on {
            return None;
        }
        if let Some(trace) = &mut self.trace {
            trace.depends_on_clock = true;
        }
        if !is_fresh {
            return None;
        }
        let last_slot = self.context.cluster.slot_of(last_node)?;
        self.work.nodes_filtered += 1;
        if filters.passes_without_nominated_pods(last_slot) {
            return None;
        }
        batch.losers.pop()
    }

    /// Carries the batch on if the pod went to its hint. Otherwise the batch is replaced by the
    /// pod's own `losers`, if it has a signature and was scored.
    pub(super) fn update_batch(
        &mut self,
        chosen: NodeId,
        hint: Option<NodeId>,
        losers: Option<(Fingerprint, Ranking)>,
    ) {
        let last_choice = (self.shared.cycles, chosen);
        let batch = &mut self.shared.batches[self.context.pod.spec.profile_index()];
        match batch {
            Some(batch) if hint == Some(chosen) => batch.last_choice = last_choice,
            _ => {
                *batch = losers.map(|(signature, losers)| Batch {
                    signature,
                    losers,
                    scored: self.now,
                    last_choice,
                });
            }
        }
    }
}
