//! Makes one pass over the pods at the end of a run, and sums up everything that the placement
//! metrics need.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::requests::{
    MAX_CACHED_REQUESTS, Requests, SmallestRequests, requested_amounts, resource_order,
};
use super::skew::Workload;
use crate::base::{Fingerprint, NodeId};
use crate::k8s::{Naming, NodeInstance, PodInstance, PodTemplate, RequestOverrides, TemplateId};
use crate::scenario::DeviceStore;

/// The totals of the cluster at the end of a run. A node is known here by its index in `nodes`.
pub(crate) struct Ledger<'a> {
    pub(super) nodes: Vec<&'a NodeInstance>,
    pub(super) resources: IndexMap<String, ResourceTotals, FxBuildHasher>,
    /// For each node, whether it holds a pod other than a DaemonSet's or a static pod.
    pub(super) is_in_use: Vec<bool>,
    pub(super) bound_pods: u64,
    pub(super) pending_pods: u64,
    pub(super) workloads: IndexMap<Fingerprint, Workload, FxBuildHasher>,
    /// The topology keys of all the pods' spread constraints.
    pub(super) spread_keys: BTreeSet<String>,
}

/// The amounts of one resource, in the scheduler's unit for it, such as millicores.
pub(super) struct ResourceTotals {
    /// What each node offers.
    pub allocatable: Vec<f64>,
    /// What the pods on each node request.
    pub requested: Vec<f64>,
    /// The devices that belong to no one node, and those of them that are in use.
    pub shared_allocatable: f64,
    pub shared_requested: f64,
    /// What the pods without a node request.
    pub pending: f64,
    /// The smallest requests among the pods that request this resource.
    pub smallest_requests: SmallestRequests,
}

impl ResourceTotals {
    pub fn free_on(&self, node: usize) -> f64 {
        self.allocatable[node] - self.requested[node]
    }

    /// Returns what is free on a node, together with the free devices that all nodes share.
    pub fn available_to(&self, node: usize) -> f64 {
        self.free_on(node) + self.shared_allocatable - self.shared_requested
    }
}

/// What the pods of one template have in common.
struct TemplateSummary {
    /// The requests of the pods that do not override the template's. This is filled in when the
    /// first such pod is met.
    requests: Option<Requests>,
    /// The index of the pods' workload, or `None` for DaemonSets' pods and static pods.
    workload: Option<usize>,
}

