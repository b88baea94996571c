//! Comparing runs with a baseline. The run is the sample: the pods of one run share its luck.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::cases::{Case, cases, workload_label};
use super::estimate::{Change, Method, Outcome, Test, centres};
use super::metrics::Metrics;
use super::units::{is_simulator_speed, more_is_better};
use crate::model::results::{Clock, Host, ResultsFile, RunRecord, RunStatus};
use crate::model::{Error, Result, Warning, Warnings};

const DECIDING: [&str; 4] = ["throughput.whileBacklogged", "throughput.overall", "latency.p99", "pods.scheduled"];
const SHOWN: [&str; 4] = ["latency.p50", "work.attempts", "work.nodesFiltered", "work.nodesScored"];

#[derive(Clone, Debug)]
pub(crate) struct Criteria {
    /// The relative change that does not matter.
    pub tolerance: f64,
    /// The metrics that decide, if not the usual ones.
    pub metrics: Vec<String>,
    /// Compare even across clocks and cost models.
    pub force: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison<'a> {
    pub tolerance: f64,
    pub cases: Vec<CaseComparison<'a>>,
    /// What fails the comparison whatever the figures: runs that are missing or did not finish.
    pub faults: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CaseComparison<'a> {
    pub name: String,
    pub baseline_name: String,
    pub candidate_name: String,
    pub method: Method,
    /// The runs that were compared.
    #[serde(skip)]
    pub baseline: Case<'a>,
    #[serde(skip)]
    pub candidate: Case<'a>,
    pub metrics: Vec<MetricComparison>,
}

#[derive(Debug, Serialize)]
pub(crate) struct MetricComparison {
    pub metric: String,
    pub decides: bool,
    /// The geometric mean of the runs, where there is one.
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    #[serde(flatten)]
    pub change: Change,
}

impl Comparison<'_> {
    /// Stands for one that could not be made, so that no report passes for lack of it.
    pub fn refused(error: &Error, criteria: &Criteria) -> Self {
        Self { tolerance: criteria.tolerance, cases: Vec::new(), faults: error.faults().to_vec(), warnings: Vec::new() }
    }

    pub fn failed(&self) -> bool {
        !self.faults.is_empty() || self.cases.iter().any(|case| case.verdict() == Outcome::Regressed)
    }
}

impl CaseComparison<'_> {
    pub fn deciding(&self) -> impl Iterator<Item = &MetricComparison> {
        self.metrics.iter().filter(|metric| metric.decides)
    }

    pub fn verdict(&self) -> Outcome {
        self.deciding().map(|metric| metric.change.verdict).max().unwrap_or(Outcome::Inconclusive)
    }
}

/// It fails if the candidate is known to lack runs that the baseline does not lack.
pub(crate) fn compare_results<'a>(
    baseline: &'a ResultsFile,
    candidate: &'a ResultsFile,
    criteria: &Criteria,
) -> Result<Comparison<'a>> {
    let mut comparison = compare(&baseline.runs, &candidate.runs, criteria)?;
    if let Some(shard) =
        candidate.shard.filter(|it| it.count > 1 && candidate.shard != baseline.shard).map(String::from)
    {
        comparison.faults.push(format!("the candidate is only shard {shard}; merge the shards with `report`"));
    }
    let left_out = candidate.refused.iter().filter(|new| baseline.refused.iter().all(|old| old.name != new.name));
    for refusal in left_out {
        let message = format!("the candidate lacks {}: {}", refusal.name, refusal.reason);
        // A refused workload that the baseline has is a fault already.
        match refusal.is_gap() {
            true => comparison.faults.push(message),
            false => comparison.warnings.push(Warning { code: "not-run".to_owned(), message }),
        }
    }
    Ok(comparison)
}

