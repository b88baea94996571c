//! Lowers (translates) a `jobs` step into ops, the instructions that a run executes.

use std::sync::Arc;

use serde_json::Value;

use super::lowering::{GroupPods, Lowering};
use crate::base::limits::{MAX_JOB_SIZE, MAX_PODS};
use crate::base::{Result, Seed, Span};
use crate::distribution::Sampler;
use crate::input::{Decoding, Place, Written};
use crate::k8s::{Labels, PodInstance, Quantity};
use crate::scenario::plan::op::{Op, Pace, Task, Work};
use crate::scenario::plan::owner::Desired;
use crate::scenario::plan::pods::{Authorship, Revision};
use crate::scenario::plan::source::{Draw, JobSource, Maker, NewJob, NewPod};
use crate::scenario::spec::{JobsSpec, PodsSpec, Wait};

/// The pod label that names a pod's job. Pods have it only if a rule refers to their own job.
const JOB_LABEL: &str = "schedbench/job";

/// Makes the jobs of one step.
struct JobFactory {
    name: String,
    make_pod: Maker<NewPod>,
    size: Sampler,
    runtime: Option<Sampler>,
    pod_interval: Span,
    is_gang: bool,
    place: Place,
}

impl Lowering<'_> {
    pub(super) fn jobs(&mut self, spec: &JobsSpec, place: &Place) -> Option<()> {
        let group = self.add_pod_group(&spec.name, GroupPods::Unknown, place)?;
        for setting in &spec.other_settings {
            let problem = format!("`{setting}` is no setting of a job's pods; remove it");
            self.faults.add(place, problem);
        }
        let pods = with_rules_about_own_job(spec.pods());
        let mut base = self.read_pod_base(&pods, place)?;
        // The jobs own the pods, so a workload's manifest only lends its pod template.
        base.workload = None;
        self.faults.require(
            base.manifest["spec"]["workloadRef"].is_null()
                && base.manifest["spec"]["schedulingGroup"].is_null(),
            &place.key("template"),
            "each job gets a pod group of its own; remove `workloadRef` and `schedulingGroup`",
        );
        self.check_pods_reach_scheduler(&pods, &base, place);

        // An invalid setting causes a return only after the others have been checked too.
        let count = self.count(spec.count, MAX_PODS, place);
        let size = self.job_size(spec, place);
        let pace = self.arrival_pace(spec.arrival.as_ref(), place);
        let wait = self.wait_for(vec![group], spec.wait, spec.timeout.as_ref(), place);
        let interval = spec.pod_interval.as_ref().map(Written::value).transpose();
        let pod_interval = self.faults.at(&place.key("podInterval"), interval);
        let runtime = spec
            .runtime
            .as_ref()
            .and_then(|runtime| Sampler::for_duration(runtime, &place.key("runtime"), self.faults));
        let revision = Revision {
            spec: pods,
            base,
            authorship: Authorship::Step,
            owners: Arc::default(),
            count: count.unwrap_or(0),
            startup: Span::ZERO,
            number: 1,
            history: vec![Value::Null],
            place: place.clone(),
        };
        let (apply, make_pod) = self.start_revision(revision, &Desired::default(), spec.measure)?;
        self.pod_groups.get_mut(&spec.name)?.pods = GroupPods::Listed;
        let (count, size, pace, wait) = (count?, size?, pace?, wait?);

        let is_single = size.is_constant() && size.quantity(Seed(0)) == Quantity::from_units(1);
        let factory = JobFactory {
            name: spec.name.clone(),
            make_pod,
            size,
            runtime,
            pod_interval: pod_interval?.unwrap_or_default(),
            is_gang: spec.gang.unwrap_or(true) && !is_single,
            place: place.clone(),
        };
        let first_size = factory.size_of(Draw::ungrouped(Seed(0), 0)).unwrap_or(1);
        self.workload.expected_pods += count * first_size as u64;
        self.workload.add_jobs(&[group], factory.is_gang, place);
        let source = JobSource {
            group,
            parts: Default::default(),
            window: self.window_for(&spec.name, spec.measure),
            make: Arc::new(move |draw| factory.make(draw)),
            arrivals: None,
        };
        self.workload.ops.push(Op::Apply(apply));
        self.workload.ops.push(Op::Run {
            task: Task {
                work: Work::CreateJobs(source),
                pace,
                count: Some(count),
            },
            in_background: wait.until == Wait::None && !matches!(pace, Pace::AtOnce),
        });
        self.add_wait(wait);
        Some(())
    }

    fn job_size(&mut self, spec: &JobsSpec, step: &Place) -> Option<Sampler> {
        let place = step.key("size");
        let Some(size) = &spec.size else {
            self.faults.add(
                &place,
                "add a `size`, which is the number of pods in one job",
            );
            return None;
        };
        let sampler = Sampler::for_resource(size, "pods", &place, self.faults)?;
        let checked = if !sampler.is_whole() {
            Err("a job has a whole number of pods; use whole numbers".to_owned())
        } else if sampler.is_constant() {
            checked_size(sampler.quantity(Seed(0))).map(drop)
        } else {
            Ok(())
        };
        self.faults.at(&place, checked)?;
        Some(sampler)
    }
}

