//! The read-only views through which a user's plugin sees the scheduler's pods and nodes.

use std::fmt;

use crate::scheduler::cluster::{self, Amounts, ResourceId, ResourceTable};

/// A pod. Amounts are millicores for `cpu`, and bytes or whole units for other resources.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pod: &'a cluster::Pod,
    resources: &'a ResourceTable,
}

impl<'a> Pod<'a> {
    pub(super) fn new(pod: &'a cluster::Pod, resources: &'a ResourceTable) -> Self {
        Self { pod, resources }
    }

    /// The pod's name. Each call allocates it anew.
    pub fn name(self) -> String {
        self.pod.name()
    }

    /// The pod's namespace.
    pub fn namespace(self) -> &'a str {
        self.pod.spec.namespace()
    }

    /// The value of a label.
    pub fn label(self, key: &str) -> Option<&'a str> {
        self.pod.spec.labels().get(key).map(String::as_str)
    }

    /// The value of an annotation.
    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.pod
            .spec
            .template
            .pod
            .metadata
            .annotations
            .get(key)
            .map(String::as_str)
    }

    /// The pod's priority, which is 0 without a PriorityClass.
    pub fn priority(self) -> i32 {
        self.pod.spec.priority
    }

    /// How much of a resource the pod takes of its node, init containers and overhead included.
    pub fn request(self, resource: &str) -> i64 {
        amount_of(resource, &self.pod.demand.held, self.resources)
    }
}

impl fmt::Debug for Pod<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pod({}/{})", self.namespace(), self.name())
    }
}

/// A node, with the plugin's state `S` for it. Amounts are as for a [`Pod`].
pub struct Node<'a, S> {
    node: &'a cluster::NodeState,
    resources: &'a ResourceTable,
    state: &'a S,
}

impl<'a, S> Node<'a, S> {
    pub(super) fn new(
        node: &'a cluster::NodeState,
        resources: &'a ResourceTable,
        state: &'a S,
    ) -> Self {
        Self {
            node,
            resources,
            state,
        }
    }

    /// The state that the plugin keeps for this node.
    pub fn state(self) -> &'a S {
        self.state
    }

    /// The node's name.
    pub fn name(self) -> &'a str {
        &self.node.info.name
    }

    /// The value of a label.
    pub fn label(self, key: &str) -> Option<&'a str> {
        self.node.info.label(key)
    }

    /// The value of an annotation.
    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.node
            .info
            .template
            .node
            .metadata
            .annotations
            .get(key)
            .map(String::as_str)
    }

    /// How much of a resource the node offers to pods.
    pub fn allocatable(self, resource: &str) -> i64 {
        match resource {
            "pods" => self.node.max_pods as i64,
            _ => amount_of(resource, &self.node.allocatable, self.resources),
        }
    }

    /// How much of a resource the node's pods request.
    pub fn requested(self, resource: &str) -> i64 {
        match resource {
            "pods" => self.node.pods.len() as i64,
            _ => amount_of(resource, &self.node.requested, self.resources),
        }
    }

    /// The pods that are bound to the node, or about to be.
    pub fn pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> {
        let resources = self.resources;
        self.node
            .pods
            .iter()
            .map(move |pod| Pod::new(pod, resources))
    }
}

impl<S> Clone for Node<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Node<'_, S> {}

impl<S> fmt::Debug for Node<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.name())
    }
}

#[inline]
fn amount_of(resource: &str, amounts: &Amounts, resources: &ResourceTable) -> i64 {
    match resource {
        "cpu" => amounts.get(ResourceId::CPU),
        "memory" => amounts.get(ResourceId::MEMORY),
        _ => amounts
            .iter()
            .find(|(id, _)| resources.name(*id) == resource)
            .map_or(0, |(_, amount)| amount),
    }
}
