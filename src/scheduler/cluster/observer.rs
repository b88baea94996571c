//! The hook through which plugins keep state of their own about the cluster.

use std::any::Any;
use std::rc::Rc;

use super::{NodeState, Pod, PodDelta, ResourceTable, Triggers};
use crate::base::NodeId;
use crate::k8s::{Object, ObjectChange};

/// Plugin state that is notified of each change in the cluster. Each method has a default that
/// ignores the change.
pub(crate) trait ClusterObserver: Any {
    /// Returns which pods the observer is notified of: those with any of these [`Triggers`].
    fn pod_triggers(&self) -> Triggers {
        Triggers::ALWAYS
    }

    /// The node is new, or has a new manifest.
    fn node_put(&self, _node: &NodeState, _resources: &ResourceTable) {}

    /// The node has been removed. Its pods have been reported as removed already.
    fn node_removed(&self, _node: NodeId) {}

    /// The pod is about to join the node, or has just left it.
    fn pod_changed(
        &self,
        _pod: &Pod,
        _node: &NodeState,
        _delta: PodDelta,
        _resources: &ResourceTable,
    ) {
    }

    /// A pod that stays on its node has changed. During the call, `node.pods` contains neither
    /// `old` nor `new`.
    fn pod_updated(&self, old: &Pod, new: &Pod, node: &NodeState, resources: &ResourceTable) {
        self.pod_changed(old, node, PodDelta::Removed, resources);
        self.pod_changed(new, node, PodDelta::Added, resources);
    }

    /// An object that is neither a pod nor a node has changed.
    fn object_changed(&self, _object: &Object, _change: ObjectChange) {}
}

/// The observers of one cluster, each with its `pod_triggers`. No two are of the same type.
#[derive(Default)]
pub(crate) struct Observers(Vec<(Triggers, Rc<dyn ClusterObserver>)>);

impl Observers {
    /// Returns the observer of type `T`, after adding one if there is none.
    pub fn find_or_add<T: ClusterObserver>(&mut self, make: impl FnOnce() -> T) -> Rc<T> {
        for (_, observer) in &self.0 {
            let observer: Rc<dyn Any> = observer.clone();
            if let Ok(found) = observer.downcast() {
                return found;
            }
        }
        let added = Rc::new(make());
        self.0.push((added.pod_triggers(), added.clone()));
        added
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &dyn ClusterObserver> {
        self.0.iter().map(|(_, observer)| observer.as_ref())
    }

    /// Yields the observers that have to be told of a pod with these triggers.
    #[inline]
    pub(super) fn of_pod(&self, triggers: Triggers) -> impl Iterator<Item = &dyn ClusterObserver> {
        self.0
            .iter()
            .filter(move |(wanted, _)| wanted.intersects(triggers))
            .map(|(_, observer)| observer.as_ref())
    }
}