fn checked_size(size: Quantity) -> Result<usize, String> {
    let pods = size.millis() / Quantity::from_units(1).millis();
    if (1..=MAX_JOB_SIZE.into()).contains(&pods) {
        Ok(pods as usize)
    } else {
        Err(format!(
            "a job has {pods} pods; use 1 to {MAX_JOB_SIZE}, and bound a distribution with `min` \
             and `max`"
        ))
    }
}

/// Makes the spread constraints and affinity terms that select no other pods select those of the
/// same job. The label gets its value as each job is made.
fn with_rules_about_own_job(mut pods: PodsSpec) -> PodsSpec {
    let own_job = Labels::from([(JOB_LABEL.to_owned(), pods.name.clone())]);
    let terms = pods.affinity.0.iter_mut().chain(&mut pods.anti_affinity.0);
    let of_terms = terms
        .filter(|term| term.pods.is_none())
        .map(|term| &mut term.selector);
    let of_constraints = pods.spread.0.iter_mut().map(|spread| &mut spread.selector);
    for selector in of_terms.chain(of_constraints) {
        if selector.is_none() {
            *selector = Some(own_job.clone());
            pods.labels.extend(own_job.clone());
        }
    }
    pods
}

impl JobFactory {
    fn size_of(&self, draw: Draw) -> Result<usize> {
        let seed = draw.seed.named("size").numbered(draw.index);
        checked_size(self.size.quantity(seed))
            .map_err(|problem| self.place.key("size").error(problem))
    }

    fn make(&self, draw: Draw) -> Result<NewJob> {
        let mut pod: PodInstance = (self.make_pod)(draw)?.instance;
        let template = &pod.template;
        if template.pod.metadata.labels.contains_key(JOB_LABEL) {
            let mut manifest = template.manifest.to_value();
            set_job_label(&mut manifest, &format!("{}-{}", self.name, draw.index));
            pod.template = template.revised(manifest, template.place.clone(), Decoding::Lenient)?;
        }
        let runtime_seed = draw.seed.named("runtime").numbered(draw.index);
        Ok(NewJob {
            pods: vec![pod; self.size_of(draw)?],
            runtime: self.runtime.as_ref().map(|all| all.duration(runtime_seed)),
            pod_interval: self.pod_interval,
            is_gang: self.is_gang,
        })
    }
}

/// Gives the job's label this value wherever it stands, which is in the labels and the selectors.
fn set_job_label(value: &mut Value, job: &str) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == JOB_LABEL {
                    *field = job.into();
                }
                set_job_label(field, job);
            }
        }
        Value::Array(items) => {
            for item in items {
                set_job_label(item, job);
            }
        }
        _ => {}
    }
}
