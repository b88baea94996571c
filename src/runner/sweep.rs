//! `--sweep`: runs scenarios at every combination of the values given for some params.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::base::{Error, Result};
use crate::results::TargetKind;
use crate::scenario::Plan;
use crate::scenario::format::{Entry, Overrides};

/// The one name that can be swept in every scenario. Unless the scenario has a param of this name,
/// the value goes into the scheduler config.
const PERCENTAGE: &str = "percentageOfNodesToScore";
const MAX_POINTS: usize = 10_000;

/// One point of the sweep: a value for each swept param, as the user wrote it.
pub(crate) type Point = IndexMap<String, String>;

/// The values of each param. An empty sweep has one point, which sets nothing.
#[derive(Default)]
pub(crate) struct Sweep(IndexMap<String, Vec<String>>);

impl Sweep {
    /// Parses pairs of a param's name and its values, which are separated by commas.
    pub fn parse(lists: &[(String, String)]) -> Result<Self> {
        let mut sweep = Self::default();
        for (param, list) in lists {
            let fault = |fault: &str| Err(Error::input(format!("--sweep {param}={list}: {fault}")));
            let values: Vec<String> = list
                .split(',')
                .map(|value| value.trim().to_owned())
                .collect();
            if values.iter().any(String::is_empty) {
                return fault("a value is empty; write it like nodes=100,500");
            }
            if values.iter().collect::<IndexSet<_>>().len() < values.len() {
                return fault("a value is there twice; use --repeat for repeats");
            }
            if sweep.0.insert(param.clone(), values).is_some() {
                return fault("this param is already swept; give all its values in one list");
            }
        }
        let value_counts = sweep.0.values().map(Vec::len);
        let combinations = value_counts.fold(1, usize::saturating_mul);
        if combinations > MAX_POINTS {
            return Err(Error::input(format!(
                "--sweep: there are over {MAX_POINTS} combinations; use fewer values"
            )));
        }
        Ok(sweep)
    }

    /// Checks that every swept param belongs to at least one of the scenarios.
    pub fn check_known(&self, entries: &[Entry]) -> Result<()> {
        let params = self.0.iter().filter(|(param, _)| *param != PERCENTAGE);
        let first_values = params.map(|(param, values)| (param.as_str(), values[0].as_str()));
        Overrides::parse(first_values)?.check_known(entries.iter().map(|entry| &entry.params))
    }

    /// Returns every combination of values for one scenario. Params that the scenario lacks are
    /// left out, so that it does not run the same workload under several names.
    pub fn points(&self, entry: &Entry) -> Vec<Point> {
        let mut points = vec![Point::new()];
        for (param, values) in &self.0 {
            if param != PERCENTAGE && !entry.params.contains_key(param) {
                continue;
            }
            let mut extended = Vec::new();
            for point in &points {
                for value in values {
                    let mut point = point.clone();
                    point.insert(param.clone(), value.clone());
                    extended.push(point);
                }
            }
            points = extended;
        }
        points
    }
}

/// Puts the point's `percentageOfNodesToScore` into the plan's scheduler config, unless the
/// scenario takes it as a param.
pub(super) fn configure(plan: &mut Plan, point: &Point, target: TargetKind) -> Result<()> {
    let Some(text) = point.get(PERCENTAGE) else {
        return Ok(());
    };
    if plan.params.contains_key(PERCENTAGE) {
        return Ok(());
    }
    if target == TargetKind::Cluster {
        let fix = "use --target kube-scheduler";
        return Err(Error::input(format!(
            "--sweep {PERCENTAGE} cannot configure a cluster's scheduler; {fix}"
        )));
    }
    let Ok(percentage @ ..=100) = text.parse() else {
        return Err(Error::input(format!(
            "--sweep {PERCENTAGE}: `{text}` will not do; use 1 to 100, or 0 to adapt"
        )));
    };
    let config = &mut plan.config;
    for profile in &mut config.profiles {
        profile.percentage_of_nodes_to_score = percentage;
    }
    // A real scheduler reads the manifest, in which a profile's own value would override this one.
    config.manifest[PERCENTAGE] = percentage.into();
    if let Some(Value::Array(profiles)) = config.manifest.get_mut("profiles") {
        for profile in profiles.iter_mut().filter_map(Value::as_object_mut) {
            profile.shift_remove(PERCENTAGE);
        }
    }
    Ok(())
}
