//! Shows the progress and the outcome of each run in a batch, writes the tables of pods, and keeps
//! the worst exit status of the runs.

use crate::analysis::failed_gates;
use crate::base::Result;
use crate::cli::Exit;
use crate::cli::output;
use crate::cli::progress_bar::Bar;
use crate::results::RunStatus;
use crate::runner::Run;
use crate::runner::batch::{Batch, Job, Progress};
use crate::runner::files::{OutputFile, Overwrite};
use crate::runner::pod_table::PodTable;

pub(super) struct ProgressReporter<'a> {
    pod_tables: Vec<(PodTable, OutputFile<'a>)>,
    /// How many runs the batch has, or `None` if it repeats until its comparison is conclusive.
    runs: Option<usize>,
    /// Whether several runs are done in parallel.
    is_parallel: bool,
    /// The number of the run that is awaited, counting from 1.
    started: usize,
    bar: Option<Bar>,
    exit: Exit,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(batch: &Batch, pod_tables: Vec<(PodTable, OutputFile<'a>)>) -> Self {
        let runs = batch.jobs().count();
        let is_parallel = batch.threads.min(runs) > 1;
        let runs = batch.stopping_rule.is_none().then_some(runs);
        Self {
            pod_tables,
            runs,
            is_parallel,
            started: 0,
            bar: None,
            exit: Exit::Success,
        }
    }

    /// Returns the worst exit status of all runs.
    pub fn finish(self) -> Exit {
        self.exit
    }
}

impl Progress for ProgressReporter<'_> {
    fn awaiting(&mut self, job: &Job) {
        self.started += 1;
        let name = &job.plan.name;
        let title = match self.runs {
            Some(1) => name.clone(),
            Some(runs) => format!("[{}/{runs}] {name}", self.started),
            None => format!("[run {}, until conclusive] {name}", self.started),
        };
        self.bar = Some(match self.runs {
            Some(runs) if self.is_parallel => Bar::of_runs(name, self.started - 1, runs),
            _ => Bar::of_binds(
                &title,
                job.plan.workload.expected_pods,
                job.side.runner.control.clone(),
            ),
        });
    }

    fn finished(&mut self, run: &Run) {
        self.bar = None;
        if output::is_quiet() {
            note_failed_gates(run);
        }
        let shown = if self.runs == Some(1) {
            output::print_unless_quiet(&run.summary())
        } else {
            Ok(())
        };
        if let Some(error) = &run.failure {
            output::print_error(error);
        }
        let exit = match (&run.failure, run.record.status) {
            (Some(error), _) => error.kind().into(),
            (None, RunStatus::Interrupted) => Exit::Interrupted,
            (None, _) if run.passed() => Exit::Success,
            (None, _) => Exit::GateFailed,
        };
        self.exit = self.exit.max(exit).max(Exit::success_or_print_error(shown));
        for (table, file) in &self.pod_tables {
            let written = write_pod_table(*table, file, run);
            self.exit = self.exit.max(Exit::success_or_print_error(written));
        }
    }
}

/// Writes a table of pods. A run that did not complete replaces an earlier table only under
/// `--replace`.
fn write_pod_table(table: PodTable, file: &OutputFile, run: &Run) -> Result<()> {
    if !run.completed() && file.has_content() && file.overwrite == Overwrite::Refuse {
        output::note(
            "note",
            &format!(
                "the run did not complete, so {} is left as it was",
                file.path.display()
            ),
        );
        return Ok(());
    }
    file.write(&table.csv(run)?)
}

/// Prints a run's failed gates (`expect` checks), which `--quiet` would hide along with its summary.
fn note_failed_gates(run: &Run) {
    for gate in failed_gates(&run.record) {
        output::note("failed", &format!("{}: {}", run.record.name, gate.message));
    }
}
