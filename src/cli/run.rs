use std::path::{Path, PathBuf};

use super::output::{self, Bar};
use super::selection::Scenarios;
use super::{Exit, live};
use crate::model::results::RunStatus;
use crate::model::{Error, Result};
use crate::report;
use crate::runner::batch::{Batch, Progress};
use crate::runner::results::{OutputFolder, REPORT_FILE, RESULTS_FILE, write_whole};
use crate::runner::{Run, Runner};
use crate::scenario::Plan;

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
    /// A KubeSchedulerConfiguration to use in place of the scenario's
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    /// Price the simulated clock by this file
    #[arg(long, value_name = "FILE")]
    cost_model: Option<PathBuf>,
    /// Check scheduler_perf's throughput thresholds, on a real target
    #[arg(long)]
    enforce_thresholds: bool,
    /// Where to write the results [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write each pod's node at the end of the one selected run
    #[arg(long, value_name = "FILE.csv")]
    placements: Option<PathBuf>,
    #[command(flatten)]
    target: live::Flags,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let mut runner = Runner::new().seed(args.seed);
    if let Some(path) = &args.cost_model {
        runner = runner.cost_model(path)?;
    }
    runner.target = args.target.target()?;
    runner.allows_remote_extenders = args.scenarios.allow_remote_extenders;
    (runner.enforces_thresholds, runner.keeps_placements) = (args.enforce_thresholds, args.placements.is_some());
    let batch = Batch::plan(&args.scenarios.selection(args.scheduler_config.as_ref())?, &runner)?;
    batch.refused.iter().for_each(|refusal| output::note("refused", &format!("{}: {}", refusal.name, refusal.reason)));
    let (Some(first), runs) = (batch.plans.first(), batch.plans.len() * args.repeat as usize) else {
        return Ok(Exit::BadInput);
    };
    if let Some(path) = &args.placements {
        check_placements(path, runs, args.out.as_deref())?;
    }
    let folder = OutputFolder::open(
        &args
            .out
            .clone()
            .unwrap_or_else(|| new_report_folder(if batch.plans.len() == 1 { &first.name } else { "runs" })),
    )?;
    output::interrupt_on_ctrl_c(runner.control.clone())?;
    let exit = if batch.refused.is_empty() { Exit::Success } else { Exit::BadInput };
    let mut narrator =
        Narrator { runner: &runner, placements: args.placements.as_deref(), runs, started: 0, bar: None, exit };
    let results = batch.run(&runner, args.repeat, &folder, &mut narrator)?;
    if runs > 1 {
        output::print(&report::terminal_overview(&results))?;
    }
    output::print(&format!(
        "\nResults: {}\nReport:  {}",
        folder.file(RESULTS_FILE).display(),
        folder.file(REPORT_FILE).display()
    ))?;
    Ok(if runner.control.is_interrupted() { Exit::Interrupted } else { narrator.exit })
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

/// A path under `reports/` that nothing has yet.
pub(super) fn new_report_folder(name: &str) -> PathBuf {
    let slug: String = name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let stem = format!("{}-{slug}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let numbered = |nth: u32| Path::new("reports").join(if nth == 1 { stem.clone() } else { format!("{stem}-{nth}") });
    (1..).map(numbered).find(|path| !path.exists()).unwrap_or_default()
}

struct Narrator<'a> {
    runner: &'a Runner,
    placements: Option<&'a Path>,
    runs: usize,
    started: usize,
    bar: Option<Bar>,
    exit: Exit,
}

impl Progress for Narrator<'_> {
    fn starting(&mut self, plan: &Plan, _repeat: u32) {
        self.started += 1;
        let title =
            if self.runs == 1 { plan.name.clone() } else { format!("[{}/{}] {}", self.started, self.runs, plan.name) };
        self.bar = Some(Bar::start(&title, plan.workload.expected_pods, self.runner.control.clone()));
    }

    fn finished(&mut self, run: &Run) -> Result<()> {
        self.bar = None;
        if self.runs == 1 || !run.passed() {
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
