//! Turns pod instances into the scheduler's pods, compiling each template once. A template never
//! changes, so nothing that is cached here goes out of date.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cluster::{Demand, Pod, PodSpec, ResourceTable, StartTime, Termination, Triggers};
use crate::base::{Fingerprint, PodId, Result};
use crate::k8s::api::{self, RequestRules};
use crate::k8s::{FeatureGate, PodInstance, Release, TemplateId};

/// A cache that reaches this many entries is emptied. Live pods keep the entries that they use.
const MAX_CACHED: usize = 8192;
/// A rejection has 64 bits for its reasons: one for each request, and one for the pod count.
const MAX_RESOURCES: usize = 63;

#[derive(Default)]
pub(super) struct PodCompiler {
    /// The rules for summing requests that the release's feature gates allow.
    request_rules: RequestRules,
    profile_names: Vec<String>,
    /// Whether the release's feature gates allow pod groups.
    has_pod_groups: bool,
    /// The compiled templates, each for its pods in a job's gang and for its others.
    templates: FxHashMap<(TemplateId, bool), (Rc<PodSpec>, Rc<Demand>)>,
    /// The demands, by template and by the requests that a pod overrides.
    demands: FxHashMap<(TemplateId, Fingerprint), Rc<Demand>>,
}

impl PodCompiler {
    pub fn new(profile_names: Vec<String>, release: Release) -> Self {
        let status = release.enables(FeatureGate::InPlacePodVerticalScaling);
        Self {
            request_rules: RequestRules {
                status,
                pod_level: release.enables(FeatureGate::PodLevelResources),
                pod_level_status: status
                    && release.enables(FeatureGate::InPlacePodLevelResourcesVerticalScaling),
                non_zero: false,
            },
            profile_names,
            has_pod_groups: release.enables(FeatureGate::GenericWorkload),
            ..Self::default()
        }
    }

    pub fn compile(
        &mut self,
        id: PodId,
        instance: &PodInstance,
        resources: &mut ResourceTable,
    ) -> Result<Pod> {
        let key = (instance.template.id, instance.gang.is_some());
        let (spec, mut demand) = match self.templates.get(&key) {
            Some(compiled) => compiled.clone(),
            None => {
                let compiled = self.compile_template(instance, resources)?;
                insert_bounded(&mut self.templates, key, compiled.clone());
                compiled
            }
        };
        if instance.requests.is_some() {
            demand = self.demand_of(instance, resources)?;
        }
        Ok(Pod {
            id,
            ordinal: instance.ordinal,
            started: StartTime::of(instance.start_time()),
            termination: termination_of(&spec.template.pod),
            spec,
            demand,
        })
    }

    fn demand_of(
        &mut self,
        instance: &PodInstance,
        resources: &mut ResourceTable,
    ) -> Result<Rc<Demand>> {
        let template = &instance.template;
        let key = (
            template.id_apart_from_labels,
            Fingerprint::of(&instance.requests),
        );
        if let Some(demand) = self.demands.get(&key) {
            return Ok(demand.clone());
        }
        let demand = Rc::new(Demand::of(instance, self.request_rules, resources));
        if demand.to_fit.len() > MAX_RESOURCES {
            return Err(template.place.error(format!(
                "a pod may request at most {MAX_RESOURCES} resources; remove some"
            )));
        }
        insert_bounded(&mut self.demands, key, demand.clone());
        Ok(demand)
    }

    fn compile_template(
        &mut self,
        instance: &PodInstance,
        resources: &mut ResourceTable,
    ) -> Result<(Rc<PodSpec>, Rc<Demand>)> {
        let template = instance.template.clone();
        let without_overrides = PodInstance::of(template.clone(), instance.ordinal);
        let demand = self.demand_of(&without_overrides, resources)?;
        let profile = self
            .profile_names
            .iter()
            .position(|name| name == template.pod.spec.scheduler_name());
        let has_group = instance.gang.is_some() || template.pod.spec.names_pod_group();
        let mut spec = PodSpec::compile(template, profile);
        spec.triggers |= Triggers::POD_GROUP.when(self.has_pod_groups && has_group);
        Ok((Rc::new(spec), demand))
    }
}

/// Reads from a manifest whether the pod is being deleted, and whether preemption is the cause.
#[inline]
fn termination_of(pod: &api::Pod) -> Option<Termination> {
    pod.metadata.deletion_timestamp?;
    let is_preempted = pod
        .status
        .condition("DisruptionTarget")
        .is_some_and(|target| target.status == "True" && target.reason == "PreemptionByScheduler");
    if is_preempted {
        Some(Termination::Preempted)
    } else {
        Some(Termination::Deleted)
    }
}

fn insert_bounded<K: Eq + Hash, V>(cache: &mut FxHashMap<K, V>, key: K, value: V) {
    if cache.len() == MAX_CACHED {
        cache.clear();
    }
    cache.insert(key, value);
}
