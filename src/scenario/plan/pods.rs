//! Turns the settings of a pod group into pod templates, their owners' objects, and a factory that
//! makes the pods.
//!
//! A kind here is one entry of a `pods` step's `mix`, and not an API kind. A group has one template
//! for each combination of Deployment and kind. Requests and lifetimes that follow a distribution
//! are drawn as each pod is made.

use std::sync::Arc;

use serde_json::{Value, json};

use super::devices::{CLAIM_ENTRY, claim_template};
use super::owner::ControllerKind;
use super::owner_object::OwnerObject;
use super::pod_base::PodBase;
use super::pod_factory::{DrawnRequest, PodFactory};
use super::pod_rules::{GROUP_LABEL, add_rules, add_tolerations};
use super::shares::{Shares, refuse_other_settings};
use super::shorthand::add_labels;
use super::workload_manifest::WorkloadManifest;
use crate::base::limits::{MAX_DEPLOYMENTS, MAX_POD_VARIANTS};
use crate::base::{OwnerId, Seed, Span};
use crate::distribution::Sampler;
use crate::input::{Document, Faults, Place, Written};
use crate::k8s::api::WorkloadSpec;
use crate::k8s::merge::append;
use crate::k8s::names::{self, DEFAULT_NAMESPACE, TEMPLATE_HASH};
use crate::k8s::{LabelSelector, Labels, Naming, Object, PodInstance, PodTemplate};
use crate::scenario::footprint::MemoryWatch;
use crate::scenario::spec::{PodKindSpec, PodsSpec, Requests};

/// The pod label that names the revision of a StatefulSet or a DaemonSet.
const REVISION_HASH: &str = "controller-revision-hash";
/// The pod label that names a pod's Deployment, in a group that has several.
const DEPLOYMENT_LABEL: &str = "schedbench/deployment";

/// The settings of a pod group at one revision. A rolling update makes the next revision.
#[derive(Clone)]
pub(super) struct Revision {
    pub spec: PodsSpec,
    pub base: PodBase,
    pub authorship: Authorship,
    /// The owner of each Deployment's pods. This is empty if the pods have none.
    pub owners: Arc<[OwnerId]>,
    pub count: u64,
    /// How long after its bind a pod is ready.
    pub startup: Span,
    /// The first revision has the number 1. A rollback returns to an earlier number.
    pub number: u32,
    /// The pod template of each revision so far, by its number less one. It is null where a
    /// `rollingUpdate` step made the revision.
    pub history: Vec<Value>,
    /// The step that made this revision.
    pub place: Place,
}

/// What describes a pod group.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Authorship {
    /// A `pods` step does, and its pods carry the group's name in a label.
    Step,
    /// The manifest of a workload does, and its pods get only what Kubernetes would give them.
    Manifest { pod_prefix: String },
}

/// A planned revision: what makes its pods, their owners' objects and their templates.
pub(super) struct PlannedPods {
    pub factory: Arc<PodFactory>,
    /// The ReplicaSets or StatefulSets to create before the pods.
    pub owner_objects: Vec<Arc<Object>>,
    pub claim_templates: Vec<Arc<Object>>,
    /// A template of each kind of pod.
    pub samples: Vec<Arc<PodTemplate>>,
}

impl Revision {
    /// Returns the workload that the pods belong to, if a manifest describes one.
    pub fn workload(&self) -> Option<&WorkloadManifest> {
        let workload = self.base.workload.as_ref()?;
        // With `deployments`, only a Deployment's own fields still apply.
        (self.spec.deployments.is_none() || workload.kind == "Deployment").then_some(workload)
    }

    pub fn workload_spec(&self) -> WorkloadSpec {
        self.workload()
            .map(|workload| workload.spec.clone())
            .unwrap_or_default()
    }

    /// Returns the controller that keeps the pods, if they have an owner.
    pub fn controller(&self) -> Option<ControllerKind> {
        match self.workload() {
            Some(workload) => Some(workload.controller()),
            None => self.spec.deployments.map(|_| ControllerKind::ReplicaSet),
        }
    }

    pub fn namespace(&self) -> &str {
        let of_template = self.base.manifest["metadata"]["namespace"].as_str();
        let of_template = of_template.filter(|name| !name.is_empty());
        self.spec
            .namespace
            .as_deref()
            .or(of_template)
            .unwrap_or(DEFAULT_NAMESPACE)
    }

