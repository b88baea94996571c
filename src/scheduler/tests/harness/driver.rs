//! Feeds manifests to a [`Scheduler`] and reports its decisions by name. No other test file touches
//! the scheduler's types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::gang::gang_plugin;
use super::manifests::{Manifest, yaml};
use crate::base::{Moment, NodeId, PodId, Seed, Span};
use crate::input::{Decoding, Document, Place};
use crate::k8s::{
    self, Admission, DEFAULT_RELEASE, NodeInstance, ObjectChange, PodInstance, PodTemplate,
};
use crate::scheduler::cluster::Slot;
use crate::scheduler::config::SchedulerConfig;
use crate::scheduler::{AttemptOptions, Caches, NextStep, Scheduler, Trace};

/// Runs a test twice, each time on a new scheduler that has the given fields in its
/// KubeSchedulerConfiguration.
pub fn with_and_without_caches(config: impl Into<Value>, test: impl Fn(&mut Driver)) {
    let config = yaml(config);
    for caches in [Caches::Off, Caches::On] {
        test(&mut Driver::new(config.clone(), caches));
    }
}

/// A scheduler and its clock. Pods are known by name alone, whatever their namespace.
pub struct Driver {
    scheduler: Scheduler,
    admission: Admission,
    now: Moment,
    node_ids: BTreeMap<String, NodeId>,
    pod_ids: BTreeMap<String, PodId>,
    pods_created: u32,
}

/// The result of one scheduling attempt.
#[derive(Debug, Default, PartialEq)]
pub struct Decision {
    /// The node on which the pod is now assumed.
    pub node: Option<String>,
    /// How many seconds the PreBind steps take, or `None` if the pod has no node or waits at
    /// Permit.
    pub pre_bind_seconds: Option<f64>,
    /// The text of the FailedScheduling event.
    pub message: Option<String>,
    /// The node that preemption chose.
    pub preempts_on: Option<String>,
    /// The most important victim comes first.
    pub victims: Vec<String>,
}

/// What the plugins said of each node in one attempt. Every map is keyed by node name.
#[derive(Debug, Default)]
pub struct Explanation {
    pub feasible: BTreeSet<String>,
    pub rejections: BTreeMap<String, Rejection>,
    /// The weighted scores of each plugin that did not skip the pod.
    pub scores: BTreeMap<&'static str, BTreeMap<String, i64>>,
    /// The nodes that tie for the highest total.
    pub best: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Rejection {
    pub plugin: &'static str,
    /// The reasons, joined by `, `.
    pub reasons: String,
}

fn document(value: Value) -> Document {
    Document {
        value,
        place: Place::described("a test"),
    }
}

/// Decodes strictly, so that a misspelt field fails its test.
fn decode(manifest: &Manifest) -> k8s::Manifest {
    k8s::Manifest::decode(document(manifest.0.clone()), Decoding::Strict).unwrap()
}

impl Driver {
    pub(super) fn new(config: Value, caches: Caches) -> Self {
        let config =
            SchedulerConfig::decode(&document(config), DEFAULT_RELEASE, &[gang_plugin()]).unwrap();
        Self {
            scheduler: Scheduler::new(&config, Vec::new(), Seed(1), caches).unwrap(),
            admission: Admission::default(),
            now: Moment::START,
            node_ids: BTreeMap::new(),
            pod_ids: BTreeMap::new(),
            pods_created: 0,
        }
    }

    /// Creates an object, or updates the one of that kind and name.
    pub fn put(&mut self, manifest: &Manifest) {
        match decode(manifest) {
            k8s::Manifest::Pod(template) => self.put_pod(manifest.name(), template),
            k8s::Manifest::Node(template) => {
                let unused = NodeId::new(self.node_ids.len());
                let id = *self
                    .node_ids
                    .entry(manifest.name().into())
                    .or_insert(unused);
                let node = Arc::new(NodeInstance::verbatim(template, 0));
                self.scheduler.put_node(id, &node, self.now);
            }
            k8s::Manifest::Other(object) => {
                let object = self.admission.admit_object(object);
                self.admission.observe(&object, ObjectChange::Put);
                self.scheduler.put_object(&object, self.now);
            }
        }
    }

