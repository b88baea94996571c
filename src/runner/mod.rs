//! Runs scenarios and keeps their results. Nothing here prints.
//!
//! [`Runner`] checks a scenario and runs it once, and `batch` does so for many. `explain`, `verify`
//! and `calibrate` are the work behind the commands of those names. `folder`, `files` and
//! `redaction` ensure that saving overwrites none of the user's files and stores no secret.
//!
//! A *plan* is a checked scenario, a *target* is the simulated or real scheduler that it runs
//! against, and a *gate* is a pass/fail bound on a metric.

#[cfg(feature = "cli")]
pub(crate) mod archive;
#[cfg(feature = "cli")]
pub(crate) mod batch;
mod bench;
#[cfg(feature = "cli")]
pub(crate) mod calibrate;
mod checks;
mod comparison;
#[cfg(feature = "cli")]
pub(crate) mod explain;
mod figures;
pub(crate) mod files;
pub(crate) mod folder;
#[cfg(feature = "cli")]
mod journal;
pub(crate) mod json;
pub(crate) mod log_file;
mod plugins;
#[cfg(feature = "cli")]
pub(crate) mod pod_table;
mod provenance;
#[cfg(feature = "live")]
mod real_scheduler;
pub(crate) mod redaction;
pub(crate) mod results;
#[cfg(feature = "cli")]
pub(crate) mod results_writer;
mod run;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
pub(crate) mod target;
#[cfg(feature = "cli")]
pub(crate) mod verify;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use bench::Bench;
#[cfg(feature = "report")]
pub use bench::BenchReport;
pub(crate) use checks::check_metric;
pub use comparison::{Change, Compare, Comparison, Verdict};
pub use figures::{Gate, GateVerdict, Histogram, Throughput, Warning};
#[cfg(feature = "live")]
pub use real_scheduler::RealScheduler;
pub use results::Results;
pub use run::{Placement, Run};

use crate::base::{Error, Result, Seed, WarningCode};
use crate::input::Faults;
use crate::measure::PodLog;
use crate::results::cost::CostModel;
use crate::results::{RunRecord, RunStatus, TargetKind};
use crate::scenario::{Plan, PlanSettings, ReleaseChoice, Scenario};
use crate::scheduler::{Caches, PluginFactory};
use crate::targets::{Control, Ending, Outcome};
use crate::{analysis, extender};

/// The repeat number of a scenario that is run only once.
const FIRST_REPEAT: u32 = 0;

