//! `schedbench setup`: installs the Kubernetes programs that targets with a real scheduler run, and
//! prints their folder.

use crate::base::Result;
use crate::cli::{Exit, output};
use crate::targets::live;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The Kubernetes release: 1.32, or any later one that conda-forge has
    #[arg(long, default_value = live::DEFAULT_VERSION)]
    version: String,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let folder = live::setup(&args.version)?;
    output::print(&folder.display().to_string())?;
    Ok(Exit::Success)
}
