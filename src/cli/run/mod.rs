//! `schedbench run`: runs a batch of scenarios, saves the results, compares them if there is
//! something to compare, and writes the report.

mod args;
mod progress;
mod reproduce;
mod variants;

pub(super) use self::args::Args;
use self::progress::ProgressReporter;
use self::reproduce::Invocation;
use super::criteria::print_verdicts;
use super::publish::{FolderResults, Publisher, ReportKind};
use super::{Exit, output, signals};
use crate::analysis::{Comparison, Criteria};
use crate::base::{Error, Result};
use crate::report;
use crate::results::{ResultsFile, TargetKind};
use crate::runner::batch::{BatchEnd, Job};
use crate::runner::folder::{RESULTS_FILE, results_file};
use crate::runner::log_file::LOGS;
use crate::runner::redaction::Redactor;
use crate::runner::results_writer::{ResultsWriter, Saved};

/// Runs the batch, which is all the runs that the flags select. `program` describes the whole
/// command line, from which each run gets the command that repeats it.
pub(super) fn run(args: Args, program: clap::Command) -> Result<Exit> {
    let runner = args.runner()?;
    let baseline = args.baseline(&runner)?;
    let (sides, side_flags) = args
        .variants
        .sides(&runner, &args.target.binaries.kube_version)?;
    let criteria = args.criteria.criteria()?;
    let batch = args.batch(&sides, &criteria, baseline.as_ref())?;
    for refusal in &batch.refused {
        output::note("refused", &format!("{}: {}", refusal.name, refusal.reason));
    }
    let Some(first) = batch.plans().next() else {
        return Ok(Exit::BadInput);
    };
    let runs = batch.jobs().count();
    if let Some((table, _)) = args.pod_tables().first()
        && runs > 1
    {
        let flag = table.flag();
        let fix = "narrow them with --filter";
        return Err(Error::input(format!(
            "{flag} needs exactly one run, and {runs} are selected; {fix}"
        )));
    }

    let name = if batch.plans().all(|plan| plan.name == first.name) {
        &first.name
    } else {
        "runs"
    };
    let report_kind = if baseline.is_some() || sides.len() > 1 {
        ReportKind::WithComparison
    } else {
        ReportKind::ResultsOnly
    };
    let mut publisher = args.output.prepare(name, report_kind)?;
    let writes_logs = matches!(
        runner.target.kind(),
        TargetKind::KubeScheduler | TargetKind::ControlPlane
    );
    if writes_logs {
        publisher.folder.check_free(LOGS)?;
    }
    if let Some(shard) = args.shard {
        publisher.check_shard(shard)?;
    }
    args.check_pod_tables(&batch, &publisher)?;
    signals::interrupt_on_stop(runner.control.clone())?;

    let invocation = Invocation::of_this_process(&program);
    let command = |job: &Job| {
        let side = job.side.variant.as_ref().map_or(0, |variant| variant.index);
        invocation.command(job, &side_flags[side])
    };
    let is_one_run = runs == 1 && batch.stopping_rule.is_none();
    let mut progress = ProgressReporter::new(&batch, args.pod_tables());
    let results_writer = ResultsWriter::new(&publisher.folder, args.output.overwrite());
    let BatchEnd {
        results,
        saved,
        outcome,
    } = batch.run(results_writer, &command, &mut progress);

    let mut exit = progress.finish();
    output::warn_if_quiet(report::warning_lines(&results));
    match choose_report_folder(&results, saved, &mut publisher, name) {
        Ok(Some(folder_results)) => {
            // A single run has already shown its summary.
            if !is_one_run {
                let shown = output::print_unless_quiet(&report::terminal_overview(&results));
                exit = exit.max(Exit::success_or_print_error(shown));
            }
            let compared =
                outcome.and_then(|()| args.criteria.compare(baseline.as_ref(), &results));
            exit = exit.max(print_and_publish(
                &results,
                compared,
                &criteria,
                &publisher,
                folder_results,
            ));
        }
        Ok(None) => exit = exit.max(Exit::success_or_print_error(outcome)),
        Err(error) => {
            exit = exit.max(Exit::success_or_print_error(outcome));
            exit = exit.max(Exit::success_or_print_error(Err(error)));
        }
    }
    if !batch.refused.is_empty() {
        exit = exit.max(Exit::BadInput);
    }
    if runner.control.is_interrupted() {
        exit = Exit::Interrupted;
    }
    Ok(exit)
}

/// Tells the user what became of the folder's earlier results, and moves `publisher` to a new
/// folder if the folder still holds them. Returns `None` if there are no results to report.
fn choose_report_folder(
    results: &ResultsFile,
    saved: Saved,
    publisher: &mut Publisher,
    name: &str,
) -> Result<Option<FolderResults>> {
    match saved {
        Saved::Nothing => Ok(None),
        Saved::InFolder { earlier } => {
            if let Some(copy) = earlier {
                let copy = copy.display();
                let message =
                    format!("not every run completed, so the earlier results are kept in {copy}");
                output::note("note", &message);
            }
            Ok(Some(FolderResults::Keep))
        }
        Saved::EarlierKept { logs } => {
            let old_folder = publisher.folder.path().display();
            let message = format!("no run completed, so {old_folder} keeps its earlier results");
            output::note("note", &message);
            publisher
                .move_to_new_folder(name)
                .map_err(|error| Error::run(error.to_string()))?;
            let new_folder = publisher.folder.path().display();
            let message = format!("this command's results go into {new_folder}");
            output::note("note", &message);
            let mut files = vec![results_file(results)?];
            files.extend(logs);
            Ok(Some(FolderResults::ReplaceWith(files)))
        }
    }
}

/// Prints the verdicts and writes the report. What was measured gets its report even if the batch
/// was cut short or could not be compared. The report then gives that error as its verdict.
fn print_and_publish(
    results: &ResultsFile,
    compared: Result<Vec<Comparison>>,
    criteria: &Criteria,
    publisher: &Publisher,
    folder_results: FolderResults,
) -> Exit {
    let comparisons = compared.as_deref().unwrap_or_default();
    let shown = Exit::or_print_error(show_verdicts_and_path(comparisons, publisher));
    let published = match &compared {
        Ok(comparisons) => publisher.publish(results, comparisons, folder_results),
        Err(error) => {
            let redacted = Error::new(error.kind(), Redactor::new().text(&error.to_string()));
            let refusal = Comparison::refused(&redacted, criteria);
            publisher.publish(results, &[refusal], folder_results)
        }
    };
    let exit = shown.max(Exit::success_or_print_error(published));
    exit.max(Exit::success_or_print_error(compared.map(drop)))
}

fn show_verdicts_and_path(comparisons: &[Comparison], publisher: &Publisher) -> Result<Exit> {
    let exit = print_verdicts(comparisons)?;
    let path = publisher.folder.file(RESULTS_FILE);
    output::print_unless_quiet(&format!("\nResults: {}", path.display()))?;
    Ok(exit)
}
