//! What a live run needs to know of the scheduler that it measures.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::description::Grouping;
use crate::base::{Result, Span};
use crate::k8s::PodInstance;
use crate::scheduler::config::ExtenderConfig;
use crate::targets::live::metrics::MetricsSource;
use crate::targets::live::programs::Programs;

pub(crate) struct SchedulerUnderTest {
    pub name: String,
    /// How the run starts the scheduler. This is `None` for one that is running already.
    pub program: Option<Rc<dyn SchedulerProgram>>,
    pub pods: PodAssignment,
    /// How it is told of gangs, if it has them.
    pub grouping: Option<Grouping>,
    /// Whether it is a build of kube-scheduler, which tries every pod that is in no gang, and says
    /// why it rejects one.
    pub is_kube_scheduler: bool,
    /// How often it looks at the pending pods. This is zero for one that reacts to each at once.
    pub period: Span,
    /// The extenders that the run's config gives it, other than mocks.
    pub extenders: Vec<ExtenderConfig>,
    /// The longest time for which it holds back a rejected pod before it tries the pod again.
    pub max_backoff: Span,
    /// How long there must be no event before unschedulable pods count as settled.
    pub quiet_period: Span,
}

/// Which of a scenario's pods the scheduler takes on, by their `schedulerName`.
pub(crate) enum PodAssignment {
    /// It takes the pods that name one of these profiles, and nothing takes the others.
    Profiles(Vec<String>),
    /// Every pod keeps its `schedulerName`, and a scheduler of that name is assumed to run.
    AsNamed,
    /// Every pod is given this `schedulerName`.
    Renamed(String),
}

/// A scheduler that the run starts on this machine.
pub(crate) trait SchedulerProgram {
    /// Returns the name of its process in messages and results.
    fn name(&self) -> &str;

    /// Returns a part of its User-Agent that tells its watches from those of other clients.
    fn user_agent(&self) -> &str;

    /// Returns those of the workload's feature gates that it accepts.
    fn settable_gates(&self) -> LocalBoxFuture<'_, BTreeMap<String, bool>>;

    /// Starts it among `programs`, and returns once it is ready for pods.
    fn launch<'a>(
        &'a self,
        programs: &'a mut Programs,
        launch: Launch<'a>,
    ) -> LocalBoxFuture<'a, Result<Launched>>;
}

/// What the run has set up for a scheduler to use.
pub(crate) struct Launch<'a> {
    pub kubeconfig: &'a Path,
    pub encoding: Encoding,
    pub feature_gates: &'a BTreeMap<String, bool>,
    /// The entries of the mock extenders, in the form of a KubeSchedulerConfiguration's.
    pub mock_extenders: Vec<Value>,
}

/// The encodings of objects that an API server understands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    JsonOnly,
    JsonOrProtobuf,
}

/// The version and the metrics of a scheduler that has been started, if it exposes them.
pub(crate) struct Launched {
    pub version: Option<String>,
    pub metrics: Option<Box<dyn MetricsSource>>,
}

impl PodAssignment {
    /// Whether a decision on the pod is to be expected.
    pub fn includes(&self, pod: &PodInstance) -> bool {
        match self {
            Self::Profiles(profiles) => {
                let name = pod.template.pod.spec.scheduler_name();
                profiles.iter().any(|profile| profile == name)
            }
            Self::AsNamed | Self::Renamed(_) => true,
        }
    }

    /// Returns the `schedulerName` to write into every pod, if there is one.
    pub fn new_name(&self) -> Option<String> {
        match self {
            Self::Renamed(name) => Some(name.clone()),
            Self::Profiles(_) | Self::AsNamed => None,
        }
    }
}
