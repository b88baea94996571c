//! The order in which kube-scheduler takes scored nodes from 1.35 on: that of a binary max-heap
//! which is built over the feasible nodes in the order in which they were found.
//!
//! A heap is not stable, so nodes with equal scores come out in an order that only these exact
//! steps reproduce.

use crate::base::NodeId;

/// Scored nodes. The children of the entry at `i` are at `2i + 1` and `2i + 2`, and no child has a
/// higher score than its parent.
#[derive(Default)]
pub(super) struct Ranking(Vec<(NodeId, i32)>);

impl Ranking {
    pub fn of(scores: impl Iterator<Item = (NodeId, i32)>) -> Self {
        let mut ranking = Self(scores.collect());
        for parent in (0..ranking.0.len() / 2).rev() {
            ranking.sift_down(parent);
        }
        ranking
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes and returns the best node.
    pub fn pop(&mut self) -> Option<NodeId> {
        if self.is_empty() {
            return None;
        }
        let (best, _) = self.0.swap_remove(0);
        self.sift_down(0);
        Some(best)
    }

    /// Moves an entry down for as long as a child beats it. Of two equal children, the left wins.
    fn sift_down(&mut self, mut parent: usize) {
        loop {
            let mut best = parent;
            for child in [2 * parent + 1, 2 * parent + 2] {
                if self
                    .0
                    .get(child)
                    .is_some_and(|(_, score)| *score > self.0[best].1)
                {
                    best = child;
                }
            }
            if best == parent {
                return;
            }
            self.0.swap(parent, best);
            parent = best;
        }
    }
}

/// Returns a key by which positions in a heap sort as a walk in pre-order meets them. Of the nodes
/// that tie for the highest score, the one with the lowest key would rise to the top, so the winner
/// can be found without building the heap.
pub(super) fn pre_order_key(position: usize) -> (u64, usize) {
    // Counted from 1, the bits of a position after its leading one spell the path from the root.
    let path = position as u64 + 1;
    (path << path.leading_zeros(), position)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Seed;

    fn ranking_of(scores: &[i32]) -> Ranking {
        Ranking::of((0..).map(NodeId::new).zip(scores.iter().copied()))
    }

    /// The order is that which kube-scheduler 1.35.4 gave six pods that took a node each.
    #[test]
    fn equal_nodes_leave_in_the_order_of_the_real_heap() {
        let mut ranking = ranking_of(&[0; 7]);
        let order = std::iter::from_fn(|| ranking.pop()).map(NodeId::index);
        assert_eq!(Vec::from_iter(order.take(6)), [0, 6, 5, 4, 3, 2]);
    }

    #[test]
    fn the_first_best_node_in_pre_order_is_at_the_top() {
        let mut random = Seed(1).generator();
        for nodes in 1..200 {
            let scores: Vec<i32> = (0..nodes).map(|_| random.random_range(0..9)).collect();
            let highest = scores.iter().max();
            let best = (0..nodes).filter(|position| scores.get(*position) == highest);
            let first = best.min_by_key(|position| pre_order_key(*position));
            assert_eq!(ranking_of(&scores).pop(), first.map(NodeId::new));
        }
    }
}
