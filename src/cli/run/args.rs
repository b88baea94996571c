//! The flags of `schedbench run`, and how they become a runner and a batch. What can be checked
//! without running is checked here, so that a mistake does not cost a long run.
//!
//! A batch is all the runs of one command. A side is one scheduler that every scenario runs
//! against, and an A/B run has several.

use std::path::PathBuf;

use super::variants::VariantFlags;
use crate::analysis::{Criteria, StoppingRule};
use crate::base::{Error, Result, Span};
use crate::cli::criteria::CriteriaFlags;
use crate::cli::live;
use crate::cli::publish::{OutputFlags, Publisher};
use crate::cli::selection::{Workloads, name_and_value};
use crate::host::memory::{self, Bytes};
use crate::k8s::parse_duration;
use crate::results::{ResultsFile, Shard, TargetKind};
use crate::runner::batch::{Batch, Side};
use crate::runner::files::OutputFile;
use crate::runner::pod_table::PodTable;
use crate::runner::sweep::Sweep;
use crate::runner::{Results, Runner, check_metric, results};

/// The most runs that run in parallel without `--jobs`. Each needs memory of its own.
const MAX_DEFAULT_THREADS: usize = 8;
/// A generous guess at the memory for each pod. Without `--jobs`, runs are parallel only if all of
/// them fit at this rate.
const MEMORY_PER_POD: Bytes = Bytes(1000);
/// With this limit, a comparison of one scenario and its report take under three minutes.
const DEFAULT_TIME_LIMIT: Span = Span::from_secs(170);

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    workloads: Workloads,
    /// Run each scenario this many times, each with a seed of its own [default: 1, but a comparison
    /// of real times repeats until it is conclusive]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: Option<u32>,
    #[command(flatten)]
    pub(super) variants: VariantFlags,
    /// Run with each of these values of a param, or of percentageOfNodesToScore
    #[arg(long, value_name = "NAME=A,B,...", value_parser = name_and_value)]
    sweep: Vec<(String, String)>,
    /// Take part I of N of the runs, counting from 1; `report` merges the parts
    #[arg(long, value_name = "I/N", conflicts_with = "baseline")]
    pub(super) shard: Option<Shard>,
    /// Simulated runs to do at once [default: up to 8 for several scenarios or a sweep, otherwise
    /// 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Price the simulated clock by this cost model, or by the one that a results.json quotes
    #[arg(long, value_name = "FILE")]
    cost_model: Option<PathBuf>,
    /// Check scheduler_perf's throughput thresholds, on a real target
    #[arg(long)]
    enforce_thresholds: bool,
    /// Write each pod's node at the end of the one selected run
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    placements: Option<PathBuf>,
    /// Write each pod's arrival, bind, end and the cause of its end, for the one selected run
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    pod_log: Option<PathBuf>,
    /// Compare with these results, and fail on a regression
    #[arg(long, value_name = "RESULTS", help_heading = "Comparing")]
    baseline: Option<PathBuf>,
    /// How long a comparison of real times may repeat each scenario in search of a verdict
    /// [default: 170s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Comparing")]
    #[arg(conflicts_with_all = ["repeat", "shard", "placements", "pod_log"])]
    time_limit: Option<Span>,
    #[command(flatten)]
    pub(super) target: live::Flags,
    #[command(flatten)]
    pub(super) criteria: CriteriaFlags,
    #[command(flatten)]
    pub(super) output: OutputFlags,
}

impl Args {
    /// Returns the tables of pods that the flags ask for, each with its file.
    pub(super) fn pod_tables(&self) -> Vec<(PodTable, OutputFile<'_>)> {
        let mut tables = Vec::new();
        for (table, path) in [
            (PodTable::Placements, &self.placements),
            (PodTable::Log, &self.pod_log),
        ] {
            if let Some(path) = path {
                let file = OutputFile {
                    flag: table.flag(),
                    path,
                    is_same_kind: table.recogniser(),
                    overwrite: self.output.overwrite(),
                };
                tables.push((table, file));
            }
        }
        tables
    }

    /// Checks that the tables of pods can be written, and that none is a file that the command also
    /// reads or writes.
    pub(super) fn check_pod_tables(&self, batch: &Batch, publisher: &Publisher) -> Result<()> {
        let mut others: Vec<PathBuf> = publisher.folder.files().collect();
        for plan in batch.plans() {
            if let Some(source) = &plan.source {
                others.push(source.into());
            }
            others.extend(plan.workload.files.iter().cloned());
        }
        others.extend_from_slice(&self.variants.scheduler_config);
        if let Some(cost_model) = &self.cost_model {
            others.push(cost_model.clone());
        }
        if let Some(baseline) = &self.baseline {
            others.push(results::file_at(baseline));
        }
        let mut others: Vec<_> = others.iter().map(PathBuf::as_path).collect();
        for (_, file) in self.pod_tables() {
            file.check(&others)?;
            others.push(file.path);
        }
        Ok(())
    }

