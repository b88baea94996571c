//! Works out where the cluster's own pods may go, by the scheduling rules that do not depend on
//! other pods. The checks before and during a run use this to see whether they could land on one of
//! the run's fake nodes.

use crate::k8s::api::{
    InclusionPolicy, Node, Pod, PodSpec, RequestRules, SpreadConstraint, Taint, WhenUnsatisfiable,
    pod_requests,
};
use crate::k8s::names::TEMPLATE_HASH;
use crate::k8s::{Quantity, ResourceList, has_labels};

/// A pod of the cluster's own, or the template of one.
#[derive(Clone, PartialEq)]
pub(super) struct ClusterPod {
    /// The name that a user would look for, such as `Deployment shop/web`.
    pub owner: String,
    pub pod: Pod,
}

impl ClusterPod {
    pub fn of_pod(pod: Pod) -> Self {
        Self {
            owner: owner_of(&pod),
            pod,
        }
    }

    pub fn is_template(&self) -> bool {
        self.pod.metadata.uid.is_empty()
    }

    /// Whether a workload other than a DaemonSet may give the scheduler more pods like this one.
    pub fn may_get_more_replicas(&self) -> bool {
        if self.is_template() {
            return self.pod.spec.node_name.is_empty();
        }
        has_workload(&self.pod) && !is_daemon(&self.pod)
    }

    /// Whether a DaemonSet with this template gets a pod onto the node while the node is empty.
    pub fn runs_as_daemon_on(&self, node: &Node) -> bool {
        let spec = &self.pod.spec;
        // The controller adds tolerations for the taints that Kubernetes derives from a node's
        // state.
        let mut taints = node
            .spec
            .taints
            .iter()
            .filter(|taint| !taint.key.starts_with("node.kubernetes.io/"));
        let has_room = |(name, amount): (&String, &Quantity)| {
            *amount <= node.allocatable().get(name).copied().unwrap_or_default()
        };
        selects(spec, node)
            && !taints.any(|taint| repels(taint, spec))
            && requested_resources(&self.pod).iter().all(has_room)
    }
}

/// Returns the kind and the name of the pod's workload, or of the pod itself if it has none. A
/// ReplicaSet is named by its Deployment.
pub(super) fn owner_of(pod: &Pod) -> String {
    let metadata = &pod.metadata;
    let namespace = metadata.namespace();
    let Some(owner) = metadata
        .owner_references
        .iter()
        .find(|owner| owner.controller)
    else {
        return format!("Pod {namespace}/{}", metadata.name);
    };
    let suffix = metadata
        .labels
        .get(TEMPLATE_HASH)
        .map(|hash| format!("-{hash}"));
    match suffix.and_then(|suffix| owner.name.strip_suffix(&suffix)) {
        Some(deployment) if owner.kind == "ReplicaSet" => {
            format!("Deployment {namespace}/{deployment}")
        }
        _ => format!("{} {namespace}/{}", owner.kind, owner.name),
    }
}

pub(super) fn is_daemon(pod: &Pod) -> bool {
    pod.metadata
        .owner_references
        .iter()
        .any(|owner| owner.kind == "DaemonSet")
}

/// Whether a workload controls the pod. A static pod does not count, although its node is its
/// controller.
pub(super) fn has_workload(pod: &Pod) -> bool {
    pod.metadata
        .owner_references
        .iter()
        .any(|owner| owner.controller && owner.kind != "Node")
}

/// Returns what the pod takes of a node's allocatable resources, including one of its `pods`.
pub(super) fn requested_resources(pod: &Pod) -> ResourceList {
    let rules = RequestRules {
        pod_level: true,
        ..RequestRules::default()
    };
    let requests = pod_requests(pod, &[], rules);
    let mut resources: ResourceList = requests
        .iter()
        .map(|(name, amount)| (name.to_owned(), amount))
        .collect();
    resources.insert("pods".to_owned(), Quantity::from_units(1));
    resources
}

/// Whether the pod's node selector, node affinity and tolerations allow the node.
pub(super) fn may_land_on(spec: &PodSpec, node: &Node) -> bool {
    selects(spec, node) && tolerates(spec, node)
}

/// Whether the pod's node selector and required node affinity match the node.
fn selects(spec: &PodSpec, node: &Node) -> bool {
    let labels = &node.metadata.labels;
    let affinity = spec.affinity.node_affinity.required.as_ref();
    has_labels(labels, &spec.node_selector)
        && affinity.is_none_or(|selector| selector.matches(Some(&node.metadata.name), labels))
}

fn tolerates(spec: &PodSpec, node: &Node) -> bool {
    !node.spec.taints.iter().any(|taint| repels(taint, spec))
}

fn repels(taint: &Taint, spec: &PodSpec) -> bool {
    taint.blocks_scheduling() && !taint.is_tolerated_by(&spec.tolerations)
}

/// Returns the pod's topology spread constraints that can keep it pending.
pub(super) fn hard_spread_constraints(spec: &PodSpec) -> impl Iterator<Item = &SpreadConstraint> {
    let constraints = spec.topology_spread_constraints.iter();
    constraints.filter(|constraint| {
        constraint.when_unsatisfiable != Some(WhenUnsatisfiable::ScheduleAnyway)
    })
}

/// Returns the domain in which PodTopologySpread counts the node, or `None` if it does not count
/// the node.
pub(super) fn spread_domain<'a>(
    spec: &PodSpec,
    constraint: &SpreadConstraint,
    node: &'a Node,
) -> Option<&'a str> {
    let labels = &node.metadata.labels;
    let has_every_key = hard_spread_constraints(spec)
        .all(|constraint| labels.contains_key(&constraint.topology_key));
    // By default the plugin honours node affinity and ignores taints.
    let honors_affinity = constraint.node_affinity_policy != Some(InclusionPolicy::Ignore);
    let honors_taints = constraint.node_taints_policy == Some(InclusionPolicy::Honor);
    if !has_every_key
        || (honors_affinity && !selects(spec, node))
        || (honors_taints && !tolerates(spec, node))
    {
        return None;
    }
    labels.get(&constraint.topology_key).map(String::as_str)
}
