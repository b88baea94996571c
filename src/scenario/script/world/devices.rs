//! A run's record of the objects of dynamic resource allocation: device classes, slices, resource
//! claims and their templates.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Error, PodId};
use crate::k8s::api::{ResourceClaim, ResourceClaimTemplate, ResourceSlice};
use crate::k8s::{
    Body, ClaimChange, ClaimKey, ClaimSource, Object, ObjectChange, PodInstance, Release,
    claim_sources,
};
use crate::scenario::script::change::Change;
use crate::scheduler::{Census, Inventory};

pub(crate) struct DeviceStore {
    pub census: Census,
    templates: FxHashMap<ClaimKey, Arc<ResourceClaimTemplate>>,
    /// The slices that are for one node, by that node's name.
    slices_of_node: FxHashMap<String, Vec<Arc<Object>>>,
    /// The claims that have been allocated since the claim controller last took these.
    pub allocated_claims: Vec<Arc<ResourceClaim>>,
    /// Whether a template has been stored since the claim controller last cleared this.
    pub has_new_template: bool,
    /// The error for a change that cannot be modelled, with which the run is to end.
    pub refusal: Option<Error>,
}

impl DeviceStore {
    pub(super) fn new(release: Release) -> Self {
        Self {
            census: Census::new(release),
            templates: FxHashMap::default(),
            slices_of_node: FxHashMap::default(),
            allocated_claims: Vec::new(),
            has_new_template: false,
            refusal: None,
        }
    }

    pub fn inventory(&self) -> &Inventory {
        self.census.inventory()
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Arc<ResourceClaim>> {
        self.inventory().claim(ClaimKey::new(namespace, name))
    }

    pub fn template(&self, namespace: &str, name: &str) -> Option<&ResourceClaimTemplate> {
        self.templates
            .get(&ClaimKey::new(namespace, name))
            .map(Arc::as_ref)
    }

    /// Takes an object that the scenario applies. The status of a claim that exists stays.
    pub(super) fn apply(&mut self, object: &Arc<Object>, changes: &mut Vec<Change>) {
        match &object.body {
            Body::ResourceClaim(claim) if self.inventory().claim(claim.key()).is_some() => return,
            Body::ResourceClaimTemplate(template) => {
                let key = ClaimKey::new(&object.key.namespace, &object.key.name);
                self.templates.insert(key, template.clone());
                self.has_new_template = true;
            }
            Body::ResourceSlice(slice) => {
                self.refuse_eviction(slice, object);
                if let Some(node) = &slice.spec.node_name {
                    let slices = self.slices_of_node.entry(node.clone()).or_default();
                    slices.retain(|earlier| earlier.key != object.key);
                    slices.push(object.clone());
                }
            }
            _ => {}
        }
        self.observe(object, ObjectChange::Put, changes);
    }

    /// Takes an object that the scenario deletes. A claim stays for as long as pods use it.
    pub(super) fn delete(&mut self, object: &Object, changes: &mut Vec<Change>) {
        let key = ClaimKey::new(&object.key.namespace, &object.key.name);
        match &object.body {
            Body::ResourceClaimTemplate(_) => drop(self.templates.remove(&key)),
            Body::ResourceClaim(_)
                if self.inventory().claim(key).is_some_and(|it| it.is_held()) => {}
            _ => self.observe(object, ObjectChange::Removed, changes),
        }
    }

    /// Takes an object as the API server has it now, or had it last.
    pub fn observe(&mut self, object: &Object, change: ObjectChange, changes: &mut Vec<Change>) {
        if let Body::ResourceClaim(claim) = &object.body
            && claim.status.allocation.is_some()
            && change == ObjectChange::Put
        {
            self.allocated_claims.push(claim.clone());
        }
        self.census.observe(object, change, |class, count| {
            let class = class.clone();
            changes.push(Change::DevicesCounted { class, count });
        });
    }

    /// Makes a change that the target is told to make too. A run may end before the target has
    /// reported its effect.
    pub fn anticipate(&mut self, change: &ClaimChange, changes: &mut Vec<Change>) {
        let Some(stored) = self.claim(&change.namespace, &change.claim) else {
            return;
        };
        let claim = change.applied_to(stored);
        let outcome = if change.deletes(&claim) {
            ObjectChange::Removed
        } else {
            ObjectChange::Put
        };
        self.observe(&Object::of_claim(claim), outcome, changes);
    }

    fn refuse_eviction(&mut self, slice: &ResourceSlice, object: &Object) {
        for device in slice.spec.devices.iter() {
            if device.taints.iter().any(|taint| taint.evicts())
                && self.inventory().is_in_use(&slice.spec, &device.name)
            {
                self.refusal.get_or_insert(Error::run(format!(
                    "the {} puts a NoExecute taint on {}, which is in use, and evictions for \
                     devices are not modelled; use NoSchedule, and delete the pods in a step",
                    object.key, device.name
                )));
            }
        }
    }

    pub(super) fn take_slices_of(&mut self, node_name: &str) -> Vec<Arc<Object>> {
        self.slices_of_node.remove(node_name).unwrap_or_default()
    }

    /// Names the first claim or template that a pod needs and that does not exist.
    pub fn missing_for(&self, pod: &PodInstance) -> Option<String> {
        let namespace = pod.namespace();
        claim_sources(&pod.template.pod).find_map(|source| match source {
            ClaimSource::Named(name) | ClaimSource::Recorded(name) => {
                let is_missing = self.claim(namespace, name).is_none();
                is_missing.then(|| format!("ResourceClaim {namespace}/{name}"))
            }
            ClaimSource::Template { template, .. } => {
                let is_missing = self.template(namespace, template).is_none();
                is_missing.then(|| format!("ResourceClaimTemplate {namespace}/{template}"))
            }
        })
    }

    /// Lists the classes that a pod's claims ask for, each with a number of devices.
    pub fn wanted_by(&self, pod: &PodInstance) -> Vec<(&str, usize)> {
        let namespace = pod.namespace();
        let mut wanted = Vec::new();
        for source in claim_sources(&pod.template.pod) {
            let spec = match source {
                ClaimSource::Named(name) | ClaimSource::Recorded(name) => {
                    self.claim(namespace, name).map(|claim| &claim.spec)
                }
                ClaimSource::Template { template, .. } => self
                    .template(namespace, template)
                    .map(|template| &template.spec.spec),
            };
            wanted.extend(spec.into_iter().flat_map(|spec| spec.wanted_devices()));
        }
        wanted
    }

    /// Lists what the unallocated claims of these pods ask for. A claim that they share counts
    /// once.
    pub fn demand_of<'a>(
        &self,
        pods: impl Iterator<Item = (PodId, &'a PodInstance)>,
    ) -> Vec<(&str, usize)> {
        let mut seen = FxHashSet::default();
        let mut wanted = Vec::new();
        for (id, pod) in pods {
            for source in claim_sources(&pod.template.pod) {
                if let Some(claim) =
                    self.claim(pod.namespace(), &source.claim_name(id, &pod.name()))
                    && claim.status.allocation.is_none()
                    && seen.insert(claim.key())
                {
                    wanted.extend(claim.spec.wanted_devices());
                }
            }
        }
        wanted
    }
}
