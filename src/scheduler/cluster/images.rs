//! Which images the nodes hold, for the ImageLocality plugin.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::k8s::NodeInstance;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageState {
    /// The size in bytes, as reported by the first node to list the image.
    pub size: i64,
    /// How many nodes hold the image.
    pub nodes: usize,
}

/// A node's copy of the states of its images. As in kube-scheduler, the copy is updated only when
/// that node or its pods change, so its node counts can be out of date.
#[derive(Debug)]
pub(crate) struct NodeImages {
    by_id: FxHashMap<usize, ImageState>,
    /// The version of [`Images`] that this was copied from.
    pub(super) version: u64,
}

impl NodeImages {
    pub fn get(&self, image: usize) -> Option<ImageState> {
        self.by_id.get(&image).copied()
    }
}

/// Every image name that a node has listed. An image's id is its index in `states`.
#[derive(Default)]
pub(crate) struct Images {
    states: IndexMap<String, ImageState, FxBuildHasher>,
    /// A number that rises with every change to `states`.
    pub(super) version: u64,
}

fn sizes_by_name(node: &NodeInstance) -> FxHashMap<&str, i64> {
    // The list is reversed so that the first entry with a name wins.
    let images = node.template.node.status.images.iter().rev();
    images
        .flat_map(|image| {
            image
                .names
                .iter()
                .map(|name| (name.as_str(), image.size_bytes))
        })
        .collect()
}

impl Images {
    /// Returns the image's id, if some node holds it.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.states
            .get_full(name)
            .filter(|(_, _, state)| state.nodes > 0)
            .map(|(index, ..)| index)
    }

    pub(super) fn add_node(&mut self, node: &NodeInstance) {
        for (name, size) in sizes_by_name(node) {
            self.version += 1;
            match self.states.get_mut(name) {
                Some(state) if state.nodes > 0 => state.nodes += 1,
                _ => {
                    self.states
                        .insert(name.to_owned(), ImageState { size, nodes: 1 });
                }
            }
        }
    }

    pub(super) fn remove_node(&mut self, node: &NodeInstance) {
        for name in sizes_by_name(node).keys() {
            self.version += 1;
            if let Some(state) = self.states.get_mut(*name) {
                state.nodes -= 1;
            }
        }
    }

    pub(super) fn view(&self, node: &NodeInstance) -> NodeImages {
        let names = sizes_by_name(node)
            .into_keys()
            .filter_map(|name| self.states.get_full(name));
        NodeImages {
            by_id: names.map(|(index, _, state)| (index, *state)).collect(),
            version: self.version,
        }
    }
}
