//! Measures skew: how unevenly each workload's pods are spread over the domains of a topology key,
//! such as over zones.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::Fingerprint;
use crate::k8s::{NodeInstance, PodTemplate, names};

/// The keys that are measured even if no pod has a spread constraint for them.
const USUAL_KEYS: [&str; 3] = [names::HOSTNAME, names::ZONE, names::REGION];

/// The bound pods of one workload.
pub(super) struct Workload {
    /// The template of one of the pods. Its node selector and required node affinity are taken to
    /// be those of all the pods.
    pub sample: Arc<PodTemplate>,
    /// For each bound pod, the index of its node.
    pub nodes: Vec<u32>,
}

/// Returns the largest skew of any workload, for each of the usual keys and `spread_keys`. Keys
/// that no node has are left out.
pub(super) fn by_key<'a>(
    nodes: &[&NodeInstance],
    workloads: impl Iterator<Item = &'a Workload> + Clone,
    spread_keys: &BTreeSet<String>,
) -> IndexMap<String, u64> {
    let mut keys = IndexSet::from(USUAL_KEYS);
    keys.extend(spread_keys.iter().map(String::as_str));
    let mut skews = IndexMap::new();
    for key in keys {
        let Some(mut domains) = Domains::of(key, nodes) else {
            continue;
        };
        let mut worst = 0;
        for workload in workloads.clone() {
            worst = domains.max_with_skew_of(worst, workload);
        }
        skews.insert(key.to_owned(), worst);
    }
    skews
}

/// The domains of one topology key, numbered from 0.
struct Domains<'a> {
    nodes: &'a [&'a NodeInstance],
    /// The domain of each node, or `None` if the node lacks the key.
    domain_of_node: Vec<Option<usize>>,
    /// Scratch space for the number of one workload's pods in each domain. It is all zero between
    /// workloads.
    pod_counts: Vec<u64>,
    /// A cache of eligible domains. Each entry is what [`eligible_domains`] returns for the node
    /// selector and required node affinity that have this fingerprint.
    eligible: FxHashMap<Fingerprint, Vec<usize>>,
}

impl<'a> Domains<'a> {
    /// Returns `None` if no node has the key. A node without a hostname label uses its name as the
    /// value.
    fn of(key: &str, nodes: &'a [&'a NodeInstance]) -> Option<Self> {
        let mut values = IndexSet::<&str, FxBuildHasher>::default();
        let mut domain_of_node = Vec::with_capacity(nodes.len());
        for node in nodes {
            let mut value = node.label(key);
            if value.is_none() && key == names::HOSTNAME {
                value = Some(&node.name);
            }
            domain_of_node.push(value.map(|value| values.insert_full(value).0));
        }
        if values.is_empty() {
            return None;
        }
        Some(Self {
            nodes,
            domain_of_node,
            pod_counts: vec![0; values.len()],
            eligible: FxHashMap::default(),
        })
    }

    /// Returns the larger of `worst` and the workload's skew.
    fn max_with_skew_of(&mut self, mut worst: u64, workload: &Workload) -> u64 {
        let pod_domains = workload
            .nodes
            .iter()
            .filter_map(|node| self.domain_of_node[*node as usize]);
        let mut fullest = 0;
        for domain in pod_domains.clone() {
            self.pod_counts[domain] += 1;
            fullest = fullest.max(self.pod_counts[domain]);
        }
        // The skew cannot exceed the fullest domain's count, so most workloads need no search for
        // their emptiest domain.
        if fullest > worst {
            let spec = &workload.sample.pod.spec;
            let key =
                Fingerprint::of(&(&spec.node_selector, &spec.affinity.node_affinity.required));
            let eligible = self.eligible.entry(key).or_insert_with(|| {
                eligible_domains(&workload.sample, self.nodes, &self.domain_of_node)
            });
            let domains = eligible.iter().copied().chain(pod_domains.clone());
            let emptiest = domains.map(|domain| self.pod_counts[domain]).min();
            worst = worst.max(fullest - emptiest.unwrap_or(fullest));
        }
        for domain in pod_domains {
            self.pod_counts[domain] = 0;
        }
        worst
    }
}

/// Returns the domains that have a node which the pod's node selector and required node affinity
/// accept, in no particular order.
fn eligible_domains(
    template: &PodTemplate,
    nodes: &[&NodeInstance],
    domain_of_node: &[Option<usize>],
) -> Vec<usize> {
    let mut domains = FxHashSet::default();
    for (node, domain) in nodes.iter().zip(domain_of_node) {
        if let Some(domain) = domain
            && node.is_selected_by(&template.pod.spec)
        {
            domains.insert(*domain);
        }
    }
    domains.into_iter().collect()
}
