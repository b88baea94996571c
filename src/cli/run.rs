use std::path::{Path, PathBuf};

use super::criteria::{CriteriaFlags, print_verdicts};
use super::output::{self, Bar};
use super::publish::OutputFlags;
use super::reproduce::Invocation;
use super::selection::{Scenarios, name_and_value};
use super::variants::{Chosen, VariantFlags};
use super::{Exit, live};
use crate::model::results::{ResultsFile, RunStatus, Shard};
use crate::model::{Error, Result};
use crate::runner::batch::{Batch, Job, Progress, Side};
use crate::runner::results::{RESULTS_FILE, write_whole};
use crate::runner::sweep::Sweep;
use crate::runner::{Results, Run, Runner};
use crate::{analysis, report};

/// Each run needs memory of its own.
const MOST_THREADS_UNASKED: usize = 8;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// The same seed gives the same workload, and under sim the same decisions
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// Run each scenario this many times, each with a seed of its own
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    #[command(flatten)]
    variants: VariantFlags,
    /// Run with each of these values of a param, or of percentageOfNodesToScore
    #[arg(long, value_name = "NAME=A,B,...", value_parser = name_and_value)]
    sweep: Vec<(String, String)>,
    /// Take part I of N of the runs, counting from 1; `report` merges the parts
    #[arg(long, value_name = "I/N", conflicts_with = "baseline")]
    shard: Option<Shard>,
    /// Simulated runs to do at once [default: up to 8 for several scenarios or a sweep, otherwise 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Price the simulated clock by this file
    #[arg(long, value_name = "FILE")]
    cost_model: Option<PathBuf>,
    /// Check scheduler_perf's throughput thresholds, on a real target
    #[arg(long)]
    enforce_thresholds: bool,
    /// Write each pod's node at the end of the one selected run
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    placements: Option<PathBuf>,
    /// Compare with these results, and fail on a regression
    #[arg(long, value_name = "RESULTS", help_heading = "Comparing")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    target: live::Flags,
    #[command(flatten)]
    criteria: CriteriaFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let runner = args.runner()?;
    let (sides, choices) = args.variants.sides(&runner)?;
    let batch = args.batch(&sides)?;
    batch.refused.iter().for_each(|refusal| output::note("refused", &format!("{}: {}", refusal.name, refusal.reason)));
    let Some(first) = batch.plans().next() else { return Ok(Exit::BadInput) };
    let runs = batch.jobs().count();
    if let Some(path) = &args.placements {
        check_placements(path, runs, args.output.out.as_deref())?;
    }
    let baseline = args.baseline(&runner)?;
    let publisher =
        args.output.prepare(if batch.plans().all(|plan| plan.name == first.name) { &first.name } else { "runs" })?;
    output::interrupt_on_ctrl_c(runner.control.clone())?;

    let exit = if batch.refused.is_empty() { Exit::Success } else { Exit::BadInput };
    let (invocation, placements) = (Invocation::of_this_process(), args.placements.as_deref());
    let is_side_by_side = batch.threads.min(runs) > 1;
    let mut narrator = Narrator { invocation, choices, placements, runs, is_side_by_side, started: 0, bar: None, exit };
    let (results, outcome) = batch.run(&publisher.folder, &mut narrator);
    narrator.bar = None;
    if runs != 1 {
        output::print(&report::terminal_overview(&results))?;
    }
    // What was measured gets its report even if something went wrong afterwards.
    let compared = outcome.and_then(|()| args.criteria.compare(baseline.as_ref(), &results));
    let comparisons = compared.as_deref().unwrap_or_default();
    let mut exit = narrator.exit.max(print_verdicts(comparisons)?);
    output::print(&format!("\nResults: {}", publisher.folder.file(RESULTS_FILE).display()))?;
    for error in
        [publisher.publish(&results, comparisons).err().as_ref(), compared.as_ref().err()].into_iter().flatten()
    {
        output::print_error(error);
        exit = exit.max(error.kind().into());
    }
    Ok(if runner.control.is_interrupted() { Exit::Interrupted } else { exit })
}

impl Args {
    fn runner(&self) -> Result<Runner> {
        let mut runner = Runner::new().seed(self.seed);
        if let Some(path) = &self.cost_model {
            runner = runner.cost_model(path)?;
        }
        runner.target = self.target.target()?;
        runner.allows_remote_extenders = self.scenarios.allow_remote_extenders;
        (runner.enforces_thresholds, runner.keeps_placements) = (self.enforce_thresholds, self.placements.is_some());
        Ok(runner)
    }