/// Each case of `baseline` against the candidate's case of the same name.
fn compare<'a>(baseline: &'a [RunRecord], candidate: &'a [RunRecord], criteria: &Criteria) -> Result<Comparison<'a>> {
    if baseline.is_empty() {
        return Err(Error::input("the baseline holds no run, so nothing could fail; give results that have runs"));
    }
    let mut comparer = Comparer::new(criteria);
    let mut unmatched = cases(candidate);
    for old in &cases(baseline) {
        let (name, before) = (old.label(), old.first());
        let likeness = |index: &usize| {
            let after = unmatched[*index].first();
            let (was, is) = (&before.provenance, &after.provenance);
            (before.target == after.target, was.workload_hash == is.workload_hash, was.config_hash == is.config_hash)
        };
        match (0..unmatched.len()).rev().filter(|index| unmatched[*index].label() == name).max_by_key(likeness) {
            Some(index) => comparer.add(name, ("baseline", old), ("candidate", &unmatched.remove(index)))?,
            None => comparer.faults.push(format!("{name} is in the baseline but missing from the candidate")),
        }
    }
    for name in unmatched.iter().map(Case::label) {
        comparer.warnings.raise("no-baseline", format!("{name} is not in the baseline, so it is not compared"));
    }
    Ok(comparer.finish())
}

/// Each variant of an A/B run against the first. `None` without variants.
pub(crate) fn compare_variants<'a>(runs: &'a [RunRecord], criteria: &Criteria) -> Result<Option<Comparison<'a>>> {
    let mut comparer = Comparer::new(criteria);
    let cases = cases(runs);
    let variants = || cases.iter().filter_map(|case| Some((case.first().variant.as_ref()?, case)));
    for (variant, new) in variants().filter(|(variant, _)| variant.index > 0) {
        let partner = first_variant_beside(runs, new.first());
        let holds_partner = |old: &Case| old.runs.iter().any(|run| partner.is_some_and(|it| std::ptr::eq(it, *run)));
        match variants().find(|(_, old)| holds_partner(old)) {
            Some((first, old)) => comparer.add(new.label(), (&first.name, old), (&variant.name, new))?,
            None => comparer.faults.push(format!("{} has no run of the first variant to compare with", new.label())),
        }
    }
    Ok(variants().next().map(|_| comparer.finish()))
}

struct Comparer<'a, 'c> {
    criteria: &'c Criteria,
    cases: Vec<CaseComparison<'a>>,
    faults: Vec<String>,
    warnings: Warnings,
}

impl<'a, 'c> Comparer<'a, 'c> {
    fn new(criteria: &'c Criteria) -> Self {
        Self { criteria, cases: Vec::new(), faults: Vec::new(), warnings: Warnings::default() }
    }

    fn add(&mut self, name: String, old: (&str, &Case<'a>), new: (&str, &Case<'a>)) -> Result<()> {
        let ((baseline_name, old), (candidate_name, new)) = (old, new);
        let (old_runs, new_runs) = (old.completed(), new.completed());
        self.check_alike(&name, old_runs.first().unwrap_or(&old.first()), new_runs.first().unwrap_or(&new.first()))?;
        if let Some(run) = new.runs.iter().find(|run| run.status != RunStatus::Completed) {
            self.faults.push(format!("{name}: a run of {candidate_name} did not finish: {}", run.end_reason));
        }
        if old_runs.is_empty() {
            self.faults
                .push(format!("{name}: no run of {baseline_name} finished, so there is nothing to compare with"));
        }
        if old_runs.is_empty() || new_runs.is_empty() {
            return Ok(());
        }
        let (method, baseline, candidate) = self.pair_up(&name, old_runs, new_runs);
        let metrics = self.compare_metrics(&name, method, &baseline, &candidate)?;
        self.cases.push(CaseComparison {
            name,
            baseline_name: baseline_name.to_owned(),
            candidate_name: candidate_name.to_owned(),
            method,
            baseline: Case { runs: baseline },
            candidate: Case { runs: candidate },
            metrics,
        });
        Ok(())
    }

