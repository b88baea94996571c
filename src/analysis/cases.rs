//! Groups runs into cases. A case is the runs that differ only in their repeat, and is the unit
//! that reports show and comparisons judge.
//!
//! A figure is one number in a run's results. A sweep runs a scenario at several values of its
//! params, and a variant is one of the schedulers that an A/B run compares.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::results::{GateVerdict, RunRecord, RunStatus, Verdict, ZoneRecord};

/// The repeats of one scenario on one target, at one point of a sweep and in one variant. It has at
/// least one run.
#[derive(Clone, Debug)]
pub(crate) struct Case<'a> {
    pub runs: Vec<&'a RunRecord>,
    /// What tells the case from the others that have its label, such as `nodes=500`.
    pub distinctions: Vec<String>,
    /// The seed of the run that each side of an A/B run shows in detail.
    shown_seed: Option<u64>,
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
    let case = |runs| Case {
        runs,
        distinctions: Vec::new(),
        shown_seed: None,
    };
    let mut cases: Vec<Case> = cases.into_values().map(case).collect();
    for mut namesakes in grouped_by(&mut cases, run_label) {
        if namesakes.len() > 1 {
            distinguish(&mut namesakes);
        }
    }
    for mut sides in grouped_by(&mut cases, workload_label) {
        sides.retain(|side| side.first().variant.is_some());
        let seed = seed_to_show(sides.iter().map(|side| &**side));
        for side in sides {
            side.shown_seed = seed;
        }
    }
    cases
}

fn grouped_by<'c, 'a>(
    cases: &'c mut [Case<'a>],
    key: fn(&RunRecord) -> String,
) -> Vec<Vec<&'c mut Case<'a>>> {
    let mut groups = IndexMap::<String, Vec<&mut Case>>::new();
    for case in cases {
        groups.entry(key(case.first())).or_default().push(case);
    }
    groups.into_values().collect()
}

/// Gives cases that share a label as many distinctions as it takes to tell them apart.
fn distinguish(cases: &mut [&mut Case]) {
    const HASH_DIGITS: usize = 8;
    let short = |hash: &str| hash.chars().take(HASH_DIGITS).collect::<String>();

    let runs: Vec<&RunRecord> = cases.iter().map(|case| case.first()).collect();
    let of_each = |describe: &dyn Fn(&RunRecord) -> String| -> Vec<String> {
        runs.iter().map(|run| describe(run)).collect()
    };
    let params = runs.iter().flat_map(|run| run.provenance.params.keys());
    for name in params.collect::<IndexSet<_>>() {
        add_if_different(
            cases,
            of_each(&|run| match run.provenance.params.get(name) {
                Some(Value::String(text)) => format!("{name}={text}"),
                Some(value) => format!("{name}={value}"),
                None => format!("no {name}"),
            }),
        );
    }
    for aspect in [
        of_each(&RunRecord::target_label),
        of_each(&|run| run.provenance.scheduler_and_version()),
        of_each(&|run| format!("config {}", short(&run.provenance.config_hash))),
        of_each(&|run| format!("workload {}", short(&run.provenance.workload_hash))),
        (1..=runs.len())
            .map(|number| format!("cost model {number}"))
            .collect(),
    ] {
        let distinct: IndexSet<_> = cases.iter().map(|case| &case.distinctions).collect();
        if distinct.len() < cases.len() {
            add_if_different(cases, aspect);
        }
    }
}

fn add_if_different(cases: &mut [&mut Case], texts: Vec<String>) {
    if texts.iter().any(|text| *text != texts[0]) {
        for (case, text) in cases.iter_mut().zip(texts) {
            case.distinctions.push(text);
        }
    }
}

/// Returns the seed at which to show all of `sides` in detail: that of a run that went wrong, or
/// else that of the first side's representative run.
pub(crate) fn seed_to_show<'c, 'a: 'c>(
    sides: impl Iterator<Item = &'c Case<'a>> + Clone,
) -> Option<u64> {
    let troubled = sides.clone().find_map(Case::troubled_run);
    let usual = || sides.map(Case::representative_run).next();
    Some(troubled.or_else(usual)?.seed)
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

    /// Returns the label with the distinctions, which no other case of the same results has.
    pub fn title(&self) -> String {
        if self.distinctions.is_empty() {
            self.label()
        } else {
            format!("{} ({})", self.label(), self.distinctions.join(", "))
        }
    }

    pub fn with_runs(&self, runs: Vec<&'a RunRecord>) -> Self {
        Self {
            runs,
            ..self.clone()
        }
    }

    pub fn run_with_seed(&self, seed: Option<u64>) -> Option<&'a RunRecord> {
        self.runs.iter().copied().find(|run| Some(run.seed) == seed)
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

    /// Returns a run that did not complete, or else one that failed an `expect` check.
    fn troubled_run(&self) -> Option<&'a RunRecord> {
        let runs = || self.runs.iter().copied();
        let unfinished = runs().find(|run| run.status != RunStatus::Completed);
        unfinished.or_else(|| runs().find(|run| failed_gates(run).next().is_some()))
    }

    /// Returns the run to show in detail: one that went wrong, or else the one whose seed the other
    /// sides of an A/B run show, or else the one with the median throughput.
    pub fn representative_run(&self) -> &'a RunRecord {
        if let Some(run) = self.troubled_run().or(self.run_with_seed(self.shown_seed)) {
            return run;
        }
        let mut runs = self.runs.clone();
        let speed = |run: &RunRecord| run.figures.measured.throughput.overall.unwrap_or(0.0);
        runs.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
        runs[(runs.len() - 1) / 2]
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
