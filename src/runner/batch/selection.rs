//! Chooses a command's scenarios by location, name and label, and applies the user's overrides to
//! them.

use crate::base::{Error, Result};
use crate::input::{Document, Faults};
use crate::runner::Runner;
use crate::scenario::Plan;
use crate::scenario::format::{Entry, Overrides, entries_at};

/// Which scenarios to take, and what to change in them.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// Files, folders and `builtin:NAME`s.
    pub locations: Vec<String>,
    /// A pattern that a scenario's name must match.
    pub filter: Option<regex::Regex>,
    /// Conditions that must all hold: `x` or `+x` to have the label `x`, and `-x` to lack it.
    pub labels: Vec<String>,
    /// Values for the scenarios' params.
    pub overrides: Overrides,
    /// A config to use in place of each scenario's own.
    pub scheduler_config: Option<Document>,
}

impl Selection {
    /// Loads the selected scenarios. It is an error if none is selected.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut faults = Faults::default();
        let mut entries = Vec::new();
        for location in &self.locations {
            if let Some(found) = faults.ok_or_record(entries_at(location)) {
                entries.extend(found);
            }
        }
        faults.finish()?;
        let found = entries.len();
        entries.retain(|entry| self.selects(entry));
        if entries.is_empty() {
            let locations = self.locations.join(" ");
            return Err(Error::input(format!(
                "--filter and --labels match none of the {found} scenarios; `schedbench list \
                 {locations}` shows them"
            )));
        }
        self.overrides
            .check_known(entries.iter().map(|entry| &entry.params))?;
        Ok(entries)
    }

    /// Applies the overrides to one scenario, and checks it for `runner`.
    pub fn plan(&self, entry: &Entry, runner: &Runner) -> Result<Plan> {
        let mut scenario = entry.instantiate(&self.overrides)?;
        scenario.config_override.clone_from(&self.scheduler_config);
        runner.plan(&scenario)
    }

    fn selects(&self, entry: &Entry) -> bool {
        let matches_name = self
            .filter
            .as_ref()
            .is_none_or(|filter| filter.is_match(&entry.name));
        matches_name
            && self
                .labels
                .iter()
                .all(|condition| meets_label_condition(entry, condition))
    }
}

fn meets_label_condition(entry: &Entry, condition: &str) -> bool {
    let has_label = |wanted: &str| entry.labels.iter().any(|label| label == wanted);
    match condition.strip_prefix('-') {
        Some(label) => !has_label(label),
        None => condition.is_empty() || has_label(condition.trim_start_matches('+')),
    }
}
