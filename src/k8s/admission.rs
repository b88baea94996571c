//! What the API server does to an object before the scheduler sees it. It fills in a pod's defaults
//! and applies the cluster's LimitRanges, PriorityClasses and RuntimeClasses, and it gives a
//! PersistentVolumeClaim the default StorageClass.
//!
//! Only a new pod is admitted. One that exists keeps what it was given when it was created.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::api::{self, PreemptionPolicy};
use super::body::Body;
use super::default_class::DefaultStorageClasses;
use super::defaulting::{Draft, add_missing, has_label_keys, merge_label_keys};
use super::merge::append;
use super::object::{Object, ObjectChange, ObjectKey};
use super::pod_manifest::OwnLabels;
use super::pod_update::check_update;
use super::template::{PodOrigin, PodTemplate, TemplateId};
use crate::base::{Error, Result};
use crate::input::{Decoding, Place, choices};

/// The PriorityClasses that every cluster has, with their values.
const BUILT_IN_PRIORITIES: [(&str, i32); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

/// The cache of admitted templates is emptied when it holds this many.
const MAX_CACHED_TEMPLATES: usize = 8192;

/// The objects that admission consults. Each map is sorted by key, so the order in which the
/// objects were created decides nothing.
#[derive(Default)]
pub(crate) struct Admission {
    priority_classes: IndexMap<String, api::PriorityClass>,
    runtime_classes: IndexMap<String, api::RuntimeClass>,
    limit_ranges: IndexMap<ObjectKey, api::LimitRange>,
    default_storage_classes: DefaultStorageClasses,
    /// The admitted form of each template, by the id of the submitted one. An entry is what
    /// admission would give now, because a change to an object that it reads empties the cache.
    admitted: FxHashMap<TemplateId, Arc<PodTemplate>>,
}

impl Admission {
    /// Stores or forgets an object. Returns whether objects of its kind affect the admission of
    /// pods.
    pub fn observe(&mut self, object: &Object, change: ObjectChange) -> bool {
        let key = &object.key;
        match &object.body {
            Body::PriorityClass(class) => {
                update(&mut self.priority_classes, &key.name, class, change);
            }
            Body::RuntimeClass(class) => {
                update(&mut self.runtime_classes, &key.name, class, change);
            }
            Body::LimitRange(range) => update(&mut self.limit_ranges, key, range, change),
            Body::StorageClass(_) => {
                self.default_storage_classes.observe(object, change);
                return false;
            }
            _ => return false,
        }
        self.admitted.clear();
        true
    }

    /// Returns the StorageClass of a new claim that names none.
    pub fn default_storage_class(&self) -> Option<&str> {
        self.default_storage_classes.newest()
    }

    /// Returns an object that is neither a pod nor a node as the API server would store it.
    pub fn admit_object(&self, mut object: Arc<Object>) -> Arc<Object> {
        let lacks_class =
            matches!(&object.body, Body::Claim(claim) if claim.stated_class().is_none());
        if lacks_class && let Some(class) = self.default_storage_class() {
            let Object { body, manifest, .. } = Arc::make_mut(&mut object);
            json_patch::merge(manifest, &json!({"spec": {"storageClassName": class}}));
            if let Body::Claim(claim) = body {
                Arc::make_mut(claim).spec.storage_class_name = Some(class.to_owned());
            }
        }
        object
    }

    /// Returns a pod's template as the API server would store it.
    pub fn admit_pod(&mut self, template: &Arc<PodTemplate>) -> Result<Arc<PodTemplate>> {
        if let Some(admitted) = self.admitted.get(&template.id) {
            return Ok(admitted.clone());
        }
        let api::Pod { metadata, spec, .. } = &template.pod;
        // Only an API server sets a UID, and it also sets the priority of every pod.
        let has_been_stored = !metadata.uid.is_empty() && spec.priority.is_some();
        let draft = match template.origin {
            _ if has_been_stored => return Ok(template.clone()),
            PodOrigin::Admitted { .. } => return Ok(template.clone()),
            PodOrigin::Dumped => self.draft_of_dumped(template)?,
            PodOrigin::New => self.draft_of_new(template)?,
        };
        let admitted = finish(draft, template, template.clone())?;
        if self.admitted.len() == MAX_CACHED_TEMPLATES {
            self.admitted.clear();
        }
        self.admitted.insert(template.id, admitted.clone());
        Ok(admitted)
    }

    /// Returns the admitted template of one pod, which has labels of its own.
    pub fn admit_pod_with_labels(
        &mut self,
        template: &Arc<PodTemplate>,
        labels: &OwnLabels,
    ) -> Result<Arc<PodTemplate>> {
        if has_label_keys(&template.pod.spec) {
            self.admit_pod(&template.with_labels(labels))
        } else {
            Ok(self.admit_pod(template)?.with_labels(labels))
        }
    }

    /// Returns the template of an existing pod after a JSON merge patch. `place` is where the patch
    /// is written in the input, for error messages.
    pub fn patch_pod(
        &self,
        stored: &Arc<PodTemplate>,
        patch: &Value,
        place: &Place,
    ) -> Result<Arc<PodTemplate>> {
        let patched = |template: &PodTemplate, patch| {
            let mut manifest = template.manifest.to_value();
            json_patch::merge(&mut manifest, patch);
            template.revised(manifest, place.clone(), Decoding::Strict)
        };
        let submitted = patched(&stored.as_submitted(), patch)?;
        // The terms that the pod keeps have their label keys merged already.
        let mut admitted_patch = patch.clone();
        if let Some(spec) = admitted_patch.get_mut("spec") {
            merge_label_keys(spec, &submitted.pod.metadata.labels);
        }
        let template = patched(stored, &admitted_patch)?;
        // Of all changes to a pod, LimitRanges apply only to a resize.
        let is_resize = ["containers", "initContainers"]
            .iter()
            .any(|field| !patch["spec"][field].is_null());
        let container_defaults = if is_resize {
            self.container_defaults(template.pod.metadata.namespace())
        } else {
            api::Resources::default()
        };
        let draft = Draft::with_defaults(&template, &container_defaults);
        let patched = finish(draft, &template, submitted)?;
        if patched.pod.metadata.namespace() != stored.pod.metadata.namespace() {
            let place = place.key("metadata").key("namespace");
            return Err(place.error("a pod's `namespace` cannot change; remove this"));
        }
        check_update(&stored.pod.spec, &patched.pod.spec, place)?;
        Ok(patched)
    }

    fn draft_of_new(&self, template: &PodTemplate) -> Result<Draft> {
        let namespace = template.pod.metadata.namespace();
        let mut draft = Draft::with_defaults(template, &self.container_defaults(namespace));
        merge_label_keys(&mut draft.spec, &template.pod.metadata.labels);
        self.resolve_priority(&mut draft, template)?;
        self.apply_runtime_class(&mut draft, template)?;
        Ok(draft)
    }

    /// Fills in the defaults of a pod from a hand-written cluster dump. LimitRanges are not
    /// applied, since one may be newer than the pod, and a RuntimeClass that the dump lacks is no
    /// error.
    fn draft_of_dumped(&self, template: &PodTemplate) -> Result<Draft> {
        let spec = &template.pod.spec;
        let mut draft = Draft::with_defaults(template, &api::Resources::default());
        merge_label_keys(&mut draft.spec, &template.pod.metadata.labels);
        if spec.priority.is_none() {
            self.resolve_priority(&mut draft, template)?;
        } else if spec.preemption_policy.is_none()
            && let Some(class) = self.priority_classes.get(&spec.priority_class_name)
        {
            draft.patch(&json!({"preemptionPolicy": class.preemption_policy}));
        }
        if spec.overhead.is_empty() && self.runtime_classes.contains_key(&spec.runtime_class_name) {
            self.apply_runtime_class(&mut draft, template)?;
        }
        Ok(draft)
    }

    /// Returns the requests and limits that a namespace's LimitRanges give to containers without
    /// their own. For each resource, the first amount that is found counts.
    fn container_defaults(&self, namespace: &str) -> api::Resources {
        let items = self
            .limit_ranges
            .iter()
            .filter(|(key, _)| key.namespace == namespace)
            .flat_map(|(_, range)| &range.spec.limits);
        let mut defaults = api::Resources::default();
        for item in items.filter(|item| item.r#type == "Container") {
            for list in [&item.default, &item.max] {
                add_missing(&mut defaults.limits, list);
            }
            for list in [&item.default_request, &item.default, &item.max, &item.min] {
                add_missing(&mut defaults.requests, list);
            }
        }
        defaults
    }

    /// Sets the pod's priority and preemption policy from its class. An explicit `priority` is
    /// accepted without a class, as in scheduler_perf, which turns this admission plugin off.
    fn resolve_priority(&self, draft: &mut Draft, template: &PodTemplate) -> Result<()> {
        let spec = &template.pod.spec;
        let name = spec.priority_class_name.as_str();
        let class = match name {
            "" if spec.priority.is_some() => None,
            "" => self.default_priority_class(),
            _ => self.priority_classes.get(name),
        };
        let class_priority = class.map(|class| class.value).or(built_in_priority(name));
        let place = template.place.key("spec");
        let priority = match (class_priority, spec.priority) {
            (Some(of_class), Some(stated)) if of_class != stated => {
                let message = format!("its class `{name}` has {of_class}; remove `priority`");
                return Err(place.key("priority").error(message));
            }
            (Some(priority), _) | (None, Some(priority)) => priority,
            (None, None) if name.is_empty() => 0,
            (None, None) => {
                return Err(self.unknown_priority_class(name, &place.key("priorityClassName")));
            }
        };
        let policy: PreemptionPolicy = spec
            .preemption_policy
            .or(class.map(|class| class.preemption_policy))
            .unwrap_or_default();
        draft.patch(&json!({"priority": priority, "preemptionPolicy": policy}));
        Ok(())
    }

    /// Returns the `globalDefault` PriorityClass. Of several, it is the one with the lowest value.
    fn default_priority_class(&self) -> Option<&api::PriorityClass> {
        self.priority_classes
            .values()
            .filter(|class| class.global_default)
            .min_by_key(|class| class.value)
    }

    fn unknown_priority_class(&self, name: &str, place: &Place) -> Error {
        let created = self.priority_classes.keys().map(String::as_str);
        let built_in = BUILT_IN_PRIORITIES.map(|(name, _)| name);
        let fix = choices(name, created.chain(built_in));
        place.error(format!("no PriorityClass `{name}` exists; {fix}"))
    }

    /// Adds the overhead, node selector and tolerations of the pod's RuntimeClass. A pod that
    /// states its own overhead may name a class that does not exist.
    fn apply_runtime_class(&self, draft: &mut Draft, template: &PodTemplate) -> Result<()> {
        let spec = &template.pod.spec;
        let name = &spec.runtime_class_name;
        let Some(class) = self.runtime_classes.get(name) else {
            if name.is_empty() || !spec.overhead.is_empty() {
                return Ok(());
            }
            let place = template.place.key("spec").key("runtimeClassName");
            return Err(place.error(format!(
                "no RuntimeClass `{name}` exists; add it, because it may carry overhead and a \
                 node selector"
            )));
        };
        draft.patch(&json!({
            "overhead": class.overhead.pod_fixed,
            "nodeSelector": class.scheduling.node_selector,
        }));
        for toleration in &class.scheduling.tolerations {
            if !draft.pod.spec.tolerations.contains(toleration) {
                append(&mut draft.spec["tolerations"], json!(toleration));
            }
        }
        Ok(())
    }
}

/// Adds the default tolerations, scheduler name and grace period to the draft of `template`, and
/// decodes it into the admitted template.
fn finish(
    mut draft: Draft,
    template: &PodTemplate,
    submitted: Arc<PodTemplate>,
) -> Result<Arc<PodTemplate>> {
    let spec = &template.pod.spec;
    draft.tolerate_node_problems();
    draft.patch(&json!({
        "schedulerName": spec.scheduler_name(),
        "terminationGracePeriodSeconds": spec.grace_period().whole_seconds(),
    }));
    let mut manifest = template.manifest.to_value();
    manifest["spec"] = draft.spec;
    let mut admitted = template.revised(manifest, template.place.clone(), Decoding::Lenient)?;
    // The simulation mostly reads the decoded pod, and each pod may have a template of its own.
    Arc::make_mut(&mut admitted).manifest = admitted.manifest.packed();
    Ok(PodTemplate::with_origin(
        admitted,
        PodOrigin::Admitted { submitted },
    ))
}

fn built_in_priority(class_name: &str) -> Option<i32> {
    let (_, priority) = BUILT_IN_PRIORITIES
        .iter()
        .find(|(name, _)| *name == class_name)?;
    Some(*priority)
}

fn update<K: Ord + Hash + Clone, V: Clone>(
    map: &mut IndexMap<K, V>,
    key: &K,
    value: &V,
    change: ObjectChange,
) {
    map.shift_remove(key);
    if change == ObjectChange::Put {
        map.insert_sorted(key.clone(), value.clone());
    }
}
