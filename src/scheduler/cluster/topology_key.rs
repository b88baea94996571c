//! The ways of dividing nodes into topology domains.

use std::rc::Rc;

use crate::base::Fingerprint;
use crate::k8s::names::HOSTNAME;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Grouping {
    /// A node without the label is in no domain.
    Label,
    /// A node without the label counts as having an empty one.
    LabelOrEmpty,
    /// Each node is a domain, whatever its label says.
    Node,
}

/// A way of dividing nodes into domains.
#[derive(Clone, Debug)]
pub(crate) struct TopologyKey {
    pub label: Rc<str>,
    pub(super) grouping: Grouping,
    pub fingerprint: Fingerprint,
}

impl TopologyKey {
    fn new(label: Rc<str>, grouping: Grouping) -> Self {
        Self {
            fingerprint: Fingerprint::of(&(&label, grouping)),
            label,
            grouping,
        }
    }

    pub fn label(label: &str) -> Self {
        Self::new(label.into(), Grouping::Label)
    }

    /// Returns the key by which PodTopologySpread groups nodes when it scores them by this label.
    pub fn for_scoring(&self) -> Self {
        let grouping = if *self.label == *HOSTNAME {
            Grouping::Node
        } else {
            Grouping::LabelOrEmpty
        };
        Self {
            label: self.label.clone(),
            grouping,
            fingerprint: self.fingerprint.then(self.fingerprint),
        }
    }

    pub fn is_per_node(&self) -> bool {
        self.grouping == Grouping::Node
    }
}
