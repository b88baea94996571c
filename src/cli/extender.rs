use super::Exit;
use crate::model::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args) -> Result<Exit> {
    Err(Error::input("this build cannot serve extenders"))
}