    pub fn put_all(&mut self, manifests: &[Manifest]) {
        for manifest in manifests {
            self.put(manifest);
        }
    }

    fn put_pod(&mut self, name: &str, template: Arc<PodTemplate>) {
        let instance = PodInstance::of(self.admission.admit_pod(&template).unwrap(), 0);
        if let Some(id) = self.pod_ids.get(name) {
            let updated = self.scheduler.compile(*id, &instance).unwrap();
            self.scheduler.update_pod(updated, self.now);
            return;
        }
        let id = PodId {
            serial: self.pods_created,
            slot: self.pods_created,
        };
        self.pods_created += 1;
        self.pod_ids.insert(name.into(), id);
        let pod = self.scheduler.compile(id, &instance).unwrap();
        if instance.node_name().is_empty() {
            self.scheduler.add_pending(pod, self.now);
            let nominated = &instance.template.pod.status.nominated_node_name;
            if !nominated.is_empty() {
                self.scheduler
                    .renominate(id, Some(self.node_ids[nominated]), self.now);
            }
        } else {
            self.scheduler
                .add_bound(pod, self.node_ids[instance.node_name()], self.now);
        }
    }

    /// Removes an object at once, with no grace period.
    pub fn delete(&mut self, manifest: &Manifest) {
        match decode(manifest) {
            k8s::Manifest::Pod(_) => {
                let id = self.pod_ids.remove(manifest.name()).unwrap();
                self.scheduler.remove_pod(id, self.now);
            }
            k8s::Manifest::Node(_) => {
                self.scheduler
                    .remove_node(self.node_ids[manifest.name()], self.now);
            }
            k8s::Manifest::Other(object) => {
                self.admission.observe(&object, ObjectChange::Removed);
                self.scheduler.remove_object(&object, self.now);
            }
        }
    }

    /// Moves the clock to `seconds` after the start, and runs the queue's timers on the way.
    pub fn advance_to(&mut self, seconds: f64) {
        let end = Moment::START + Span::from_secs_f64(seconds);
        assert!(end >= self.now, "the clock cannot go back");
        while self.scheduler.next_tick() <= end {
            self.now = self.now.max(self.scheduler.next_tick());
            self.scheduler.tick(self.now);
        }
        self.now = end;
    }

    /// Takes the next pod from the queue without trying it, and returns its name.
    pub fn pop(&mut self) -> Option<String> {
        self.scheduler.pop().map(|popped| popped.pod.name())
    }

    /// Returns the names of all the pods that the queue hands out now, in order.
    pub fn pop_all(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.pop()).collect()
    }

    /// Tries a pending pod, whether or not it is next. The attempt takes no time, and the victims
    /// of a preemption stay until the test deletes them.
    pub fn attempt(&mut self, pod: &str) -> Decision {
        self.attempt_with(pod, AttemptOptions::default())
    }

    /// Tries a pod as [`Driver::attempt`] does, and also reports what each plugin said.
    pub fn explain(&mut self, pod: &str) -> (Decision, Explanation) {
        let mut trace = Trace::default();
        let options = AttemptOptions {
            trace: Some(&mut trace),
            ..AttemptOptions::default()
        };
        let decision = self.attempt_with(pod, options);
        (decision, self.explanation_of(&trace))
    }

