//! A pod's resource requests, summed over its containers.

use std::ops::Add;

use smallvec::SmallVec;

use super::{Container, Pod};
use crate::k8s::names::is_huge_pages;
use crate::k8s::{Quantity, ResourceList};

/// What scoring assumes for a container that requests no CPU or no memory.
const NON_ZERO_DEFAULTS: [(&str, Quantity); 2] = [
    ("cpu", Quantity::from_millis(100)),
    ("memory", Quantity::from_units(200 << 20)),
];

impl RequestRules {
    /// The rules for what a pod takes of its node, with no default for a request that it lacks.
    pub const AS_ALLOCATED: Self = Self {
        status: true,
        pod_level: true,
        pod_level_status: true,
        non_zero: false,
    };
}

/// Amounts by resource name. An entry of zero differs from no entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals<'a>(SmallVec<[(&'a str, Quantity); 4]>);

impl<'a> From<&'a ResourceList> for Totals<'a> {
    fn from(list: &'a ResourceList) -> Self {
        Self(
            list.iter()
                .map(|(name, amount)| (name.as_str(), *amount))
                .collect(),
        )
    }
}

impl<'a> Totals<'a> {
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.iter()
            .find(|(known, _)| *known == name)
            .map(|(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Quantity)> {
        self.0.iter().copied()
    }

    /// Adds the amounts of `other`. For a resource that both have, `combine` is given this list's
    /// amount and then the other's.
    fn merge(
        &mut self,
        other: impl IntoIterator<Item = (&'a str, Quantity)>,
        combine: fn(Quantity, Quantity) -> Quantity,
    ) {
        for (name, amount) in other {
            match self.0.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total = combine(*total, amount),
                None => self.0.push((name, amount)),
            }
        }
    }
}

/// Options for summing a pod's requests, which the scheduler does differently for different
/// purposes.
#[derive(Clone, Copy, Default)]
pub(crate) struct RequestRules {
    /// Also count the resources in a container's status, which differ during an in-place resize.
    pub status: bool,
    /// Let `spec.resources` replace the containers' sum.
    pub pod_level: bool,
    /// Count what the pod holds during an in-place resize of `spec.resources`.
    pub pod_level_status: bool,
    /// Assume a small CPU and memory request for containers without one.
    pub non_zero: bool,
}

/// How long a container runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContainerLifetime {
    /// It is an init container that ends before the next container starts.
    DuringInit,
    /// It is an ordinary container or a sidecar.
    Throughout,
}

/// Sums the `amounts` of the containers that run together, or takes the peak during an init
/// container if that is higher.
pub(crate) fn container_totals<'a>(
    pod: &'a Pod,
    amounts: impl Fn(&'a Container, ContainerLifetime) -> Totals<'a>,
) -> Totals<'a> {
    let mut running = Totals::default();
    let mut init_peak = Totals::default();
    for container in &pod.spec.init_containers {
        if container.is_sidecar() {
            running.merge(
                amounts(container, ContainerLifetime::Throughout).0,
                Quantity::add,
            );
        } else {
            // An init container runs beside the sidecars that were started before it.
            let mut during_init = amounts(container, ContainerLifetime::DuringInit);
            during_init.merge(running.iter(), Quantity::add);
            init_peak.merge(during_init.0, Quantity::max);
        }
    }
    for container in &pod.spec.containers {
        running.merge(
            amounts(container, ContainerLifetime::Throughout).0,
            Quantity::add,
        );
    }
    running.merge(init_peak.0, Quantity::max);
    running
}

/// Returns all that a pod requests, with its overhead. `overrides` replace requests of the first
/// container.
pub(crate) fn pod_requests<'a>(
    pod: &'a Pod,
    overrides: &[(&'a str, Quantity)],
    rules: RequestRules,
) -> Totals<'a> {
    // If the pod has pod-level requests, only a resource that the pod does not mention at all gets
    // a default.
    let mentioned = if rules.non_zero && pod_level_requests(pod, rules).next().is_some() {
        let without_defaults = RequestRules {
            non_zero: false,
            ..rules
        };
        pod_requests(pod, overrides, without_defaults)
    } else {
        Totals::default()
    };
    let first_container = pod.spec.containers.first();
    let mut totals = container_totals(pod, |container, lifetime| {
        let mut requests = Totals::from(&container.resources.requests);
        if first_container.is_some_and(|first| std::ptr::eq(first, container)) {
            requests.merge(overrides.iter().copied(), |_, new| new);
        }
        if rules.status && lifetime == ContainerLifetime::Throughout {
            requests = held_during_resize(pod, container, requests);
        }
        if rules.non_zero {
            let defaults = NON_ZERO_DEFAULTS
                .into_iter()
                .filter(|(name, _)| mentioned.get(name).is_none());
            requests.merge(defaults, |stated, _| stated);
        }
        requests
    });
    totals.merge(pod_level_requests(pod, rules), |_, pod_level| pod_level);
    totals.merge(Totals::from(&pod.spec.overhead).0, Quantity::add);
    totals
}

/// Returns the requests in `spec.resources` that replace the containers' sum under `rules`.
fn pod_level_requests(pod: &Pod, rules: RequestRules) -> impl Iterator<Item = (&str, Quantity)> {
    let is_supported = |name: &str| matches!(name, "cpu" | "memory") || is_huge_pages(name);
    let requested = &pod.spec.resources.requests;
    let mut held = Totals::from(requested);
    if rules.pod_level_status
        && let Some(actual) = &pod.status.resources
    {
        held = most_held(pod, held, &actual.requests, &pod.status.allocated_resources);
    }
    requested
        .keys()
        .map(move |name| (name.as_str(), held.get(name).unwrap_or_default()))
        .filter(move |(name, _)| rules.pod_level && is_supported(name))
}

/// Returns the most of what a container requests, has been allocated and actually has.
fn held_during_resize<'a>(
    pod: &'a Pod,
    container: &Container,
    requested: Totals<'a>,
) -> Totals<'a> {
    let mut statuses = pod
        .status
        .container_statuses
        .iter()
        .chain(&pod.status.init_container_statuses);
    let Some(status) = statuses.find(|status| status.name == container.name) else {
        return requested;
    };
    let Some(actual) = &status.resources else {
        return requested;
    };
    most_held(
        pod,
        requested,
        &actual.requests,
        &status.allocated_resources,
    )
}

/// Returns the most of three amounts. The request does not count if the kubelet has found the
/// resize infeasible.
fn most_held<'a>(
    pod: &Pod,
    requested: Totals<'a>,
    actual: &'a ResourceList,
    allocated: &'a ResourceList,
) -> Totals<'a> {
    let is_infeasible = pod
        .status
        .condition("PodResizePending")
        .is_some_and(|resize| resize.reason == "Infeasible");
    let mut held = if is_infeasible {
        Totals::default()
    } else {
        requested
    };
    held.merge(Totals::from(actual).0, Quantity::max);
    held.merge(Totals::from(allocated).0, Quantity::max);
    held
}
