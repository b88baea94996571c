//! Runs one job of a batch: labels and redacts its record, turns a panic into a failed run, and
//! reports to the journal, the thread that saves the results.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::Sender;

use crate::base::{Error, Result, Seed};
use crate::host::error_of_panic;
use crate::input::Document;
use crate::results::{RunRecord, RunStatus, Variant};
use crate::runner::journal::Update;
use crate::runner::log_file::log_file;
use crate::runner::sweep::Point;
use crate::runner::{Run, Runner, provenance};
use crate::scenario::Plan;

/// One side of an A/B comparison: a scheduler, with its config, that every workload runs against.
#[derive(Clone)]
pub(crate) struct Side {
    /// The side's name and position in an A/B run. It is `None` if the batch has only this side.
    pub variant: Option<Variant>,
    pub runner: Runner,
    pub scheduler_config: Option<Document>,
}

/// One run of a batch.
pub(crate) struct Job<'a> {
    pub plan: &'a Plan,
    pub point: &'a Point,
    pub side: &'a Side,
    pub repeat: u32,
}

impl Job<'_> {
    pub fn seed(&self) -> Seed {
        Seed(self.side.runner.seed).for_repeat(self.repeat)
    }

    /// Returns the run to store if `error` ended this job without any figures.
    fn failed(&self, error: Error) -> Run {
        let record = RunRecord {
            status: RunStatus::Failed,
            end_reason: error.to_string(),
            ..self.unfinished()
        };
        Run {
            failure: Some(error),
            ..Run::of(record)
        }
    }

    /// Returns the placeholder record that the results hold until the run ends.
    fn unfinished(&self) -> RunRecord {
        let target = self.side.runner.target.kind();
        RunRecord {
            name: self.plan.name.clone(),
            description: self.plan.description.clone(),
            target,
            clock: target.clock(),
            seed: self.seed().0,
            repeat: self.repeat,
            status: RunStatus::Interrupted,
            end_reason: "it had not ended when schedbench last saved, so it has no figures"
                .to_owned(),
            provenance: provenance::of(self.plan),
            ..RunRecord::default()
        }
    }
}

/// A function that returns the command line that repeats one job alone.
pub(crate) type Reproducer<'a> = &'a (dyn Fn(&Job) -> Option<String> + Sync);

/// Runs one job, and tells the journal of its start and its end. That is not left to `Progress`,
/// which gets runs in order and so may get a finished one much later.
pub(super) fn run_job(
    job: &Job,
    position: usize,
    threads: usize,
    command: Reproducer,
    journal: &Sender<Update>,
) -> Result<Run> {
    let label_and_redact = |mut run: Run| {
        run.record.variant.clone_from(&job.side.variant);
        run.record.sweep.clone_from(job.point);
        run.record.provenance.jobs = (threads > 1).then_some(threads);
        run.record.provenance.command = command(job);
        run.redacted(job.plan)
    };
    let placeholder = label_and_redact(Run::of(job.unfinished()))?.record;
    _ = journal.send(Update::Started {
        position,
        placeholder,
    });

    let attempt = AssertUnwindSafe(|| job.side.runner.run_unredacted(job.plan, job.repeat));
    let unredacted = match panic::catch_unwind(attempt) {
        Ok(result) => result,
        Err(payload) => Ok(job.failed(error_of_panic(&*payload))),
    };
    let mut run = match unredacted.and_then(label_and_redact) {
        Ok(run) => run,
        Err(error) => {
            _ = journal.send(Update::NeverStarted { position });
            return Err(error);
        }
    };

    let log_text = run.scheduler_log.take();
    let log = log_text.map(|text| log_file(&run.record, position, &text));
    if let Some(log) = &log
        && let Some(live) = &mut run.record.live
    {
        live.log = Some(log.name.clone());
    }
    _ = journal.send(Update::Ended {
        position,
        record: run.record.clone(),
        log,
    });
    Ok(run)
}
