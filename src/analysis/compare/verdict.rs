//! The result of a comparison, as reports show it and `comparison.json` stores it, and the rule
//! that gives each case its verdict.
//!
//! A case is a set of runs that differ only in their repeat. A metric is *set aside* if it is shown
//! but cannot be compared, and so does not count towards the verdict.

use serde::Serialize;

use super::criteria::Criteria;
use super::findings::Loss;
use super::row::{MetricComparison, Subject};
use crate::analysis::cases::Case;
use crate::analysis::estimate::{Method, Outcome};
use crate::base::{Error, Warning};

/// The comparison of all cases, as `comparison.json` holds it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Comparison<'a> {
    pub tolerance: f64,
    pub allows_inconclusive: bool,
    pub cases: Vec<CaseComparison<'a>>,
    /// What fails the comparison whatever the figures: runs that are missing or did not finish, a
    /// named metric that has no value, or the error that prevented the comparison.
    pub faults: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// The comparison of one case's runs on the two sides.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CaseComparison<'a> {
    pub name: String,
    pub baseline_name: String,
    pub candidate_name: String,
    pub verdict: CaseVerdict,
    pub method: Method,
    /// The baseline's runs that were compared.
    #[serde(skip)]
    pub baseline: Case<'a>,
    /// The candidate's runs that were compared.
    #[serde(skip)]
    pub candidate: Case<'a>,
    /// What worked in the baseline and no longer does.
    pub losses: Vec<Loss>,
    /// Possible regressions that the runs do not rule out. They keep the candidate from passing.
    pub doubts: Vec<String>,
    /// Why figures that should decide were set aside.
    pub notes: Vec<String>,
    pub metrics: Vec<MetricComparison>,
}

/// The verdict on one case. The variants are in order from the least to the most alarming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum CaseVerdict {
    Unchanged,
    Improved,
    /// No metric that decides the verdict got worse, but some placement metric did.
    Changed,
    Inconclusive,
    Regressed,
}

impl Comparison<'_> {
    /// Returns a failed comparison that stands for one which could not be made, so that no report
    /// passes for lack of a comparison.
    pub fn refused(error: &Error, criteria: &Criteria) -> Self {
        Self {
            tolerance: criteria.tolerance,
            allows_inconclusive: criteria.allows_inconclusive,
            cases: Vec::new(),
            faults: error.faults().iter().map(ToString::to_string).collect(),
            warnings: Vec::new(),
        }
    }

    /// Whether there is a fault, or some case regressed.
    pub fn failed(&self) -> bool {
        let has_regressed = |case: &CaseComparison| case.verdict == CaseVerdict::Regressed;
        !self.faults.is_empty() || self.cases.iter().any(has_regressed)
    }

    /// Whether doubts keep the candidate from passing, even if nothing is known to have failed.
    pub fn lacks_evidence(&self) -> bool {
        !self.allows_inconclusive && self.cases.iter().any(|case| !case.doubts.is_empty())
    }
}

impl CaseComparison<'_> {
    /// Returns the metrics that decide the verdict.
    pub fn deciding(&self) -> impl Iterator<Item = &MetricComparison> {
        self.metrics.iter().filter(|metric| metric.decides)
    }

    /// Works out the verdict from the losses, the doubts and the metrics.
    pub(super) fn judge(&self) -> CaseVerdict {
        let worst = self.deciding().map(|metric| metric.change.verdict).max();
        let moved_placement: Vec<&MetricComparison> = self
            .metrics
            .iter()
            .filter(|metric| metric.subject == Subject::Placement && metric.has_moved)
            .collect();
        if !self.losses.is_empty() || worst == Some(Outcome::Regressed) {
            CaseVerdict::Regressed
        } else if !self.doubts.is_empty()
            || worst == Some(Outcome::Inconclusive)
            || self.is_speed_unknown()
        {
            CaseVerdict::Inconclusive
        } else if moved_placement.iter().any(|metric| metric.is_worse()) {
            CaseVerdict::Changed
        } else if worst == Some(Outcome::Improved) || !moved_placement.is_empty() {
            CaseVerdict::Improved
        } else {
            CaseVerdict::Unchanged
        }
    }

    /// Whether figures of speed should decide, but none of them could be compared.
    fn is_speed_unknown(&self) -> bool {
        let speed: Vec<&MetricComparison> = self
            .metrics
            .iter()
            .filter(|metric| metric.subject == Subject::Speed && metric.should_decide)
            .collect();
        !speed.is_empty() && speed.iter().all(|metric| metric.is_unknown())
    }
}
