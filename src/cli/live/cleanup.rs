//! `schedbench cleanup`: removes the objects that dead runs with `--target cluster` left in a
//! cluster. A run is dead once it has stopped renewing its registration there.

use std::path::PathBuf;

use crate::base::{Error, Result};
use crate::cli::{Exit, output};
use crate::targets::live::{self, CleanupAction, ClusterAccess, Leftover, Verdict};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The kubeconfig context of the cluster. There is no default
    #[arg(long, value_name = "NAME")]
    context: String,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Only this run's objects [default: those of every dead run]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Count the objects, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let access = ClusterAccess {
        context: args.context,
        kubeconfig: args.kubeconfig,
    };
    let action = if args.dry_run {
        CleanupAction::Count
    } else {
        CleanupAction::Remove
    };
    let verb = if args.dry_run { "found" } else { "removed" };
    let mut lines = Vec::new();
    for Leftover { run, verdict } in live::cleanup(&access, args.run.as_deref(), action)? {
        match verdict {
            Verdict::StillRunning if args.run.is_some() && !args.dry_run => {
                return Err(Error::input(format!(
                    "--run: run {run} is still going on; stop it, and it cleans up"
                )));
            }
            Verdict::StillRunning => {
                lines.push(format!("run {run}: still going on, so it is left alone"))
            }
            Verdict::Dead(swept) => {
                for (resource, count) in swept.counts {
                    lines.push(format!("run {run}: {verb} {count} {resource}"));
                }
                for object in swept.spared {
                    lines.push(format!(
                        "run {run}: did not create {object}, so it is left alone"
                    ));
                }
            }
        }
    }
    for line in &lines {
        output::print(&output::sanitize(line))?;
    }
    if lines.is_empty() {
        output::print_unless_quiet("nothing to remove")?;
    }
    Ok(Exit::Success)
}
