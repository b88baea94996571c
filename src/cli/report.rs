use std::path::PathBuf;

use super::{Exit, output};
use crate::model::Result;
use crate::runner::Results;
use crate::runner::results::{OutputFolder, REPORT_FILE};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Each a results.json or its folder
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// Where to write the report [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let mut merged = Results::from_iter([]).0;
    for path in &args.results {
        let Results(file) = Results::read(path)?;
        merged.runs.extend(file.runs);
        merged.refused.extend(file.refused);
    }
    let folder = OutputFolder::open(&args.out.clone().unwrap_or_else(|| super::run::new_report_folder("report")))?;
    folder.write_results(&merged)?;
    folder.write_report(&merged)?;
    output::print(&format!("Report: {}", folder.file(REPORT_FILE).display()))?;
    Ok(Exit::Success)
}
