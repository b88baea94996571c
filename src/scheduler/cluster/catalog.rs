//! The objects that the scheduler reads for spreading and preemption: Services, controllers and
//! disruption budgets.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{Budgets, PodQuery, PodSpec};
use crate::k8s::{
    Body, LabelSelector, Labels, Object, ObjectChange, ObjectKey, Requirement, has_labels,
};

#[derive(Default)]
pub(crate) struct Catalog {
    objects: FxHashMap<ObjectKey, Arc<Object>>,
    /// The selector of each Service, by namespace and name.
    services: FxHashMap<String, IndexMap<String, Labels>>,
    pub budgets: Budgets,
    /// A number that rises whenever a default spreading selector may have changed.
    version: u64,
}

impl Catalog {
    /// Stores or forgets an object, and returns the one that it replaces.
    pub(super) fn observe(
        &mut self,
        object: &Arc<Object>,
        change: ObjectChange,
    ) -> Option<Arc<Object>> {
        let exists = change == ObjectChange::Put;
        let key = &object.key;
        match &object.body {
            // A run has many claims, which the scheduler keeps in a smaller form.
            Body::ResourceClaim(_) => return None,
            // The same holds for the gangs of jobs.
            Body::PodGroups(_) if object.manifest.is_null() => return None,
            Body::Service(selector) => {
                let services = self.services.entry(key.namespace.clone()).or_default();
                services.shift_remove(&key.name);
                if exists {
                    services.insert_sorted(key.name.clone(), selector.clone());
                }
                self.version += 1;
            }
            Body::ReplicationController(_) | Body::Workload(_) => self.version += 1,
            Body::DisruptionBudget(budget) => self.budgets.put(key, exists.then_some(budget)),
            _ => {}
        }
        if exists {
            self.objects.insert(key.clone(), object.clone())
        } else {
            self.objects.remove(key)
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Returns the pods among which default constraints spread this pod: those of its Services and
    /// its controller. The answer is cached in the pod's spec until the catalog's version changes.
    pub fn default_peers(&self, pod: &PodSpec) -> Option<Rc<PodQuery>> {
        let mut cached = pod.default_peers.borrow_mut();
        if let Some((version, peers)) = &*cached
            && *version == self.version
        {
            return peers.clone();
        }
        let selector = self.default_selector(pod);
        let peers = if selector.is_empty() {
            None
        } else {
            Some(PodQuery::for_spread(pod.namespace(), Some(selector)))
        };
        *cached = Some((self.version, peers.clone()));
        peers
    }

    /// Merges the selectors of the pod's Services and controller, as upstream's `DefaultSelector`.
    fn default_selector(&self, pod: &PodSpec) -> LabelSelector {
        let services = self
            .services
            .get(pod.namespace())
            .into_iter()
            .flat_map(IndexMap::values);
        let selecting = services.filter(|selector| has_labels(pod.labels(), selector));
        let mut selector = LabelSelector::of(selecting.flat_map(Labels::clone).collect());
        let owner = pod.template.pod.metadata.controller().and_then(|owner| {
            let key = ObjectKey::built_in(&owner.kind, pod.namespace(), &owner.name);
            Some((owner.api_version.as_str(), &self.objects.get(&key)?.body))
        });
        match owner {
            Some(("v1", Body::ReplicationController(labels))) => {
                selector.match_labels.extend(labels.clone())
            }
            Some(("apps/v1", Body::Workload(Some(owned)))) => {
                let labels = owned
                    .match_labels
                    .iter()
                    .map(|(key, value)| Requirement::equals(key, value));
                selector
                    .match_expressions
                    .extend(labels.chain(owned.match_expressions.iter().cloned()));
            }
            _ => {}
        }
        selector
    }
}
