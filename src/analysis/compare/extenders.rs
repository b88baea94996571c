//! Finds the extenders that fail more of their calls than they did in the baseline.
//!
//! A certain rise is a *loss*, which makes the comparison a regression. A rise that may be chance
//! is a *doubt*, which keeps it from passing.

use indexmap::IndexSet;

use super::findings::{Findings, Loss};
use super::samples::Samples;
use crate::analysis::units::show_number;
use crate::results::RunRecord;

/// The least rise in the share of failed calls that counts.
const MIN_RISE: f64 = 0.01;
/// A rise so large that it needs no significance test.
const OBVIOUS_RISE: f64 = 0.5;
/// A rise of over this many standard errors is statistically significant.
const SURE_STANDARD_ERRORS: f64 = 3.0;
/// A rise of this many standard errors keeps the candidate from passing until there are more calls
/// to judge by.
const LIKELY_STANDARD_ERRORS: f64 = 2.0;

/// A number of calls to an extender, and how many of them failed.
#[derive(Clone, Copy, Default)]
struct Calls {
    all: u64,
    failed: u64,
}

/// How certain it is that more of an extender's calls fail than before.
enum Rise {
    None,
    Doubtful,
    Sure,
}

impl Calls {
    fn failed_share(self) -> f64 {
        self.failed as f64 / self.all.max(1) as f64
    }

    /// Whether the share of failed calls rose from `before` by enough to matter, and by more than
    /// chance.
    fn rise_from(self, before: Self, samples: &Samples) -> Rise {
        let rise = self.failed_share() - before.failed_share();
        if rise < MIN_RISE {
            return Rise::None;
        }
        // This is the z-test for two proportions, which pools both sides' calls.
        let both_sides = Self {
            all: self.all + before.all,
            failed: self.failed + before.failed,
        };
        let pooled = both_sides.failed_share();
        // An extender that the baseline lacks is compared with one that answered as many calls
        // without a failure.
        let calls_before = if before.all == 0 {
            self.all
        } else {
            before.all
        };
        let standard_error =
            (pooled * (1.0 - pooled) * (1.0 / self.all as f64 + 1.0 / calls_before as f64)).sqrt();
        let never_failed = before.failed == 0;
        if rise >= OBVIOUS_RISE
            || rise > SURE_STANDARD_ERRORS * standard_error
            || (never_failed && samples.are_repeatable())
        {
            Rise::Sure
        } else if never_failed || rise > LIKELY_STANDARD_ERRORS * standard_error {
            Rise::Doubtful
        } else {
            Rise::None
        }
    }
}

impl std::fmt::Display for Calls {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} of {}",
            show_number(self.failed as f64),
            show_number(self.all as f64)
        )
    }
}

/// The calls to one verb of one extender in one run.
struct VerbCalls<'a> {
    extender: &'a str,
    verb: &'a str,
    calls: Calls,
    last_error: Option<&'a str>,
}

/// Lists the calls in these runs: the scheduler's own where they were seen, and otherwise the test
/// calls that schedbench made to each real extender after the run.
fn verb_calls<'a>(runs: &[&'a RunRecord]) -> Vec<VerbCalls<'a>> {
    let mut all = Vec::new();
    for extender in runs.iter().flat_map(|run| &run.extenders) {
        for (verb, record) in &extender.verbs {
            let calls = Calls {
                all: record.calls_in_run.unwrap_or(record.calls),
                failed: record.errors_in_run.unwrap_or(record.errors),
            };
            all.push(VerbCalls {
                extender: &extender.name,
                verb,
                calls,
                last_error: record.last_error.as_deref(),
            });
        }
    }
    for live in runs.iter().filter_map(|run| run.live.as_ref()) {
        for trial in &live.extender_trials {
            all.push(VerbCalls {
                extender: &trial.extender,
                verb: &trial.verb,
                calls: Calls {
                    all: trial.calls,
                    failed: trial.errors,
                },
                last_error: trial.last_error.as_deref(),
            });
        }
    }
    all
}

/// Sums the calls of the records that `is_selected` accepts.
fn total(records: &[VerbCalls], is_selected: impl Fn(&VerbCalls) -> bool) -> Calls {
    let mut sum = Calls::default();
    for record in records.iter().filter(|record| is_selected(record)) {
        sum.all += record.calls.all;
        sum.failed += record.calls.failed;
    }
    sum
}

/// Adds a loss or a doubt for each verb of each extender whose calls fail more often in the
/// candidate.
pub(super) fn compare(samples: &Samples, findings: &mut Findings) {
    let old = verb_calls(&samples.baseline);
    let new = verb_calls(&samples.candidate);
    let called: IndexSet<(&str, &str)> = new
        .iter()
        .map(|record| (record.extender, record.verb))
        .collect();
    for &(extender, verb) in &called {
        let is_own = |record: &VerbCalls| record.extender == extender && record.verb == verb;
        // A real extender is named by its URL, so an extender that only the baseline has may be
        // this one at another address.
        let is_predecessor =
            |record: &VerbCalls| record.verb == verb && !called.contains(&(record.extender, verb));
        let before = if old.iter().any(is_own) {
            total(&old, is_own)
        } else {
            total(&old, is_predecessor)
        };
        let after = total(&new, is_own);

        let mut detail = format!("the extender {extender} fails {after} {verb} calls");
        if before.all > 0 {
            detail += &format!(", and failed {before}");
        }
        let mut own_records = new.iter().filter(|record| is_own(record));
        if let Some(error) = own_records.find_map(|record| record.last_error) {
            detail += &format!(": {error}");
        }
        match after.rise_from(before, samples) {
            Rise::None => {}
            Rise::Doubtful => findings.add_doubt(&detail),
            Rise::Sure => {
                let percent = after.failed_share() * 100.0;
                let summary =
                    format!("the extender {extender} fails {percent:.0}% of its {verb} calls");
                findings.losses.push(Loss { summary, detail });
            }
        }
    }
}
