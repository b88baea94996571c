//! Nodes grouped into topology domains, such as zones, by the value of a label.

use rustc_hash::FxHashMap;

use super::topology_key::{Grouping, TopologyKey};
use super::{BLOCK, Block, NodeSet, NodeState, Slot};

/// With at most this many domains, each domain's nodes are also kept as a bitset.
const FEW_DOMAINS: usize = 32;
/// The domain of a node that is in none.
pub(super) const NO_DOMAIN: u32 = u32::MAX;

/// The domains into which one [`TopologyKey`] divides the nodes. Domains are numbered from 0.
#[derive(Debug)]
pub(crate) struct Topology {
    nodes: usize,
    /// The domain of each node, indexed by slot and padded to whole blocks.
    pub(super) domain_of: Vec<u32>,
    /// The nodes that carry the label.
    pub labelled: NodeSet,
    /// The nodes of each domain.
    pub(super) members: Vec<Vec<Slot>>,
    /// `members` as bitsets. It is empty if there are more than [`FEW_DOMAINS`].
    pub(super) member_sets: Vec<NodeSet>,
}

impl Topology {
    pub(super) fn new(key: &TopologyKey, nodes: &[NodeState]) -> Self {
        let mut ids = FxHashMap::default();
        let mut members: Vec<Vec<Slot>> = Vec::new();
        let mut domain_of = Vec::with_capacity(nodes.len());
        let mut labelled = NodeSet::none(nodes.len());
        for node in nodes {
            let value = node.info.label(&key.label);
            if value.is_some() {
                labelled.insert(node.slot);
            }
            let domain = match (key.grouping, value) {
                (Grouping::Label, None) => None,
                (Grouping::Node, _) => Some(members.len()),
                (_, value) => Some(*ids.entry(value.unwrap_or("")).or_insert(members.len())),
            };
            domain_of.push(domain.map_or(NO_DOMAIN, |domain| domain as u32));
            if let Some(domain) = domain {
                members.resize_with(members.len().max(domain + 1), Vec::new);
                members[domain].push(node.slot);
            }
        }
        let mut member_sets = Vec::new();
        if members.len() <= FEW_DOMAINS {
            for slots in &members {
                member_sets.push(NodeSet::of(nodes.len(), slots.iter().copied()));
            }
        }
        domain_of.resize(nodes.len().next_multiple_of(BLOCK), NO_DOMAIN);
        Self {
            nodes: nodes.len(),
            domain_of,
            labelled,
            members,
            member_sets,
        }
    }

    /// Returns a rough size in memory, for the pod index's budget.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_NODE: usize = 12;
        const BYTES_PER_DOMAIN: usize = 40;
        self.domain_of.len() * BYTES_PER_NODE + self.members.len() * BYTES_PER_DOMAIN
    }

    /// Whether each node is a domain of its own, which then has the number of the node's slot.
    pub(super) fn is_one_to_one(&self) -> bool {
        self.members.len() == self.nodes
    }

    /// Whether one domain has all of these nodes. With many domains it always returns false.
    pub fn has_in_one_domain(&self, blocks: &[Block]) -> bool {
        self.member_sets.iter().any(|set| {
            blocks
                .iter()
                .all(|block| block.mask & !set.word(block.word) == 0)
        })
    }

    /// Returns how many domains have a node among `blocks`.
    pub fn domains_among(&self, blocks: &[Block]) -> usize {
        if !self.member_sets.is_empty() {
            let has_node = |set: &&NodeSet| {
                blocks
                    .iter()
                    .any(|block| set.word(block.word) & block.mask != 0)
            };
            return self.member_sets.iter().filter(has_node).count();
        }
        if self.is_one_to_one() {
            return blocks.iter().map(|block| block.len()).sum();
        }
        // A `NodeSet` serves as a bitset of domains here.
        let mut domains = NodeSet::none(self.members.len());
        for block in blocks {
            for slot in block.slots() {
                let domain = self.domain_of[slot.index()];
                if domain != NO_DOMAIN {
                    domains.insert(Slot::new(domain as usize));
                }
            }
        }
        domains.len()
    }
}
