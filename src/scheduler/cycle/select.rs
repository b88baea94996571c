//! The second half of a cycle, which chooses one of the feasible nodes, as upstream's
//! `prioritizeNodes` and `selectHost`.

use super::scoring::{self, FeasibleNodes};
use super::search::Search;
use super::{Cycle, SharedCycleState, scan};
use crate::base::{Reason, Verb};
use crate::scheduler::cluster::Slot;
use crate::scheduler::framework::Profile;

impl Cycle<'_> {
    /// Returns one of the feasible nodes with the highest total score. A single feasible node is
    /// not scored.
    #[inline]
    pub(super) fn choose(
        &mut self,
        profile: &mut Profile,
        search: &Search,
    ) -> Result<Slot, Reason> {
        if search.feasible == 1 {
            self.shared.best.clone_from(&self.shared.feasible);
        } else {
            if !profile.steps.score.is_empty() {
                self.work.nodes_scored += search.feasible as u64;
            }
            self.find_best(profile, search)?;
        }
        let best = &self.shared.best;
        if let Some(trace) = &mut self.trace {
            trace.best = best.iter().flat_map(|block| block.slots()).collect();
        }
        if let Some(slot) = self.favoured
            && best.iter().any(|block| block.contains(slot))
        {
            return Ok(slot);
        }
        scan::draw(best, &mut self.shared.random)
            .ok_or_else(|| "no node has the highest score".into())
    }

    /// Scores the feasible nodes, and leaves those that tie for the highest total in
    /// `self.shared.best`.
    #[inline]
    fn find_best(&mut self, profile: &mut Profile, search: &Search) -> Result<(), Reason> {
        // Upstream gives every node a total of 1 when nothing scores.
        let base_total = i64::from(profile.steps.score.is_empty() && self.extenders.is_empty());
        let for_extenders = self
            .extenders
            .would_call(Verb::Prioritize, self.context.pod)
            .then(|| self.shared.feasible_slots());
        let SharedCycleState {
            feasible,
            best,
            totals,
            ..
        } = &mut *self.shared;
        let nodes = FeasibleNodes {
            blocks: feasible,
            without_pods: search.without_pods,
        };
        if let Some(trace) = &mut self.trace {
            scoring::trace_plugins(profile, self.context, nodes, totals, trace)?;
        } else if let Some(sums) = scoring::run_plugins(profile, self.context, nodes, totals)? {
            if for_extenders.is_none() {
                sums.best(feasible, best);
                return Ok(());
            }
            totals.copy_table(feasible, &sums.by_block);
        }
        if let Some(slots) = for_extenders {
            let extender_scores = self.extenders.prioritize(self.context, &slots, self.now);
            scoring::best_with_extender_scores(
                totals,
                &extender_scores,
                best,
                self.trace.as_deref_mut(),
            );
        } else {
            totals.best(best);
        }
        if let Some(trace) = &mut self.trace {
            scoring::sum_trace(trace, base_total);
        }
        Ok(())
    }
}
