//! Results on disk.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::ser::{Formatter, PrettyFormatter};

use super::Run;
use crate::manifest::input::Source;
use crate::model::results::{ResultsFile, SCHEMA_VERSION};
use crate::model::{Error, Result};

pub(crate) const RESULTS_FILE: &str = "results.json";
pub(crate) const REPORT_FILE: &str = "index.html";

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
        let path = path.as_ref();
        let source = Source::read(&if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() })?;
        let name = &source.name;
        let invalid = |error| Error::input(format!("{name}: is not a results file of schedbench: {error}"));
        match serde_json::from_str::<Version>(&source.text).map_err(invalid)?.schema_version {
            SCHEMA_VERSION => serde_json::from_str(&source.text).map(Self).map_err(invalid),
            other => Err(Error::input(format!(
                "{name}: has schemaVersion {other}, and this schedbench reads {SCHEMA_VERSION}; upgrade it"
            ))),
        }
    }

    /// Writes `results.json` into a folder, and with the `report` feature `index.html` too.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = OutputFolder::open(folder.as_ref())?;
        #[cfg(feature = "report")]
        folder.write(REPORT_FILE, &crate::report::html(&self.0)?)?;
        folder.write_results(&self.0)
    }
}

/// A folder that is known to take our files.
pub(crate) struct OutputFolder(PathBuf);

impl OutputFolder {
    /// Fails now, not after a long run, if the folder cannot be written or a file of someone else's is in the way.
    pub fn open(path: &Path) -> Result<Self> {
        let unwritable =
            |error| Error::input(format!("{}: cannot be written: {error}; choose another folder", path.display()));
        std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path)).map_err(unwritable)?;
        for (name, mark) in [(RESULTS_FILE, "\"schemaVersion\""), (REPORT_FILE, "schedbench")] {
            let file = path.join(name);
            if file.exists() && !std::fs::read(&file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(mark))
            {
                return Err(Error::input(format!(
                    "{}: was not written by schedbench; move it, or choose another folder",
                    file.display()
                )));
            }
        }
        Ok(Self(path.to_owned()))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write_results(&self, results: &ResultsFile) -> Result<()> {
        write_whole(&self.file(RESULTS_FILE), &to_json(results)?)
    }

    /// `name` may lie in a folder of its own.
    #[cfg(feature = "report")]
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.file(name);
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.map_err(|error| Error::run(format!("{}: cannot be written: {error}", path.display())))?;
        write_whole(&path, content.as_bytes())
    }

    /// With none, an earlier run's file goes, as it would pass for this one's.
    #[cfg(feature = "cli")]
    pub fn write_comparisons(&self, comparisons: &[crate::analysis::Comparison]) -> Result<()> {
        let path = self.file("comparison.json");
        let is_ours = |text: String| text.contains("\"schemaVersion\"") && text.contains("\"comparisons\"");
        if !comparisons.is_empty() {
            let file = serde_json::json!({"schemaVersion": SCHEMA_VERSION, "comparisons": comparisons});
            write_whole(&path, &to_json(&file)?)
        } else if std::fs::read_to_string(&path).is_ok_and(is_ours) {
            std::fs::remove_file(&path)
                .map_err(|error| Error::run(format!("{}: cannot be removed: {error}", path.display())))
        } else {
            Ok(())
        }
    }
}

/// Indents objects but keeps lists on a line, as timelines and heat maps hold thousands of numbers.
#[derive(Default)]
struct Layout(PrettyFormatter<'static>);

impl Formatter for Layout {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.begin_object(writer)
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.end_object(writer)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        self.0.begin_object_key(writer, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.begin_object_value(writer)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
        self.0.end_object_value(writer)
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    let written = value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, Layout::default()));
    written.map_err(|error| Error::run(error.to_string()))?;
    json.push(b'\n');
    Ok(json)
}

/// Replaces the file in one step, so that a crash or a full disk leaves the earlier one whole.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // Renaming over a device or a pipe, such as /dev/stdout, would replace it.
        if path.exists() && !path.is_file() || path.is_symlink() {
            return std::fs::write(path, bytes);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        draft.write_all(bytes)?;
        draft.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|error| Error::run(format!("{}: cannot be written: {error}", path.display())))
}
