//! [`Run`], the result of one run as the library's user sees it.

use super::redaction::{Redactor, stored_metric_name};
use crate::analysis::{Metric, RunFigures};
use crate::base::{Error, ErrorKind, Result};
use crate::measure::PodLife;
use crate::results::{RunRecord, RunStatus, Verdict};
use crate::scenario::{Plan, Script};

/// The result of one run.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) record: RunRecord,
    pub(crate) placements: Vec<Placement>,
    /// The life of every pod, if the runner was asked to log them.
    pub(crate) pod_lives: Vec<PodLife>,
    /// The error that ended the run, if it failed.
    pub(crate) failure: Option<Error>,
    /// What the scheduler printed, if the run started one.
    pub(crate) scheduler_log: Option<String>,
}

/// Where a pod was when its run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The pod's node, or `None` if the pod was pending.
    pub node: Option<String>,
}

impl Placement {
    /// Returns the placement of every pod that exists at the end of the run that `script` played,
    /// oldest first.
    pub(super) fn all_of(script: &Script<'_>) -> Vec<Self> {
        let mut pods: Vec<_> = script.pods().collect();
        pods.sort_by_key(|(id, ..)| *id);
        let name_of = |node| script.node_name(node).to_owned();
        pods.into_iter()
            .map(|(_, pod, node)| Self {
                namespace: pod.namespace().to_owned(),
                pod: pod.name(),
                node: node.map(name_of),
            })
            .collect()
    }
}

impl Run {
    /// A figure by its path in `results.json`, such as `latency.p99` or
    /// `groups.web.pods.scheduled`. Times are in seconds. `None` if there is no such figure, or it
    /// is null. As for gates (a scenario's pass/fail bounds on metrics), pods that never bound rank
    /// as infinitely late.
    pub fn metric(&self, path: &str) -> Option<f64> {
        let metric = Metric::parse(&stored_metric_name(path)).ok()?;
        RunFigures::of(&self.record).get(&metric).ok()?
    }

    /// Whether every step finished.
    pub fn completed(&self) -> bool {
        self.record.status == RunStatus::Completed
    }

    /// Whether the run completed and no gate failed.
    pub fn passed(&self) -> bool {
        let gates = &self.record.gates;
        self.completed() && gates.iter().all(|gate| gate.verdict != Verdict::Failed)
    }

    /// A hash of every decision. It is the same for one version, seed and cost model.
    pub fn placement_digest(&self) -> &str {
        &self.record.placement_digest
    }

    /// Every pod that existed at the end, oldest first. Empty without
    /// [`Runner::keep_placements`](crate::Runner::keep_placements).
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The run as it is stored in `results.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_value(&self.record)
            .unwrap_or_default()
            .to_string()
    }

    /// The summary that the command line prints.
    #[cfg(feature = "report")]
    pub fn summary(&self) -> String {
        crate::report::terminal(&self.record)
    }

    /// A run that has nothing but its record.
    pub(super) fn of(record: RunRecord) -> Self {
        Self {
            record,
            placements: Vec::new(),
            pod_lives: Vec::new(),
            failure: None,
            scheduler_log: None,
        }
    }

    /// Takes secrets and absolute paths out of the record and the log, and secrets out of the
    /// error.
    pub(super) fn redacted(mut self, plan: &Plan) -> Result<Self> {
        let mut redactor = Redactor::of(&self.record);
        redactor.learn_extenders(&plan.config.extenders);
        redactor.learn_files(&plan.workload.files);
        redactor.record(&mut self.record)?;
        self.scheduler_log = self.scheduler_log.map(|log| redactor.printed(&log));
        self.failure = self.failure.map(|error| redactor.error(&error));
        Ok(self)
    }

    /// Returns the error that ended the run, if the fault lies in the scenario and only showed once
    /// it ran.
    pub(crate) fn bad_input(&self) -> Option<&Error> {
        self.failure
            .as_ref()
            .filter(|error| error.kind() != ErrorKind::Run)
    }
}
