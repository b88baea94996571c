use std::path::{Path, PathBuf};

use super::{Exit, output};
use crate::manifest::dump::{Dump, Snapshot, files_of};
use crate::model::{Error, Result};
use crate::runner::files::{check_writable, write_whole};
use crate::target::live::ClusterAccess;
use crate::target::live::snapshot::list_cluster;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("origin").required(true).args(["context", "from"]))]
pub(super) struct Args {
    /// The kubeconfig context of the cluster, which is only read. There is no default
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to read [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    kubeconfig: Option<PathBuf>,
    /// Read kubectl's output or a folder of manifests, in place of a cluster
    #[arg(long, value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Replace names, labels and images with made-up ones that match as the real ones do
    #[arg(long, alias = "anonymise")]
    anonymize: bool,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let files = files_of(&args.from)?;
    let inputs: Vec<&Path> = files.iter().chain(&args.kubeconfig).map(PathBuf::as_path).collect();
    args.out.iter().try_for_each(|out| check_writable("--out", out, &inputs))?;
    let mut snapshot = Snapshot::new(args.anonymize);
    let omissions = match args.context {
        Some(context) => {
            let listed =
                list_cluster(&ClusterAccess { context, kubeconfig: args.kubeconfig }, |object| snapshot.add(object))?;
            listed
                .refused
                .iter()
                .for_each(|reason| output::note("warning", &format!("{reason}; the snapshot lacks them")));
            listed.omissions
        }
        None => Dump::read_showing(&args.from, |object| snapshot.add(object.clone()))?.omissions,
    };
    omissions.messages().for_each(|(_, message)| output::note("warning", &message));
    if snapshot.counts.is_empty() {
        return Err(Error::input("found no nodes, pods or other objects that the scheduler reads; check the dump"));
    }
    match &args.out {
        Some(path) => write_whole(path, snapshot.to_json().as_bytes())?,
        None => output::print(&snapshot.to_json())?,
    }
    let counts: Vec<String> = snapshot.counts.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    output::aside("kept", &counts.join(", "));
    Ok(Exit::Success)
}
