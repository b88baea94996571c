//! Compares a candidate's runs with a baseline's, and gives a verdict on each case. A case is a set
//! of runs that differ only in their repeat. The baseline and the candidate are the two *sides*.
//!
//! Each whole run is one sample, because the pods of one run are not independent of each other.
//! `comparer` matches the two sides' cases, and `samples` pairs their runs. Then `outcomes` and
//! `extenders` look for what no longer works, `figures` estimates each metric's change,
//! `comparable` leaves out of the verdict the metrics that cannot be compared, and `evidence` lists
//! the regressions that cannot be ruled out. `verdict` holds the result.

mod comparable;
mod comparer;
mod criteria;
mod evidence;
mod extenders;
mod figures;
mod findings;
mod host_speed;
mod outcomes;
mod row;
mod samples;
mod stopping;
#[cfg(test)]
mod tests;
mod unpriced;
mod usual_figures;
mod verdict;

pub(crate) use criteria::Criteria;
pub(crate) use row::{MetricComparison, SetAside, Subject};
pub(crate) use stopping::StoppingRule;
pub(crate) use verdict::{CaseComparison, CaseVerdict, Comparison};

use self::comparer::Comparer;
use super::cases::cases;
use super::statistics::Confidence;
use crate::base::{Error, Result, Warning, WarningCode};
use crate::results::{ResultsFile, RunRecord};

/// Compares two results files. The comparison also fails if the candidate is known to be incomplete
/// where the baseline is not: it is a single shard, or it lacks a shard or the rest of its batch.
pub(crate) fn compare_results<'a>(
    baseline: &'a ResultsFile,
    candidate: &'a ResultsFile,
    criteria: &Criteria,
) -> Result<Comparison<'a>> {
    let mut comparison = compare(&baseline.runs, &candidate.runs, criteria)?;
    if let Some(shard) = candidate.shard
        && shard.count > 1
        && candidate.shard != baseline.shard
    {
        let shard = String::from(shard);
        comparison.faults.push(format!(
            "the candidate is only shard {shard}; merge the shards with `report`"
        ));
    }
    let left_out = candidate
        .refused
        .iter()
        .filter(|new| baseline.refused.iter().all(|old| old.name != new.name));
    for refusal in left_out {
        let message = format!("the candidate lacks {}: {}", refusal.name, refusal.reason);
        if refusal.is_gap() {
            comparison.faults.push(message);
        } else {
            // If the baseline has this workload, its absence has already failed the comparison.
            comparison.warnings.push(Warning {
                code: WarningCode::NotRun,
                message,
            });
        }
    }
    Ok(comparison)
}

fn compare<'a>(
    baseline: &'a [RunRecord],
    candidate: &'a [RunRecord],
    criteria: &Criteria,
) -> Result<Comparison<'a>> {
    if baseline.is_empty() {
        return Err(Error::input(
            "the baseline holds no run, so nothing could fail; give results that have runs",
        ));
    }
    let mut comparer = Comparer::new(criteria, Confidence::DEFAULT);
    comparer.add_by_name(&cases(baseline), cases(candidate))?;
    Ok(comparer.finish())
}

/// Compares each variant of an A/B run with the first. Returns `None` if the runs have no variants.
pub(crate) fn compare_variants<'a>(
    runs: &'a [RunRecord],
    criteria: &Criteria,
) -> Result<Option<Comparison<'a>>> {
    let mut comparer = Comparer::new(criteria, Confidence::DEFAULT);
    comparer.add_variants(runs)?;
    let has_variants = runs.iter().any(|run| run.variant.is_some());
    Ok(has_variants.then(|| comparer.finish()))
}
