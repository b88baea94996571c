//! [`Run`], the result of one run as the library's user sees it.

use super::figures::{Gate, Histogram, Throughput, Warning};
use super::redaction::{Redactor, stored_metric_name};
use crate::analysis::{Metric, RunFigures, failed_gates};
use crate::base::{Error, ErrorKind, Result};
use crate::measure::PodLife;
use crate::results::{RunRecord, RunStatus};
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
    /// The scenario's name.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The seed that the run had.
    pub fn seed(&self) -> u64 {
        self.record.seed
    }

    /// A figure by its path in `results.json`, such as `latency.p99` or
    /// `groups.web.pods.scheduled`. Times are in seconds. As for gates (a scenario's pass/fail
    /// bounds on metrics), pods that never bound rank as infinitely late. The error says whether
    /// the path is misspelt, or the figure has no value in this run.
    pub fn figure(&self, path: &str) -> Result<f64> {
        let metric = Metric::parse(&stored_metric_name(path)).map_err(Error::input)?;
        let value = RunFigures::of(&self.record).get(&metric);
        value
            .map_err(Error::input)?
            .ok_or_else(|| Error::run(format!("`{}` has no value in this run", metric.name())))
    }

    /// What [`Self::figure`] returns, with `None` for any error.
    pub fn metric(&self, path: &str) -> Option<f64> {
        self.figure(path).ok()
    }

    /// How fast the measured pods were bound.
    pub fn throughput(&self) -> Throughput {
        let stored = self.record.figures.measured.throughput;
        Throughput {
            overall: stored.overall,
            while_backlogged: stored.while_backlogged,
        }
    }

    /// The times from when each measured pod was meant to be created until it was bound.
    pub fn latency(&self) -> Histogram {
        let latency = &self.record.figures.measured.latency;
        Histogram::of(&latency.samples, latency.censored)
    }

    /// The time of each scheduling attempt. It is empty for a real scheduler.
    pub fn attempt_latency(&self) -> Histogram {
        Histogram::of(&self.record.figures.measured.attempt_latency, 0)
    }

    /// The time that a pod waited in the queue before each attempt. It is empty for a real
    /// scheduler.
    pub fn queue_wait(&self) -> Histogram {
        Histogram::of(&self.record.figures.measured.queue_wait, 0)
    }

    /// The run's warnings.
    pub fn warnings(&self) -> Vec<Warning> {
        self.record.warnings.iter().map(Warning::of).collect()
    }

    /// The verdict on each of the scenario's gates, in their order.
    pub fn gates(&self) -> Vec<Gate> {
        self.record.gates.iter().map(Gate::of).collect()
    }

    /// Why the run did not pass: what ended it early, or else its first failed gate.
    pub fn failure(&self) -> Option<&str> {
        if !self.completed() {
            return Some(&self.record.end_reason);
        }
        Some(&failed_gates(&self.record).next()?.message)
    }

    /// Whether every step finished.
    pub fn completed(&self) -> bool {
        self.record.status == RunStatus::Completed
    }

    /// Whether the run completed and no gate failed.
    pub fn passed(&self) -> bool {
        self.failure().is_none()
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