    fn check_alike(&mut self, name: &str, old: &RunRecord, new: &RunRecord) -> Result<()> {
        let (before, after) = (&old.provenance, &new.provenance);
        let unlike = if old.clock != new.clock {
            Some("one side is on the simulated clock and the other on the real one")
        } else {
            // A run that was killed names no model.
            let models = before.cost_model.as_ref().zip(after.cost_model.as_ref());
            models
                .is_some_and(|(old, new)| old["seconds"] != new["seconds"])
                .then_some("the two sides have different cost models")
        };
        match unlike {
            Some(reason) if self.criteria.force => self.warnings.raise("forced", format!("{name}: {reason}")),
            Some(reason) => {
                let fix = "run both the same way, or pass --force to compare them all the same";
                return Err(Error::input(format!("{name}: {reason}; {fix}")));
            }
            None if old.target != new.target => {
                let (old, new) = (old.target.name(), new.target.name());
                self.warnings.raise("different-target", format!("the target changed from {old} to {new}"));
            }
            None => {}
        }
        if before.workload_hash != after.workload_hash {
            self.warnings.raise("different-workload", format!("{name}: the two sides ran different workloads"));
        }
        // A baseline that is stored for every host may leave its own out.
        if before.host != after.host && before.host != Host::default() {
            let effect = if old.repeatable && new.repeatable { "only `simulator` figures" } else { "the figures" };
            let message = format!("the two sides ran on different hosts, on which {effect} depend");
            self.warnings.raise("different-host", message);
        }
        Ok(())
    }

    /// Simulated runs that share a seed share a workload, so they are compared one to one.
    fn pair_up(
        &mut self,
        name: &str,
        old: Vec<&'a RunRecord>,
        new: Vec<&'a RunRecord>,
    ) -> (Method, Vec<&'a RunRecord>, Vec<&'a RunRecord>) {
        if old.iter().chain(&new).any(|run| run.clock == Clock::Real) {
            return (Method::Welch, old, new);
        }
        let counts_reruns = self.criteria.metrics.iter().any(|metric| is_simulator_speed(metric));
        let [old, new] = [old, new].map(|runs| if counts_reruns { runs } else { without_reruns(runs) });
        let mut unused = new.clone();
        let mut partner = |seed| Some(unused.remove(unused.iter().position(|run| run.seed == seed)?));
        let (before, after): (Vec<_>, Vec<_>) = old.iter().filter_map(|&run| Some((run, partner(run.seed)?))).unzip();
        if before.is_empty() {
            self.warnings.raise("different-seeds", format!("{name}: the sides share no seed, so runs are not paired"));
            return (Method::Welch, old, new);
        }
        if before.len() < old.len().max(new.len()) {
            let counts = format!("{} of {} and {} runs", before.len(), old.len(), new.len());
            self.warnings.raise("different-seeds", format!("{name}: only {counts} share a seed and are compared"));
        }
        let exact = before.len() == 1 && before[0].repeatable && after[0].repeatable;
        (if exact { Method::Exact } else { Method::Paired }, before, after)
    }

