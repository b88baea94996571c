//! Matches each of the candidate's cases with one of the baseline's, checks that the two may be
//! compared, and takes them through each stage of the comparison.
//!
//! A case is a set of runs that differ only in their repeat. A variant is one of the schedulers
//! that an A/B run compares, and a side is the baseline or the candidate.

use super::comparable::Comparability;
use super::criteria::Criteria;
use super::findings::Findings;
use super::samples::{RunOrder, Samples};
use super::unpriced::simulate_different_releases;
use super::verdict::{CaseComparison, CaseVerdict, Comparison};
use super::{evidence, extenders, figures, outcomes};
use crate::analysis::cases::{Case, cases, workload_label};
use crate::analysis::statistics::Confidence;
use crate::base::{Error, Result, WarningCode, Warnings};
use crate::results::{Clock, Host, RunRecord, RunStatus};

/// One side of a case's comparison.
#[derive(Clone, Copy)]
struct NamedCase<'a, 'c> {
    /// `baseline`, `candidate` or the name of a variant.
    name: &'c str,
    case: &'c Case<'a>,
}

/// Builds a [`Comparison`], one case at a time.
pub(super) struct Comparer<'a, 'c> {
    criteria: &'c Criteria,
    confidence: Confidence,
    pub cases: Vec<CaseComparison<'a>>,
    /// Problems that fail the comparison whatever the metrics say, such as a missing run.
    faults: Vec<String>,
    warnings: Warnings,
}

impl<'a, 'c> Comparer<'a, 'c> {
    pub fn new(criteria: &'c Criteria, confidence: Confidence) -> Self {
        Self {
            criteria,
            confidence,
            cases: Vec::new(),
            faults: Vec::new(),
            warnings: Warnings::default(),
        }
    }

