//! Works out what pods request and what nodes offer, once for all that are alike.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::k8s::{NodeInstance, NodeTemplate, PodInstance, RequestOverrides, TemplateId};
use crate::measure::placement::{MAX_CACHED_REQUESTS, Requests, requested_amounts};

/// What a pod takes of its node.
#[derive(Clone, Default)]
pub(super) struct Demand {
    pub requests: Requests,
    /// Whether the pod makes its node count as in use.
    pub occupies_node: bool,
}

/// The amounts here name their resources by their indices in `resources`.
#[derive(Default)]
pub(super) struct Demands {
    pub resources: IndexSet<String, FxBuildHasher>,
    known: FxHashMap<(TemplateId, Option<Arc<RequestOverrides>>), Demand>,
    /// Pods mostly come in runs of one template. This is the template that `latest` holds for.
    latest_template: Option<TemplateId>,
    latest: Demand,
    latest_offer: Option<(Arc<NodeTemplate>, Arc<Requests>)>,
}

impl Demands {
    #[inline]
    pub fn of_pod(&mut self, pod: &PodInstance) -> &Demand {
        if pod.requests.is_some() || self.latest_template != Some(pod.template.id) {
            self.look_up(pod);
        }
        &self.latest
    }

    fn look_up(&mut self, pod: &PodInstance) {
        if self.known.len() == MAX_CACHED_REQUESTS {
            self.known.clear();
        }
        let entry = self.known.entry((pod.template.id, pod.requests.clone()));
        let demand = entry.or_insert_with(|| {
            if pod.template.pod.status.is_finished() {
                return Demand::default();
            }
            Demand {
                requests: requested_amounts(pod, |name| index_of(name, &mut self.resources)),
                occupies_node: !pod.template.is_daemon_or_static(),
            }
        });
        self.latest.requests.clear();
        self.latest.requests.extend_from_slice(&demand.requests);
        self.latest.occupies_node = demand.occupies_node;
        self.latest_template = pod.requests.is_none().then_some(pod.template.id);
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

fn index_of(name: &str, resources: &mut IndexSet<String, FxBuildHasher>) -> usize {
    match resources.get_index_of(name) {
        Some(index) => index,
        None => resources.insert_full(name.to_owned()).0,
    }
}