    pub(super) fn runner(&self) -> Result<Runner> {
        let mut runner = self.workloads.runner();
        if let Some(path) = &self.cost_model {
            runner = runner.cost_model(path)?;
        }
        runner.target = self.target.target()?;
        if runner.target.kind() == TargetKind::Cluster && !self.variants.scheduler_config.is_empty()
        {
            return Err(Error::input(
                "--scheduler-config cannot configure a cluster's scheduler; choose one of its \
                 profiles with --scheduler-name, or use --target kube-scheduler",
            ));
        }
        runner.enforces_thresholds = self.enforce_thresholds;
        runner.keeps_placements = self.placements.is_some();
        runner.logs_pods = self.pod_log.is_some();
        Ok(runner)
    }

    /// Plans every selected scenario for every side.
    pub(super) fn batch<'a>(
        &self,
        sides: &'a [Side],
        criteria: &Criteria,
        baseline: Option<&'a ResultsFile>,
    ) -> Result<Batch<'a>> {
        let scenarios = &self.workloads.scenarios;
        let is_set = |param: &String| scenarios.overrides.iter().any(|(name, _)| name == param);
        if let Some((param, _)) = self.sweep.iter().find(|(param, _)| is_set(param)) {
            return Err(Error::input(format!(
                "`{param}` is in both --set and --sweep; leave one out"
            )));
        }
        let selection = scenarios.selection(None)?;
        let sweep = Sweep::parse(&self.sweep)?;
        let mut batch = Batch::plan(&selection, &sweep, sides)?;
        batch.repeats = self.repeat.unwrap_or(1);
        batch.shard = self.shard;
        batch.threads = self.threads(&batch, criteria)?;
        if baseline.is_some() || sides.len() > 1 {
            batch.stopping_rule = self.stopping_rule(&batch, criteria, baseline);
        }
        if self.time_limit.is_some() && batch.stopping_rule.is_none() {
            return Err(Error::input(
                "--time-limit is for comparisons of real times, and this command has none; use \
                 --repeat instead",
            ));
        }
        let target = sides[0].runner.target.kind();
        let metrics = self.criteria.metrics_as_written()?;
        for plan in batch.plans() {
            for metric in &metrics {
                check_metric(plan, target, metric)
                    .map_err(|fault| Error::input(format!("--metric: {}: {fault}", plan.name)))?;
            }
        }
        Ok(batch)
    }

    /// Returns the rule that repeats runs until their comparison is conclusive. There is none if a
    /// flag fixes the number of runs, or if the figures do not vary.
    fn stopping_rule<'a>(
        &self,
        batch: &Batch,
        criteria: &Criteria,
        baseline: Option<&'a ResultsFile>,
    ) -> Option<StoppingRule<'a>> {
        let has_fixed_runs =
            self.repeat.is_some() || self.shard.is_some() || !self.pod_tables().is_empty();
        if has_fixed_runs || !uses_wall_clock(batch, criteria) {
            return None;
        }
        let time_limit = self.time_limit.unwrap_or(DEFAULT_TIME_LIMIT).into();
        Some(StoppingRule {
            criteria: criteria.clone(),
            baseline,
            time_limit,
        })
    }

    /// Returns how many runs to do in parallel.
    fn threads(&self, batch: &Batch, criteria: &Criteria) -> Result<usize> {
        let can_share = !uses_wall_clock(batch, criteria);
        match self.jobs {
            Some(2..) if !can_share => Err(Error::input(
                "--jobs: real schedulers, real extenders and checks of `simulator` figures need \
                 the host to themselves; leave it out, or spread the runs over hosts with --shard",
            )),
            Some(jobs) => Ok(jobs.into()),
            None if can_share && batch.has_several_workloads() => Ok(default_threads(batch)),
            None => Ok(1),
        }
    }

    /// Reads `--baseline`, and refuses one that this command's runs could not be compared with.
    pub(super) fn baseline(&self, runner: &Runner) -> Result<Option<ResultsFile>> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        self.output.check_keeps_baseline(Some(path))?;
        let Results(baseline) = Results::read(path)?;
        let refuse = |fault: &str| Error::input(format!("--baseline {}: {fault}", path.display()));
        let Some(first) = baseline.runs.first() else {
            return Err(refuse("holds no run; name results that do"));
        };
        let clock = runner.target.kind().clock();
        if !self.criteria.force && baseline.runs.iter().all(|run| run.clock != clock) {
            return Err(refuse(&format!(
                "ran on {}, which has another clock; use that target, or pass --force",
                first.target.name()
            )));
        }
        Ok(Some(baseline))
    }
}

/// Returns the most runs at once for which the host has both cores and memory.
fn default_threads(batch: &Batch) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let most_pods = batch
        .plans()
        .map(|plan| plan.workload.expected_pods)
        .max()
        .unwrap_or(0);
    let fits = |threads: &usize| {
        let needed = MEMORY_PER_POD.times(most_pods * *threads as u64);
        memory::check_room(needed).is_ok()
    };
    let most_threads = cores.min(MAX_DEFAULT_THREADS);
    (2..=most_threads).rev().find(fits).unwrap_or(1)
}

/// Whether a figure that matters is read from a real clock, and so needs a quiet host and varies
/// from run to run.
fn uses_wall_clock(batch: &Batch, criteria: &Criteria) -> bool {
    !batch.can_share_cores() || criteria.judges_simulator_speed()
}
