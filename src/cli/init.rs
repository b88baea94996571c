use std::io::Write;
use std::path::PathBuf;

use super::{Exit, output};
use crate::model::{Error, Result};
use crate::scenario::format::{BUILTIN_PREFIX, builtin_text};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The file to write. It must not exist
    #[arg(default_value = "scenario.yaml")]
    file: PathBuf,
    /// The built-in scenario to copy
    #[arg(long, default_value = "quickstart", value_name = "NAME")]
    from: String,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let (text, name) = (builtin_text(args.from.trim_start_matches(BUILTIN_PREFIX))?, args.file.display());
    if args.file.extension().is_some_and(|ending| ending == "json") {
        return Err(Error::input(format!("{name}: the scenario is YAML; end its name in .yaml")));
    }
    // Without its `name`, the copy goes by its file's.
    let kept: Vec<&str> = text.split_inclusive('\n').filter(|line| !line.starts_with("name:")).collect();
    std::fs::File::create_new(&args.file)
        .and_then(|mut file| file.write_all(kept.concat().as_bytes()))
        .map_err(|error| Error::input(format!("{name}: cannot be created: {error}; choose another name")))?;
    output::print(&format!("Wrote {name}. Run it with: schedbench run {name}"))?;
    Ok(Exit::Success)
}
