//! How full each node is at the end of a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::manifest::api::{RequestRules, pod_requests};
use crate::manifest::{Admission, NodeInstance, PodInstance, PodTemplate, TemplateId};
use crate::model::NodeId;
use crate::model::results::{Utilisation, ZoneUtilisation};

const MOST_CELLS: usize = 2000;

/// Of each resource that some pod requests, and of the number of pods.
pub(crate) fn utilisation<'a>(
    nodes: &[(NodeId, &NodeInstance)],
    bound_pods: impl Iterator<Item = (&'a PodInstance, NodeId)>,
    admission: &Admission,
) -> Vec<Utilisation> {
    let slots = nodes.iter().map(|(id, _)| id.index() + 1).max().unwrap_or(0);
    let mut resources = IndexSet::from(["cpu", "memory", "pods"].map(str::to_owned));
    let mut requested: Vec<Vec<f64>> = Vec::new();
    let mut by_template = FxHashMap::<TemplateId, (Arc<PodTemplate>, Vec<(usize, f64)>)>::default();
    for (pod, node) in bound_pods.filter(|(_, node)| node.index() < slots) {
        let (admitted, usual) = by_template.entry(pod.template.id).or_insert_with(|| {
            let admitted = admission.admit(&pod.template).unwrap_or_else(|_| pod.template.clone());
            let usual = requests(&PodInstance::of(admitted.clone(), 0), &mut resources);
            (admitted, usual)
        });
        let own = pod
            .requests
            .is_some()
            .then(|| requests(&PodInstance { template: admitted.clone(), ..pod.clone() }, &mut resources));
        requested.resize_with(resources.len(), || vec![0.0; slots]);
        own.as_ref()
            .unwrap_or(usual)
            .iter()
            .for_each(|(resource, millis)| requested[*resource][node.index()] += millis);
    }
    let nodes_per_cell = nodes.len().div_ceil(MOST_CELLS).max(1);
    let of_resource = |(resource, requested): (String, Vec<f64>)| {
        let mut zones = BTreeMap::<&str, Vec<f64>>::new();
        for (id, node) in nodes {
            let allocatable = node
                .template
                .node
                .allocatable()
                .get(&resource)
                .map(|amount| amount.millis() as f64)
                .filter(|amount| *amount > 0.0);
            allocatable.into_iter().for_each(|amount| {
                zones.entry(node.zone().unwrap_or("")).or_default().push(requested[id.index()] / amount)
            });
        }
        let percent = |shares: &[f64]| (100.0 * shares.iter().sum::<f64>() / shares.len() as f64).round() as u8;
        let zone = |(name, shares): (&str, Vec<f64>)| ZoneUtilisation {
            name: name.to_owned(),
            nodes: shares.len() as u64,
            cells: shares.chunks(nodes_per_cell).map(percent).collect(),
        };
        Utilisation { resource, zones: zones.into_iter().map(zone).collect() }
    };
    resources.into_iter().zip(requested).map(of_resource).filter(|utilisation| !utilisation.zones.is_empty()).collect()
}

/// Thousandths by index in `resources`, the pod itself included.
fn requests(pod: &PodInstance, resources: &mut IndexSet<String>) -> Vec<(usize, f64)> {
    let overrides = pod.overrides();
    let totals =
        pod_requests(&pod.template.pod, &overrides, RequestRules { status: true, pod_level: true, non_zero: false });
    let amounts = totals.iter().map(|(name, amount)| (name, amount.millis() as f64)).chain([("pods", 1000.0)]);
    amounts
        .map(|(name, millis)| {
            (resources.get_index_of(name).unwrap_or_else(|| resources.insert_full(name.to_owned()).0), millis)
        })
        .collect()
}
