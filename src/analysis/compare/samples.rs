//! Chooses the runs of one case (the repeats of one scenario) that are compared, and pairs those of
//! the two sides, baseline and candidate, where it can.

use indexmap::IndexSet;

use super::criteria::Criteria;
use crate::analysis::estimate::Method;
use crate::base::{WarningCode, Warnings};
use crate::results::{Clock, RunRecord};

/// How the runs of the two sides were spread over time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunOrder {
    /// The sides of each repeat ran back to back.
    Interleaved,
    /// Each side ran in a command of its own.
    Separate,
}

/// The completed runs of the two sides. Unless the method is Welch's, the runs at one index are a
/// pair.
pub(super) struct Samples<'a> {
    pub method: Method,
    pub baseline: Vec<&'a RunRecord>,
    pub candidate: Vec<&'a RunRecord>,
}

impl<'a> Samples<'a> {
    /// Pairs the runs where that removes noise. Simulated runs that share a seed share a workload,
    /// and real runs that were interleaved share the state of the host. `name` is that of the case.
    pub fn pair_up(
        name: &str,
        mut baseline: Vec<&'a RunRecord>,
        mut candidate: Vec<&'a RunRecord>,
        run_order: RunOrder,
        criteria: &Criteria,
        warnings: &mut Warnings,
    ) -> Self {
        remove_copies(&mut baseline);
        remove_copies(&mut candidate);
        let has_real_runs = baseline
            .iter()
            .chain(&candidate)
            .any(|run| run.clock == Clock::Real);
        if run_order == RunOrder::Separate && has_real_runs {
            return Self::unpaired(baseline, candidate);
        }
        if !criteria.judges_simulator_speed() {
            remove_reruns(&mut baseline);
            remove_reruns(&mut candidate);
        }

        let paired = Self::paired_by_seed(&baseline, &candidate);
        let pairs = paired.baseline.len();
        if pairs == 0 {
            let message = format!("{name}: the sides share no seed, so runs are not paired");
            warnings.raise(WarningCode::DifferentSeeds, message);
            return Self::unpaired(baseline, candidate);
        }
        if pairs < baseline.len().max(candidate.len()) {
            let counts = format!("{pairs} of {} and {} runs", baseline.len(), candidate.len());
            let message = format!("{name}: only {counts} share a seed and are compared");
            warnings.raise(WarningCode::DifferentSeeds, message);
        }
        paired
    }

    fn unpaired(baseline: Vec<&'a RunRecord>, candidate: Vec<&'a RunRecord>) -> Self {
        Self {
            method: Method::Welch,
            baseline,
            candidate,
        }
    }

    /// Keeps only the runs that have a partner with the same seed.
    fn paired_by_seed(baseline: &[&'a RunRecord], candidate: &[&'a RunRecord]) -> Self {
        let mut samples = Self {
            method: Method::Paired,
            baseline: Vec::new(),
            candidate: Vec::new(),
        };
        let mut unused = candidate.to_vec();
        for &run in baseline {
            if let Some(index) = unused.iter().position(|other| other.seed == run.seed) {
                samples.baseline.push(run);
                samples.candidate.push(unused.remove(index));
            }
        }
        if samples.baseline.len() == 1 && samples.are_repeatable() {
            samples.method = Method::Exact;
        }
        samples
    }

    /// Returns the baseline's runs, and then the candidate's.
    pub fn all_runs(&self) -> impl Iterator<Item = &'a RunRecord> {
        self.baseline.iter().chain(&self.candidate).copied()
    }

    /// Whether each run of the candidate has a partner in the baseline that differs only by the
    /// change under test.
    pub fn are_repeatable(&self) -> bool {
        self.method != Method::Welch && self.all_runs().all(|run| run.repeatable)
    }
}

/// Keeps only one of several copies of a run, which a library's user may have collected.
fn remove_copies(runs: &mut Vec<&RunRecord>) {
    let mut kept: Vec<&RunRecord> = Vec::new();
    for &run in runs.iter() {
        // The start time is compared first, because whole records are slow to compare.
        let is_copy = |other: &&RunRecord| {
            other.provenance.started_at == run.provenance.started_at && *other == run
        };
        if !kept.iter().any(is_copy) {
            kept.push(run);
        }
    }
    *runs = kept;
}

/// Keeps only the first of identical deterministic runs, since doing one again gives no new sample.
fn remove_reruns(runs: &mut Vec<&RunRecord>) {
    let mut seen = IndexSet::new();
    runs.retain(|run| {
        !run.repeatable || seen.insert((run.seed, &run.placement_digest, run.duration.to_bits()))
    });
}
