//! The public functions that load a [`Scenario`] from a file.

use super::{Overrides, entries_at};
use crate::base::{Error, Result};
use crate::scenario::Scenario;

impl Scenario {
    /// Loads the one scenario of a file or of `builtin:NAME`, with `params` in place of its own
    /// defaults.
    pub fn load(location: &str, params: &[(&str, &str)]) -> Result<Self> {
        match <[Self; 1]>::try_from(Self::load_all(location, params)?) {
            Ok([scenario]) => Ok(scenario),
            Err(all) => Err(Error::input(format!(
                "{location}: holds {} scenarios; use `Scenario::load_all`",
                all.len()
            ))),
        }
    }

    /// Loads every scenario or scheduler_perf workload of a file, a folder or `builtin:NAME`.
    pub fn load_all(location: &str, params: &[(&str, &str)]) -> Result<Vec<Self>> {
        let entries = entries_at(location)?;
        let overrides = Overrides::parse(params.iter().copied())?;
        overrides.check_known(entries.iter().map(|entry| &entry.params))?;
        entries
            .iter()
            .map(|entry| entry.instantiate(&overrides))
            .collect()
    }
}
