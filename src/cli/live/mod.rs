//! The flags and subcommands of the targets that run a real scheduler.

use super::Exit;
use crate::model::Result;
use crate::runner::target::Target;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// What to run against
    #[arg(long, default_value = "sim", value_parser = ["sim"])]
    target: String,
}

impl Flags {
    pub fn target(&self) -> Result<Target> {
        Ok(Target::Sim)
    }
}

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command) -> Result<Exit> {
    match command {}
}
