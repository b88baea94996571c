//! `schedbench compare`: compares two stored results, and fails if the candidate has regressed.

use std::path::PathBuf;

use super::Exit;
use super::criteria::{CriteriaFlags, print_verdicts};
use super::publish::{FolderResults, OutputFlags, ReportKind};
use crate::analysis;
use crate::base::Result;
use crate::runner::Results;
use crate::runner::folder::RESULTS_FILE;

#[derive(clap::Args)]
#[command(mut_arg("out", |out| out.help("Also write a report into this folder")))]
pub(super) struct Args {
    /// A results.json or its folder
    baseline: PathBuf,
    /// A results.json or its folder
    candidate: PathBuf,
    #[command(flatten)]
    criteria: CriteriaFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let Results(baseline) = Results::read(&args.baseline)?;
    let Results(candidate) = Results::read(&args.candidate)?;
    let criteria = args.criteria.criteria()?;
    let comparisons = [analysis::compare_results(&baseline, &candidate, &criteria)?];
    if !args.output.asks_for_files() {
        return print_verdicts(&comparisons);
    }
    let publisher = args
        .output
        .prepare("comparison", ReportKind::WithComparison)?;
    // The report shows the candidate. Results that are already in the folder would not match it, so
    // in that case the candidate's results take their place.
    let folder_results = if publisher.folder.file(RESULTS_FILE).exists() {
        publisher.results_to_write(&candidate, std::slice::from_ref(&args.candidate))?
    } else {
        FolderResults::Keep
    };
    let exit = Exit::or_print_error(print_verdicts(&comparisons));
    let published = publisher.publish(&candidate, &comparisons, folder_results);
    Ok(exit.max(Exit::success_or_print_error(published)))
}
