//! Checks a placement against the scheduler's hard rules. Each check walks over all the pods
//! itself, so that it relies on none of the scheduler's caches.

use std::collections::BTreeMap;

use super::random_scenario::{EXCLUSIVE_CLAIM, VOLUME_ZONE, ZONAL_CLAIM, ZONE_LABEL};
use crate::k8s::api::{self, RequestRules, WhenUnsatisfiable, pod_requests};
use crate::scheduler::cluster::{Cluster, NodeState, Pod, ResourceId};

/// A pod that has just won its node, and the cluster at that moment.
pub(super) struct NewBind<'a> {
    pub cluster: &'a Cluster,
    pub node: &'a NodeState,
    pub pod: &'a Pod,
}

pub(super) fn uses_claim(pod: &Pod, claim: &str) -> bool {
    let volumes = pod.spec.volumes().iter();
    volumes
        .filter_map(|volume| volume.persistent_volume_claim.as_ref())
        .any(|source| source.claim_name == claim)
}

/// Returns whether a term of `owner` matches `other`. Any namespace selector is taken to select
/// every namespace.
fn term_matches(term: &api::PodAffinityTerm, owner: &Pod, other: &Pod) -> bool {
    let covers_namespace =
        term.namespace_selector.is_some() || owner.spec.namespace() == other.spec.namespace();
    let selector = term.label_selector.as_ref().unwrap();
    covers_namespace && selector.matches(other.spec.labels())
}

