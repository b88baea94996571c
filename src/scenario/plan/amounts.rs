//! Warns of pods and nodes that are valid but probably mistaken. Most of these have an amount with
//! a missing or wrong unit, such as `memory: 500m`.

use std::fmt::Display;
use std::sync::Arc;

use crate::base::{WarningCode, Warnings};
use crate::input::Place;
use crate::k8s::{NodeTemplate, PodTemplate, Quantity, ResourceList, lints};
use crate::scenario::spec::PodsSpec;

/// The most warnings that one check gives. Finding each one's line reads the file again, and one
/// mistake is often repeated throughout a file.
const MAX_WARNINGS: usize = 5;

/// Warns of doubtful amounts and fields in these pods and nodes.
pub(crate) fn warn_of_templates(
    pods: &[Arc<PodTemplate>],
    nodes: &[Arc<NodeTemplate>],
    warnings: &mut Warnings,
) {
    let node_lists = nodes
        .iter()
        .map(|node| (&node.place, node.node.allocatable()));
    let pod_lists = pods
        .iter()
        .flat_map(|pod| resource_lists(pod).map(|list| (&pod.place, list)));
    let amounts = node_lists.chain(pod_lists).flat_map(|(place, list)| {
        list.iter()
            .map(move |(resource, amount)| (place, resource.as_str(), *amount))
    });
    warn_of(amounts, warnings);

    let pod_lints = pods
        .iter()
        .flat_map(|pod| lints::lint_pod(pod).map(|lint| (&pod.place, lint)));
    for (place, lint) in pod_lints.take(MAX_WARNINGS) {
        warnings.raise(WarningCode::DoubtfulField, format!("{place}: {lint}"));
    }
    let node_lints = nodes
        .iter()
        .flat_map(|node| lints::lint_node(node).map(|lint| (&node.place, lint)));
    for (place, lint) in node_lints.take(MAX_WARNINGS) {
        warnings.raise(WarningCode::UnknownResource, format!("{place}: {lint}"));
    }
}

/// Returns the requests and the limits of each container, and then those of the pod as a whole.
fn resource_lists(template: &PodTemplate) -> impl Iterator<Item = &ResourceList> {
    let spec = &template.pod.spec;
    let containers = spec.containers.iter().chain(&spec.init_containers);
    containers
        .map(|container| &container.resources)
        .chain([&spec.resources])
        .flat_map(|resources| [&resources.requests, &resources.limits])
}

/// Warns of doubtful amounts in a group's distributions. [`warn_of_templates`] would miss them,
/// because a template contains only one sampled value of each distribution.
pub(super) fn warn_of_distributions(spec: &PodsSpec, place: &Place, warnings: &mut Warnings) {
    let requests_of_kinds = spec.mix.iter().flat_map(|kind| &kind.requests);
    for (resource, request) in requests_of_kinds.chain(&spec.requests) {
        let amounts = request.characteristic_values().into_iter();
        warn_of(
            amounts.map(|amount| (place, resource.as_str(), amount)),
            warnings,
        );
    }
}

/// Warns of the doubtful ones among these amounts. Each comes with its place and its resource's
/// name.
fn warn_of<'a>(
    amounts: impl Iterator<Item = (impl Display, &'a str, Quantity)>,
    warnings: &mut Warnings,
) {
    let problems =
        amounts.filter_map(|(place, resource, amount)| Some((place, amount.doubt(resource)?)));
    for (place, problem) in problems.take(MAX_WARNINGS) {
        warnings.raise(WarningCode::DoubtfulAmount, format!("{place}: {problem}"));
    }
}
