//! Finds the hazards that come from DaemonSets whose pods land on the run's fake nodes. A hazard is
//! a way in which a run and a shared cluster could interfere.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;

use crate::k8s::Quantity;
use crate::k8s::api::{Node, PodSpec, Protocol, Resources};
use crate::targets::live::cluster::additions::Additions;
use crate::targets::live::cluster::daemon_sets::DaemonSets;
use crate::targets::live::cluster::placement::{ClusterPod, requested_resources};

/// The resources by whose use the scheduler scores a node, unless it is configured otherwise.
const SCORED_RESOURCES: [&str; 2] = ["cpu", "memory"];

/// Whether all of the run's pods request the same resources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PodSizes {
    One,
    Several,
}

impl PodSizes {
    pub fn of(run: &Additions) -> Self {
        let sizes: HashSet<_> = run
            .pods
            .iter()
            .map(|template| size_of(&template.pod.spec))
            .collect();
        if sizes.len() > 1 {
            Self::Several
        } else {
            Self::One
        }
    }
}

fn daemon_sets_on_fake_nodes<'a>(
    daemon_sets: &'a DaemonSets,
    run: &Additions,
) -> Vec<&'a ClusterPod> {
    let lands = |daemon_set: &&ClusterPod| {
        run.nodes
            .iter()
            .any(|node| daemon_set.runs_as_daemon_on(node))
    };
    daemon_sets.templates.iter().filter(lands).collect()
}

/// Returns the DaemonSets whose rollout the fake nodes would hold up. A pod on a fake node never
/// becomes ready, so it uses up the rollout's `maxUnavailable`.
pub(super) fn blocked_rollouts(daemon_sets: &DaemonSets, run: &Additions) -> IndexSet<String> {
    let owners = daemon_sets_on_fake_nodes(daemon_sets, run)
        .into_iter()
        .map(|daemon_set| &daemon_set.owner);
    owners
        .filter(|owner| daemon_sets.rolling_out.contains(*owner))
        .cloned()
        .collect()
}

/// Returns the DaemonSets whose pods would change which fake node the scheduler prefers.
///
/// The scheduler scores a node by the share of it that is in use, and a DaemonSet's pod counts in
/// that share even when the node's allocatable resources are raised to make up for it. Even a pod
/// without requests counts, with default amounts.
///
/// The nodes keep their ranking only if the same pods land on nodes of the same size. Requests also
/// change how CPU weighs against memory, which leaves the ranking alone only while all of the run's
/// pods have one size.
pub(super) fn score_changers(
    daemon_sets: &DaemonSets,
    run: &Additions,
    sizes: PodSizes,
) -> IndexSet<String> {
    let mut changers = daemon_sets_on_fake_nodes(daemon_sets, run);
    let mut inputs_by_node: HashMap<&str, BTreeSet<ScoringInputs>> = HashMap::new();
    for node in run.nodes {
        inputs_by_node
            .entry(&node.metadata.name)
            .or_default()
            .insert(ScoringInputs::of(node, &changers));
    }
    if inputs_by_node.len() < 2 {
        return IndexSet::new();
    }
    let kinds_of_node: HashSet<_> = inputs_by_node.into_values().collect();
    if kinds_of_node.len() == 1 {
        changers.retain(|daemon_set| sizes == PodSizes::Several && has_scored_requests(daemon_set));
    }
    changers
        .into_iter()
        .map(|daemon_set| daemon_set.owner.clone())
        .collect()
}

/// What a node's score depends on before any of the run's pods is on it. A node that the scenario
/// patches may have several of these.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ScoringInputs<'a> {
    size: [Option<Quantity>; 2],
    daemon_sets: Vec<&'a str>,
}

impl<'a> ScoringInputs<'a> {
    fn of(node: &Node, daemon_sets: &[&'a ClusterPod]) -> Self {
        let present = daemon_sets
            .iter()
            .filter(|daemon_set| daemon_set.runs_as_daemon_on(node));
        Self {
            size: SCORED_RESOURCES.map(|resource| node.allocatable().get(resource).copied()),
            daemon_sets: present
                .map(|daemon_set| daemon_set.owner.as_str())
                .collect(),
        }
    }
}

/// Returns a value that is equal for pods of equal size. The templates have not been admitted yet,
/// so it holds everything from which admission derives their requests.
fn size_of(spec: &PodSpec) -> (Vec<&Resources>, &str) {
    let resources = spec
        .all_containers()
        .map(|container| &container.resources)
        .chain([&spec.resources]);
    (resources.collect(), &spec.runtime_class_name)
}

/// Whether the DaemonSet's pods request CPU or memory. Limits count too, because a missing request
/// defaults to the limit.
fn has_scored_requests(daemon_set: &ClusterPod) -> bool {
    let requests = requested_resources(&daemon_set.pod);
    let limits = daemon_set
        .pod
        .spec
        .all_containers()
        .map(|container| &container.resources.limits);
    limits.chain([&requests]).any(|list| {
        SCORED_RESOURCES
            .iter()
            .any(|resource| list.contains_key(*resource))
    })
}

/// Returns the DaemonSets that would take a host port which the run's pods need.
pub(super) fn host_port_users(daemon_sets: &DaemonSets, run: &Additions) -> IndexSet<String> {
    let wanted: HashSet<_> = run
        .pods
        .iter()
        .flat_map(|template| host_ports(&template.pod.spec))
        .collect();
    let mut owners = IndexSet::new();
    for daemon_set in &daemon_sets.templates {
        let clashes = host_ports(&daemon_set.pod.spec).any(|port| wanted.contains(&port));
        if clashes
            && run
                .nodes
                .iter()
                .any(|node| daemon_set.runs_as_daemon_on(node))
        {
            owners.insert(daemon_set.owner.clone());
        }
    }
    owners
}

fn host_ports(spec: &PodSpec) -> impl Iterator<Item = (u16, Protocol)> {
    let ports = spec.all_containers().flat_map(|container| &container.ports);
    let ports = ports.map(|port| {
        let number = if spec.host_network {
            port.container_port
        } else {
            port.host_port
        };
        (number, port.protocol)
    });
    ports.filter(|(number, _)| *number != 0)
}
