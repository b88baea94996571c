//! A batch is all the runs of one `run` command: every scenario, at every point of the sweep, on
//! every variant, for every repeat. This module plans them, runs them in order and has them saved.
//!
//! A *point* is one combination of the `--sweep` values. A *side*, or variant, is one of the
//! schedulers that are compared. The *journal* is the thread that saves results as runs end.

mod job;
mod selection;
mod side_by_side;

use std::panic;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

pub(crate) use self::job::{Job, Side};
use self::job::{Reproducer, run_job};
pub(crate) use self::selection::Selection;
use super::Run;
pub(crate) use super::journal::BatchEnd;
use super::journal::{Journal, Update};
use super::redaction::Redactor;
use super::results_writer::ResultsWriter;
use super::sweep::{self, Point, Sweep};
use crate::analysis::{Metric, StoppingRule, Topic};
use crate::base::{Error, ErrorKind, Result};
use crate::input::Faults;
use crate::results::{Refusal, ResultsFile, SCHEMA_VERSION, Shard, TargetKind};
use crate::scenario::Plan;
use crate::scenario::format::Entry;

/// A scenario at one point of the sweep.
struct Workload {
    point: Point,
    /// One plan for each of the batch's sides, in their order.
    plans: Vec<Plan>,
}

/// The checked workloads of a selection, and how to run them.
pub(crate) struct Batch<'a> {
    sides: &'a [Side],
    workloads: Vec<Workload>,
    /// Workloads that use something unsupported. They do not keep the others from running.
    pub refused: Vec<Refusal>,
    pub repeats: u32,
    /// Decides after each round whether a workload needs another repeat. If it is set, `repeats` is
    /// 1.
    pub stopping_rule: Option<StoppingRule<'a>>,
    /// The part of the batch that this command runs, if several commands share the batch.
    pub shard: Option<Shard>,
    /// How many runs execute in parallel.
    pub threads: usize,
}

/// An observer that is notified of each run of a batch, in the batch's order.
pub(crate) trait Progress {
    /// The batch is now waiting for this job, which may have started already on another thread.
    fn awaiting(&mut self, job: &Job);
    /// The job that the batch was waiting for has ended.
    fn finished(&mut self, run: &Run);
}