impl NewBind<'_> {
    fn other_pods(&self) -> impl Iterator<Item = (&NodeState, &Pod)> {
        self.cluster
            .bound_pods()
            .filter(|(_, other)| other.id != self.pod.id)
    }

    /// Returns whether `node` is in the same domain of the topology `key` as the pod's node.
    fn is_near(&self, node: &NodeState, key: &str) -> bool {
        node.info.label(key).is_some() && node.info.label(key) == self.node.info.label(key)
    }

    pub fn check_resources(&self) {
        let mut used_millis = BTreeMap::<String, u128>::new();
        for instance in self.node.pods.iter().map(Pod::instance) {
            let overrides = instance.overrides();
            let requests =
                pod_requests(&instance.template.pod, &overrides, RequestRules::default());
            for (resource, amount) in requests.iter() {
                *used_millis.entry(resource.to_owned()).or_default() += amount.millis();
            }
            *used_millis.entry("pods".to_owned()).or_default() += 1000;
        }
        let node = &self.node.info;
        for (resource, millis) in &used_millis {
            let allocatable = node.template.node.allocatable()[resource].millis();
            assert!(
                *millis <= allocatable,
                "{} is over in {resource}",
                node.name
            );
        }
        let counted_millicores = self.node.requested.get(ResourceId::CPU);
        assert_eq!(counted_millicores as u128, used_millis["cpu"]);
    }

    pub fn check_node_rules(&self) {
        let node = &self.node.info;
        assert!(self.pod.spec.selects(node));
        assert!(self.pod.spec.tolerates(node));
        assert!(!node.spec().unschedulable);
        // The scenarios use only one host port.
        let pods = self.node.pods.iter();
        let port_holders = pods.filter(|pod| !pod.spec.host_ports.is_empty());
        assert!(port_holders.count() <= 1);
    }

    pub fn check_volumes(&self) {
        let name = self.pod.name();
        if uses_claim(self.pod, ZONAL_CLAIM) {
            let zone = self.node.info.label(ZONE_LABEL);
            assert_eq!(zone, Some(VOLUME_ZONE), "{name} is far from its volume");
        }
        if uses_claim(self.pod, EXCLUSIVE_CLAIM) {
            for (_, other) in self.other_pods() {
                let is_shared = other.spec.namespace() == self.pod.spec.namespace()
                    && uses_claim(other, EXCLUSIVE_CLAIM);
                assert!(!is_shared, "{name} shares its claim with {}", other.name());
            }
        }
    }

    pub fn check_anti_affinity(&self) {
        for (node, other) in self.other_pods() {
            let repels = |owner: &Pod, target| {
                let mut terms = owner.spec.api().affinity.pod_anti_affinity.required.iter();
                terms.any(|term| {
                    term_matches(term, owner, target) && self.is_near(node, &term.topology_key)
                })
            };
            assert!(
                !repels(self.pod, other) && !repels(other, self.pod),
                "{} is near {}",
                self.pod.name(),
                other.name()
            );
        }
    }

    pub fn check_affinity(&self) {
        for term in &self.pod.spec.api().affinity.pod_affinity.required {
            let key = &term.topology_key;
            let mut nodes_with_a_match = Vec::new();
            for (node, other) in self.other_pods() {
                if term_matches(term, self.pod, other) && node.info.label(key).is_some() {
                    nodes_with_a_match.push(node);
                }
            }
            // The first pod of a group that attracts itself may go anywhere.
            let is_first = nodes_with_a_match.is_empty() && term_matches(term, self.pod, self.pod);
            let has_neighbor = nodes_with_a_match
                .iter()
                .any(|node| self.is_near(node, key));
            assert!(is_first || has_neighbor, "{} is alone", self.pod.name());
        }
    }

    pub fn check_spread(&self) {
        for constraint in &self.pod.spec.api().topology_spread_constraints {
            if constraint.when_unsatisfiable != Some(WhenUnsatisfiable::DoNotSchedule) {
                continue;
            }
            let counts = self.pods_by_domain(constraint);
            let own_domain = self.node.info.label(&constraint.topology_key).unwrap();
            let skew = counts[own_domain] - counts.values().min().unwrap();
            assert!(
                skew <= constraint.max_skew as usize,
                "{} leaves a skew of {skew}",
                self.pod.name()
            );
        }
    }

    fn pods_by_domain(&self, constraint: &api::SpreadConstraint) -> BTreeMap<&str, usize> {
        let spec = &self.pod.spec;
        let selector = constraint.label_selector.as_ref().unwrap();
        let is_counted = |pod: &&Pod| {
            !pod.is_terminating()
                && pod.spec.namespace() == spec.namespace()
                && selector.matches(pod.spec.labels())
        };
        // The scenarios state a policy for taints only to honor them.
        let ignores_taints = constraint.node_taints_policy.is_none();
        let mut counts = BTreeMap::new();
        for node in self.cluster.nodes() {
            if spec.selects(&node.info)
                && (ignores_taints || spec.tolerates(&node.info))
                && let Some(domain) = node.info.label(&constraint.topology_key)
            {
                *counts.entry(domain).or_default() += node.pods.iter().filter(is_counted).count();
            }
        }
        counts
    }

    /// Checks the scheduler's counts of matching pods in each domain, for each affinity term and
    /// each spread constraint of the pod.
    pub fn check_cached_counts(&self) {
        let namespaces = &self.cluster.namespaces;
        for term in &self.pod.spec.affinity_terms {
            let cached = self.cluster.count_pods(&term.peers, &term.key, None);
            self.compare_with_recount(
                &term.key.label,
                |pod| term.peers.matches(pod.spec.metadata(), namespaces),
                |node| cached.at(node.slot),
            );
        }
        for spread in &self.pod.spec.spread {
            let cached = self.cluster.count_pods(&spread.peers, &spread.key, None);
            self.compare_with_recount(
                &spread.key.label,
                |pod| {
                    !pod.is_terminating() && spread.peers.matches(pod.spec.metadata(), namespaces)
                },
                |node| cached.at(node.slot),
            );
        }
    }

    fn compare_with_recount(
        &self,
        topology_key: &str,
        is_counted: impl Fn(&Pod) -> bool,
        cached_count: impl Fn(&NodeState) -> i32,
    ) {
        let mut recount = BTreeMap::<&str, i32>::new();
        for (node, pod) in self.cluster.bound_pods() {
            if is_counted(pod)
                && let Some(domain) = node.info.label(topology_key)
            {
                *recount.entry(domain).or_default() += 1;
            }
        }
        for node in self.cluster.nodes() {
            let domain = node.info.label(topology_key);
            let count = domain.and_then(|domain| recount.get(domain));
            assert_eq!(cached_count(node), count.copied().unwrap_or(0));
        }
    }
}
