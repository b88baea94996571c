//! `schedbench snapshot`: reads a cluster or a dump of one, and saves the part that scheduling
//! needs for a scenario to start from.

use std::path::{Path, PathBuf};

use super::{Exit, output};
use crate::base::{Error, Result};
use crate::dump::{Dump, Snapshot, files_of};
use crate::runner::files::{OutputFile, Overwrite};
use crate::targets::live::ClusterAccess;
use crate::targets::live::snapshot::list_cluster;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("origin").required(true).args(["context", "from"]))]
pub(super) struct Args {
    /// The kubeconfig context of the cluster, which is only read. There is no default
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    kubeconfig: Option<PathBuf>,
    /// Leave out the kinds that you may not list, although the scheduler's decisions depend on them
    #[arg(long, conflicts_with = "from")]
    allow_partial: bool,
    /// Read kubectl's output or a folder of manifests, in place of a cluster
    #[arg(long, value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Replace names, labels, images and private resources with made-up ones that match as the real
    /// ones do
    #[arg(long, alias = "anonymise")]
    anonymize: bool,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file even if it is not a snapshot
    #[arg(long, requires = "out")]
    replace: bool,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let files = files_of(&args.from)?;
    let inputs: Vec<&Path> = files
        .iter()
        .chain(&args.kubeconfig)
        .map(PathBuf::as_path)
        .collect();
    let out = args.out.as_deref().map(|path| OutputFile {
        flag: "--out",
        path,
        is_same_kind: |opening| opening.starts_with(&Snapshot::opening()),
        overwrite: Overwrite::from_flag(args.replace),
    });
    if let Some(out) = &out {
        out.check(&inputs)?;
    }
    let mut snapshot = Snapshot::new(args.anonymize);
    let (omissions, cluster_version) = match args.context {
        Some(context) => {
            let access = ClusterAccess {
                context,
                kubeconfig: args.kubeconfig,
            };
            let listed = list_cluster(&access, |object| snapshot.add(object))?;
            if !listed.forbidden.is_empty() && !args.allow_partial {
                let fix = "without these, pods may be placed where the cluster would not place \
                           them; get the right to list them, or pass --allow-partial";
                return Err(Error::run(format!(
                    "{}\n{fix}",
                    listed.forbidden.join("\n")
                )));
            }
            for reason in listed.forbidden.iter().chain(&listed.not_served) {
                output::note("warning", &format!("{reason}; the snapshot lacks them"));
            }
            (listed.omissions, listed.cluster_version)
        }
        None => {
            let dump = Dump::read_with_callback(&args.from, |object| snapshot.add(object.clone()))?;
            (dump.omissions, dump.cluster_version)
        }
    };
    for (_, message) in omissions.messages() {
        output::note("warning", &message);
    }
    if snapshot.counts.is_empty() {
        return Err(Error::input(
            "found no nodes, pods or other objects that the scheduler reads; check the dump",
        ));
    }
    let counts: Vec<String> = snapshot
        .counts
        .iter()
        .map(|(kind, count)| format!("{kind} ({count})"))
        .collect();
    let json = snapshot.into_json(cluster_version)?;
    match &out {
        Some(out) => out.write(json.as_bytes())?,
        None => output::print(&json)?,
    }
    output::note_unless_quiet("kept", &counts.join(", "));
    Ok(Exit::Success)
}