impl<'a> Batch<'a> {
    /// Plans every workload for every side. An error holds the faults of all scenarios together.
    pub fn plan(selection: &Selection, sweep: &Sweep, sides: &'a [Side]) -> Result<Self> {
        let mut batch = Self {
            sides,
            workloads: Vec::new(),
            refused: Vec::new(),
            repeats: 1,
            stopping_rule: None,
            shard: None,
            threads: 1,
        };
        let entries = selection.entries()?;
        sweep.check_known(&entries)?;
        let mut faults = Faults::default();
        let mut perf_faults = Vec::new();
        for entry in &entries {
            for point in sweep.points(entry) {
                let plans: Result<Vec<Plan>> = sides
                    .iter()
                    .map(|side| plan_for_side(selection, entry, &point, side))
                    .collect();
                match plans {
                    Ok(plans) => batch.workloads.push(Workload { point, plans }),
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        batch.refuse(entry, &error)
                    }
                    Err(error) if entry.is_of_scheduler_perf() => perf_faults.push((entry, error)),
                    Err(error) => faults.push(error),
                }
            }
        }
        // A scheduler_perf file is mostly other people's, so a fault in one case stops no other.
        for (entry, error) in perf_faults {
            if batch.workloads.is_empty() {
                faults.push(error);
            } else {
                batch.refuse(entry, &error);
            }
        }
        batch.refused.dedup();
        faults.finish_with(Ok(batch))
    }

    fn refuse(&mut self, entry: &Entry, error: &Error) {
        self.refused.push(Refusal {
            name: entry.name.clone(),
            reason: Redactor::new().text(&error.to_string()),
        });
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.workloads.iter().flat_map(|workload| &workload.plans)
    }

    /// Returns the runs that are certain beforehand. A stopping rule may add more.
    pub fn jobs(&self) -> impl Iterator<Item = Job<'_>> {
        let rounds = self
            .workloads
            .iter()
            .flat_map(|workload| (0..self.repeats).map(move |repeat| (workload, repeat)));
        // Whole rounds are dealt to the shards round-robin, so the runs that are compared stay on
        // one host.
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        rounds
            .skip(index - 1)
            .step_by(count)
            .flat_map(|(workload, repeat)| self.round(workload, repeat))
    }

    /// Returns a round: one repeat of one workload on every side. The order of the sides reverses
    /// with each repeat, so that a drift in the host's speed cancels out.
    fn round<'b>(&'b self, workload: &'b Workload, repeat: u32) -> impl Iterator<Item = Job<'b>> {
        let sides = self.sides.len();
        (0..sides).map(move |turn| {
            let side = if repeat.is_multiple_of(2) {
                turn
            } else {
                sides - 1 - turn
            };
            Job {
                plan: &workload.plans[side],
                point: &workload.point,
                side: &self.sides[side],
                repeat,
            }
        })
    }

    /// Whether runs may execute in parallel, because no figure that matters depends on what else
    /// the host is doing.
    pub fn can_share_cores(&self) -> bool {
        let is_simulated = |side: &Side| side.runner.target.kind() == TargetKind::Sim;
        let depends_on_wall_time = |plan: &Plan| {
            let has_real_extenders = !plan.config.extenders.is_empty();
            let gates = plan.gates.iter();
            let mut metrics = gates.filter_map(|(gate, _)| Metric::parse(&gate.metric).ok());
            has_real_extenders || metrics.any(|metric| metric.topic() == Topic::SimulatorSpeed)
        };
        self.sides.iter().all(is_simulated) && !self.plans().any(depends_on_wall_time)
    }

    pub fn has_several_workloads(&self) -> bool {
        self.workloads.len() > 1
    }

    /// Runs the batch, and stops early if it is interrupted. What was measured is saved and
    /// returned even if a later run cannot start.
    pub fn run(
        &self,
        results_writer: ResultsWriter,
        command: Reproducer,
        progress: &mut dyn Progress,
    ) -> BatchEnd {
        let empty_results = ResultsFile {
            schema_version: SCHEMA_VERSION,
            refused: self.refused.clone(),
            shard: self.shard,
            ..ResultsFile::default()
        };
        let jobs: Vec<(usize, Job)> = self.jobs().enumerate().collect();
        let journal = Journal::new(results_writer, empty_results, jobs.len());
        let threads = self.threads.min(jobs.len());
        let save_error = &OnceLock::new();

        let (journal, mut outcome) = std::thread::scope(|scope| {
            let (sender, updates) = mpsc::channel();
            let journal_thread = scope.spawn(move || journal.follow(&updates, save_error));
            let run_unless_stopped = |(position, job): &(usize, Job)| {
                if job.side.runner.control.is_interrupted() || save_error.get().is_some() {
                    return None;
                }
                Some(run_job(job, *position, threads, command, &sender))
            };
            let outcome = match &self.stopping_rule {
                Some(rule) => self.run_until_stopped(rule, run_unless_stopped, &sender, progress),
                None => run_all(&jobs, threads, run_unless_stopped, progress),
            };
            // The journal's thread ends only when no sender is left.
            drop(sender);
            match journal_thread.join() {
                Ok(journal) => (journal, outcome),
                Err(payload) => panic::resume_unwind(payload),
            }
        });

        if outcome.is_ok()
            && let Some(error) = save_error.get()
        {
            outcome = Err(error.clone());
        }
        let why_runs_are_missing = match &outcome {
            Ok(()) => "interrupted".to_owned(),
            Err(error) => error.to_string(),
        };
        let mut end = journal.close(&Redactor::new().text(&why_runs_are_missing));
        // An error of the last save takes precedence over an earlier error.
        end.outcome = end.outcome.and(outcome);
        end
    }

    /// Runs rounds of each workload until the stopping rule asks for no more. `run_unless_stopped`
    /// returns `None` once the batch is to stop.
    fn run_until_stopped(
        &self,
        rule: &StoppingRule,
        run_unless_stopped: impl Fn(&(usize, Job)) -> Option<Result<Run>>,
        journal: &Sender<Update>,
        progress: &mut dyn Progress,
    ) -> Result<()> {
        let mut position = 0;
        for workload in &self.workloads {
            let started = Instant::now();
            let mut records = Vec::new();
            for repeat in 0.. {
                for job in self.round(workload, repeat) {
                    progress.awaiting(&job);
                    let Some(run) = run_unless_stopped(&(position, job)).transpose()? else {
                        return Ok(());
                    };
                    progress.finished(&run);
                    records.push(run.record);
                    position += 1;
                }
                if !rule.wants_another_round(&records, started.elapsed()) {
                    break;
                }
                _ = journal.send(Update::RunsAdded(self.sides.len()));
            }
        }
        Ok(())
    }
}

