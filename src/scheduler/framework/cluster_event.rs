//! The events that plugins are asked about in order to requeue unschedulable pods. Their answers
//! are upstream's queueing hints.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::{NodeInstance, Object};
use crate::scheduler::cluster::Pod;

/// Something that happened in the cluster, which may give a rejected pod another chance.
#[derive(Clone, Copy)]
pub(crate) enum ClusterEvent<'a> {
    /// A binding was observed.
    PodAssigned(&'a Pod),
    /// A pending pod has joined a pod group.
    MemberAdded(&'a Pod),
    /// A pod left its node.
    PodRemoved(&'a Pod),
    /// A pending pod no longer holds a node by nomination.
    NominationDropped(&'a Pod),
    AssignedPodUpdated {
        old: &'a Pod,
        new: &'a Pod,
    },
    /// The rejected pod itself changed from `old`.
    OwnPodUpdated {
        old: &'a Pod,
    },
    NodeAdded(&'a NodeInstance),
    NodeUpdated {
        old: &'a NodeInstance,
        new: &'a NodeInstance,
    },
    NodeRemoved(&'a NodeInstance),
    /// An object that is neither a pod nor a node was created or updated.
    ObjectPut {
        old: Option<&'a Object>,
        new: &'a Object,
    },
    ObjectRemoved(&'a Object),
}

/// Returns the status of each of a node's conditions, by type. The typed node leaves them out.
fn condition_statuses(node: &NodeInstance) -> BTreeMap<Option<&str>, &Value> {
    let conditions = node.template.manifest["status"]["conditions"].as_array();
    let conditions = conditions.into_iter().flatten();
    conditions
        .map(|condition| (condition["type"].as_str(), &condition["status"]))
        .collect()
}

impl<'a> ClusterEvent<'a> {
    /// Returns the event for a change to a node, unless the scheduler takes no notice of such a
    /// change. It takes none of a cordon or of new images, for example.
    pub fn of_node_update(old: &'a NodeInstance, new: &'a NodeInstance) -> Option<Self> {
        let event = Self::NodeUpdated { old, new };
        let before = &old.template.node;
        let after = &new.template.node;
        let is_noticed = event.reopens_node()
            || old.labels != new.labels
            || before.allocatable() != after.allocatable()
            || before.metadata.annotations != after.metadata.annotations
            || before.status.declared_features != after.status.declared_features
            || condition_statuses(old) != condition_statuses(new);
        is_noticed.then_some(event)
    }

    /// Whether the rejected `pod` itself has gained a toleration. Upstream tells by their number.
    pub fn adds_toleration_to(&self, pod: &Pod) -> bool {
        let Self::OwnPodUpdated { old } = self else {
            return false;
        };
        old.spec.api().tolerations.len() != pod.spec.api().tolerations.len()
    }

    /// Whether a node's taints changed or it was uncordoned. Most plugins take that as a reason to
    /// try again.
    pub fn reopens_node(&self) -> bool {
        let Self::NodeUpdated { old, new } = self else {
            return false;
        };
        old.spec().taints != new.spec().taints
            || (old.spec().unschedulable && !new.spec().unschedulable)
    }

    pub fn adds_or_relabels_node(&self) -> bool {
        match self {
            Self::NodeAdded(_) => true,
            Self::NodeUpdated { old, new } => old.labels != new.labels,
            _ => false,
        }
    }

    /// Whether a node that passes `test` was added, or an update made a node pass it.
    pub fn adds_passing_node(&self, test: impl Fn(&NodeInstance) -> bool) -> bool {
        match self {
            Self::NodeAdded(node) => test(node),
            Self::NodeUpdated { old, new } => test(new) && !test(old),
            _ => false,
        }
    }

    /// Returns the pod that left a node or lost its nomination to one, if that is the event.
    pub fn departed_pod(&self) -> Option<&Pod> {
        match self {
            Self::PodRemoved(pod) | Self::NominationDropped(pod) => Some(pod),
            _ => None,
        }
    }
}
