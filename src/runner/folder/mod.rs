//! The output folder, which holds results, the report, exports and logs.
//!
//! It gives three guarantees. Only one command at a time writes into it. Only files that schedbench
//! wrote, called "ours" here, are replaced or removed. And all of our files in it belong to one set
//! of results, however a command ends.

mod naming;
mod outline;
mod outputs;
mod ownership;

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use self::naming::{REPORTS_FOLDER, is_report_folder_of, new_report_folder};
pub(crate) use self::outputs::{COMPARISON, HTML_REPORT, RESULTS_FILE, file_at};
use self::outputs::{RESULTS, derived_outputs};
use self::ownership::{check_absent, check_replaceable, is_ours};
use super::files::{Draft, cannot_write, check_writable};
use super::json::to_json;
use super::log_file::LOGS;
use crate::base::{Error, Result};
use crate::host::temporary::CleanupList;
use crate::report::{NewFile, Output, PERFDASH_OF_FIRST_RELEASE};
use crate::results::{Refusal, ResultsFile, RunStatus};

/// The prefix of a *draft*: a file that is written out but not yet renamed into place.
const DRAFT_PREFIX: &str = ".schedbench-draft-";

/// Which of our files [`OutputFolder::commit`] makes out of date. They are removed, or they would
/// seem to belong to the new files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outdated {
    Nothing,
    /// The files that are generated from the results: the report and the exports.
    Reports,
    /// The report, the exports and the schedulers' logs.
    ReportsAndLogs,
}

/// An output folder that this command has locked and found writable.
pub(crate) struct OutputFolder {
    path: PathBuf,
    /// The outputs that this command will write beside the results.
    derived: Vec<Output>,
    /// The folder itself, locked. It is `None` where folders cannot be locked.
    lock: Option<File>,
}

