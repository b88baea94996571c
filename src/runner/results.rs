//! Results on disk.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Run;
use super::folder::{OutputFolder, REPORT_FILE, RESULTS_FILE};
use crate::manifest::input::Source;
use crate::model::results::{ResultsFile, SCHEMA_VERSION};
use crate::model::{Error, Result};

/// Some runs, as `results.json` holds them.
#[derive(Clone, Debug)]
pub struct Results(pub(crate) ResultsFile);

impl FromIterator<Run> for Results {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let runs = runs.into_iter().map(|run| run.record).collect();
        Self(ResultsFile { schema_version: SCHEMA_VERSION, runs, ..ResultsFile::default() })
    }
}

impl Results {
    /// Reads a `results.json`, or the one in a folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            schema_version: u32,
        }
        let source = Source::read(&file_at(path.as_ref()))?;
        let name = &source.name;
        let invalid = |error| match later_writer(&source.text) {
            Some(version) => {
                Error::input(format!("{name}: is from schedbench {version}; upgrade to read it ({error})"))
            }
            None => Error::input(format!("{name}: is not a results file of schedbench: {error}")),
        };
        match serde_json::from_str::<Version>(&source.text).map_err(invalid)?.schema_version {
            SCHEMA_VERSION => serde_json::from_str(&source.text).map(Self).map_err(invalid),
            other => Err(Error::input(format!(
                "{name}: has schemaVersion {other}, and this schedbench reads {SCHEMA_VERSION}; upgrade it"
            ))),
        }
    }

    /// Writes `results.json` into a folder, and with the `report` feature `index.html` too. It fails if a file of
    /// either name is there that schedbench did not write.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = OutputFolder::open(folder.as_ref(), vec![REPORT_FILE])?;
        folder.write_results(&self.0)?;
        #[cfg(feature = "report")]
        folder.write(REPORT_FILE, crate::report::html(&self.0)?.as_bytes())?;
        Ok(())
    }
}

/// The results file that a user means by a file or a folder.
pub(crate) fn file_at(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() }
}

/// The version that wrote these results, if it is later than this one.
fn later_writer(text: &str) -> Option<String> {
    let numbers = |version: &str| version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>();
    let file: Value = serde_json::from_str(text).ok()?;
    let mut versions = file["runs"].as_array()?.iter().filter_map(|run| run["provenance"]["toolVersion"].as_str());
    versions.find(|version| numbers(version) > numbers(env!("CARGO_PKG_VERSION"))).map(str::to_owned)
}
