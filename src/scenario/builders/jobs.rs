//! The builder of a `jobs` step.

use std::time::Duration;

use super::manifest::to_json;
use super::{Arrival, Pods};
use crate::distribution::Distribution;
use crate::scenario::spec::{JobsSpec, PodsSpec};

/// Batch jobs. A job runs only once all of its pods are bound, and losing one restarts it.
///
/// ```
/// use schedbench::{Jobs, Nodes, Runner, Scenario};
///
/// let jobs = Jobs::new("train", 3, 16).pods(|pod| pod.request("nvidia.com/gpu", 1));
/// let scenario = Scenario::new("three gangs")
///     .kube_version("1.35")
///     .step(Nodes::new("gpu", 5).capacity("nvidia.com/gpu", 8))
///     .step(jobs);
/// let run = Runner::new().run(&scenario)?;
/// assert_eq!(run.metric("jobs.started"), Some(2.0));
/// assert_eq!(run.metric("pods.scheduled"), Some(32.0));
/// # Ok::<(), schedbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Jobs(pub(super) JobsSpec);

impl Jobs {
    /// `count` jobs of `size` pods each. The size is a constant, or is drawn for each job.
    pub fn new(name: &str, count: u32, size: impl Into<Distribution>) -> Self {
        Self(JobsSpec {
            name: name.to_owned(),
            count: Some(count.into()),
            size: Some(size.into().into_quantities()),
            ..JobsSpec::default()
        })
    }

    /// Describes the jobs' pods, with the methods of [`Pods`]. A request that follows a distribution
    /// is drawn once for each job, and a spread constraint or an affinity term is about the pods of
    /// one job. A setting that is not about the pods themselves, such as their `lifetime`, makes
    /// the scenario invalid.
    pub fn pods(mut self, describe: impl FnOnce(Pods) -> Pods) -> Self {
        let pods = describe(Pods(self.0.pods())).0;
        self.0.set_pods(&pods);
        let refused = differing_settings(&pods, &self.0.pods());
        self.0.other_settings.extend(refused);
        self
    }

    /// Sets whether the scheduler is asked to place each job's pods all together or not at all, as
    /// it is by default.
    pub fn gang(mut self, is_gang: bool) -> Self {
        self.0.gang = Some(is_gang);
        self
    }

    /// How long a job runs once all of its pods are bound. By default it never ends.
    pub fn runtime(mut self, runtime: impl Into<Distribution>) -> Self {
        self.0.runtime = Some(runtime.into().into_durations());
        self
    }

    /// When the jobs are created. All at once by default.
    pub fn arrival(mut self, arrival: Arrival) -> Self {
        self.0.arrival = Some(arrival.0);
        self
    }

    /// The time from the creation of one of a job's pods to that of the next. None by default.
    pub fn pod_interval(mut self, interval: Duration) -> Self {
        self.0.pod_interval = Some(interval.into());
        self
    }

    shared_setters!(measure, wait, timeout);
}

/// Returns the names of the settings in which two groups of pods differ.
fn differing_settings(given: &PodsSpec, kept: &PodsSpec) -> Vec<String> {
    let [given, kept] = [given, kept].map(to_json);
    let settings = given.as_object().into_iter().flatten();
    let differing = settings.filter(|(name, value)| kept[name] != **value);
    differing.map(|(name, _)| name.clone()).collect()
}