    /// Returns what the pods' names begin with.
    fn pod_prefix(&self) -> &str {
        match &self.authorship {
            Authorship::Step => &self.spec.name,
            Authorship::Manifest { pod_prefix } => pod_prefix,
        }
    }

    /// Plans the revision's pods. Returns `None` after adding an error to `faults` that prevents
    /// further planning. `group_names` lists all of the scenario's pod groups.
    pub fn plan(&self, group_names: &[String], faults: &mut Faults) -> Option<PlannedPods> {
        let Self { spec, place, .. } = self;
        let deployments = self.deployment_count(faults)?;
        let mut kinds = self.kinds(faults);
        let claim_templates = self.add_claims(&mut kinds, faults);
        let mut templates = Vec::new();
        let mut owner_objects = Vec::new();
        let mut memory_watch = MemoryWatch::for_items(deployments as usize, "deployments");
        for deployment in 0..deployments {
            faults.at(&place.key("deployments"), memory_watch.add_one())?;
            for (index, kind) in kinds.iter().enumerate() {
                let (template, owner) =
                    self.template(kind.manifest.clone(), deployment, group_names, faults)?;
                templates.push(template);
                // All kinds of one Deployment have the same owner.
                if index == 0 {
                    owner_objects.extend(owner);
                }
            }
        }
        let weights: Vec<_> = spec.mix.iter().map(|kind| kind.weight).collect();
        // With several Deployments, a kind is drawn for each Deployment and not for each pod.
        let draw_count = if deployments > 1 {
            deployments.into()
        } else {
            self.count
        };
        let shares = Shares::new(&weights, draw_count, &place.key("mix"), faults);
        let lifetime = spec
            .lifetime
            .as_ref()
            .and_then(|lifetime| Sampler::for_duration(lifetime, &place.key("lifetime"), faults));
        let samples = templates[..kinds.len()].to_vec();
        let stateful_set = self
            .workload()
            .filter(|workload| workload.controller() == ControllerKind::StatefulSet)
            .map(|set| (set.clone(), self.pod_prefix().to_owned()));
        let factory = Arc::new(PodFactory {
            templates,
            deployments,
            owners: self.owners.clone(),
            drawn_requests: kinds.into_iter().map(|kind| kind.drawn_requests).collect(),
            shares,
            lifetime,
            stateful_set,
        });
        Some(PlannedPods {
            factory,
            owner_objects,
            claim_templates,
            samples,
        })
    }

    pub fn deployment_count(&self, faults: &mut Faults) -> Option<u32> {
        let deployments = self.spec.deployments.unwrap_or(1);
        if !(1..=MAX_DEPLOYMENTS).contains(&deployments) {
            let fix = format!("use 1 to {MAX_DEPLOYMENTS}");
            faults.add(&self.place.key("deployments"), fix);
            return None;
        }
        let variants = deployments as usize * self.spec.mix.len();
        if variants > MAX_POD_VARIANTS {
            let problem =
                format!("deployments times kinds make {variants}; use at most {MAX_POD_VARIANTS}");
            faults.add(&self.place.key("mix"), problem);
            return None;
        }
        Some(deployments)
    }

    /// Returns each kind of the group's `mix`, or the one kind of a group without a mix.
    fn kinds(&self, faults: &mut Faults) -> Vec<PodKind> {
        let Self { spec, place, .. } = self;
        let common = self.common_manifest(faults);
        let group_settings = PodKindSpec {
            weight: None,
            other_settings: Vec::new(),
            requests: spec.requests.clone(),
            claims: Default::default(),
            labels: spec.labels.clone(),
            priority: spec.priority,
            node_selector: spec.node_selector.clone(),
            tolerations: spec.tolerations.clone(),
        };
        let only_kind = [PodKindSpec::default()];
        let mix = if spec.mix.is_empty() {
            &only_kind
        } else {
            &spec.mix[..]
        };
        let mut kinds = Vec::new();
        for (kind_place, kind_settings) in place.key("mix").each(mix) {
            let mut kind = PodKind {
                manifest: common.clone(),
                drawn_requests: Vec::new(),
            };
            kind.apply(&group_settings, place, faults);
            kind.apply(kind_settings, &kind_place, faults);
            refuse_other_settings(&kind_settings.other_settings, &kind_place, faults);
            let has_pod_level_resources = !kind.manifest["spec"]["resources"].is_null();
            faults.require(
                kind.drawn_requests.is_empty() || !has_pod_level_resources,
                &place.key("requests"),
                "a distribution cannot be combined with the template's pod-level resources; use \
                 constants",
            );
            kinds.push(kind);
        }
        kinds
    }

