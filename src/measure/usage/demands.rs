//! Works out what pods request and what nodes offer, once for all that are alike.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::k8s::{NodeInstance, NodeTemplate, PodInstance, Quantity, RequestOverrides, TemplateId};
use crate::measure::placement::{MAX_CACHED_REQUESTS, Requests, requested_amounts};

type Resources = IndexSet<String, FxBuildHasher>;

/// The amounts here name their resources by their indices in `resources`.
#[derive(Default)]
pub(in crate::measure) struct Demands {
    pub resources: Resources,
    templates: FxHashMap<TemplateId, TemplateDemand>,
    latest_offer: Option<(Arc<NodeTemplate>, Arc<Requests>)>,
}

/// What the pods of one template take of their nodes, apart from the requests that each overrides.
struct TemplateDemand {
    /// The resources that the pods override, each with its index.
    overridden: Vec<(Arc<str>, usize)>,
    rest: Requests,
    occupies_node: bool,
}

impl Demands {
    /// Calls `on_request` with each resource and amount that a pod takes. Returns whether the pod
    /// makes its node count as in use.
    pub fn visit(&mut self, pod: &PodInstance, mut on_request: impl FnMut(usize, f64)) -> bool {
        let overrides = pod.requests.as_ref().map_or(&[][..], |all| all.as_slice());
        if self.templates.len() == MAX_CACHED_REQUESTS {
            self.templates.clear();
        }
        let resources = &mut self.resources;
        let entry = self.templates.entry(pod.template.id_apart_from_labels);
        let demand = entry.or_insert_with(|| TemplateDemand::of(pod, resources));
        let overridden = demand.overridden.iter().map(|(name, _)| name);
        if !overridden.eq(overrides.iter().map(|(name, _)| name)) {
            for (resource, amount) in all_requests(pod, resources) {
                on_request(resource, amount);
            }
            return demand.occupies_node;
        }
        for &(resource, amount) in &demand.rest {
            on_request(resource, amount);
        }
        for ((name, amount), (_, resource)) in overrides.iter().zip(&demand.overridden) {
            on_request(*resource, amount.scheduler_amount(name) as f64);
        }
        demand.occupies_node
    }

    pub fn index_of(&mut self, resource: &str) -> usize {
        index_of(resource, &mut self.resources)
    }

    /// Returns a node's allocatable amounts.
    pub fn offer_of(&mut self, node: &NodeInstance) -> Arc<Requests> {
        if let Some((template, offer)) = &self.latest_offer
            && Arc::ptr_eq(template, &node.template)
        {
            return offer.clone();
        }
        let mut offer = Requests::new();
        for (name, amount) in node.template.node.allocatable() {
            let resource = index_of(name, &mut self.resources);
            offer.push((resource, amount.scheduler_amount(name) as f64));
        }
        let offer = Arc::new(offer);
        self.latest_offer = Some((node.template.clone(), offer.clone()));
        offer
    }
}

impl TemplateDemand {
    /// Takes the overrides of `pod` for those of its siblings, if they simply add to the rest.
    fn of(pod: &PodInstance, resources: &mut Resources) -> Self {
        let api = &pod.template.pod;
        let has_plain_sum = api.spec.init_containers.is_empty()
            && api.spec.resources.requests.is_empty()
            && api.status.container_statuses.is_empty()
            && !api.status.is_finished();
        let mut zeros = RequestOverrides::new();
        let mut overridden = Vec::new();
        if has_plain_sum && let Some(overrides) = &pod.requests {
            for (name, _) in overrides.iter() {
                zeros.push((name.clone(), Quantity::ZERO));
                overridden.push((name.clone(), index_of(name, resources)));
            }
        }
        let without_overrides = PodInstance {
            requests: Some(Arc::new(zeros)),
            ..pod.clone()
        };
        Self {
            overridden,
            rest: all_requests(&without_overrides, resources),
            occupies_node: !api.status.is_finished() && !pod.template.is_daemon_or_static(),
        }
    }
}

fn all_requests(pod: &PodInstance, resources: &mut Resources) -> Requests {
    if pod.template.pod.status.is_finished() {
        return Requests::new();
    }
    requested_amounts(pod, |name| index_of(name, resources))
}

fn index_of(name: &str, resources: &mut Resources) -> usize {
    match resources.get_index_of(name) {
        Some(index) => index,
        None => resources.insert_full(name.to_owned()).0,
    }
}
