//! Finds the hazards that come from the cluster's own workloads, nodes and Services. A hazard is a
//! way in which a run and a shared cluster could interfere. The functions here return the names of
//! the objects that cause one.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::k8s::api::{InclusionPolicy, Node, PodAffinityTerm, PodSpec};
use crate::targets::live::cluster::additions::Additions;
use crate::targets::live::cluster::placement::{
    hard_spread_constraints, is_daemon, may_land_on, spread_domain,
};
use crate::targets::live::cluster::survey::{AUTOSCALER_STATUS, Survey};

const AUTOSCALER_IMAGES: [&str; 4] = [
    "cluster-autoscaler",
    "karpenter",
    "proportional-autoscaler",
    "cpvpa",
];
const TOPOLOGY_ANNOTATIONS: [&str; 2] = [
    "service.kubernetes.io/topology-mode",
    "service.kubernetes.io/topology-aware-hints",
];

/// Returns the owners of the pods that `is_affected` picks. It checks each distinct spec of an
/// owner once, since a workload may have thousands of identical pods.
pub(super) fn owners_with(
    survey: &Survey,
    is_affected: impl Fn(&PodSpec) -> bool,
) -> IndexSet<String> {
    let mut checked = HashSet::new();
    let mut owners = IndexSet::new();
    for cluster_pod in &survey.cluster_pods {
        let spec = &cluster_pod.pod.spec;
        let rules = (
            &spec.node_selector,
            &spec.affinity,
            &spec.tolerations,
            &spec.topology_spread_constraints,
        );
        if checked.insert((&cluster_pod.owner, rules)) && is_affected(spec) {
            owners.insert(cluster_pod.owner.clone());
        }
    }
    owners
}

/// Whether the fake nodes add a domain to one of the pod's `DoNotSchedule` topology spread
/// constraints. Such a domain stays empty, so it limits every real one to `maxSkew` pods.
pub(in crate::targets::live::cluster) fn gains_empty_domain(
    spec: &PodSpec,
    real_nodes: &[Node],
    fake_nodes: &[Node],
) -> bool {
    hard_spread_constraints(spec).any(|constraint| {
        let real: HashSet<&str> = real_nodes
            .iter()
            .filter_map(|node| spread_domain(spec, constraint, node))
            .collect();
        fake_nodes
            .iter()
            .filter_map(|node| spread_domain(spec, constraint, node))
            .any(|domain| !real.contains(domain))
    })
}

/// Returns the signs that an autoscaler runs in the cluster.
pub(super) fn autoscalers(survey: &Survey) -> IndexSet<String> {
    let mut signs = IndexSet::new();
    if survey.has_autoscaler_status {
        signs.insert(format!("ConfigMap kube-system/{AUTOSCALER_STATUS}"));
    }
    if survey
        .api_groups
        .iter()
        .any(|group| group == "karpenter.sh")
    {
        signs.insert("the API group karpenter.sh".to_owned());
    }
    for cluster_pod in &survey.cluster_pods {
        let mut images = cluster_pod
            .pod
            .spec
            .containers
            .iter()
            .map(|container| &container.image);
        if images.any(|image| AUTOSCALER_IMAGES.iter().any(|name| image.contains(name))) {
            signs.insert(cluster_pod.owner.clone());
        }
    }
    signs
}

/// Returns the owners of the pending pods that could be bound to a fake node.
pub(super) fn pending_pods(survey: &Survey, run: &Additions) -> IndexSet<String> {
    let mut owners = IndexSet::new();
    for cluster_pod in &survey.cluster_pods {
        let pod = &cluster_pod.pod;
        let is_pending = !cluster_pod.is_template()
            && pod.spec.node_name.is_empty()
            && pod.spec.scheduling_gates.is_empty();
        if is_pending
            && !is_daemon(pod)
            && run.nodes.iter().any(|node| may_land_on(&pod.spec, node))
        {
            owners.insert(cluster_pod.owner.clone());
        }
    }
    owners
}

/// Returns the workloads whose next pod could be bound to a fake node. That is likely, because the
/// scheduler prefers an empty node.
pub(super) fn tolerant_workloads(survey: &Survey, run: &Additions) -> IndexSet<String> {
    let mut checked = HashSet::new();
    let mut owners = IndexSet::new();
    for cluster_pod in survey
        .cluster_pods
        .iter()
        .filter(|cluster_pod| cluster_pod.may_get_more_replicas())
    {
        let spec = &cluster_pod.pod.spec;
        let rules = (
            &spec.node_selector,
            &spec.affinity.node_affinity,
            &spec.tolerations,
        );
        if checked.insert((&cluster_pod.owner, rules))
            && run.nodes.iter().any(|node| may_land_on(spec, node))
        {
            owners.insert(cluster_pod.owner.clone());
        }
    }
    owners
}

/// Returns the topology keys by which the run's pods would spread over nodes that are not the
/// run's. A constraint with `nodeAffinityPolicy: Ignore` ignores the node selector that keeps a pod
/// to the fake nodes. Taints are not considered, since a real node may lose its taints at any time.
pub(super) fn keys_with_real_domains(survey: &Survey, run: &Additions) -> IndexSet<String> {
    let constraints = run
        .pods
        .iter()
        .flat_map(|template| hard_spread_constraints(&template.pod.spec));
    let unconfined = constraints
        .filter(|constraint| constraint.node_affinity_policy == Some(InclusionPolicy::Ignore));
    let keys: IndexSet<&String> = unconfined
        .map(|constraint| &constraint.topology_key)
        .collect();
    let mut causes = IndexSet::new();
    for key in keys {
        let mut nodes = survey.nodes.iter().chain(&survey.nodes_of_other_runs);
        if let Some(node) = nodes.find(|node| node.metadata.labels.contains_key(key)) {
            causes.insert(format!("{key}, which Node {} has", node.metadata.name));
        }
    }
    causes
}

/// Whether an anti-affinity term matches the run's pods, in a domain that real and fake nodes
/// share. Only a term with a namespace selector can reach the run's namespaces, and any such
/// selector is assumed to select them.
pub(super) fn avoids_run(term: &PodAffinityTerm, survey: &Survey, run: &Additions) -> bool {
    let (Some(selector), Some(_)) = (&term.label_selector, &term.namespace_selector) else {
        return false;
    };
    let domains = |nodes: &[Node]| -> HashSet<String> {
        nodes
            .iter()
            .filter_map(|node| node.metadata.labels.get(&term.topology_key))
            .cloned()
            .collect()
    };
    run.pods
        .iter()
        .any(|template| selector.matches(&template.pod.metadata.labels))
        && !domains(&survey.nodes).is_disjoint(&domains(run.nodes))
}

/// Returns the Services with topology-aware routing. The EndpointSlice controller shares their
/// endpoints out by the CPU of each zone's ready nodes, and gives up if one of those nodes has no
/// zone.
pub(super) fn services_routed_by_zone(survey: &Survey) -> IndexSet<String> {
    let mut services = IndexSet::new();
    for service in &survey.services {
        let mut modes = TOPOLOGY_ANNOTATIONS
            .iter()
            .filter_map(|key| service.annotations.get(*key));
        if modes.any(|mode| mode.eq_ignore_ascii_case("auto")) {
            services.insert(format!("Service {}/{}", service.namespace, service.name));
        }
    }
    services
}
