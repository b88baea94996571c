//! Drops or copies a dump's nodes, evenly over sizes and zones.
//!
//! A dump is the saved objects of a real cluster, such as the output of `kubectl get -o json`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::scale::{Scale, copy_name};
use crate::base::Result;
use crate::input::Place;
use crate::k8s::names::{HOSTNAME, ZONE};
use crate::k8s::{Body, NodeTemplate, Object, Quantity, kinds};

/// A node to create. A copy shares its original's template and has a name of its own.
pub(crate) struct NamedNode {
    pub template: Arc<NodeTemplate>,
    pub name: String,
}

/// The nodes of a dump after scaling.
pub(crate) struct ScaledNodes {
    /// The nodes, sorted by name.
    pub nodes: Vec<NamedNode>,
    /// How many nodes each of the dump's nodes has become, by its name.
    counts: FxHashMap<String, usize>,
}

impl ScaledNodes {
    pub fn of(mut originals: Vec<Arc<NodeTemplate>>, factor: f64) -> Self {
        originals.sort_by_cached_key(|template| {
            let zone = template.node.metadata.labels.get(ZONE).cloned();
            (node_size(template), zone)
        });
        let mut scale = Scale::by(factor);
        let mut nodes = Vec::new();
        let mut counts = FxHashMap::default();
        for template in originals {
            let original_name = &template.node.metadata.name;
            let count = scale.next_count();
            for nth in 0..count {
                let name = if nth == 0 {
                    original_name.clone()
                } else {
                    copy_name(original_name, nth)
                };
                nodes.push(NamedNode {
                    template: template.clone(),
                    name,
                });
            }
            counts.insert(original_name.clone(), count);
        }
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Self { nodes, counts }
    }

    /// Returns how many nodes a node of the dump has become, or `None` if the dump lacks it.
    pub(super) fn count_of(&self, node: &str) -> Option<usize> {
        self.counts.get(node).copied()
    }

    /// Returns a CSINode for each copy of a node that has one, so that copies keep their volume
    /// limits.
    pub fn csi_nodes_of_copies(&self, objects: &[Arc<Object>]) -> Vec<Arc<Object>> {
        let mut copies = Vec::new();
        for object in objects {
            if !matches!(object.body, Body::CsiNode(_)) {
                continue;
            }
            for nth in 1..self.count_of(&object.key.name).unwrap_or(0) {
                let name = copy_name(&object.key.name, nth);
                let mut copy = Object::clone(object);
                copy.manifest["metadata"]["name"] = name.as_str().into();
                copy.key.name = name.clone();
                copy.metadata.name = name;
                copies.push(Arc::new(copy));
            }
        }
        copies
    }

    /// Returns a CSIStorageCapacity for each copy of a node that has some of its own, so that
    /// copies have as much local storage. A copy differs from its original only in its hostname
    /// label.
    pub fn capacities_of_copies(&self, objects: &[Arc<Object>]) -> Result<Vec<Arc<Object>>> {
        let mut copies_by_hostname = FxHashMap::<&str, Vec<&str>>::default();
        for NamedNode { template, name } in &self.nodes {
            let original = &template.node.metadata;
            if *name != original.name
                && let Some(hostname) = original.labels.get(HOSTNAME)
            {
                copies_by_hostname.entry(hostname).or_default().push(name);
            }
        }
        let mut copies = Vec::new();
        for object in objects
            .iter()
            .filter(|object| object.is(&kinds::STORAGE_CAPACITY))
        {
            let hostname = object.manifest["nodeTopology"]["matchLabels"][HOSTNAME].as_str();
            let nodes = hostname.and_then(|hostname| copies_by_hostname.get(hostname));
            for (nth, node) in (1..).zip(nodes.into_iter().flatten()) {
                let mut manifest = object.manifest.clone();
                manifest["metadata"]["name"] = copy_name(&object.key.name, nth).into();
                manifest["nodeTopology"]["matchLabels"][HOSTNAME] = (*node).into();
                let place = Place::described(format!("a copy of the {}", object.key));
                copies.push(Object::generated(manifest, &place)?);
            }
        }
        Ok(copies)
    }
}

/// Returns a node's CPU and extended resources. Memory is left out, because it differs a little
/// among nodes of one type.
fn node_size(template: &NodeTemplate) -> Vec<(String, Quantity)> {
    template
        .node
        .allocatable()
        .iter()
        .filter(|(name, _)| *name == "cpu" || name.contains('/'))
        .map(|(name, amount)| (name.clone(), *amount))
        .collect()
}
