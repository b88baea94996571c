//! Notices when the cluster's admission changes how one of the run's pods is scheduled.
//!
//! A run's pods go out with Kubernetes' own defaults applied, so a plain API server stores these
//! fields as they are.

use std::collections::HashSet;

use crate::base::{Error, Result};
use crate::k8s::api::{
    Affinity, Container, ContainerPort, Node, Pod, PodSpec, SpreadConstraint, Taint,
};
use crate::k8s::{LabelSelector, ResourceList, has_labels};

pub(super) struct AdmissionCheck {
    /// The taints of the run's nodes. A toleration of any other taint changes nothing.
    taints: HashSet<Taint>,
}

impl AdmissionCheck {
    pub fn new(planned_nodes: &[Node]) -> Self {
        Self {
            taints: planned_nodes
                .iter()
                .flat_map(|node| &node.spec.taints)
                .cloned()
                .collect(),
        }
    }

    /// Fails if the stored pod differs from the one that was sent in a field that scheduling reads.
    pub fn compare(&self, sent: &Pod, stored: &Pod) -> Result<()> {
        let fields = self.changed_fields(sent, stored);
        if fields.is_empty() {
            return Ok(());
        }
        Err(Error::run(format!(
            "the cluster's admission changed {} of the run's pod {}/{}, which changes the result; \
             exempt namespaces with the label schedbench/run from the LimitRange, policy or \
             webhook that did it, or give the scenario's pods those values",
            fields.join(", "),
            stored.metadata.namespace,
            stored.metadata.name
        )))
    }

    fn changed_fields(&self, sent: &Pod, stored: &Pod) -> Vec<&'static str> {
        let keeps_labels = has_labels(&stored.metadata.labels, &sent.metadata.labels);
        let sent = &sent.spec;
        let stored = &stored.spec;
        let is_tolerated_alike = |taint: &Taint| {
            taint.is_tolerated_by(&sent.tolerations) == taint.is_tolerated_by(&stored.tolerations)
        };
        let checks = [
            ("metadata.labels", keeps_labels),
            (
                "spec.containers",
                sent.containers.len() == stored.containers.len(),
            ),
            (
                "spec.containers[].resources.requests",
                requests(&sent.containers).eq(requests(&stored.containers)),
            ),
            (
                "spec.initContainers[].resources.requests",
                requests(&sent.init_containers).eq(requests(&stored.init_containers)),
            ),
            (
                "spec.initContainers[].restartPolicy",
                sidecar_count(sent) == sidecar_count(stored),
            ),
            (
                "spec.containers[].ports",
                host_ports(sent).eq(host_ports(stored)),
            ),
            (
                "spec.resources.requests",
                sent.resources.requests == stored.resources.requests,
            ),
            ("spec.overhead", sent.overhead == stored.overhead),
            (
                "spec.resourceClaims",
                sent.resource_claims == stored.resource_claims,
            ),
            (
                "spec.volumes",
                pvc_volume_count(sent) == pvc_volume_count(stored),
            ),
            ("spec.nodeName", sent.node_name == stored.node_name),
            (
                "spec.nodeSelector",
                sent.node_selector == stored.node_selector,
            ),
            ("spec.affinity", affinity(sent) == affinity(stored)),
            (
                "spec.topologySpreadConstraints",
                spread_constraints(sent) == spread_constraints(stored),
            ),
            (
                "spec.tolerations",
                self.taints.iter().all(is_tolerated_alike),
            ),
            (
                "spec.schedulerName",
                sent.scheduler_name() == stored.scheduler_name(),
            ),
            (
                "spec.schedulingGates",
                sent.scheduling_gates == stored.scheduling_gates,
            ),
            ("spec.priority", sent.priority == stored.priority),
            (
                "spec.preemptionPolicy",
                sent.preemption_policy.unwrap_or_default()
                    == stored.preemption_policy.unwrap_or_default(),
            ),
            (
                "spec.terminationGracePeriodSeconds",
                sent.grace_period() == stored.grace_period(),
            ),
        ];
        checks
            .into_iter()
            .filter(|(_, is_kept)| !is_kept)
            .map(|(field, _)| field)
            .collect()
    }
}

fn requests(containers: &[Container]) -> impl Iterator<Item = &ResourceList> {
    containers
        .iter()
        .map(|container| &container.resources.requests)
        .filter(|requests| !requests.is_empty())
}

fn sidecar_count(spec: &PodSpec) -> usize {
    spec.init_containers
        .iter()
        .filter(|container| container.is_sidecar())
        .count()
}

fn host_ports(spec: &PodSpec) -> impl Iterator<Item = &ContainerPort> {
    spec.all_containers()
        .flat_map(|container| &container.ports)
        .filter(|port| port.host_port != 0)
}

/// Counts the volumes that use a PersistentVolumeClaim. Other volumes, such as that of the service
/// account's token, have no bearing on scheduling.
fn pvc_volume_count(spec: &PodSpec) -> usize {
    spec.volumes
        .iter()
        .filter(|volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some())
        .count()
}

/// Returns the pod's affinity, without the harmless differences that storing the pod brings.
fn affinity(spec: &PodSpec) -> Affinity {
    let mut affinity = spec.affinity.clone();
    affinity
        .node_affinity
        .preferred
        .take_if(|terms| terms.is_empty());
    for rules in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
        let preferred = rules
            .preferred
            .iter_mut()
            .map(|weighted| &mut weighted.pod_affinity_term);
        for term in rules.required.iter_mut().chain(preferred) {
            drop_merged_keys(&mut term.label_selector, &term.match_label_keys);
            drop_merged_keys(&mut term.label_selector, &term.mismatch_label_keys);
        }
    }
    affinity
}

/// Returns the pod's topology spread constraints, without the label keys that the API server merges
/// into their selectors.
fn spread_constraints(spec: &PodSpec) -> Vec<SpreadConstraint> {
    let mut constraints = spec.topology_spread_constraints.clone();
    for constraint in &mut constraints {
        drop_merged_keys(&mut constraint.label_selector, &constraint.match_label_keys);
    }
    constraints
}

/// Removes the requirements on a term's label keys from its selector. The API server adds those,
/// which leaves the term's meaning as it is.
fn drop_merged_keys(selector: &mut Option<LabelSelector>, keys: &[String]) {
    if let Some(selector) = selector {
        selector
            .match_expressions
            .retain(|requirement| !keys.contains(&requirement.key));
    }
}
