//! Decides when a comparison has been repeated often enough. A round is one run of each scheduler
//! that is compared.
//!
//! Each test of the runs so far is one more chance of a false positive. So the runs stop early only
//! on a verdict that holds for 99% intervals. Such a verdict also holds for the 95% intervals that
//! are shown, which is why stored results give the same verdict again without knowing how they were
//! stopped.

use std::time::Duration;

use super::comparer::Comparer;
use super::criteria::Criteria;
use super::verdict::{CaseComparison, CaseVerdict};
use crate::analysis::cases::{cases, workload_label};
use crate::analysis::estimate::{MAX_REPEATS, Method, Outcome};
use crate::analysis::statistics::Confidence;
use crate::results::{Clock, ResultsFile, RunRecord, RunStatus};

/// Unless a comparison is exact (deterministic runs with one seed), no verdict stops it before this
/// many rounds.
const MIN_ROUNDS: usize = 4;
/// The most new runs for each run of a stored baseline. Beyond this, nearly all of the remaining
/// uncertainty comes from the baseline.
const MAX_RUNS_PER_STORED_RUN: usize = 3;

/// Asks for more rounds of a workload until its verdict is settled or its time is up.
pub(crate) struct StoppingRule<'a> {
    pub criteria: Criteria,
    /// Stored results that the runs will be compared with.
    pub baseline: Option<&'a ResultsFile>,
    /// The time for each workload. A round that would end after it is not begun.
    pub time_limit: Duration,
}

impl StoppingRule<'_> {
    /// Whether to run another round. `runs` are all that one workload has had so far, in whole
    /// rounds, and they took `elapsed`.
    pub fn wants_another_round(&self, runs: &[RunRecord], elapsed: Duration) -> bool {
        let Some(last) = runs.last() else { return true };
        let rounds = last.repeat as usize + 1;
        let time_per_round = elapsed / rounds as u32;
        let is_out_of_time = elapsed + time_per_round > self.time_limit;
        let has_unfinished_run = runs.iter().any(|run| run.status != RunStatus::Completed);
        if is_out_of_time || rounds >= MAX_REPEATS || has_unfinished_run {
            return false;
        }
        self.is_undecided_between_variants(runs, rounds)
            || self.is_undecided_against_baseline(runs, last, rounds)
    }

    /// Whether more runs could change a verdict between the variants of an A/B run.
    fn is_undecided_between_variants(&self, runs: &[RunRecord], rounds: usize) -> bool {
        let mut comparer = Comparer::new(&self.criteria, Confidence::STRICT);
        // A comparison that is refused now will be refused at the end too, where its error is
        // reported.
        comparer.add_variants(runs).is_ok()
            && comparer.cases.iter().any(|case| is_undecided(case, rounds))
    }

    /// Whether more runs could change a verdict against the stored baseline. `last` is the latest
    /// of `runs`.
    fn is_undecided_against_baseline(
        &self,
        runs: &[RunRecord],
        last: &RunRecord,
        rounds: usize,
    ) -> bool {
        let Some(baseline) = self.baseline else {
            return false;
        };
        let mut stored = cases(&baseline.runs);
        stored.retain(|case| workload_label(case.first()) == workload_label(last));
        let stored_runs = stored
            .iter()
            .map(|case| case.completed().len())
            .max()
            .unwrap_or(0);
        let useful_rounds = if last.clock == Clock::Real {
            stored_runs * MAX_RUNS_PER_STORED_RUN
        } else {
            // Simulated runs are paired by seed, so any further ones would have no partner.
            stored_runs
        };
        if stored_runs <= 1 || rounds >= useful_rounds {
            return false;
        }
        let mut comparer = Comparer::new(&self.criteria, Confidence::STRICT);
        comparer.add_by_name(&stored, cases(runs)).is_ok()
            && comparer.cases.iter().any(|case| is_undecided(case, rounds))
    }
}

/// Whether more runs could still change the verdict.
fn is_undecided(case: &CaseComparison, rounds: usize) -> bool {
    let has_inconclusive_metric = case
        .deciding()
        .any(|metric| metric.change.verdict == Outcome::Inconclusive);
    if case.method == Method::Exact {
        return has_inconclusive_metric;
    }
    // `notes` is not empty if some metrics could not be compared, which more runs would not change.
    let has_doubt_to_settle = !case.doubts.is_empty() && case.notes.is_empty();
    rounds < MIN_ROUNDS
        || (case.verdict != CaseVerdict::Regressed
            && (has_inconclusive_metric || has_doubt_to_settle))
}
