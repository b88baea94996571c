//! Keeps count of a resource that a mock extender hands out, such as licences. Binds take from it,
//! and it may be limited for the whole cluster, for each node, or both.

use std::sync::Arc;

use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub resource: String,
    /// The reason given for a node when the pool has too little left.
    pub rejection_reason: Arc<str>,
    cluster_limit: Option<i64>,
    node_limit: Option<i64>,
    taken: i64,
    /// What is taken on each node, by the hash of the node's name.
    taken_by_node: FxHashMap<u64, i64>,
}

impl Pool {
    pub fn new(resource: &str, cluster_limit: Option<u32>, node_limit: Option<u32>) -> Self {
        Self {
            resource: resource.to_owned(),
            rejection_reason: format!("Insufficient {resource}").into(),
            cluster_limit: cluster_limit.map(i64::from),
            node_limit: node_limit.map(i64::from),
            taken: 0,
            taken_by_node: FxHashMap::default(),
        }
    }

    fn taken_on(&self, node: u64) -> i64 {
        self.taken_by_node.get(&node).copied().unwrap_or(0)
    }

    pub fn has_room(&self, node: u64, amount: i64) -> bool {
        self.cluster_limit
            .is_none_or(|limit| amount <= limit - self.taken)
            && self
                .node_limit
                .is_none_or(|limit| amount <= limit - self.taken_on(node))
    }

    pub fn take(&mut self, node: u64, amount: i64) {
        self.taken += amount;
        *self.taken_by_node.entry(node).or_default() += amount;
    }

    pub fn give_back(&mut self, node: u64, amount: i64) {
        self.take(node, -amount);
    }

    /// Returns how many tenths of the node's amount are taken, or `None` if nodes have no amount of
    /// their own. It rounds up, so that a node in use differs from an idle one.
    pub fn tenths_taken(&self, node: u64) -> Option<i64> {
        let limit = self.node_limit.filter(|limit| *limit > 0)?;
        Some((self.taken_on(node) * 10 + limit - 1) / limit)
    }
}