    fn batch<'a>(&self, sides: &'a [Side]) -> Result<Batch<'a>> {
        let is_set = |param: &String| self.scenarios.overrides.iter().any(|(name, _)| name == param);
        if let Some((param, _)) = self.sweep.iter().find(|(param, _)| is_set(param)) {
            return Err(Error::input(format!("`{param}` is in both --set and --sweep; leave one out")));
        }
        let mut batch = Batch::plan(&self.scenarios.selection(None)?, &Sweep::parse(&self.sweep)?, sides)?;
        (batch.repeats, batch.shard) = (self.repeat, self.shard);
        batch.threads = self.threads(&batch)?;
        for (plan, metric) in batch.plans().flat_map(|plan| self.criteria.metrics.iter().map(move |name| (plan, name)))
        {
            let extenders: Vec<String> = plan.extenders().map(|extender| extender.name.clone()).collect();
            analysis::check_metric_name(metric, &plan.workload.windows, &plan.workload.pod_groups, &extenders)
                .map_err(|fault| Error::input(format!("--metric: {}: {fault}", plan.name)))?;
        }
        Ok(batch)
    }

    fn threads(&self, batch: &Batch) -> Result<usize> {
        let can_share =
            batch.can_share_cores() && !self.criteria.metrics.iter().any(|name| name.contains("simulator."));
        match self.jobs {
            Some(2..) if !can_share => Err(Error::input(
                "--jobs: real schedulers, real extenders and checks of `simulator` figures need the host to themselves; \
                 leave it out, or spread the runs over hosts with --shard",
            )),
            Some(jobs) => Ok(jobs.into()),
            None if can_share && batch.has_several_workloads() => {
                Ok(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS_UNASKED)))
            }
            None => Ok(1),
        }
    }

    /// Read first, so that a baseline that will not do is found before a long run.
    fn baseline(&self, runner: &Runner) -> Result<Option<ResultsFile>> {
        let Some(path) = &self.baseline else { return Ok(None) };
        self.output.check_spares(Some(path))?;
        let Results(baseline) = Results::read(path)?;
        let clock = runner.target.kind().clock();
        let fault = match baseline.runs.first() {
            None => "holds no run; name results that do".to_owned(),
            Some(run) if !self.criteria.force && baseline.runs.iter().all(|run| run.clock != clock) => {
                format!("ran on {}, which has another clock; use that target, or pass --force", run.target.name())
            }
            Some(_) => return Ok(Some(baseline)),
        };
        Err(Error::input(format!("--baseline {}: {fault}", path.display())))
    }
}

fn check_placements(path: &Path, runs: usize, out: Option<&Path>) -> Result<()> {
    if runs > 1 {
        return Err(Error::input(format!(
            "--placements needs exactly one run, and {runs} are selected; narrow them with --filter"
        )));
    }
    match path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir() && Some(*folder) != out) {
        Some(folder) => {
            Err(Error::input(format!("--placements: the folder {} does not exist; create it", folder.display())))
        }
        None => Ok(()),
    }
}

struct Narrator<'a> {
    invocation: Invocation,
    /// By the index of a variant.
    choices: Vec<Chosen>,
    placements: Option<&'a Path>,
    runs: usize,
    is_side_by_side: bool,
    started: usize,
    bar: Option<Bar>,
    exit: Exit,
}

impl Progress for Narrator<'_> {
    fn awaiting(&mut self, job: &Job) {
        self.started += 1;
        let name = &job.plan.name;
        let title = if self.runs == 1 { name.clone() } else { format!("[{}/{}] {name}", self.started, self.runs) };
        self.bar = Some(match self.is_side_by_side {
            true => Bar::of_runs(name, self.started - 1, self.runs),
            false => Bar::start(&title, job.plan.workload.expected_pods, job.side.runner.control.clone()),
        });
    }

    fn finished(&mut self, job: &Job, run: &mut Run) -> Result<()> {
        self.bar = None;
        let chosen = &self.choices[job.side.variant.as_ref().map_or(0, |variant| variant.index)];
        run.record.provenance.command = self.invocation.command(job, run.record.seed, chosen);
        if self.runs == 1 {
            output::print(&run.summary())?;
        }
        run.failure.iter().for_each(output::print_error);
        self.exit = self.exit.max(match (&run.failure, run.record.status) {
            (Some(error), _) => error.kind().into(),
            (None, RunStatus::Interrupted) => Exit::Interrupted,
            (None, _) if run.passed() => Exit::Success,
            (None, _) => Exit::GateFailed,
        });
        self.placements.map_or(Ok(()), |path| write_placements(path, run))
    }
}

fn write_placements(path: &Path, run: &Run) -> Result<()> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let rows = run
        .placements()
        .iter()
        .map(|placement| [&*placement.namespace, &placement.pod, placement.node.as_deref().unwrap_or("")]);
    let written = std::iter::once(["namespace", "pod", "node"]).chain(rows).try_for_each(|row| table.write_record(row));
    let bytes =
        written.map_err(|error| error.to_string()).and_then(|()| table.into_inner().map_err(|error| error.to_string()));
    write_whole(path, &bytes.map_err(Error::run)?)
}