    fn compare_metrics(
        &mut self,
        name: &str,
        method: Method,
        old: &[&RunRecord],
        new: &[&RunRecord],
    ) -> Result<Vec<MetricComparison>> {
        let named: Vec<&str> = self.criteria.metrics.iter().map(String::as_str).collect();
        let deciding = if named.is_empty() { &DECIDING[..] } else { &named };
        let placement = placement_changes(old, new);
        let others = DECIDING.into_iter().chain(SHOWN).chain(placement.iter().map(String::as_str));
        let sides = [old, new].map(|runs| runs.iter().map(|run| Metrics::of(run)).collect::<Vec<_>>());
        let mut compared = Vec::new();
        for metric in deciding.iter().copied().chain(others).collect::<IndexSet<_>>() {
            let decides = deciding.contains(&metric);
            let value = |run: &Metrics| match run.get(metric) {
                Ok(value) => Ok(value.unwrap_or(f64::NAN)),
                Err(fault) => Err(Error::input(format!("{name}: {fault}"))),
            };
            let values = |side: &[Metrics]| side.iter().map(value).collect::<Result<Vec<_>>>();
            let (before, after) = (values(&sides[0])?, values(&sides[1])?);
            let [baseline, candidate] = centres([&before, &after]);
            if baseline.is_none() && named.contains(&metric) {
                self.faults.push(format!("{name}: {metric} has no value to compare with"));
            } else if (baseline.is_some() && candidate.is_some()) || (decides && baseline.or(candidate).is_some()) {
                // The simulator's own speed is wall time, which no seed repeats.
                let method = if is_simulator_speed(metric) { Method::Welch } else { method };
                let test = Test { method, tolerance: self.criteria.tolerance, more_is_better: more_is_better(metric) };
                let change = test.change(&before, &after);
                compared.push(MetricComparison { metric: metric.to_owned(), decides, baseline, candidate, change });
            }
        }
        Ok(compared)
    }

    fn finish(self) -> Comparison<'a> {
        let warnings = self.warnings.as_slice().to_vec();
        Comparison { tolerance: self.criteria.tolerance, cases: self.cases, faults: self.faults, warnings }
    }
}

/// A repeatable run that was done again is no further sample.
fn without_reruns(mut runs: Vec<&RunRecord>) -> Vec<&RunRecord> {
    let mut seen = IndexSet::new();
    runs.retain(|run| !run.repeatable || seen.insert((run.seed, &run.placement_digest, run.duration.to_bits())));
    runs
}

/// The first variant's run of the same round, since merged results may hold several A/B runs of one workload.
fn first_variant_beside<'a>(runs: &'a [RunRecord], run: &RunRecord) -> Option<&'a RunRecord> {
    let key = |run: &RunRecord| (workload_label(run), run.target, run.provenance.workload_hash.clone());
    let is_first =
        |other: &&RunRecord| other.variant.as_ref().is_some_and(|it| it.index == 0) && key(other) == key(run);
    let (before, after) = runs.split_at(runs.iter().position(|other| std::ptr::eq(other, run))?);
    let (earlier, later) = (before.iter().rev().find(is_first), after.iter().find(is_first));
    // Variants take turns, so in odd repeats the first comes last.
    if run.repeat.is_multiple_of(2) { earlier.or(later) } else { later.or(earlier) }
}

/// The placement metrics that every run has, and that are not the same on both sides.
fn placement_changes(old: &[&RunRecord], new: &[&RunRecord]) -> Vec<String> {
    let figures = |run: &&RunRecord| {
        let placement = &run.placement;
        let counts = [
            ("nodesInUse", Some(placement.nodes_in_use)),
            ("victims", placement.victims),
            ("pendingPods", Some(placement.pending_pods)),
        ];
        let mut figures: IndexMap<String, f64> =
            counts.into_iter().filter_map(|(name, count)| Some((name.to_owned(), count? as f64))).collect();
        for (kind, shares) in [("allocation", &placement.allocation), ("stranded", &placement.stranded)] {
            figures.extend(shares.iter().map(|(resource, share)| (format!("{kind}.{resource}"), *share)));
        }
        figures.extend(placement.skew.iter().map(|(key, skew)| (format!("skew.{key}"), *skew as f64)));
        Some(figures).filter(|_| placement.nodes > 0).unwrap_or_default()
    };
    let [before, after] = [old, new].map(|runs| runs.iter().map(figures).collect::<Vec<_>>());
    let values = |side: &[IndexMap<String, f64>], name: &str| {
        side.iter().map(|run| run.get(name).copied()).collect::<Option<Vec<_>>>()
    };
    let differs = |name: &&String| values(&before, name).zip(values(&after, name)).is_some_and(|(was, is)| was != is);
    before[0].keys().filter(differs).map(|name| format!("placement.{name}")).collect()
}

#[cfg(test)]
mod tests;
