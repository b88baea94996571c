//! Reads the few fields of a results file that decide whether it may be replaced. It accepts files
//! that cannot be read as a whole.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::input::Source;
use crate::results::SCHEMA_VERSION;

/// The few fields of a results file by which it is recognised.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline {
    schema_version: u32,
    runs: Vec<RunOutline>,
    refused: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunOutline {
    status: Option<String>,
    placement_digest: Option<IgnoredAny>,
}

/// Whether the text is a results file that this or an earlier version of schedbench wrote.
pub(super) fn holds_our_runs(text: &str) -> bool {
    serde_json::from_str::<Outline>(text).is_ok_and(|file| {
        file.schema_version <= SCHEMA_VERSION
            && file.refused.is_some()
            && file.runs.iter().all(|run| run.placement_digest.is_some())
    })
}

/// Whether the file at `results` can be read and has a run that completed.
pub(super) fn has_completed_run(results: &Path) -> bool {
    let Ok(source) = Source::read(results) else {
        return false;
    };
    let Ok(file) = serde_json::from_str::<Outline>(&source.text) else {
        return false;
    };
    file.runs
        .iter()
        .any(|run| run.status.as_deref() == Some("completed"))
}
