//! `schedbench completions`: prints a script that completes subcommands and flags in a shell.

use super::{Exit, output};
use crate::base::Result;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

/// Prints the script for `program`, the description of the whole command line.
pub(super) fn run(args: &Args, mut program: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "schedbench", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}
