//! `schedbench list`: prints a line for each built-in scenario, or for each scenario in some files.

use super::selection::Filters;
use super::{Exit, output};
use crate::base::Result;
use crate::scenario::format::{BUILTIN_PREFIX, BUILTINS, Entry};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario or scheduler_perf files, or folders of them [default: the built-in scenarios]
    #[arg(value_name = "SCENARIO")]
    locations: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let mut locations = args.locations;
    if locations.is_empty() {
        for (name, _) in BUILTINS {
            locations.push(format!("{BUILTIN_PREFIX}{name}"));
        }
    }
    let entries = args.filters.select(locations).entries()?;
    let width = entries
        .iter()
        .map(|entry| listed_name(entry).chars().count())
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for entry in &entries {
        let line = format!("{:width$}  {}", listed_name(entry), details(entry));
        lines.push(line.trim_end().to_owned());
    }
    output::print(&output::sanitize(&lines.join("\n")))?;
    Ok(Exit::Success)
}

/// Returns the name to print. A built-in scenario is listed as `builtin:NAME`, which is how `run`
/// takes it.
fn listed_name(entry: &Entry) -> &str {
    if entry.source.starts_with(BUILTIN_PREFIX) {
        &entry.source
    } else {
        &entry.name
    }
}

/// Returns the first sentence of the scenario's description, then its labels and its params.
fn details(entry: &Entry) -> String {
    let mut parts = Vec::new();
    if let Some(sentence) = entry.description.split_inclusive(". ").next() {
        parts.push(sentence.trim().replace('\n', " "));
    }
    if !entry.labels.is_empty() {
        parts.push(format!("[{}]", entry.labels.join(",")));
    }
    for (name, value) in &entry.params {
        parts.push(match value.as_str() {
            Some(unquoted) => format!("{name}={unquoted}"),
            None => format!("{name}={value}"),
        });
    }
    parts.join(" ")
}
