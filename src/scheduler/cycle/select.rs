//! The second half of a cycle, which chooses one of the feasible nodes, as upstream's
//! `prioritizeNodes` and `selectHost`.

use super::ranking::{Ranking, pre_order_key};
use super::scoring::{self, FeasibleNodes};
use super::search::Search;
use super::{Cycle, SharedCycleState, scan};
use crate::base::{Reason, Verb};
use crate::scheduler::cluster::{BLOCK, Block, NodeSet, Slot};
use crate::scheduler::framework::Profile;

const NO_BEST_NODE: &str = "no node has the highest score";

/// What the caller needs to learn from scoring.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Best,
    /// Every node's total is left in `SharedCycleState::totals` as well.
    AllTotals,
}

impl Cycle<'_> {
    /// Returns one of the feasible nodes with the highest total score. A single feasible node is
    /// not scored.
    #[inline]
    pub(super) fn choose(
        &mut self,
        profile: &mut Profile,
        search: &Search,
    ) -> Result<Slot, Reason> {
        let mut scored_by_extenders = Vec::new();
        if search.feasible == 1 {
            self.shared.best.clone_from(&self.shared.feasible);
        } else {
            scored_by_extenders = self.find_best(profile, search, Wanted::Best)?;
        }
        self.trace_best();
        if self.rules.ties_follow_heap_order
            && let Some(slot) = self.break_tie_by_position(search, &scored_by_extenders)
        {
            return Ok(slot);
        }
        self.draw_among_best()
    }

    /// Returns the node with the highest total score, and the others in their order, for a batch.
    pub(super) fn choose_by_ranking(
        &mut self,
        profile: &mut Profile,
        search: &Search,
    ) -> Result<(Slot, Ranking), Reason> {
        self.find_best(profile, search, Wanted::AllTotals)?;
        self.trace_best();
        let cluster = self.context.cluster;
        let mut totals: Vec<_> = self.shared.totals.iter().collect();
        if search.is_shuffled {
            // The order is a matter of chance, so the drawn node may as well have come first.
            let drawn = self.draw_among_best()?;
            totals.sort_by_key(|(slot, _)| *slot != drawn);
        }
        let by_id = |(slot, total)| (cluster.node(slot).id, total);
        let mut ranking = Ranking::of(totals.into_iter().map(by_id));
        let best = ranking.pop().and_then(|node| cluster.slot_of(node));
        Ok((best.ok_or(NO_BEST_NODE)?, ranking))
    }

    #[inline]
    fn trace_best(&mut self) {
        if let Some(trace) = &mut self.trace {
            let best = self.shared.best.iter();
            trace.best = best.flat_map(|block| block.slots()).collect();
        }
    }

    #[inline]
    fn draw_among_best(&mut self) -> Result<Slot, Reason> {
        let best = &self.shared.best;
        if let Some(trace) = &mut self.trace {
            trace.was_drawn = best.iter().flat_map(|block| block.slots()).count() > 1;
        }
        if let Some(slot) = self.favoured
            && best.iter().any(|block| block.contains(slot))
        {
            return Ok(slot);
        }
        scan::draw(best, &mut self.shared.random).ok_or_else(|| NO_BEST_NODE.into())
    }

    /// Returns the best node that would be at the top of upstream's heap. If chance has a say, this
    /// leaves in `self.shared.best` the nodes to draw from, and returns `None`.
    fn break_tie_by_position(
        &mut self,
        search: &Search,
        scored_by_extenders: &[Slot],
    ) -> Option<Slot> {
        let nodes = self.context.cluster.nodes().len();
        // A node that an extender has scored gets a random key, which beats having none.
        if self.extenders.scores_all_with_zero(self.context.pod) {
            return None;
        }
        if !scored_by_extenders.is_empty() {
            let scored = NodeSet::of(nodes, scored_by_extenders.iter().copied());
            let with_key = |block: &Block| block.within(scored.word(block.word));
            let best = &mut self.shared.best;
            if best.iter().any(|block| with_key(block).mask != 0) {
                *best = best.iter().map(with_key).collect();
                return None;
            }
        }
        if search.is_shuffled {
            return None;
        }
        let mut best = vec![0; nodes.div_ceil(BLOCK)];
        for block in &self.shared.best {
            best[block.word] |= block.mask;
        }
        match &search.extenders_order {
            Some(order) => first_in_pre_order(order.iter().copied().map(Block::of), &best),
            None => first_in_pre_order(self.shared.feasible.iter().copied(), &best),
        }
    }

    /// Scores the feasible nodes, and leaves those that tie for the highest total in
    /// `self.shared.best`. Returns the nodes to which an extender gave a score.
    #[inline]
    fn find_best(
        &mut self,
        profile: &mut Profile,
        search: &Search,
        wanted: Wanted,
    ) -> Result<Vec<Slot>, Reason> {
        if !profile.steps.score.is_empty() {
            self.work.nodes_scored += search.feasible as u64;
        }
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
            if for_extenders.is_none() && wanted == Wanted::Best {
                sums.best(feasible, best);
                return Ok(Vec::new());
            }
            totals.copy_table(feasible, &sums.by_block);
        }
        let mut scored_by_extenders = Vec::new();
        if let Some(slots) = for_extenders {
            let extender_scores = self.extenders.prioritize(self.context, &slots, self.now);
            scoring::best_with_extender_scores(
                totals,
                &extender_scores,
                best,
                self.trace.as_deref_mut(),
            );
            scored_by_extenders.extend(extender_scores.iter().map(|(slot, _)| *slot));
        } else {
            totals.best(best);
        }
        if let Some(trace) = &mut self.trace {
            scoring::sum_trace(trace, base_total);
        }
        Ok(scored_by_extenders)
    }
}

/// Numbers the `feasible` nodes in their order, and returns the one among `best` that a walk of a
/// heap in pre-order meets first. `best` has a mask for each block of the cluster.
fn first_in_pre_order(feasible: impl Iterator<Item = Block>, best: &[u64]) -> Option<Slot> {
    let mut first = None;
    let mut earlier_nodes = 0;
    for block in feasible {
        for slot in block.within(best[block.word]).slots() {
            let position = earlier_nodes + block.within(slot.bit() - 1).len();
            if position == 0 {
                return Some(slot);
            }
            let key = pre_order_key(position);
            if first.is_none_or(|(lowest, _)| key < lowest) {
                first = Some((key, slot));
            }
        }
        earlier_nodes += block.len();
    }
    first.map(|(_, slot)| slot)
}
