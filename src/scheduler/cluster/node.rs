//! A node as the scheduler holds it, with running totals of what its pods use.

use std::rc::Rc;
use std::sync::Arc;

use super::images::NodeImages;
use super::{Amounts, HostPort, NodeGeneration, Pod, PodDelta, ResourceTable, Slot};
use crate::base::NodeId;
use crate::k8s::NodeInstance;

/// How many pods a node's list first makes room for. Fewer would copy the list more often, and more
/// would take a large cluster's memory while most of its pods are still in the queue.
const INITIAL_POD_CAPACITY: usize = 8;

/// A node with the pods that are bound or assumed there, as upstream's `NodeInfo`.
#[derive(Clone, Debug)]
pub(crate) struct NodeState {
    pub id: NodeId,
    pub slot: Slot,
    /// This changes when the node gets a new manifest, so a cache that goes by node id can tell.
    pub generation: NodeGeneration,
    pub allocatable: Amounts,
    pub max_pods: usize,
    pub requested: Amounts,
    /// The requested CPU and memory, counting a small amount for each container that requests none.
    pub requested_non_zero: [i64; 2],
    /// The pods in upstream's order, which decides between equal preemption victims.
    pub pods: Vec<Pod>,
    pub host_ports: Vec<HostPort>,
    pub images: Option<Rc<NodeImages>>,
    /// This is a copy made by [`Self::without_pods`].
    pub is_without_pods: bool,
    pub info: Arc<NodeInstance>,
}

impl NodeState {
    pub(super) fn new(
        id: NodeId,
        slot: Slot,
        generation: NodeGeneration,
        info: Arc<NodeInstance>,
        resources: &mut ResourceTable,
    ) -> Self {
        let allocatable = info.template.node.allocatable();
        let max_pods = allocatable
            .get("pods")
            .map_or(0, |pods| pods.scheduler_amount("pods") as usize);
        let allocatable = resources.amounts(
            allocatable
                .iter()
                .map(|(name, amount)| (name.as_str(), *amount)),
        );
        Self::empty(id, slot, generation, allocatable, max_pods, info)
    }

    fn empty(
        id: NodeId,
        slot: Slot,
        generation: NodeGeneration,
        allocatable: Amounts,
        max_pods: usize,
        info: Arc<NodeInstance>,
    ) -> Self {
        Self {
            id,
            slot,
            generation,
            allocatable,
            max_pods,
            requested: Amounts::default(),
            requested_non_zero: [0; 2],
            pods: Vec::new(),
            host_ports: Vec::new(),
            images: None,
            is_without_pods: false,
            info,
        }
    }

    /// Returns a copy without pods or images, as upstream rebuilds a node from an extender's reply.
    pub fn without_pods(&self) -> Self {
        Self {
            is_without_pods: true,
            ..Self::empty(
                self.id,
                self.slot,
                self.generation,
                self.allocatable.clone(),
                self.max_pods,
                self.info.clone(),
            )
        }
    }

    #[inline]
    pub fn add_pod(&mut self, pod: Pod) {
        self.update_totals(&pod, PodDelta::Added);
        for port in &pod.spec.host_ports {
            if !self.host_ports.contains(port) {
                self.host_ports.push(port.clone());
            }
        }
        if self.pods.capacity() == 0 {
            self.pods
                .reserve_exact(self.max_pods.min(INITIAL_POD_CAPACITY));
        }
        self.pods.push(pod);
    }

    /// Removes the pod at `index`. As upstream, the last pod moves into the gap.
    pub fn remove_pod(&mut self, index: usize) -> Pod {
        let pod = self.pods.swap_remove(index);
        self.update_totals(&pod, PodDelta::Removed);
        // Upstream keeps used ports as a set, so this frees a port even if another pod also uses
        // it.
        self.host_ports
            .retain(|port| !pod.spec.host_ports.contains(port));
        pod
    }

    fn update_totals(&mut self, pod: &Pod, delta: PodDelta) {
        let sign = delta.sign();
        self.requested.apply(&pod.demand.held, delta);
        let totals = self.requested_non_zero.iter_mut();
        for (total, amount) in totals.zip(pod.demand.held_non_zero) {
            *total = total.wrapping_add(amount * i64::from(sign));
        }
    }
}
