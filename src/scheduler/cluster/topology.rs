//! Nodes grouped into topology domains, such as zones, by the value of a label.

use super::node_facts::EMPTY_VALUE;
use super::topology_key::{Grouping, TopologyKey};
use super::{BLOCK, Block, NodeSet, Slot};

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
    pub(super) domains: usize,
    /// The nodes of each domain. It is empty if `member_sets` is not, or if each node is a domain.
    pub(super) members: Vec<Vec<Slot>>,
    /// The nodes of each domain as a bitset. It is empty if there are more than [`FEW_DOMAINS`].
    pub(super) member_sets: Vec<NodeSet>,
}

impl Topology {
    /// `values` yields, in scan order, the number of each node's value of the key's label.
    pub(super) fn new(
        key: &TopologyKey,
        values: impl ExactSizeIterator<Item = Option<u32>>,
    ) -> Self {
        let nodes = values.len();
        let mut labelled = NodeSet::all(nodes);
        let mut domain_of = vec![NO_DOMAIN; nodes.next_multiple_of(BLOCK)];
        let mut domains = 0;
        let mut domain_of_value = Vec::new();
        for (index, value) in values.enumerate() {
            if value.is_none() {
                labelled.remove(Slot::new(index));
            }
            let value = match (key.grouping, value) {
                (Grouping::Label, None) => continue,
                (Grouping::Node, _) => index,
                (_, value) => value.unwrap_or(EMPTY_VALUE) as usize,
            };
            if domain_of_value.len() <= value {
                domain_of_value.resize((value + 1).next_power_of_two(), NO_DOMAIN);
            }
            if domain_of_value[value] == NO_DOMAIN {
                domain_of_value[value] = domains;
                domains += 1;
            }
            domain_of[index] = domain_of_value[value];
        }
        let mut topology = Self {
            nodes,
            domain_of,
            labelled,
            domains: domains as usize,
            members: Vec::new(),
            member_sets: Vec::new(),
        };
        topology.list_members();
        topology
    }

    fn list_members(&mut self) {
        let domains = self.domain_of.iter().enumerate();
        let in_a_domain = domains.filter(|(_, domain)| **domain != NO_DOMAIN);
        let members = in_a_domain.map(|(index, domain)| (Slot::new(index), *domain as usize));
        if self.domains <= FEW_DOMAINS {
            self.member_sets = vec![NodeSet::none(self.nodes); self.domains];
            for (slot, domain) in members {
                self.member_sets[domain].insert(slot);
            }
        } else if !self.is_one_to_one() {
            self.members = vec![Vec::new(); self.domains];
            for (slot, domain) in members {
                self.members[domain].push(slot);
            }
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
        self.domains == self.nodes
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
        let mut domains = NodeSet::none(self.domains);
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
