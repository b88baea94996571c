//! The first half of a cycle, which finds the feasible nodes, as upstream's `findNodesThatFitPod`.

use rand::seq::SliceRandom;

use super::{Cycle, SharedCycleState, scan};
use crate::base::{Reason, Verb};
use crate::scheduler::cluster::{Block, NodeSet, Slot};
use crate::scheduler::framework::{Diagnosis, ExtenderRejection, Filters};

/// What the search for feasible nodes learned, beside the nodes themselves.
#[derive(Default)]
pub(super) struct Search {
    /// How many nodes are feasible.
    pub feasible: usize,
    /// An extender returned whole Node objects. As in kube-scheduler, those are scored as if they
    /// had no pods.
    pub without_pods: bool,
    /// The feasible nodes in the order in which an extender returned them, if one did.
    pub extenders_order: Option<Vec<Slot>>,
    /// The nodes were visited in a random order.
    pub is_shuffled: bool,
    /// The nodes that extenders rejected, with their reasons.
    refusals: Vec<ExtenderRejection>,
    pub extender_dropped_a_node: bool,
    /// Why each node failed. It is filled in only if no node is feasible, or for a trace.
    pub diagnosis: Diagnosis,
}

/// Returns `position % nodes`, without the cost of a division in the usual case.
fn wrap(position: usize, nodes: usize) -> usize {
    if position < nodes {
        position
    } else {
        position % nodes
    }
}

impl Cycle<'_> {
    /// Finds feasible nodes and leaves them in `self.shared.feasible`. `percentage` is the
    /// profile's `percentageOfNodesToScore`, or `None` if one node is enough. `first_choice` is the
    /// node that the pod is nominated to, or else its hint from a batch.
    #[inline]
    pub(super) fn search(
        &mut self,
        filters: &mut Filters<'_>,
        percentage: Option<usize>,
        first_choice: Option<Slot>,
    ) -> Result<Search, Reason> {
        let nodes = self.context.cluster.nodes().len();
        let mut search = Search::default();
        self.shared.feasible.clear();
        let mut first_choice_failed = false;
        // The first choice wins if it passes, without a look at any other node.
        if let Some(slot) = first_choice {
            self.work.nodes_filtered += 1;
            first_choice_failed = filters.check(slot).is_err();
            if !first_choice_failed {
                self.shared.feasible.push(Block::of(slot));
                search.feasible = 1;
                if filters.has_reviewers {
                    self.review_search(filters, &NodeSet::of(nodes, [slot]))?;
                }
                // Upstream only logs an extender's error here, and goes on to the other nodes.
                if self.filter_by_extenders(&mut search).is_ok() && !self.shared.feasible.is_empty()
                {
                    return Ok(search);
                }
                self.shared.feasible.clear();
            }
        }
        let to_find = |candidates| {
            percentage.map_or(1, |percentage| scan::nodes_to_find(candidates, percentage))
        };
        let start = wrap(self.shared.next_start, nodes);
        let mut allowed = filters
            .allowed_nodes
            .as_ref()
            .map(|(_, slots)| slots.clone());
        let scan = match &mut allowed {
            None => {
                let SharedCycleState {
                    feasible, scanned, ..
                } = &mut *self.shared;
                scan::scan_all(filters, start, to_find(nodes), feasible, scanned)
            }
            Some(allowed) => {
                // Upstream iterates over a Go map of these nodes, so their order is random.
                search.is_shuffled = true;
                allowed.shuffle(&mut self.shared.random);
                scan::scan_listed(
                    filters,
                    allowed,
                    to_find(allowed.len()),
                    &mut self.shared.feasible,
                )
            }
        };
        let visited = || match &allowed {
            None => scan::wrapped_range(nodes, start, scan.visited),
            Some(allowed) => NodeSet::of(nodes, allowed[..scan.visited].iter().copied()),
        };
        // Upstream moves the next start on by the number of nodes that it has a result for, which
        // can include the first choice.
        let counts_first_choice = first_choice.is_some_and(|slot| {
            if first_choice_failed {
                !visited().contains(slot)
            } else {
                !search.refusals.is_empty()
            }
        });
        self.work.nodes_filtered += scan.visited as u64;
        search.feasible = scan.kept;
        let processed =
            scan.visited - usize::from(scan.stopped_early) + usize::from(counts_first_choice);
        self.shared.next_start = wrap(start + processed, nodes);
        let examined = || {
            let mut examined = visited();
            if let Some(slot) = first_choice {
                examined.insert(slot);
            }
            examined
        };
        if filters.has_reviewers {
            self.review_search(filters, &examined())?;
        }
        self.filter_by_extenders(&mut search)?;
        if self.shared.feasible.is_empty() || self.trace.is_some() {
            search.diagnosis = Diagnosis::of(filters, examined());
            search.diagnosis.add_refusals(&search.refusals, nodes);
        }
        Ok(search)
    }

    /// Tells the filters which nodes were visited. That is where a filter's error comes to light.
    #[inline(never)]
    fn review_search(&mut self, filters: &Filters<'_>, visited: &NodeSet) -> Result<(), Reason> {
        for index in filters.steps.reviewers.plugins() {
            let plugin = &filters.plugins[index];
            if let Err(error) = plugin.review_search(self.context, visited) {
                return Err(format!("running \"{}\" filter plugin: {error}", plugin.name()).into());
            }
            if let Some(trace) = &mut self.trace {
                for slot in visited.slots() {
                    let note = plugin.note(self.context, self.context.node(slot));
                    trace.notes.extend(note.map(|note| (slot, note)));
                }
            }
        }
        Ok(())
    }

    /// Narrows the feasible nodes to those that the extenders keep.
    fn filter_by_extenders(&mut self, search: &mut Search) -> Result<(), Reason> {
        if !self.extenders.would_call(Verb::Filter, self.context.pod) {
            return Ok(());
        }
        let offered = self.shared.feasible_slots();
        let count = offered.len();
        let filtered = self.extenders.filter(self.context, offered, self.now)?;
        search.feasible = filtered.kept.len();
        search.without_pods = filtered.without_pods;
        search.extender_dropped_a_node |= filtered.kept.len() != count;
        search.refusals.extend(filtered.failed);
        self.shared.feasible.clear();
        for &slot in &filtered.kept {
            match self.shared.feasible.last_mut() {
                Some(block) if block.word == slot.word() => block.mask |= slot.bit(),
                _ => self.shared.feasible.push(Block::of(slot)),
            }
        }
        search.extenders_order = Some(filtered.kept);
        Ok(())
    }
}