/// Runs scenarios on the simulated scheduler, or with the feature `live` on a real one.
#[derive(Clone, Debug)]
pub struct Runner {
    pub(crate) seed: u64,
    pub(crate) target: target::Target,
    pub(crate) release: ReleaseChoice,
    pub(crate) costs: CostModel,
    pub(crate) allows_remote_extenders: bool,
    /// The profile of the scheduler config that is to serve every pod.
    pub(crate) scheduler_name: Option<String>,
    /// The profiles of their own naming that the configs of a comparison have.
    pub(crate) compared_profiles: Vec<String>,
    /// Whether a scheduler without gangs may be given a gang's pods one by one.
    pub(crate) allows_piecemeal: bool,
    /// Whether scheduler_perf's thresholds are checked on real targets.
    pub(crate) enforces_thresholds: bool,
    pub(crate) keeps_placements: bool,
    /// Whether a run keeps the life of each pod, for `--pod-log`.
    pub(crate) logs_pods: bool,
    /// Shared with other threads, which follow a run's progress or interrupt it.
    pub(crate) control: Arc<Control>,
    /// The plugins that the library's user has registered.
    pub(crate) plugins: Vec<PluginFactory>,
    /// Whether simulated runs use the scheduler's caches.
    pub(crate) caches: Caches,
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl Runner {
    /// A runner with the seed 1 and the built-in cost model.
    pub fn new() -> Self {
        Self {
            seed: 1,
            target: target::Target::Sim,
            release: ReleaseChoice::default(),
            costs: CostModel::default(),
            allows_remote_extenders: false,
            scheduler_name: None,
            compared_profiles: Vec::new(),
            allows_piecemeal: false,
            enforces_thresholds: false,
            keeps_placements: false,
            logs_pods: false,
            control: Arc::default(),
            plugins: Vec::new(),
            caches: Caches::On,
        }
    }

    /// Sets the seed, which must be below 2^53. The same seed gives the same workload and the same
    /// decisions.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Loads a cost model from a file. The model sets how much simulated time the scheduler's work
    /// takes.
    pub fn cost_model(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.costs = CostModel::read(&results::file_at(path.as_ref()))?;
        Ok(self)
    }

    /// Lets a scheduler config name extenders that are not on loopback.
    pub fn allow_remote_extenders(mut self) -> Self {
        self.allows_remote_extenders = true;
        self
    }

    /// Keeps each pod's node for [`Run::placements`].
    pub fn keep_placements(mut self) -> Self {
        self.keeps_placements = true;
        self
    }

    /// Checks the scenario and runs it. A run that starts but cannot finish is no error: see
    /// [`Run::completed`].
    pub fn run(&self, scenario: &Scenario) -> Result<Run> {
        let plan_and_run = || self.run_plan(&self.plan(scenario)?, FIRST_REPEAT);
        let run = self.target.outside_async(plan_and_run)?;
        match run.bad_input() {
            Some(error) => Err(error.clone()),
            None => Ok(run),
        }
    }

    /// Lets the target give every pod the chosen `schedulerName`, if its scheduler follows no
    /// config that could have a profile of that name.
    #[cfg(feature = "cli")]
    pub(crate) fn hand_scheduler_name_to_target(&mut self) {
        if let target::Target::Live(options) = &mut self.target
            && !options.writes_config()
        {
            options.scheduler_name = self.scheduler_name.take();
        }
    }

    /// Turns a scenario into a plan, and makes every check that needs no run.
    pub(crate) fn plan(&self, scenario: &Scenario) -> Result<Plan> {
        if self.seed >= Seed::LIMIT {
            return Err(Error::input(format!(
                "the seed {} is too large for JSON to keep; use one below 2^53",
                self.seed
            )));
        }
        let settings = PlanSettings {
            user_plugins: &self.plugins,
            release: self.release,
            scheduler: self.target.other_scheduler(),
            is_for_real_scheduler: self.target.kind() != TargetKind::Sim,
            logs_pods: self.logs_pods,
            scheduler_name: self.scheduler_name.as_deref(),
            compared_profiles: &self.compared_profiles,
            gangs: self.target.gang_support(),
            allows_piecemeal: self.allows_piecemeal,
        };
        let plan = Plan::with(scenario, settings)?;
        let mut faults = Faults::default();
        checks::check_gates(&plan, self.target.kind(), &mut faults);
        if !self.allows_remote_extenders {
            checks::refuse_binds_of_snapshot_pods(&plan, &mut faults);
        }
        faults.ok_or_record(extender::check_urls(
            &plan.config.extenders,
            self.allows_remote_extenders,
        ));
        faults.ok_or_record(checks::refuse_user_plugins(&plan, self.target.kind()));
        faults.ok_or_record(self.target.check(&plan, &self.costs));
        faults.finish_with(Ok(plan))
    }

    /// Runs one repeat of a plan. An error means that the run never started.
    pub(crate) fn run_plan(&self, plan: &Plan, repeat: u32) -> Result<Run> {
        self.run_unredacted(plan, repeat)?.redacted(plan)
    }

    /// Like [`Self::run_plan`], but the run may still hold secrets, so it must not be stored as it
    /// is.
    fn run_unredacted(&self, plan: &Plan, repeat: u32) -> Result<Run> {
        let seed = Seed(self.seed).for_repeat(repeat);
        let target = self.target.kind();
        let mut provenance = provenance::of(plan);
        let started = Instant::now();
        let outcome = self
            .target
            .run(plan, seed, &self.costs, self.caches, &self.control)?;
        let Outcome {
            mut sinks,
            ending,
            ended,
            is_repeatable,
            scheduler_version,
            cost_model,
            time_spent,
            live,
            scheduler_log,
            mut warnings,
        } = outcome;
        provenance.wall_seconds = Some(started.elapsed().as_secs_f64());
        provenance.scheduler_version = scheduler_version;
        provenance.cost_model = cost_model;
        provenance::add_scheduler_settings(&mut provenance, plan, &self.target)?;

        let (status, end_reason) = status_and_reason(&ending);
        let mut record = RunRecord {
            name: plan.name.clone(),
            description: plan.description.clone(),
            target,
            seed: seed.0,
            repeat,
            repeatable: is_repeatable,
            status,
            end_reason,
            clock: target.clock(),
            time_spent,
            live,
            provenance,
            ..RunRecord::default()
        };
        let pod_lives = sinks.pod_log.take().map(PodLog::finish).unwrap_or_default();
        let script = &sinks.finish(ended, &mut record);

        warnings.absorb(&script.warnings());
        let has_pods = script.pods().next().is_some();
        if status == RunStatus::Completed && has_pods && record.figures.measured.pods.created == 0 {
            let message = "no pod was measured, so the figures say nothing of the run's pods";
            warnings.raise(WarningCode::NothingMeasured, message);
        }
        if let (Some(plugin), None) = (self.plugins.first(), plan.config.user_plugin()) {
            let message = format!(
                "the runner has the plugin {}, but the scheduler config enables none of its plugins",
                plugin.name
            );
            warnings.raise(WarningCode::NoEffect, message);
        }
        // These warnings go before those that the record has already.
        record
            .warnings
            .splice(..0, warnings.as_slice().iter().cloned());
        record.gates = analysis::check_gates(&self.gates_in_force(plan), &record);

        let placements = if self.keeps_placements {
            Placement::all_of(script)
        } else {
            Vec::new()
        };
        let failure = match ending {
            Ending::Failed(error) => Some(error),
            Ending::Completed | Ending::Interrupted => None,
        };
        Ok(Run {
            record,
            placements,
            pod_lives,
            failure,
            scheduler_log,
        })
    }

    /// Returns the plan's gates. A waived gate is shown but not checked, so waivers are removed if
    /// thresholds are enforced on this target.
    fn gates_in_force(&self, plan: &Plan) -> Vec<crate::results::Gate> {
        let mut gates: Vec<_> = plan.gates.iter().map(|(gate, _)| gate.clone()).collect();
        if self.enforces_thresholds && self.target.kind() != TargetKind::Sim {
            for gate in &mut gates {
                gate.waived = None;
            }
        }
        gates
    }
}

fn status_and_reason(ending: &Ending) -> (RunStatus, String) {
    match ending {
        Ending::Completed => (RunStatus::Completed, "all steps finished".to_owned()),
        Ending::Failed(error) => (RunStatus::Failed, error.to_string()),
        Ending::Interrupted => (RunStatus::Interrupted, "interrupted".to_owned()),
    }
}
