use std::path::PathBuf;

use super::Exit;
use super::criteria::{CriteriaFlags, print_verdicts};
use super::publish::OutputFlags;
use crate::analysis;
use crate::model::Result;
use crate::runner::Results;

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
    let (Results(baseline), Results(candidate)) = (Results::read(&args.baseline)?, Results::read(&args.candidate)?);
    let comparisons = [analysis::compare_results(&baseline, &candidate, &args.criteria.criteria())?];
    let publisher = args.output.asks_for_files().then(|| args.output.prepare("comparison", true)).transpose()?;
    let exit = Exit::of(print_verdicts(&comparisons));
    Ok(exit.max(Exit::after(publisher.map_or(Ok(()), |publisher| publisher.publish(&candidate, &comparisons)))))
}
