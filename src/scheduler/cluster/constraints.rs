//! The compiled forms of a pod's host ports, topology spread constraints and pod affinity terms.

use std::rc::Rc;

use super::query::{PodQuery, PodTerm};
use super::topology_key::TopologyKey;
use crate::base::Fingerprint;
use crate::k8s::api::{self, InclusionPolicy, Protocol, WhenUnsatisfiable};
use crate::k8s::{LabelSelector, Labels, Requirement};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostPort {
    port: u16,
    protocol: Protocol,
    /// The host IP, or `None` for every address.
    address: Option<Rc<str>>,
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, self.protocol) == (other.port, other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug)]
pub(crate) struct TopologySpreadConstraint {
    pub key: TopologyKey,
    pub max_skew: i32,
    /// The constraint is `DoNotSchedule`, so it filters nodes instead of scoring them.
    pub is_hard: bool,
    pub min_domains: usize,
    /// Only the nodes that match the pod's node selector and affinity are counted.
    pub honors_affinity: bool,
    /// Only the nodes whose taints the pod tolerates are counted.
    pub honors_taints: bool,
    /// The pods that the constraint spreads.
    pub peers: Rc<PodQuery>,
}

impl TopologySpreadConstraint {
    pub fn compile(constraint: &api::SpreadConstraint, peers: Rc<PodQuery>) -> Self {
        Self {
            key: TopologyKey::label(&constraint.topology_key),
            max_skew: constraint.max_skew,
            is_hard: constraint.when_unsatisfiable == Some(WhenUnsatisfiable::DoNotSchedule),
            min_domains: constraint.min_domains.map_or(1, |domains| domains as usize),
            honors_affinity: constraint.node_affinity_policy != Some(InclusionPolicy::Ignore),
            honors_taints: constraint.node_taints_policy == Some(InclusionPolicy::Honor),
            peers,
        }
    }
}

/// Which of a pod's lists an affinity term is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TermRole {
    Required,
    RequiredAnti,
    /// A preferred term with its weight, which is negative for anti-affinity.
    Preferred(i32),
}

/// A pod affinity or anti-affinity term.
#[derive(Debug)]
pub(crate) struct AffinityTerm {
    pub role: TermRole,
    pub key: TopologyKey,
    /// The selector that is matched against incoming pods once the term's own pod is on a node.
    pub term: PodTerm,
    /// The query for the existing pods that match, used while the term's own pod is being
    /// scheduled.
    pub peers: Rc<PodQuery>,
    pub fingerprint: Fingerprint,
}

/// Returns the host ports of the containers that run for the pod's whole life.
pub(super) fn host_ports(spec: &api::PodSpec) -> Vec<HostPort> {
    let running = spec
        .init_containers
        .iter()
        .filter(|container| container.is_sidecar())
        .chain(&spec.containers);
    let ports = running
        .flat_map(|container| &container.ports)
        .filter(|port| port.host_port > 0);
    let address = |text: &str| (!matches!(text, "" | "0.0.0.0")).then(|| text.into());
    ports
        .map(|port| HostPort {
            port: port.host_port,
            protocol: port.protocol,
            address: address(&port.host_ip),
        })
        .collect()
}

pub(super) fn spread_constraints(pod: &api::Pod) -> Vec<TopologySpreadConstraint> {
    let compile = |constraint| {
        let selector = spread_selector(constraint, &pod.metadata.labels);
        let peers = PodQuery::for_spread(pod.metadata.namespace(), selector);
        TopologySpreadConstraint::compile(constraint, peers)
    };
    pod.spec
        .topology_spread_constraints
        .iter()
        .map(compile)
        .collect()
}

/// Returns the constraint's selector with its `matchLabelKeys` merged in. Admission does that too,
/// but a pod that an older API server stored has missed it.
fn spread_selector(constraint: &api::SpreadConstraint, labels: &Labels) -> Option<LabelSelector> {
    let mut selector = constraint.label_selector.clone()?;
    for (key, value) in constraint
        .match_label_keys
        .iter()
        .filter_map(|key| Some((key, labels.get(key)?)))
    {
        let requirement = Requirement::equals(key, value);
        if !selector.match_expressions.contains(&requirement) {
            selector.match_expressions.push(requirement);
        }
    }
    Some(selector)
}

pub(super) fn affinity_terms(pod: &api::Pod) -> Vec<Rc<AffinityTerm>> {
    let compile = |role: TermRole, source: &api::PodAffinityTerm| {
        let term = PodTerm::of(source, pod.metadata.namespace());
        Rc::new(AffinityTerm {
            role,
            key: TopologyKey::label(&source.topology_key),
            fingerprint: Fingerprint::of(&(role, &source.topology_key, &term)),
            peers: PodQuery::for_affinity(vec![term.clone()]),
            term,
        })
    };
    let affinity = &pod.spec.affinity.pod_affinity;
    let anti_affinity = &pod.spec.affinity.pod_anti_affinity;
    let mut terms = Vec::new();
    for term in &affinity.required {
        terms.push(compile(TermRole::Required, term));
    }
    for term in &affinity.preferred {
        terms.push(compile(
            TermRole::Preferred(term.weight),
            &term.pod_affinity_term,
        ));
    }
    for term in &anti_affinity.required {
        terms.push(compile(TermRole::RequiredAnti, term));
    }
    for term in &anti_affinity.preferred {
        terms.push(compile(
            TermRole::Preferred(-term.weight),
            &term.pod_affinity_term,
        ));
    }
    terms
}
