//! [`Scenario`], which holds the steps and all other settings of a benchmark.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::manifest::to_json;
use super::{Expect, Step};
use crate::extender::api::MockExtender;
use crate::input::{Document, Place};
use crate::scenario::scheduler_perf::PerfWorkload;
use crate::scenario::spec::ScenarioSpec;

/// A cluster and what happens to it, step by step.
///
/// ```
/// use schedbench::{Nodes, Pods, Runner, Scenario, Spread};
///
/// let web = Pods::new("web", 200).request("cpu", "500m").spread(Spread::by("zone"));
/// let scenario = Scenario::new("web")
///     .step(Nodes::new("worker", 30).capacity("cpu", 8).zones(3))
///     .step(web.measure(true));
/// let run = Runner::new().run(&scenario)?;
/// assert_eq!(run.metric("pods.scheduled"), Some(200.0));
/// # Ok::<(), schedbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) spec: ScenarioSpec,
    pub(crate) extenders: Vec<MockExtender>,
    /// A scheduler_perf workload, whose ops run before the steps.
    pub(crate) perf: Option<Arc<PerfWorkload>>,
    /// A scheduler config that replaces the scenario's own.
    pub(crate) config_override: Option<Document>,
    /// Where the scenario was written, for error messages.
    pub(crate) place: Place,
    /// What the scenario was loaded from, as the user named it.
    pub(crate) source: Option<String>,
    /// The folder that the scenario's paths are relative to.
    pub(crate) folder: PathBuf,
}

impl Scenario {
    /// A scenario with no steps yet.
    pub fn new(name: &str) -> Self {
        Self {
            spec: ScenarioSpec {
                name: name.to_owned(),
                ..ScenarioSpec::default()
            },
            extenders: Vec::new(),
            perf: None,
            config_override: None,
            place: Place::described(format!("scenario `{name}`")),
            source: None,
            folder: PathBuf::new(),
        }
    }

    /// The scenario's name in results. A scheduler_perf workload is named `Case/Workload`.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Sets the text that reports show under the scenario's name.
    pub fn description(mut self, text: &str) -> Self {
        self.spec.description = text.to_owned();
        self
    }

    /// Adds a step: [`Nodes`](crate::Nodes), [`Pods`](crate::Pods), or any other that converts into
    /// a [`Step`].
    pub fn step(mut self, step: impl Into<Step>) -> Self {
        self.spec.steps.push(step.into().0);
        self
    }

    /// Sets the `KubeSchedulerConfiguration`: anything that serializes to one, or a path.
    pub fn scheduler(mut self, config: impl Serialize) -> Self {
        self.spec.scheduler = Some(to_json(config));
        self
    }

    /// Sets the release of Kubernetes to simulate: `1.34`, which is the default, `1.35` or `1.36`.
    pub fn kube_version(mut self, version: &str) -> Self {
        self.spec.kube_version = Some(version.into());
        self
    }

    /// Turns one of Kubernetes' feature gates on or off.
    pub fn feature_gate(mut self, name: &str, is_on: bool) -> Self {
        self.spec.feature_gates.insert(name.to_owned(), is_on);
        self
    }

    /// Adds an extender that runs in this process.
    pub fn extender(mut self, extender: MockExtender) -> Self {
        self.spec.extenders.push(extender.spec().clone());
        self.extenders.push(extender);
        self
    }

    /// Adds a bound that the results must meet for the run to pass.
    pub fn expect(mut self, gate: Expect) -> Self {
        self.spec.expect.push(gate.0);
        self
    }
}
