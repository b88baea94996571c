//! [`Results`], which reads and writes `results.json`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Run;
pub(crate) use super::folder::file_at;
use super::folder::{HTML_REPORT, Outdated, OutputFolder, is_complete};
use super::redaction::redact_stored;
use crate::base::Result;
use crate::input::{Decoding, Document, Place, Source, decode_with, parse_json_noting_repeats};
use crate::report::{NewFile, Report};
use crate::results::{Refusal, ResultsFile, RunRecord, SCHEMA_VERSION, Shard};

/// Some runs, as `results.json` holds them.
#[derive(Clone, Debug)]
pub struct Results(pub(crate) ResultsFile);

impl FromIterator<Run> for Results {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let runs = runs.into_iter().map(|run| run.record).collect();
        Self(ResultsFile {
            schema_version: SCHEMA_VERSION,
            runs,
            ..ResultsFile::default()
        })
    }
}

impl Results {
    /// Reads a `results.json`, or the one in a folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let mut results = Self::read_as_stored(path.as_ref())?;
        redact_stored(&mut results.0)?;
        Ok(results)
    }

    /// Reads results without redacting them.
    fn read_as_stored(path: &Path) -> Result<Self> {
        let source = Source::read(&file_at(path))?;
        if let Some(results) = read_run_by_run(&source.text) {
            return Ok(Self(results));
        }
        // The file has a fault or an unusual form. Decoding it as a whole finds out which.
        let document = source.document("results")?;
        let Document { value, place } = &document;
        if value["schemaVersion"].is_null() {
            return Err(
                place.error("is not a results file of schedbench; name the results.json of a run")
            );
        }
        document.check_version("schemaVersion", SCHEMA_VERSION.into())?;
        let error = match decode_with(value, place, Decoding::Lenient) {
            Ok(decoded) => return Ok(Self(decoded.value)),
            Err(error) => error,
        };
        let Some(version) = later_tool_version(value) else {
            return Err(error);
        };
        let advice = place.error(format!("is from schedbench {version}; upgrade to read it"));
        Err(advice.and(error))
    }

    /// Writes `results.json` into a folder, and with the `report` feature `index.html` too. It
    /// fails if a file of either name is there that schedbench did not write, or if a command is
    /// writing there. Files that schedbench exported there from other results are removed. Unless
    /// every run has completed, completed results that are already there are first copied into a
    /// folder `earlier-N` within it.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write_with_history(folder.as_ref(), &[])
    }

    /// The runs, in their stored order.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.0.runs.iter().cloned().map(Run::of)
    }

    /// Does what [`Self::write`] does, with trends over earlier results in the report.
    pub(super) fn write_with_history(&self, folder: &Path, history: &[ResultsFile]) -> Result<()> {
        let folder = OutputFolder::open(folder, vec![HTML_REPORT])?;
        let mut files = folder.files_of(&self.0, &[])?;
        files.extend(report_file(&Report {
            history,
            ..Report::of(&self.0)
        })?);
        if !is_complete(&self.0) && folder.has_completed_run() {
            folder.copy_results_aside()?;
        }
        folder.commit(&files, Outdated::ReportsAndLogs)
    }
}

#[cfg(feature = "report")]
fn report_file(report: &Report) -> Result<Option<NewFile>> {
    Ok(Some(NewFile::new(HTML_REPORT, report.html()?)))
}

#[cfg(not(feature = "report"))]
fn report_file(_report: &Report) -> Result<Option<NewFile>> {
    Ok(None)
}

/// Decodes one run at a time, which needs far less memory than the whole file as a `Value`. It
/// returns `None` for a file with any fault, and cannot say what the fault is.
fn read_run_by_run(text: &str) -> Option<ResultsFile> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outline<'a> {
        schema_version: u32,
        #[serde(borrow)]
        runs: Vec<&'a RawValue>,
        #[serde(default)]
        refused: Vec<Refusal>,
        shard: Option<Shard>,
    }
    let Outline {
        schema_version,
        runs,
        refused,
        shard,
    } = serde_json::from_str(text).ok()?;
    let runs = runs.into_iter().map(decode_run).collect::<Option<_>>()?;
    if schema_version != SCHEMA_VERSION {
        return None;
    }
    Some(ResultsFile {
        schema_version,
        runs,
        refused,
        shard,
    })
}

fn decode_run(json: &RawValue) -> Option<RunRecord> {
    let (value, has_repeated_key) = parse_json_noting_repeats(json.get()).ok()?;
    if has_repeated_key {
        return None;
    }
    let decoded = decode_with(&value, &Place::described(""), Decoding::Lenient).ok()?;
    Some(decoded.value)
}

/// Returns the version of schedbench that wrote these results, if it is later than this one.
fn later_tool_version(file: &Value) -> Option<&str> {
    let own_version = version_numbers(env!("CARGO_PKG_VERSION"));
    let runs = file["runs"].as_array()?;
    runs.iter()
        .filter_map(|run| run["provenance"]["toolVersion"].as_str())
        .find(|version| version_numbers(version) > own_version)
}

/// Returns the leading numbers of a version, such as `[1, 2, 0]` for `1.2.0-beta`.
fn version_numbers(version: &str) -> Vec<u64> {
    let parts = version.split(['.', '-']);
    parts.map_while(|part| part.parse().ok()).collect()
}
