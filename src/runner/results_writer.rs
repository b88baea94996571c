//! Decides when a batch's results replace those that an earlier command left in the output folder.
//!
//! Without `--replace`, earlier results with a completed run are protected. They stay in place
//! until one run of the new batch has completed. From then on a copy of them is kept until all of
//! the batch's runs have completed.

use std::path::PathBuf;

use super::files::Overwrite;
use super::folder::{Outdated, OutputFolder, RESULTS_FILE, is_complete, results_file};
use crate::base::Result;
use crate::report::NewFile;
use crate::results::ResultsFile;

/// How far a batch has got. The variants are in the order in which a batch reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Milestone {
    Begun,
    /// Some run has ended, whether or not it completed.
    RunEnded,
    /// Some run has finished all its steps.
    RunCompleted,
}

/// Where a batch's results are once it is over.
pub(crate) enum Saved {
    /// The results are in the output folder. If the batch did not complete and earlier results were
    /// kept, `earlier` is the folder that holds them.
    InFolder { earlier: Option<PathBuf> },
    /// No run completed, so the folder still holds the earlier results. `logs` are the batch's
    /// scheduler logs, which have not been saved.
    EarlierKept { logs: Vec<NewFile> },
    /// No run ended, or the results could not be written. No report is written then.
    Nothing,
}

/// Saves a batch's results into an output folder, as soon as they may replace what is there.
pub(crate) struct ResultsWriter<'a> {
    folder: &'a OutputFolder,
    /// How far the batch must get before it may write into the folder.
    may_write_at: Milestone,
    /// Whether the folder holds this batch's results yet.
    has_written: bool,
    /// The folder into which the earlier results were copied before they were replaced.
    copy_of_earlier: Option<PathBuf>,
    unsaved_logs: Vec<NewFile>,
}

impl<'a> ResultsWriter<'a> {
    pub fn new(folder: &'a OutputFolder, overwrite: Overwrite) -> Self {
        let may_write_at = if !folder.file(RESULTS_FILE).exists() {
            Milestone::Begun
        } else if overwrite == Overwrite::Refuse && folder.has_completed_run() {
            Milestone::RunCompleted
        } else {
            Milestone::RunEnded
        };
        Self {
            folder,
            may_write_at,
            has_written: false,
            copy_of_earlier: None,
            unsaved_logs: Vec::new(),
        }
    }

    /// Keeps a log, to be written with the next save.
    pub(super) fn add_log(&mut self, log: NewFile) {
        self.unsaved_logs.push(log);
    }

    /// Writes the results and any new logs. It does nothing while the earlier results must stay.
    pub(super) fn save(&mut self, results: &ResultsFile, reached: Milestone) -> Result<()> {
        if reached < self.may_write_at {
            return Ok(());
        }
        let needs_copy = !self.has_written
            && self.may_write_at == Milestone::RunCompleted
            && !is_complete(results);
        if needs_copy && self.copy_of_earlier.is_none() {
            self.copy_of_earlier = Some(self.folder.copy_results_aside()?);
        }
        let outdated = if self.has_written {
            Outdated::Nothing
        } else {
            Outdated::ReportsAndLogs
        };
        self.folder.commit(&[results_file(results)?], outdated)?;
        self.has_written = true;
        // Logs are saved separately, so that a disk too full for them still takes the results.
        if !self.unsaved_logs.is_empty() {
            self.folder.commit(&self.unsaved_logs, Outdated::Nothing)?;
            self.unsaved_logs.clear();
        }
        Ok(())
    }

    /// Saves for the last time, and removes the copy of the earlier results if it is not needed.
    /// Returns where the results are, and whether this save succeeded.
    pub(super) fn finish(
        mut self,
        results: &ResultsFile,
        reached: Milestone,
    ) -> (Saved, Result<()>) {
        let outcome = self.save(results, reached);
        // The copy is redundant if the originals are still in place, or complete results replaced
        // them.
        let is_copy_redundant = !self.has_written || (outcome.is_ok() && is_complete(results));
        if is_copy_redundant && let Some(copy) = self.copy_of_earlier.take() {
            _ = std::fs::remove_dir_all(copy);
        }
        let has_nothing_to_show = !self.has_written && reached == Milestone::Begun;
        let saved = if outcome.is_err() || has_nothing_to_show {
            Saved::Nothing
        } else if self.has_written {
            Saved::InFolder {
                earlier: self.copy_of_earlier,
            }
        } else {
            Saved::EarlierKept {
                logs: self.unsaved_logs,
            }
        };
        (saved, outcome)
    }
}