    /// Compares each case of the baseline with the candidate's case of the same name.
    pub fn add_by_name(
        &mut self,
        baseline: &[Case<'a>],
        mut unmatched: Vec<Case<'a>>,
    ) -> Result<()> {
        for old in baseline {
            let name = old.title();
            let Some(index) = best_match(old, &unmatched) else {
                self.faults.push(format!(
                    "{name} is in the baseline but missing from the candidate"
                ));
                continue;
            };
            let new = unmatched.remove(index);
            let baseline = NamedCase {
                name: "baseline",
                case: old,
            };
            let candidate = NamedCase {
                name: "candidate",
                case: &new,
            };
            self.add_case(name, baseline, candidate, RunOrder::Separate)?;
        }
        for name in unmatched.iter().map(Case::title) {
            let message = format!("{name} is not in the baseline, so it is not compared");
            self.warnings.raise(WarningCode::NoBaseline, message);
        }
        Ok(())
    }

    /// Compares each later variant's case with the first variant's case whose runs were interleaved
    /// with it.
    pub fn add_variants(&mut self, runs: &'a [RunRecord]) -> Result<()> {
        let cases = cases(runs);
        for case in &cases {
            let Some(variant) = &case.first().variant else {
                continue;
            };
            if variant.index == 0 {
                continue;
            }
            let Some(baseline) = first_variant_case(runs, &cases, case.first()) else {
                self.faults.push(format!(
                    "{} has no run of the first variant to compare with",
                    case.label()
                ));
                continue;
            };
            let candidate = NamedCase {
                name: &variant.name,
                case,
            };
            self.add_case(case.title(), baseline, candidate, RunOrder::Interleaved)?;
        }
        Ok(())
    }

    /// Compares the two sides of the case `name`. An error means that they must not be compared, or
    /// that a named metric does not exist.
    fn add_case(
        &mut self,
        name: String,
        baseline: NamedCase<'a, '_>,
        candidate: NamedCase<'a, '_>,
        run_order: RunOrder,
    ) -> Result<()> {
        let old_runs = baseline.case.completed();
        let new_runs = candidate.case.completed();
        let old_example = old_runs.first().copied().unwrap_or(baseline.case.first());
        let new_example = new_runs.first().copied().unwrap_or(candidate.case.first());
        self.check_same_clock(&name, old_example, new_example)?;
        self.warn_of_differences(&name, old_example, new_example);

        let is_unfinished = |run: &&&RunRecord| run.status != RunStatus::Completed;
        if let Some(run) = candidate.case.runs.iter().find(is_unfinished) {
            self.faults.push(format!(
                "{name}: a run of {} did not finish: {}",
                candidate.name, run.end_reason
            ));
        }
        if old_runs.is_empty() {
            self.faults.push(format!(
                "{name}: no run of {} finished, so there is nothing to compare with",
                baseline.name
            ));
        }
        if old_runs.is_empty() || new_runs.is_empty() {
            return Ok(());
        }

        let samples = Samples::pair_up(
            &name,
            old_runs,
            new_runs,
            run_order,
            self.criteria,
            &mut self.warnings,
        );
        let comparability = Comparability::of(&samples);
        let metrics = figures::compare(&samples, &comparability, self.criteria, self.confidence)
            .map_err(|fault| Error::input(format!("{name}: {fault}")))?;
        for named in &self.criteria.metrics {
            if !metrics.iter().any(|metric| metric.metric == *named) {
                self.faults
                    .push(format!("{name}: {named} has no value to compare with"));
            }
        }

        let mut findings = Findings::default();
        // A baseline file may have been trimmed to a few metrics. Its runs then have no placement
        // digest, and do not say what became of each group or extender.
        let is_baseline_complete = samples
            .baseline
            .iter()
            .all(|run| !run.placement_digest.is_empty());
        if is_baseline_complete {
            outcomes::compare(&samples, &mut findings);
            extenders::compare(&samples, &mut findings);
        }
        let doubts_of_figures = evidence::doubts(&metrics, &comparability, self.criteria);
        findings.doubts.extend(doubts_of_figures);

        let mut case = CaseComparison {
            name,
            baseline_name: baseline.name.to_owned(),
            candidate_name: candidate.name.to_owned(),
            verdict: CaseVerdict::Inconclusive,
            method: samples.method,
            losses: findings.losses,
            doubts: findings.doubts,
            notes: comparability.notes(&metrics, &samples),
            baseline: baseline.case.with_runs(samples.baseline),
            candidate: candidate.case.with_runs(samples.candidate),
            metrics,
        };
        case.verdict = case.judge();
        self.cases.push(case);
        Ok(())
    }

    /// Refuses runs whose times come from different clocks or cost models, unless the comparison is
    /// forced. A different target on the same clock only raises a warning.
    fn check_same_clock(&mut self, name: &str, old: &RunRecord, new: &RunRecord) -> Result<()> {
        if old.clock != new.clock {
            let reason = "one side is on the simulated clock and the other on the real one";
            return self.refuse_unless_forced(name, reason, "run both on the same target");
        }
        // A run that was killed records no cost model, so it cannot be checked.
        if let Some(old_model) = &old.provenance.cost_model
            && let Some(new_model) = &new.provenance.cost_model
            && old_model.seconds != new_model.seconds
        {
            let reason = "the two sides have different cost models";
            let fix = "give the baseline's results to --cost-model";
            return self.refuse_unless_forced(name, reason, fix);
        }
        if old.target != new.target {
            let message = format!(
                "the target changed from {} to {}",
                old.target.name(),
                new.target.name()
            );
            self.warnings.raise(WarningCode::DifferentTarget, message);
        }
        Ok(())
    }

    fn refuse_unless_forced(&mut self, name: &str, reason: &str, fix: &str) -> Result<()> {
        if !self.criteria.force {
            return Err(Error::input(format!(
                "{name}: {reason}; {fix}, or pass --force to compare them all the same"
            )));
        }
        self.warnings
            .raise(WarningCode::Forced, format!("{name}: {reason}"));
        Ok(())
    }

    /// Warns if the two runs differ in workload or host, or if their configs differ but the results
    /// do not record how.
    fn warn_of_differences(&mut self, name: &str, old: &RunRecord, new: &RunRecord) {
        let before = &old.provenance;
        let after = &new.provenance;
        if before.workload_hash != after.workload_hash {
            let message = format!("{name}: the two sides ran different workloads");
            self.warnings.raise(WarningCode::DifferentWorkload, message);
        }
        if simulate_different_releases(old, new) {
            let message = "the sides simulate different releases, so their decisions are judged \
                           and their speed is not; for speed, run both binaries with `--target \
                           kube-scheduler --scheduler-bin OLD --candidate-bin NEW`";
            self.warnings.raise(WarningCode::OtherRelease, message);
        }
        let lacks_settings = |run: &RunRecord| {
            run.clock == Clock::Simulated && run.provenance.unpriced_settings.is_none()
        };
        if before.config_hash != after.config_hash && (lacks_settings(old) || lacks_settings(new)) {
            let message = "results of the first release do not record their config's plugins or \
                           `parallelism`, so the defaults are assumed; make them again if they \
                           had others";
            self.warnings.raise(WarningCode::ConfigNotRecorded, message);
        }
        // A baseline that is meant for every host may leave its own host out.
        if before.host != after.host && before.host != Host::default() {
            let effect = if old.repeatable && new.repeatable {
                "only `simulator` figures"
            } else {
                "the figures"
            };
            let message = format!("the two sides ran on different hosts, on which {effect} depend");
            self.warnings.raise(WarningCode::DifferentHost, message);
        }
    }

    pub fn finish(self) -> Comparison<'a> {
        Comparison {
            tolerance: self.criteria.tolerance,
            allows_inconclusive: self.criteria.allows_inconclusive,
            cases: self.cases,
            faults: self.faults,
            warnings: self.warnings.as_slice().to_vec(),
        }
    }
}