impl OutputFolder {
    /// Creates the folder if need be, and locks it. It fails now, not after a long run, if the
    /// folder cannot be written, if another command has it, or if someone else's file is in the
    /// way.
    pub fn open(path: &Path, derived: Vec<Output>) -> Result<Self> {
        let unwritable = |error| {
            Error::input(format!(
                "{}: cannot be written: {error}; choose another folder",
                path.display()
            ))
        };
        fs::create_dir_all(path).map_err(unwritable)?;
        let folder = Self {
            path: path.to_owned(),
            derived,
            lock: lock(path)?,
        };
        folder.remove_drafts();
        check_writable(path).map_err(unwritable)?;
        for output in [RESULTS].iter().chain(&folder.derived) {
            folder.check_free(*output)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the path that `name` has within the folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Returns the paths of the results and of every file that will be written beside them.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        [RESULTS]
            .iter()
            .chain(&self.derived)
            .map(|output| self.file(output.name()))
    }

    /// Whether the folder holds a file of `output` that schedbench wrote.
    pub fn has_ours(&self, output: Output) -> bool {
        !self.ours(output).is_empty()
    }

    /// Writes `files` and removes what is `outdated`.
    ///
    /// Nothing changes until every file is written out as a draft, so a full disk leaves the folder
    /// as it was. Outdated files are removed before any draft is renamed into place, so not even a
    /// kill leaves old files beside new ones.
    pub fn commit(&self, files: &[NewFile], outdated: Outdated) -> Result<()> {
        let cleanup = CleanupList::new();
        let mut drafts = Vec::new();
        for file in files {
            let path = self.file(&file.name);
            // The results were checked when the folder was opened, and are too large to read at
            // each save.
            if file.name != RESULTS_FILE {
                check_replaceable(file.output, &path)?;
            }
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent).map_err(|error| cannot_write(&path, &error))?;
            }
            let draft = Draft::write(&cleanup, DRAFT_PREFIX, &path, &file.content)
                .map_err(|error| cannot_write(&path, &error))?;
            drafts.push((draft, path));
        }
        if outdated != Outdated::Nothing {
            for output in derived_outputs().chain([PERFDASH_OF_FIRST_RELEASE]) {
                self.remove_ours(output)?;
            }
        }
        if outdated == Outdated::ReportsAndLogs {
            self.remove_ours(LOGS)?;
        }
        for (draft, path) in drafts {
            draft
                .put_in_place()
                .map_err(|error| cannot_write(&path, &error))?;
        }
        Ok(())
    }

    /// Returns the files that store `results`: `results.json`, and each of the runs' logs that is
    /// found in this folder or beside one of the `sources`.
    pub fn files_of(&self, results: &ResultsFile, sources: &[PathBuf]) -> Result<Vec<NewFile>> {
        let mut wanted_logs: HashSet<&str> = results
            .runs
            .iter()
            .filter_map(|run| run.live.as_ref()?.log.as_deref())
            .collect();
        let mut files = vec![results_file(results)?];
        let mut log_folders = vec![self.file(LOGS.name())];
        for source in sources {
            log_folders.push(file_at(source).with_file_name(LOGS.name()));
        }
        // The folders are listed, and the logs' names are never opened as paths, so that results
        // from elsewhere cannot have any other file copied.
        for path in log_folders.iter().flat_map(|folder| paths_in(folder)) {
            let file_name = path.file_name().unwrap_or_default();
            let file_name = file_name.to_string_lossy();
            let name = format!("{}/{file_name}", LOGS.name());
            if wanted_logs.contains(name.as_str()) && is_ours(LOGS, &path) {
                let unreadable =
                    |error| Error::run(format!("{}: cannot be read: {error}", path.display()));
                wanted_logs.remove(name.as_str());
                let content = fs::read(&path).map_err(unreadable)?;
                files.push(NewFile::within(LOGS, &file_name, content));
            }
        }
        Ok(files)
    }

    /// Copies the results and their logs into a new folder `earlier-N` within this one, and returns
    /// its path. A copy that fails is removed.
    pub(super) fn copy_results_aside(&self) -> Result<PathBuf> {
        let mut candidates = (1..).map(|number: u32| self.file(&format!("earlier-{number}")));
        let copy = candidates
            .find(|path| path.symlink_metadata().is_err())
            .unwrap_or_default();
        if let Err(error) = self.copy_results_into(&copy) {
            _ = fs::remove_dir_all(&copy);
            return Err(cannot_write(&copy, &error));
        }
        Ok(copy)
    }

    fn copy_results_into(&self, new_folder: &Path) -> io::Result<()> {
        fs::create_dir(new_folder)?;
        fs::copy(self.file(RESULTS_FILE), new_folder.join(RESULTS_FILE))?;
        let log_folder = new_folder.join(LOGS.name());
        for log in self.ours(LOGS) {
            fs::create_dir_all(&log_folder)?;
            let file_name = log.file_name().unwrap_or_default();
            fs::copy(&log, log_folder.join(file_name))?;
        }
        Ok(())
    }

    /// Whether the stored results have a run that completed.
    pub(super) fn has_completed_run(&self) -> bool {
        outline::has_completed_run(&self.file(RESULTS_FILE))
    }

    /// Returns the files of `output` that schedbench wrote. Links are left out, since only the user
    /// makes them.
    fn ours(&self, output: Output) -> Vec<PathBuf> {
        let mut paths = match output {
            Output::File { name, .. } => vec![self.file(name)],
            Output::Folder { name, .. } => paths_in(&self.file(name)),
        };
        paths.retain(|path| !path.is_symlink() && is_ours(output, path));
        paths
    }

    fn remove_ours(&self, output: Output) -> Result<()> {
        for path in self.ours(output) {
            fs::remove_file(&path).map_err(|error| {
                Error::run(format!("{}: cannot be removed: {error}", path.display()))
            })?;
        }
        Ok(())
    }

    /// Removes the drafts that a killed command left. Only the command that holds the lock writes
    /// drafts here, so none of them can be in use.
    fn remove_drafts(&self) {
        let mut folders = vec![self.path.clone()];
        for output in derived_outputs().chain([LOGS]) {
            if let Output::Folder { name, .. } = output {
                folders.push(self.file(name));
            }
        }
        for folder in folders {
            for path in paths_in(&folder) {
                let name = path.file_name().unwrap_or_default();
                if name.to_string_lossy().starts_with(DRAFT_PREFIX) {
                    _ = fs::remove_file(path);
                }
            }
        }
    }

    /// Fails if something of the user's has the name of `output`.
    pub fn check_free(&self, output: Output) -> Result<()> {
        let path = self.file(output.name());
        match output {
            Output::File { .. } => check_replaceable(output, &path),
            Output::Folder { .. } if path.is_dir() => Ok(()),
            Output::Folder { .. } => check_absent(&path),
        }
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        // Closing the file would not release the lock while a child process that another thread is
        // starting still shares the descriptor.
        if let Some(lock) = &self.lock {
            _ = lock.unlock();
        }
    }
}

/// Returns the `results.json` that holds `results`.
pub(crate) fn results_file(results: &ResultsFile) -> Result<NewFile> {
    Ok(NewFile::new(RESULTS, to_json(results)?))
}

/// Locks the folder itself, or returns `None` where folders cannot be locked. The kernel releases
/// the lock however the command ends, so there is never a stale one to remove.
fn lock(path: &Path) -> Result<Option<File>> {
    let Ok(folder) = File::open(path) else {
        return Ok(None);
    };
    match folder.try_lock() {
        Ok(()) => Ok(Some(folder)),
        Err(TryLockError::WouldBlock) => Err(Error::input(format!(
            "{}: another schedbench command is writing into it; wait for that, or choose another \
             folder",
            path.display()
        ))),
        Err(TryLockError::Error(_)) => Ok(None),
    }
}

/// Whether every planned run is there and has completed. Only such results may replace completed
/// ones without a copy being kept.
pub(super) fn is_complete(results: &ResultsFile) -> bool {
    let ResultsFile { runs, refused, .. } = results;
    let all_completed = runs.iter().all(|run| run.status == RunStatus::Completed);
    !runs.is_empty() && all_completed && !refused.iter().any(Refusal::is_gap)
}

/// Lists a folder, leaving out whatever cannot be read.
fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.path()).collect()
}