/// Runs a fixed list of jobs, each paired with its position in the batch, on up to `threads`
/// threads. `run_unless_stopped` returns `None` once the batch is to stop.
fn run_all(
    jobs: &[(usize, Job)],
    threads: usize,
    run_unless_stopped: impl Fn(&(usize, Job)) -> Option<Result<Run>> + Sync,
    progress: &mut dyn Progress,
) -> Result<()> {
    side_by_side::in_order(jobs, threads, run_unless_stopped, |(_, job), wait| {
        progress.awaiting(job);
        if let Some(run) = wait().flatten() {
            progress.finished(&run?);
        }
        Ok(())
    })
}

/// Plans one scenario at one point of the sweep, with one side's runner and config.
fn plan_for_side(selection: &Selection, entry: &Entry, point: &Point, side: &Side) -> Result<Plan> {
    let mut selection = Selection {
        scheduler_config: side.scheduler_config.clone(),
        ..selection.clone()
    };
    for (param, value) in point {
        selection.overrides.set(param, value)?;
    }
    let mut plan = selection.plan(entry, &side.runner)?;
    sweep::configure(&mut plan, point, side.runner.target.kind())?;
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::RunStatus;
    use crate::runner::files::Overwrite;
    use crate::runner::folder::OutputFolder;
    use crate::{MockExtender, Nodes, Pods, Results, Runner, Scenario, extender};

    struct Silent;

    impl Progress for Silent {
        fn awaiting(&mut self, _: &Job) {}
        fn finished(&mut self, _: &Run) {}
    }

    #[test]
    fn a_panic_fails_its_own_run_and_the_earlier_ones_are_saved() {
        struct Panicking;

        impl extender::Extender for Panicking {
            fn filter(
                &mut self,
                _: &mut extender::Call,
                _: &extender::Pod<'_>,
                _: &[extender::Node<'_>],
            ) -> Result<Vec<extender::Verdict>, extender::Failure> {
                panic!("on purpose")
            }
        }

        let sound = Scenario::new("sound")
            .step(Nodes::new("node", 1))
            .step(Pods::new("pod", 1));
        let broken = sound
            .clone()
            .extender(MockExtender::custom("broken", |_| Panicking).filter());
        let sides = [Side {
            variant: None,
            runner: Runner::new(),
            scheduler_config: None,
        }];
        let selection = Selection {
            locations: vec!["builtin:quickstart".to_owned()],
            ..Selection::default()
        };
        let mut batch = Batch::plan(&selection, &Sweep::parse(&[]).unwrap(), &sides).unwrap();
        batch.workloads = [sound, broken]
            .map(|scenario| Workload {
                point: Point::new(),
                plans: vec![Plan::of(&scenario).unwrap()],
            })
            .into();
        let out = tempfile::tempdir().unwrap();
        let folder = OutputFolder::open(out.path(), Vec::new()).unwrap();
        let results_writer = ResultsWriter::new(&folder, Overwrite::Refuse);
        batch
            .run(results_writer, &|_| None, &mut Silent)
            .outcome
            .unwrap();
        let Results(stored) = Results::read(out.path()).unwrap();
        let endings: Vec<_> = stored
            .runs
            .iter()
            .map(|run| (run.status, run.end_reason.as_str()))
            .collect();
        let expected = [
            (RunStatus::Completed, "all steps finished"),
            (RunStatus::Failed, "schedbench panicked: on purpose"),
        ];
        assert_eq!(endings, expected);
    }
}
