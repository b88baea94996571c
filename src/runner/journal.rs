//! Keeps `results.json` up to date while a batch runs, so that a kill loses no finished run. The
//! journal has a thread of its own, to which the runs send updates.

use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::results_writer::{Milestone, ResultsWriter, Saved};
use crate::base::{Error, Result};
use crate::report::NewFile;
use crate::results::{Refusal, ResultsFile, RunRecord, RunStatus};

/// The wait before the first save. A batch that is over sooner is saved only once, at its end.
const FIRST_SAVE_DELAY: Duration = Duration::from_millis(50);
/// The pause after a save, as a multiple of the time that the save took, so that saving a large
/// file cannot slow the runs.
const PAUSE_PER_SAVE_TIME: u32 = 20;

/// What the journal is told. A `position` is a run's index in the batch.
pub(super) enum Update {
    Started {
        position: usize,
        /// The record that stays in the results if the run never reports back.
        placeholder: RunRecord,
    },
    Ended {
        position: usize,
        record: RunRecord,
        log: Option<NewFile>,
    },
    /// The run gave an error in place of a record, so its placeholder is removed.
    NeverStarted { position: usize },
    /// The stopping rule has asked for this many more runs.
    RunsAdded(usize),
}

/// How a batch ended.
pub(crate) struct BatchEnd {
    pub results: ResultsFile,
    pub saved: Saved,
    /// The error that cut the batch short or kept it from being saved. An interruption is no error.
    pub outcome: Result<()>,
}

/// The results of a batch so far, and what is needed to save them.
pub(super) struct Journal<'a> {
    /// Writes the results, once they may replace earlier ones in the output folder.
    results_writer: ResultsWriter<'a>,
    results: ResultsFile,
    /// The position in the batch of each run in `results`, in ascending order.
    positions: Vec<usize>,
    planned_runs: usize,
    /// How far the batch has got.
    reached: Milestone,
}

impl<'a> Journal<'a> {
    pub fn new(
        results_writer: ResultsWriter<'a>,
        empty_results: ResultsFile,
        planned_runs: usize,
    ) -> Self {
        // A shard (one command's part of a shared batch) may get no run at all, and its results are
        // still needed for the merge.
        let reached = if planned_runs == 0 {
            Milestone::RunCompleted
        } else {
            Milestone::Begun
        };
        Self {
            results_writer,
            results: empty_results,
            positions: Vec::new(),
            planned_runs,
            reached,
        }
    }

    /// Applies updates and saves the results until no sender is left. A save that fails sets
    /// `save_error`.
    pub fn follow(mut self, updates: &Receiver<Update>, save_error: &OnceLock<Error>) -> Self {
        let mut next_save = Instant::now() + FIRST_SAVE_DELAY;
        while let Ok(update) = updates.recv() {
            self.apply(update);
            while let Some(time_left) = next_save.checked_duration_since(Instant::now()) {
                match updates.recv_timeout(time_left) {
                    Ok(update) => self.apply(update),
                    Err(RecvTimeoutError::Timeout) => break,
                    // The batch is over, and `close` makes the last save.
                    Err(RecvTimeoutError::Disconnected) => return self,
                }
            }
            for update in updates.try_iter() {
                self.apply(update);
            }
            let started = Instant::now();
            if let Err(error) = self.save("schedbench had not got that far when it last saved") {
                _ = save_error.set(error);
            }
            next_save = Instant::now() + started.elapsed() * PAUSE_PER_SAVE_TIME;
        }
        self
    }

    /// Saves for the last time. `reason` says why runs are missing, if any are. The returned
    /// outcome is that of this save alone.
    pub fn close(mut self, reason: &str) -> BatchEnd {
        self.list_missing_runs(reason);
        let (saved, outcome) = self.results_writer.finish(&self.results, self.reached);
        BatchEnd {
            results: self.results,
            saved,
            outcome,
        }
    }

    fn apply(&mut self, update: Update) {
        match update {
            Update::Started {
                position,
                placeholder,
            } => self.put_run(position, placeholder),
            Update::Ended {
                position,
                record,
                log,
            } => {
                let milestone = if record.status == RunStatus::Completed {
                    Milestone::RunCompleted
                } else {
                    Milestone::RunEnded
                };
                self.reached = self.reached.max(milestone);
                if let Some(log) = log {
                    self.results_writer.add_log(log);
                }
                self.put_run(position, record);
            }
            Update::NeverStarted { position } => self.remove_run(position),
            Update::RunsAdded(runs) => self.planned_runs += runs,
        }
    }

    /// Stores a record in the batch's order, in place of any earlier record of the same run.
    fn put_run(&mut self, position: usize, record: RunRecord) {
        match self.positions.binary_search(&position) {
            Ok(index) => self.results.runs[index] = record,
            Err(index) => {
                self.positions.insert(index, position);
                self.results.runs.insert(index, record);
            }
        }
    }

    fn remove_run(&mut self, position: usize) {
        if let Ok(index) = self.positions.binary_search(&position) {
            self.positions.remove(index);
            self.results.runs.remove(index);
        }
    }

    /// Adds an entry to `results.refused` for the planned runs that have no record, so that partial
    /// results cannot pass for whole ones.
    fn list_missing_runs(&mut self, reason: &str) {
        let missing = self.planned_runs - self.positions.len();
        if missing > 0 {
            let refusal = Refusal::of_rest(missing, self.planned_runs, reason);
            self.results.refused.push(refusal);
        }
    }

    /// Saves the results so far. The entry for the missing runs belongs to this save only, so it is
    /// taken out again afterwards.
    fn save(&mut self, reason: &str) -> Result<()> {
        let lasting_refusals = self.results.refused.len();
        self.list_missing_runs(reason);
        let saved = self.results_writer.save(&self.results, self.reached);
        self.results.refused.truncate(lasting_refusals);
        saved
    }
}