    /// Makes each kind name the ResourceClaimTemplate for its `claims`, and returns those
    /// templates.
    fn add_claims(&self, kinds: &mut [PodKind], faults: &mut Faults) -> Vec<Arc<Object>> {
        let Self { spec, place, .. } = self;
        let mut templates = Vec::new();
        for (index, kind) in kinds.iter_mut().enumerate() {
            let mut name = format!("{}.{CLAIM_ENTRY}", spec.name);
            let mut claims = (&spec.claims, place.key("claims"));
            if let Some(own) = spec.mix.get(index).filter(|own| !own.claims.is_empty()) {
                name += &format!("-{index}");
                claims = (&own.claims, place.key("mix").index(index).key("claims"));
            }
            let (claims, place) = claims;
            if claims.is_empty() {
                continue;
            }
            let template = claim_template(&claims.0, self.namespace(), &name, &place);
            templates.extend(faults.ok_or_record(template));
            let entry = json!({"name": CLAIM_ENTRY, "resourceClaimTemplateName": name});
            append(&mut kind.manifest["spec"]["resourceClaims"], entry);
        }
        templates
    }

    /// Returns the base manifest with the settings that no kind can override.
    fn common_manifest(&self, faults: &mut Faults) -> Value {
        let Self {
            spec, base, place, ..
        } = self;
        let namespace = self.namespace();
        faults.at(&place.key("namespace"), names::check_namespace(namespace));

        let mut manifest = base.manifest.clone();
        if let Some(policy) = spec.preemption_policy {
            manifest["spec"]["preemptionPolicy"] = json!(policy);
        }
        if let Some(name) = &spec.scheduler_name {
            manifest["spec"]["schedulerName"] = json!(name);
        }
        if let Some(period) = &spec.grace_period
            && let Some(seconds) = faults.at(&place.key("gracePeriod"), whole_seconds(period))
        {
            manifest["spec"]["terminationGracePeriodSeconds"] = json!(seconds);
        }
        if !spec.gates.is_empty() {
            let gates = spec.gates.iter().map(|name| json!({"name": name}));
            manifest["spec"]["schedulingGates"] = gates.collect();
        }
        manifest["metadata"]["namespace"] = namespace.into();
        if self.authorship == Authorship::Step {
            manifest["metadata"]["labels"][GROUP_LABEL] = spec.name.as_str().into();
        }
        manifest
    }

    /// Finishes a kind's manifest for one Deployment. Returns its template, and its owner if it has
    /// one.
    fn template(
        &self,
        mut manifest: Value,
        deployment: u32,
        group_names: &[String],
        faults: &mut Faults,
    ) -> Option<(Arc<PodTemplate>, Option<Arc<Object>>)> {
        let Self { spec, place, .. } = self;
        let name = &spec.name;
        let mut own_labels = Labels::from([(GROUP_LABEL.to_owned(), name.clone())]);
        if spec.deployments.is_some_and(|deployments| deployments > 1) {
            let deployment_name = format!("{name}-{deployment}");
            own_labels = Labels::from([(DEPLOYMENT_LABEL.to_owned(), deployment_name)]);
            add_labels(&mut manifest, &own_labels, place, faults);
        }
        let revision_labels = self.revision_labels(&manifest);
        add_labels(&mut manifest, &revision_labels, place, faults);
        add_rules(
            &mut manifest["spec"],
            spec,
            &own_labels,
            group_names,
            place,
            faults,
        );

        let mut owner_object = None;
        if let Some(owner) = self.owner_object(deployment, own_labels, revision_labels) {
            owner_object = faults.ok_or_record(owner.adopt(&mut manifest, place))?;
        }
        let document = Document {
            value: manifest,
            place: place.generated(),
        };
        let template = faults.ok_or_record(PodTemplate::decode(document, self.base.decoding))?;
        let naming = Naming::Numbered(format!("{}-", self.pod_prefix()));
        Some((PodTemplate::renamed(template, naming), owner_object))
    }

