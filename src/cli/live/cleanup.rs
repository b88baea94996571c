use std::path::PathBuf;

use crate::cli::{Exit, output};
use crate::model::Result;
use crate::target::live::{self, ClusterAccess, Leftover};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The kubeconfig context of the cluster. There is no default
    #[arg(long, value_name = "NAME")]
    context: String,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Only this run's objects [default: those of every run, finished or not]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Count the objects, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let access = ClusterAccess { context: args.context, kubeconfig: args.kubeconfig };
    let leftovers = live::cleanup(&access, args.run.as_deref(), args.dry_run)?;
    let verb = if args.dry_run { "found" } else { "removed" };
    for Leftover { run, resource, count } in &leftovers {
        output::print(&output::plain(&format!("run {run}: {verb} {count} {resource}")))?;
    }
    if leftovers.is_empty() {
        output::tell("nothing to remove")?;
    }
    Ok(Exit::Success)
}
