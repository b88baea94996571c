//! The flags that pick scenarios and set their params, shared by the subcommands that take
//! scenarios.

use std::path::Path;

use crate::base::Result;
use crate::input::{Document, Source};
use crate::runner::Runner;
use crate::runner::batch::Selection;
use crate::scenario::format::Overrides;
use crate::scheduler::config::config_in;

#[derive(clap::Args)]
pub(super) struct Filters {
    /// Take only scenarios whose name contains a match
    #[arg(long, value_name = "REGEX")]
    filter: Option<regex::Regex>,
    /// Take only scenarios that have each label `a` and lack each `-b`
    #[arg(
        long,
        value_name = "a,-b",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    labels: Vec<String>,
}

impl Filters {
    pub fn select(&self, locations: Vec<String>) -> Selection {
        let labels = self
            .labels
            .iter()
            .map(|term| term.trim().to_owned())
            .collect();
        Selection {
            locations,
            filter: self.filter.clone(),
            labels,
            ..Selection::default()
        }
    }
}

#[derive(clap::Args)]
pub(super) struct Scenarios {
    /// Scenario or scheduler_perf files, folders of them, or builtin:NAME
    #[arg(required = true, value_name = "SCENARIO")]
    locations: Vec<String>,
    #[command(flatten)]
    filters: Filters,
    /// Give a param another value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub overrides: Vec<(String, String)>,
    /// Let a scheduler config name extenders that are not on loopback
    #[arg(long)]
    allow_remote_extenders: bool,
    /// Give every pod to the scheduler, or to the profile of the scheduler config, of this name
    #[arg(long, value_name = "NAME")]
    scheduler_name: Option<String>,
    /// Let a scheduler that has no gangs place the pods of each job one by one
    #[arg(long)]
    allow_piecemeal: bool,
}

/// Parses a flag's `NAME=VALUE`.
pub(super) fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it like nodes=100")
}

/// Scenarios that are to be run, and so need a seed.
#[derive(clap::Args)]
pub(super) struct Workloads {
    #[command(flatten)]
    pub scenarios: Scenarios,
    /// The same seed gives the same workload and mock answers, and under sim the same decisions
    #[arg(long, default_value_t = Runner::new().seed, value_name = "N")]
    pub seed: u64,
}

impl Workloads {
    pub fn runner(&self) -> Runner {
        self.scenarios.runner().seed(self.seed)
    }
}

impl Scenarios {
    pub fn runner(&self) -> Runner {
        Runner {
            allows_remote_extenders: self.allow_remote_extenders,
            scheduler_name: self.scheduler_name.clone(),
            allows_piecemeal: self.allow_piecemeal,
            ..Runner::new()
        }
    }

    /// Returns the selected scenarios. A `scheduler_config` replaces each scenario's own.
    pub fn selection(&self, scheduler_config: Option<&Path>) -> Result<Selection> {
        let overrides = self
            .overrides
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        Ok(Selection {
            overrides: Overrides::parse(overrides)?,
            scheduler_config: scheduler_config.map(read_scheduler_config).transpose()?,
            ..self.filters.select(self.locations.clone())
        })
    }
}

pub(super) fn read_scheduler_config(path: &Path) -> Result<Document> {
    config_in(&Source::read(path)?)
}