    /// Returns the labels that tell this revision's pods from those of others.
    fn revision_labels(&self, manifest: &Value) -> Labels {
        let kind = self.workload().map_or("", |workload| workload.kind);
        let mut hash = format!("r{}", self.number);
        let mut keys = Vec::new();
        if self.authorship == Authorship::Step || kind == "Deployment" {
            keys.push(TEMPLATE_HASH);
        }
        if matches!(kind, "StatefulSet" | "DaemonSet") {
            keys.push(REVISION_HASH);
        }
        // Two workloads of an application may differ in no other label.
        if self.authorship != Authorship::Step {
            let content = xxhash_rust::xxh3::xxh3_64(manifest.to_string().as_bytes());
            hash += &format!("-{:08x}", content as u32);
        }
        keys.into_iter()
            .map(|key| (key.to_owned(), hash.clone()))
            .collect()
    }

    /// Returns the direct owner of one Deployment's pods, if they have one.
    fn owner_object(
        &self,
        deployment: u32,
        own_labels: Labels,
        revision_labels: Labels,
    ) -> Option<OwnerObject> {
        let controller = self.controller()?;
        let mut selector = match self.workload() {
            Some(workload) if self.spec.deployments.is_none() => workload.selector.clone(),
            _ => LabelSelector::of(own_labels),
        };
        // A Deployment has a ReplicaSet for each revision, which selects only that revision's pods.
        if controller == ControllerKind::ReplicaSet {
            selector.match_labels.extend(revision_labels);
        }
        let number = self.number;
        let name = match self
            .workload()
            .filter(|_| self.authorship != Authorship::Step)
        {
            None => format!("{}-{deployment}-r{number}", self.spec.name),
            Some(workload) if workload.kind == "Deployment" => {
                format!("{}-r{number}", workload.name)
            }
            Some(workload) => workload.name.clone(),
        };
        Some(OwnerObject {
            controller,
            name,
            selector,
        })
    }
}

/// Returns those of a pod's labels that tell its revision from others.
pub(super) fn revision_labels_of(pod: &PodTemplate) -> Labels {
    let mut labels = pod.pod.metadata.labels.clone();
    labels.retain(|key, _| [TEMPLATE_HASH, REVISION_HASH].contains(&key.as_str()));
    labels
}

fn whole_seconds(period: &Written<Span>) -> Result<u64, String> {
    let span = period.value()?;
    let seconds = span.whole_seconds();
    if span != Span::from_secs(seconds) {
        return Err("use whole seconds".to_owned());
    }
    Ok(seconds)
}

/// One kind of pod in a group's mix.
struct PodKind {
    manifest: Value,
    drawn_requests: Vec<DrawnRequest>,
}

impl PodKind {
    /// Adds settings, which override those that were added earlier.
    fn apply(&mut self, settings: &PodKindSpec, place: &Place, faults: &mut Faults) {
        self.add_requests(&settings.requests, &place.key("requests"), faults);
        let manifest = &mut self.manifest;
        add_labels(manifest, &settings.labels, &place.key("labels"), faults);
        if let Some(priority) = settings.priority {
            let patch = json!({"priority": priority, "priorityClassName": null});
            json_patch::merge(&mut manifest["spec"], &patch);
        }
        for (key, value) in &settings.node_selector {
            manifest["spec"]["nodeSelector"][key] = value.as_str().into();
        }
        add_tolerations(&mut manifest["spec"], &settings.tolerations);
    }

    fn add_requests(&mut self, requests: &Requests, place: &Place, faults: &mut Faults) {
        for (resource, amount) in requests {
            let place = place.key(resource.clone());
            if let Err(problem) = names::check_resource_name(resource) {
                faults.add(&place, problem);
                continue;
            }
            let Some(sampler) = Sampler::for_resource(amount, resource, &place, faults) else {
                continue;
            };
            if names::is_extended_resource(resource) && !sampler.is_whole() {
                faults.add(
                    &place,
                    "an extended resource comes in whole units; use whole numbers",
                );
                continue;
            }
            // A drawn request also gets some value in the manifest, so that code which reads only
            // the template sees that the resource is requested.
            let patch = PodInstance::request_patch(resource, sampler.quantity(Seed(0)));
            json_patch::merge(&mut self.manifest["spec"]["containers"][0], &patch);
            self.drawn_requests
                .retain(|earlier| *earlier.resource != **resource);
            if !sampler.is_constant() {
                let resource = resource.as_str().into();
                self.drawn_requests.push(DrawnRequest { resource, sampler });
            }
        }
    }
}
