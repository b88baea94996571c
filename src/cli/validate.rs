//! `schedbench validate`: checks scenario files without running them. It also takes scheduler
//! configs and cost models.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::selection::Scenarios;
use super::{Exit, output};
use crate::base::Result;
use crate::input::{Faults, Source};
use crate::k8s::{DEFAULT_RELEASE, Release};
use crate::results::cost::CostModel;
use crate::runner::batch::{Batch, Side};
use crate::runner::sweep::Sweep;
use crate::scenario::ReleaseChoice;
use crate::scheduler::config::{self, SchedulerConfig};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// A KubeSchedulerConfiguration to check the scenarios with
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    /// The release to check against: 1.34, 1.35 or 1.36 [default: the scenario's, or else 1.34]
    #[arg(long, value_name = "VERSION", value_parser = Release::named)]
    kube_version: Option<Release>,
}

pub(super) fn run(args: &Args) -> Result<Exit> {
    let mut selection = args.scenarios.selection(args.scheduler_config.as_deref())?;
    let mut faults = Faults::default();
    let mut lines = Vec::new();
    let mut scenario_locations = Vec::new();
    for location in selection.locations {
        match check_other_kind(
            Path::new(&location),
            args.kube_version.unwrap_or(DEFAULT_RELEASE),
        ) {
            Some((kind, checked)) => {
                if faults.ok_or_record(checked).is_some() {
                    lines.push(format!("ok: {location} ({kind})"));
                }
            }
            None => scenario_locations.push(location),
        }
    }
    selection.locations = scenario_locations;
    let mut runner = args.scenarios.runner();
    if let Some(release) = args.kube_version {
        runner.release = ReleaseChoice::Named(release);
    }
    let sides = [Side {
        variant: None,
        runner,
        scheduler_config: selection.scheduler_config.clone(),
    }];
    let planned = if selection.locations.is_empty() {
        Ok(None)
    } else {
        Batch::plan(&selection, &Sweep::default(), &sides).map(Some)
    };
    let mut exit = Exit::Success;
    if let Some(batch) = faults.finish_with(planned)? {
        let mut warned = IndexMap::<&str, Vec<&str>>::new();
        for plan in batch.plans() {
            let name = &plan.name;
            lines.push(format!("ok: {name} ({} pods)", plan.workload.expected_pods));
            for warning in plan.workload.warnings.as_slice() {
                warned.entry(&warning.message).or_default().push(name);
            }
        }
        for (message, names) in warned {
            let concerned = match names[..] {
                [name] => name.to_owned(),
                _ => format!("{} and {} more", names[0], names.len() - 1),
            };
            output::note("warning", &format!("{concerned}: {message}"));
        }
        for refusal in &batch.refused {
            output::note("refused", &format!("{}: {}", refusal.name, refusal.reason));
            exit = Exit::BadInput;
        }
    }
    output::print_unless_quiet(&output::sanitize(&lines.join("\n")))?;
    Ok(exit)
}

/// Checks a file that is a scheduler config or a cost model, and says which of the two it is.
/// Returns `None` for anything else, which is then taken for a scenario.
fn check_other_kind(path: &Path, release: Release) -> Option<(&'static str, Result<()>)> {
    let source = Source::read(path).ok()?;
    let document = match source.document("") {
        Ok(document) if document.value["kind"] != "ConfigMap" => document,
        _ => config::config_in(&source).ok()?,
    };
    match document.value["kind"].as_str()? {
        config::KIND => Some((
            "scheduler config",
            SchedulerConfig::decode(&document, release, &[])
                .and_then(|config| config.check_simulated()),
        )),
        CostModel::KIND => Some(("cost model", CostModel::read(path).map(drop))),
        _ => None,
    }
}
