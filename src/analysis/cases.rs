//! Groups runs into cases. A case is the runs that differ only in their repeat, and is the unit
//! that reports show and comparisons judge.
//!
//! A figure is one number in a run's results. A sweep runs a scenario at several values of its
//! params, and a variant is one of the schedulers that an A/B run compares.

use indexmap::IndexMap;

use crate::results::{GateVerdict, RunRecord, RunStatus, Verdict, ZoneRecord};

/// The repeats of one scenario on one target, at one point of a sweep and in one variant. It has at
/// least one run.
#[derive(Clone, Debug)]
pub(crate) struct Case<'a> {
    pub runs: Vec<&'a RunRecord>,
}

/// The range and the median of one figure over several runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// Returns `None` if there are no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let least = *values.first()?;
        let most = *values.last()?;
        let median = f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2]);
        Some(Self {
            least,
            median,
            most,
        })
    }
}

/// What the runs of one case have in common. The label alone is not enough, because merged results
/// may hold runs of one name that are not repeats of each other.
#[derive(PartialEq, Eq, Hash)]
struct CaseKey<'a> {
    label: String,
    target: &'static str,
    workload_hash: &'a str,
    config_hash: &'a str,
    scheduler: String,
    /// The cost model's seconds per unit of work, as text, since floating-point numbers cannot be
    /// part of a key.
    prices: Option<String>,
}

impl<'a> CaseKey<'a> {
    fn of(run: &'a RunRecord) -> Self {
        let provenance = &run.provenance;
        let cost_model = provenance.cost_model.as_ref();
        Self {
            label: run_label(run),
            target: run.target.name(),
            workload_hash: &provenance.workload_hash,
            config_hash: &provenance.config_hash,
            scheduler: provenance.scheduler_and_version(),
            prices: cost_model.map(|model| format!("{:?}", model.seconds)),
        }
    }
}

/// Groups runs into cases, which come in the order of their first runs.
pub(crate) fn cases(runs: &[RunRecord]) -> Vec<Case<'_>> {
    let mut cases = IndexMap::<_, Vec<&RunRecord>>::new();
    for run in runs {
        cases.entry(CaseKey::of(run)).or_default().push(run);
    }
    cases.into_values().map(|runs| Case { runs }).collect()
}

/// The run's name, with its point of a sweep and its variant.
pub(crate) fn run_label(run: &RunRecord) -> String {
    let workload = workload_label(run);
    match &run.variant {
        Some(variant) => format!("{workload} [{}]", variant.name),
        None => workload,
    }
}

/// The run's name with its point of a sweep, which is the same for all variants.
pub(crate) fn workload_label(run: &RunRecord) -> String {
    let mut label = run.name.clone();
    for (param, value) in &run.sweep {
        label += &format!(" {param}={value}");
    }
    label
}

/// Returns the run's failed gates, which are the checks in its scenario's `expect` list.
pub(crate) fn failed_gates(run: &RunRecord) -> impl Iterator<Item = &GateVerdict> {
    run.gates
        .iter()
        .filter(|gate| gate.verdict == Verdict::Failed)
}

impl<'a> Case<'a> {
    pub fn first(&self) -> &'a RunRecord {
        self.runs[0]
    }

    pub fn label(&self) -> String {
        run_label(self.first())
    }

    pub fn completed(&self) -> Vec<&'a RunRecord> {
        self.runs
            .iter()
            .copied()
            .filter(|run| run.status == RunStatus::Completed)
            .collect()
    }

    /// Returns the spread of a figure over the runs that completed, or over all runs if none did.
    pub fn spread(&self, figure: impl Fn(&RunRecord) -> Option<f64>) -> Option<Spread> {
        let completed = self.completed();
        let runs = if completed.is_empty() {
            &self.runs
        } else {
            &completed
        };
        Spread::of(runs.iter().filter_map(|run| figure(run)))
    }

    /// Returns the run to show in detail: one that did not complete or failed an `expect` check, or
    /// else the one with the median throughput.
    pub fn representative_run(&self) -> &'a RunRecord {
        let mut runs = self.runs.clone();
        let speed = |run: &RunRecord| run.figures.measured.throughput.overall.unwrap_or(0.0);
        runs.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
        let unfinished = runs.iter().find(|run| run.status != RunStatus::Completed);
        let failed = || runs.iter().find(|run| failed_gates(run).next().is_some());
        unfinished
            .or_else(failed)
            .unwrap_or(&runs[(runs.len() - 1) / 2])
    }
}

/// Returns how many more of a group's pods were bound in its fullest zone than in its emptiest, or
/// `None` with fewer than two zones.
pub(crate) fn zone_skew(zones: &[ZoneRecord], group: &str) -> Option<u64> {
    let labelled = zones.iter().filter(|zone| !zone.name.is_empty());
    let binds: Vec<u64> = labelled
        .map(|zone| zone.binds.get(group).copied().unwrap_or(0))
        .collect();
    if binds.len() < 2 {
        return None;
    }
    Some(binds.iter().max()? - binds.iter().min()?)
}