/// Returns the index of the candidate that has the same name as `baseline`. Among several, it
/// prefers the same target, then the same workload, then the same config, and then the first.
fn best_match(baseline: &Case, candidates: &[Case]) -> Option<usize> {
    let name = baseline.label();
    let old = baseline.first();
    let likeness = |index: &usize| {
        let new = candidates[*index].first();
        [
            old.target == new.target,
            old.provenance.workload_hash == new.provenance.workload_hash,
            old.provenance.config_hash == new.provenance.config_hash,
        ]
    };
    // Of equal items `max_by_key` returns the last, so the search goes backwards.
    (0..candidates.len())
        .rev()
        .filter(|index| candidates[*index].label() == name)
        .max_by_key(likeness)
}

/// Returns the first variant's case whose runs were interleaved with `run`. `cases` are those of
/// `runs`.
fn first_variant_case<'a, 'c>(
    runs: &[RunRecord],
    cases: &'c [Case<'a>],
    run: &RunRecord,
) -> Option<NamedCase<'a, 'c>> {
    let partner = first_variant_partner(runs, run)?;
    cases.iter().find_map(|case| {
        let variant = case.first().variant.as_ref()?;
        let holds_partner = case.runs.iter().any(|other| std::ptr::eq(*other, partner));
        holds_partner.then_some(NamedCase {
            name: &variant.name,
            case,
        })
    })
}

/// Returns the first variant's run of the same round as `run`, which is one of `runs`. It takes the
/// nearest, since merged results may hold several A/B runs of one workload.
fn first_variant_partner<'a>(runs: &'a [RunRecord], run: &RunRecord) -> Option<&'a RunRecord> {
    let is_partner = |other: &&RunRecord| {
        other
            .variant
            .as_ref()
            .is_some_and(|variant| variant.index == 0)
            && workload_label(other) == workload_label(run)
            && other.target == run.target
            && other.provenance.workload_hash == run.provenance.workload_hash
    };
    let position = runs.iter().position(|other| std::ptr::eq(other, run))?;
    let earlier = runs[..position].iter().rev().find(is_partner);
    let later = runs[position..].iter().find(is_partner);
    // The order of the variants is reversed in odd repeats, so there the first variant runs last.
    if run.repeat.is_multiple_of(2) {
        earlier.or(later)
    } else {
        later.or(earlier)
    }
}
