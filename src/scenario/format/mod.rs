//! Finds scenario files and detects their format: schedbench's own, or scheduler_perf's. Each
//! scenario in a file becomes an [`Entry`], which gives a scenario once its params have values.

mod entry;
mod load;
mod native;
mod overrides;
mod params;
mod scheduler_perf;
mod schema;

use std::path::Path;
use std::sync::Arc;

pub(crate) use entry::Entry;
pub(crate) use overrides::Overrides;
pub(crate) use schema::JSON_SCHEMA;

use crate::base::{Error, Result};
use crate::input::{Faults, Links, Source, choices, manifest_files};

pub(crate) const BUILTIN_PREFIX: &str = "builtin:";
/// The name and text of each file in `scenarios/`.
pub(crate) const BUILTINS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// The entries of a file, of `builtin:NAME`, or of the scenario files in and below a folder.
pub(crate) fn entries_at(location: &str) -> Result<Vec<Entry>> {
    if let Some(name) = location.strip_prefix(BUILTIN_PREFIX) {
        return entries_in(&Source::new(location, builtin_text(name)?), Path::new(""));
    }
    let path = Path::new(location);
    if !path.is_dir() {
        return entries_in(&Source::read(path)?, path.parent().unwrap_or(path));
    }
    let mut entries = Vec::new();
    let mut faults = Faults::default();
    for file in manifest_files(path, Links::PassOver)? {
        let folder = file.parent().unwrap_or(path);
        if let Some(source) = faults.ok_or_record(Source::read(&file))
            && is_scenario_file(&source)
            && let Some(found) = faults.ok_or_record(entries_in(&source, folder))
        {
            entries.extend(found);
        }
    }
    faults.finish()?;
    if entries.is_empty() {
        return Err(Error::input(format!(
            "{location}: holds no scenario file; name one, or make one with `schedbench init`"
        )));
    }
    Ok(entries)
}

pub(crate) fn builtin_text(name: &str) -> Result<&'static str> {
    if let Some((_, text)) = BUILTINS.iter().find(|(known, _)| *known == name) {
        return Ok(text);
    }
    let fix = choices(name, BUILTINS.iter().map(|(known, _)| *known));
    Err(Error::input(format!(
        "no built-in scenario is named `{name}`; {fix}"
    )))
}

/// Tells a scenario file from the manifests and templates beside it. A file that does not parse may
/// be a Go template or a broken scenario, so it is judged by its text.
fn is_scenario_file(source: &Arc<Source>) -> bool {
    match source.documents() {
        Ok(documents) => documents.iter().any(|document| {
            native::recognizes(&document.value) || scheduler_perf::recognizes(&document.value)
        }),
        Err(_) => ["schedbench/v", "workloadTemplate"]
            .iter()
            .any(|mark| source.text.contains(mark)),
    }
}

/// Returns the entries of one file. Paths within the file are relative to `folder`.
pub(crate) fn entries_in(source: &Arc<Source>, folder: &Path) -> Result<Vec<Entry>> {
    let documents = source.documents()?;
    if documents.is_empty() {
        return Err(Error::input(format!(
            "{}: is empty; `schedbench init` writes a scenario to start from",
            source.name
        )));
    }
    let mut entries: Vec<Entry> = Vec::new();
    let mut faults = Faults::default();
    for document in documents {
        let place = document.place.clone();
        let found = if document.value.is_array() {
            scheduler_perf::entries(&document, &source.name, folder)
        } else {
            Entry::native(document, &source.name, folder).map(|entry| vec![entry])
        };
        for entry in faults.ok_or_record(found).into_iter().flatten() {
            let is_unique = entries.iter().all(|earlier| earlier.name != entry.name);
            faults.require(
                is_unique,
                &place,
                format_args!("the name `{}` is used twice; give each its own", entry.name),
            );
            entries.push(entry);
        }
    }
    faults.finish_with(Ok(entries))
}