    fn attempt_with(&mut self, pod: &str, options: AttemptOptions<'_>) -> Decision {
        let id = self.pod_ids[pod];
        let popped = self.scheduler.take(id).unwrap();
        let mut decision = Decision::default();
        match self
            .scheduler
            .attempt(popped, self.now, options, &mut Default::default())
            .decision
        {
            Ok(placement) => {
                decision.node = Some(self.node_name(placement.node));
                if !matches!(placement.next, NextStep::AwaitPermit { .. }) {
                    let time = self.scheduler.pre_bind(id, self.now).unwrap();
                    decision.pre_bind_seconds = Some(time.seconds());
                }
            }
            Err(failed) => {
                let rejected = self.scheduler.put_back(id, failed, self.now, self.now);
                decision.message = Some(rejected.failure.to_string());
                if let Some(preemption) = rejected.preemption {
                    decision.preempts_on = Some(self.node_name(preemption.node));
                    decision.victims = preemption.victims.iter().map(|pod| pod.name()).collect();
                }
            }
        }
        decision
    }

    fn explanation_of(&self, trace: &Trace) -> Explanation {
        let name = |slot: &Slot| self.scheduler.cluster().node(*slot).info.name.clone();
        let mut explanation = Explanation {
            feasible: trace.feasible.iter().map(name).collect(),
            best: trace.best.iter().map(name).collect(),
            ..Explanation::default()
        };
        for traced in &trace.rejections {
            let reasons: Vec<String> = traced.reasons.iter().map(|text| text.to_string()).collect();
            for slot in &traced.nodes {
                let rejection = Rejection {
                    plugin: traced.plugin,
                    reasons: reasons.join(", "),
                };
                explanation.rejections.insert(name(slot), rejection);
            }
        }
        for (plugin, scores) in &trace.scores {
            let by_name = scores.iter().map(|(slot, score)| (name(slot), *score));
            explanation.scores.insert(plugin, by_name.collect());
        }
        explanation
    }

    fn node_name(&self, id: NodeId) -> String {
        let (name, _) = self
            .node_ids
            .iter()
            .find(|(_, known)| **known == id)
            .unwrap();
        name.clone()
    }

    /// Returns the pods whose wait at Permit has ended, each with the seconds that PreBind takes.
    pub fn permitted(&mut self) -> Vec<(String, f64)> {
        let permitted: Vec<_> = self.scheduler.drain_permitted().collect();
        let mut times = Vec::new();
        for id in permitted {
            let time = self.scheduler.pre_bind(id, self.now).unwrap();
            times.push((self.scheduler.pod(id).unwrap().name(), time.seconds()));
        }
        times
    }

    /// Returns the pod's message, if it fails now for having waited too long at Permit.
    pub fn time_out_permit(&mut self, pod: &str) -> Option<String> {
        let failure = self
            .scheduler
            .time_out_permit(self.pod_ids[pod], self.now)?;
        Some(failure.to_string())
    }

    /// Tells the scheduler that the binding of an assumed pod has been observed.
    pub fn confirm_bind(&mut self, pod: &str) {
        assert!(self.scheduler.confirm_bind(self.pod_ids[pod], self.now));
    }

    pub fn fail_bind(&mut self, pod: &str) {
        assert!(self.scheduler.fail_bind(self.pod_ids[pod], self.now));
    }

    /// Tells the scheduler that the API calls of a preemption are done. `victims_left` are the
    /// victims that still existed, which are then deleted.
    pub fn finish_preemption(&mut self, preemptor: &str, victims_left: &[Manifest]) {
        let id = self.pod_ids[preemptor];
        if victims_left.is_empty() {
            self.scheduler.finish_preemption_without_victims(id);
        } else {
            self.scheduler.finish_preemption(id);
        }
        for victim in victims_left {
            self.delete(victim);
        }
    }

    /// Returns whether the pod waits in the unschedulable pool.
    pub fn is_unschedulable(&self, pod: &str) -> bool {
        self.scheduler.is_unschedulable(self.pod_ids[pod])
    }

    pub fn nominated_node(&self, pod: &str) -> Option<String> {
        let node = self.scheduler.nomination(self.pod_ids[pod])?;
        Some(self.node_name(node))
    }
}
