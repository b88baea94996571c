//! What the framework keeps for a user's plugin: its state for each node and its reservation for
//! each pod, which is the share of the node's state that the pod uses. All profiles share them.
//!
//! Invariant: a node's state is the plugin's `node_state` with `add_pod` applied for each pod that
//! is on the node.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::plugin::{Node, Plugin, Pod};
use crate::base::{NodeId, PodId, PodTable, Stopwatch};
use crate::scheduler::cluster::{self, ClusterObserver, NodeState, PodDelta, ResourceTable};

pub(super) struct PluginState<P: Plugin> {
    /// The plugin's instance for each profile that enables it, by the profile's index.
    instances: RefCell<FxHashMap<usize, Rc<P>>>,
    /// The first instance, which maintains the nodes' state on behalf of all.
    pub primary: Rc<P>,
    pub stopwatch: Stopwatch,
    /// The state of each node, indexed by node id.
    states: RefCell<Vec<P::NodeState>>,
    reservations: RefCell<PodTable<P::Reservation>>,
}

impl<P: Plugin> PluginState<P> {
    pub fn new(primary: Rc<P>, stopwatch: Stopwatch) -> Self {
        Self {
            primary,
            stopwatch,
            instances: RefCell::default(),
            states: RefCell::default(),
            reservations: RefCell::default(),
        }
    }

    pub fn add_instance(&self, profile: usize, instance: Rc<P>) {
        self.instances.borrow_mut().insert(profile, instance);
    }

    pub fn states(&self) -> Ref<'_, Vec<P::NodeState>> {
        self.states.borrow()
    }

    pub fn reservation(&self, pod: PodId) -> Option<P::Reservation> {
        self.reservations.borrow().get(pod).cloned()
    }

    /// Returns the instance that chooses the pod's reservation: that of the pod's profile, if it
    /// has one.
    pub fn reserver_for(&self, pod: &cluster::Pod) -> Rc<P> {
        let instances = self.instances.borrow();
        let own = pod.spec.profile.and_then(|profile| instances.get(&profile));
        own.unwrap_or(&self.primary).clone()
    }
}

impl<P: Plugin> ClusterObserver for PluginState<P> {
    fn node_put(&self, node: &NodeState, resources: &ResourceTable) {
        let mut state = self
            .primary
            .node_state(Node::new(&node.without_pods(), resources, &()));
        let reservations = self.reservations.borrow();
        for pod in &node.pods {
            if let Some(reservation) = reservations.get(pod.id) {
                self.primary
                    .add_pod(&mut state, Pod::new(pod, resources), reservation);
            }
        }
        let mut states = self.states.borrow_mut();
        if states.len() <= node.id.index() {
            states.resize_with(node.id.index() + 1, Default::default);
        }
        states[node.id.index()] = state;
    }

    fn node_removed(&self, node: NodeId) {
        self.states.borrow_mut()[node.index()] = Default::default();
    }

    fn pod_changed(
        &self,
        pod: &cluster::Pod,
        node: &NodeState,
        delta: PodDelta,
        resources: &ResourceTable,
    ) {
        let _lap = self.stopwatch.lap();
        let view = Pod::new(pod, resources);
        let state = &mut self.states.borrow_mut()[node.id.index()];
        let mut reservations = self.reservations.borrow_mut();
        if delta == PodDelta::Added {
            let node = Node::new(node, resources, state);
            let reservation = self.reserver_for(pod).reserve(view, node);
            self.primary.add_pod(state, view, &reservation);
            reservations.insert(pod.id, reservation);
        } else if let Some(reservation) = reservations.remove(pod.id) {
            self.primary.remove_pod(state, view, &reservation);
        }
    }

    /// A pod keeps its reservation unless its requests have changed.
    fn pod_updated(
        &self,
        old: &cluster::Pod,
        new: &cluster::Pod,
        node: &NodeState,
        resources: &ResourceTable,
    ) {
        if old.demand.class != new.demand.class {
            self.pod_changed(old, node, PodDelta::Removed, resources);
            self.pod_changed(new, node, PodDelta::Added, resources);
        } else if let Some(reservation) = self.reservations.borrow().get(old.id) {
            let state = &mut self.states.borrow_mut()[node.id.index()];
            self.primary
                .remove_pod(state, Pod::new(old, resources), reservation);
            self.primary
                .add_pod(state, Pod::new(new, resources), reservation);
        }
    }
}
