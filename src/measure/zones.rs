//! Counts the binds of measured pods by zone. A bind counts for the zone that its node was in at
//! the time.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::base::{GroupId, NodeId};
use crate::k8s::NodeInstance;
use crate::results::ZoneRecord;

#[derive(Default)]
pub(super) struct Zones {
    /// For each zone, the binds of each pod group, indexed by the group's id. Nodes without a zone
    /// label have the empty name.
    binds: IndexMap<String, Vec<u64>>,
    /// For each node, the index of its zone in `binds` plus one, which lets an entry fit in four
    /// bytes.
    zone_of_node: Vec<Option<NonZeroU32>>,
}

impl Zones {
    pub fn note_node(&mut self, node: NodeId, zone: Option<&str>) {
        let zone = zone.unwrap_or("");
        let index = match self.binds.get_index_of(zone) {
            Some(index) => index,
            None => self.binds.insert_full(zone.to_owned(), Vec::new()).0,
        };
        if self.zone_of_node.len() <= node.index() {
            self.zone_of_node.resize(node.index() + 1, None);
        }
        self.zone_of_node[node.index()] = NonZeroU32::new(index as u32 + 1);
    }

    #[inline]
    pub fn note_bind(&mut self, node: NodeId, group: GroupId) {
        // A real cluster has nodes that the scenario did not create.
        let Some(zone) = self.zone_of_node.get(node.index()).copied().flatten() else {
            return;
        };
        let binds = &mut self.binds[zone.get() as usize - 1];
        if binds.len() <= group.index() {
            binds.resize(group.index() + 1, 0);
        }
        binds[group.index()] += 1;
    }

    /// Returns a record for every zone that a node was ever in. Their numbers of nodes are zero
    /// until [`count_nodes`] fills them in.
    pub fn finish(&self, group_names: &[String]) -> Vec<ZoneRecord> {
        let mut records = Vec::new();
        for (zone, binds_by_group) in &self.binds {
            let mut binds = IndexMap::new();
            for (group, &count) in group_names.iter().zip(binds_by_group) {
                if count > 0 {
                    binds.insert(group.clone(), count);
                }
            }
            records.push(ZoneRecord {
                name: zone.clone(),
                nodes: 0,
                binds,
            });
        }
        records
    }
}

/// Sets each zone's number of nodes from the `nodes` that exist at the end of the run, and drops
/// the zones that have neither a node nor a bind.
pub(super) fn count_nodes(zones: &mut Vec<ZoneRecord>, nodes: &[&NodeInstance]) {
    let mut counts = FxHashMap::<&str, u64>::default();
    for node in nodes {
        *counts.entry(node.zone().unwrap_or("")).or_default() += 1;
    }
    for zone in zones.iter_mut() {
        zone.nodes = counts.get(zone.name.as_str()).copied().unwrap_or(0);
    }
    zones.retain(|zone| zone.nodes > 0 || !zone.binds.is_empty());
}