impl<'a> Ledger<'a> {
    /// Sums up `pods`, each with its node if it has one. Pods that have finished, or whose node is
    /// gone, are left out.
    pub fn of(
        nodes: impl Iterator<Item = (NodeId, &'a NodeInstance)>,
        pods: impl Iterator<Item = (&'a PodInstance, Option<NodeId>)>,
        devices: &DeviceStore,
    ) -> Self {
        let (node_ids, nodes): (Vec<NodeId>, Vec<_>) = nodes.unzip();
        let node_indices = indices_by_id(&node_ids);
        let mut ledger = Self::without_pods(nodes);
        ledger.add_devices(devices);
        let mut templates = FxHashMap::<TemplateId, Option<TemplateSummary>>::default();
        let mut drawn_requests = FxHashMap::<(TemplateId, &RequestOverrides), Requests>::default();
        for (pod, node_id) in pods {
            let node = node_id.and_then(|id| *node_indices.get(id.index())?);
            let is_node_gone = node_id.is_some() && node.is_none();
            if is_node_gone {
                continue;
            }
            let template = templates
                .entry(pod.template.id)
                .or_insert_with(|| ledger.add_template(&pod.template));
            let Some(template) = template else {
                continue;
            };
            if drawn_requests.len() == MAX_CACHED_REQUESTS {
                drawn_requests.clear();
            }
            let compute = || ledger.add_requests(pod, devices);
            let requests = match &pod.requests {
                None => template.requests.get_or_insert_with(compute),
                Some(overrides) => drawn_requests
                    .entry((pod.template.id, overrides))
                    .or_insert_with(compute),
            };
            match node {
                Some(node) => ledger.add_bound(requests, template.workload, node),
                None => ledger.add_pending(requests),
            }
        }
        ledger
    }

    fn without_pods(nodes: Vec<&'a NodeInstance>) -> Self {
        let mut ledger = Self {
            is_in_use: vec![false; nodes.len()],
            nodes,
            resources: IndexMap::default(),
            bound_pods: 0,
            pending_pods: 0,
            workloads: IndexMap::default(),
            spread_keys: BTreeSet::new(),
        };
        for node in 0..ledger.nodes.len() {
            for (name, amount) in ledger.nodes[node].template.node.allocatable() {
                let resource = ledger.resource_index(name);
                ledger.resources[resource].allocatable[node] = amount.scheduler_amount(name) as f64;
            }
        }
        ledger
    }

    /// Returns the index of a resource in `resources`, where it is added if it is new.
    pub(super) fn resource_index(&mut self, name: &str) -> usize {
        if let Some(index) = self.resources.get_index_of(name) {
            return index;
        }
        let totals = ResourceTotals {
            allocatable: vec![0.0; self.nodes.len()],
            requested: vec![0.0; self.nodes.len()],
            shared_allocatable: 0.0,
            shared_requested: 0.0,
            pending: 0.0,
            smallest_requests: SmallestRequests::default(),
        };
        self.resources.insert_full(name.to_owned(), totals).0
    }

    /// Records the topology spread keys and the workload of a template that is met for the first
    /// time. Returns `None` if the template's pods have finished.
    fn add_template(&mut self, template: &Arc<PodTemplate>) -> Option<TemplateSummary> {
        if template.pod.status.is_finished() {
            return None;
        }
        for constraint in &template.pod.spec.topology_spread_constraints {
            if !self.spread_keys.contains(&constraint.topology_key) {
                self.spread_keys.insert(constraint.topology_key.clone());
            }
        }
        let workload = workload_key(template).map(|key| {
            let entry = self.workloads.entry(key);
            let index = entry.index();
            entry.or_insert_with(|| Workload {
                sample: template.clone(),
                nodes: Vec::new(),
            });
            index
        });
        Some(TemplateSummary {
            requests: None,
            workload,
        })
    }

    /// Works out what a pod requests, and adds that to the smallest requests of each resource.
    fn add_requests(&mut self, pod: &PodInstance, devices: &DeviceStore) -> Requests {
        let requests = requested_amounts(pod, |name| self.resource_index(name));
        // A pod that only ever runs on its own node cannot use what is free on another.
        if !pod.template.is_daemon_or_static() {
            let needs = self.with_devices(&requests, pod, devices);
            for &(resource, _) in &needs {
                self.resources[resource].smallest_requests.add(&needs);
            }
        }
        requests
    }

    fn add_bound(&mut self, requests: &Requests, workload: Option<usize>, node: u32) {
        self.bound_pods += 1;
        for &(resource, amount) in requests {
            self.resources[resource].requested[node as usize] += amount;
        }
        if let Some(workload) = workload {
            self.is_in_use[node as usize] = true;
            self.workloads[workload].nodes.push(node);
        }
    }

    fn add_pending(&mut self, requests: &Requests) {
        self.pending_pods += 1;
        for &(resource, amount) in requests {
            self.resources[resource].pending += amount;
        }
    }

    /// Returns the common resources first, then the others by name.
    pub(super) fn resources_in_order(&self) -> Vec<(&str, &ResourceTotals)> {
        let mut resources: Vec<_> = self
            .resources
            .iter()
            .map(|(name, totals)| (name.as_str(), totals))
            .collect();
        resources.sort_by_key(|(name, _)| resource_order(name));
        resources
    }
}

/// Returns a table from a node's id to its position in `ids`.
fn indices_by_id(ids: &[NodeId]) -> Vec<Option<u32>> {
    let length = ids.iter().map(|id| id.index() + 1).max().unwrap_or(0);
    let mut indices = vec![None; length];
    for (index, id) in ids.iter().enumerate() {
        indices[id.index()] = Some(index as u32);
    }
    indices
}

/// Returns a key that is equal for the pods of one workload. Within a namespace, pods are grouped
/// by their owner; without an owner, by the prefix of their numbered names; and otherwise by their
/// labels. DaemonSets' pods and static pods belong to no workload.
fn workload_key(template: &PodTemplate) -> Option<Fingerprint> {
    if template.is_daemon_or_static() {
        return None;
    }
    let metadata = &template.pod.metadata;
    let namespace = metadata.namespace();
    if let Some(owner) = metadata.owner_references.first() {
        return Some(Fingerprint::of(&(namespace, &owner.kind, &owner.name)));
    }
    Some(match &template.naming {
        Naming::Numbered(prefix) => Fingerprint::of(&(namespace, prefix)),
        Naming::Fixed(_) | Naming::Explicit(_) => Fingerprint::of(&(namespace, &metadata.labels)),
    })
}
