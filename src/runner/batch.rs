//! Many scenarios and repeats in one go.

use std::time::{Duration, Instant};

use super::results::OutputFolder;
use super::{Run, Runner};
use crate::manifest::input::{Document, Faults};
use crate::model::results::{Refusal, ResultsFile, SCHEMA_VERSION};
use crate::model::{Error, ErrorKind, Result};
use crate::scenario::Plan;
use crate::scenario::format::{Entry, Overrides, entries_at};

/// Results are saved as runs finish, but no more often than this.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Which scenarios to take, and what to change in them.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// Files, folders and `builtin:NAME`s.
    pub locations: Vec<String>,
    pub filter: Option<regex::Regex>,
    /// Each must hold: `x` or `+x` to have the label, `-x` to lack it.
    pub labels: Vec<String>,
    pub overrides: Overrides,
    pub scheduler_config: Option<Document>,
}

impl Selection {
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut faults = Faults::default();
        let mut entries: Vec<Entry> =
            self.locations.iter().filter_map(|location| faults.keep(entries_at(location))).flatten().collect();
        faults.finish()?;
        let found = entries.len();
        let holds = |entry: &Entry, term: &String| match term.strip_prefix('-') {
            Some(label) => entry.labels.iter().all(|own| own != label),
            None => term.is_empty() || entry.labels.iter().any(|own| own == term.trim_start_matches('+')),
        };
        entries.retain(|entry| {
            self.filter.as_ref().is_none_or(|filter| filter.is_match(&entry.name))
                && self.labels.iter().all(|term| holds(entry, term))
        });
        if entries.is_empty() {
            let locations = self.locations.join(" ");
            return Err(Error::input(format!(
                "--filter and --labels match none of the {found} scenarios; `schedbench list {locations}` shows them"
            )));
        }
        self.overrides.check_known(&entries)?;
        Ok(entries)
    }

    pub fn plan(&self, entry: &Entry, runner: &Runner) -> Result<Plan> {
        let mut scenario = entry.instantiate(&self.overrides)?;
        scenario.config_override.clone_from(&self.scheduler_config);
        runner.plan(&scenario)
    }
}

/// The checked scenarios of a selection.
pub(crate) struct Batch {
    pub plans: Vec<Plan>,
    /// Workloads that use something unsupported. They do not keep the others from running.
    pub refused: Vec<Refusal>,
}

/// Hears of each run of a batch.
pub(crate) trait Progress {
    fn starting(&mut self, plan: &Plan, repeat: u32);
    fn finished(&mut self, run: &Run) -> Result<()>;
}

impl Batch {
    /// Reports the faults of all scenarios together.
    pub fn plan(selection: &Selection, runner: &Runner) -> Result<Self> {
        let (mut batch, mut faults) = (Self { plans: Vec::new(), refused: Vec::new() }, Faults::default());
        for entry in selection.entries()? {
            match selection.plan(&entry, runner) {
                Ok(plan) => batch.plans.push(plan),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    batch.refused.push(Refusal { name: entry.name, reason: error.to_string() })
                }
                Err(error) => faults.push(error),
            }
        }
        faults.finish_with(Ok(batch))
    }

    /// Stops early if interrupted. What was measured is saved even if a later run cannot start.
    pub fn run(
        &self,
        runner: &Runner,
        repeats: u32,
        folder: &OutputFolder,
        progress: &mut impl Progress,
    ) -> Result<ResultsFile> {
        let mut results =
            ResultsFile { schema_version: SCHEMA_VERSION, refused: self.refused.clone(), ..ResultsFile::default() };
        let mut saved = Instant::now();
        let runs = self.plans.iter().flat_map(|plan| (0..repeats).map(move |repeat| (plan, repeat)));
        let outcome = runs.take_while(|_| !runner.control.is_interrupted()).try_for_each(|(plan, repeat)| {
            progress.starting(plan, repeat);
            let run = runner.run_plan(plan, repeat)?;
            results.runs.push(run.record.clone());
            if saved.elapsed() > SAVE_INTERVAL {
                folder.write_results(&results)?;
                saved = Instant::now();
            }
            progress.finished(&run)
        });
        folder.write_results(&results)?;
        folder.write_report(&results)?;
        outcome.map(|()| results)
    }
}
