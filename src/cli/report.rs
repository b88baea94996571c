//! `schedbench report`: merges stored results, such as the shards of a batch, and writes one report
//! of them.

use std::path::PathBuf;

use super::criteria::{CriteriaFlags, print_verdicts};
use super::publish::{OutputFlags, ReportKind};
use super::{Exit, output};
use crate::base::Result;
use crate::report;
use crate::runner::{Results, archive};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Each a results.json or its folder. Several, such as shards, are merged
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// Compare with these results
    #[arg(long, value_name = "RESULTS", help_heading = "Comparing")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    criteria: CriteriaFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    args.output.check_keeps_baseline(args.baseline.as_deref())?;
    let baseline = match &args.baseline {
        Some(path) => Some(Results::read(path)?.0),
        None => None,
    };
    let archive::Merged {
        results,
        missing_shards,
    } = archive::merge(&args.results)?;
    let comparisons = args.criteria.compare(baseline.as_ref(), &results)?;
    let kind = if comparisons.is_empty() {
        ReportKind::ResultsOnly
    } else {
        ReportKind::WithComparison
    };
    let publisher = args.output.prepare("report", kind)?;
    let folder_results = publisher.results_to_write(&results, &args.results)?;
    output::warn_if_quiet(report::warning_lines(&results));
    let overview = output::print_unless_quiet(&report::terminal_overview(&results));
    let mut exit = Exit::or_print_error(overview.and_then(|()| print_verdicts(&comparisons)));
    let published = publisher.publish(&results, &comparisons, folder_results);
    exit = exit.max(Exit::success_or_print_error(published));
    for shard in missing_shards.into_iter().map(String::from) {
        output::note(
            "error",
            &format!("shard {shard} is missing, so the report is not whole; name its results too"),
        );
        exit = exit.max(Exit::Unfinished);
    }
    Ok(exit)
}
