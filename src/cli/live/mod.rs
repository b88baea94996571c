//! The flags and subcommands of the targets that run a real scheduler.

mod cleanup;
mod flags;
mod setup;

pub(super) use flags::{BinaryFlags, Flags};

use super::Exit;
use crate::base::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Install kube-scheduler, kube-apiserver, etcd and kubectl into a cache, and print their
    /// folder
    #[command(after_help = "Example:\n  schedbench setup --version 1.34.3")]
    Setup(setup::Args),
    /// Remove what dead runs with --target cluster left behind
    #[command(after_help = "Example:\n  schedbench cleanup --context lab --dry-run")]
    Cleanup(cleanup::Args),
}

pub(super) fn run(command: Command) -> Result<Exit> {
    match command {
        Command::Setup(args) => setup::run(&args),
        Command::Cleanup(args) => cleanup::run(args),
    }
}
