//! Gathers what a reader must see first: the verdict, what failed and which regressions are not
//! ruled out. A gate is one of a scenario's `expect` checks.

use super::contents::Report;
use super::notices::{self, Notice};
use super::table::Tone;
use super::{comparison, text};
use crate::analysis::{Case, CaseVerdict, Comparison, cases};
use crate::results::{RunRecord, RunStatus, Verdict};

/// The top of a report.
pub(super) struct Summary {
    pub tone: Tone,
    pub verdict: &'static str,
    /// What the comparisons found, if there are any.
    pub headline: Option<String>,
    /// The counts of runs, gates and comparisons, such as "3 runs completed, 1 gate failed".
    pub detail: String,
    pub failures: Vec<Notice>,
    /// What has to be ruled out before a comparison can pass.
    pub doubts: Vec<Notice>,
    /// Why some metrics of a comparison do not count towards its verdict.
    pub notes: Vec<Notice>,
    pub warnings: Vec<Notice>,
}

impl Summary {
    pub fn of(report: &Report) -> Self {
        let comparisons = report.comparisons;
        let cases = cases(&report.results.runs);
        let of_comparisons = |messages: fn(&Comparison) -> Vec<String>| -> Vec<Notice> {
            comparisons
                .iter()
                .flat_map(messages)
                .map(Notice::from)
                .collect()
        };
        let mut failures = notices::failures(&cases);
        failures.extend(of_comparisons(comparison::losses));
        failures.extend(of_comparisons(comparison::regressions));
        let mut headline = comparison::worst_headline(&Vec::from_iter(comparisons));
        // What a comparison has found must not be taken for the cause of a run's own failure.
        if let (Some(headline), Some(failure)) = (&mut headline, failures.first())
            && !failure.cases.is_empty()
        {
            *headline = format!("{}. In the comparison: {headline}", failure.text);
        }
        let (tone, verdict) = overall_verdict(report, &failures);
        Self {
            tone,
            verdict,
            headline,
            detail: detail(report),
            failures,
            doubts: of_comparisons(comparison::doubts),
            notes: of_comparisons(comparison::reasons_set_aside),
            warnings: warnings(report, &cases),
        }
    }
}

fn case_verdicts(report: &Report) -> Vec<CaseVerdict> {
    let cases = report
        .comparisons
        .iter()
        .flat_map(|comparison| &comparison.cases);
    cases.map(|case| case.verdict).collect()
}

fn count_gates<'a>(runs: impl IntoIterator<Item = &'a RunRecord>, verdict: Verdict) -> usize {
    let gates = runs.into_iter().flat_map(|run| &run.gates);
    gates.filter(|gate| gate.verdict == verdict).count()
}

fn overall_verdict(report: &Report, failures: &[Notice]) -> (Tone, &'static str) {
    let runs = &report.results.runs;
    if runs.iter().any(|run| run.status != RunStatus::Completed) {
        return (Tone::Bad, "Did not finish");
    }
    match case_verdicts(report).into_iter().max() {
        Some(CaseVerdict::Regressed) => (Tone::Bad, "Regressed"),
        _ if !failures.is_empty() => (Tone::Bad, "Failed"),
        Some(CaseVerdict::Inconclusive) => (Tone::Doubtful, "Inconclusive"),
        Some(CaseVerdict::Changed) => (Tone::Plain, "Changed"),
        Some(CaseVerdict::Improved) => (Tone::Good, "Improved"),
        Some(CaseVerdict::Unchanged) => (Tone::Good, "Unchanged"),
        None if runs.is_empty() => (Tone::Doubtful, "Nothing ran"),
        None if !report.results.refused.is_empty() => (Tone::Doubtful, "Partly run"),
        None if count_gates(runs, Verdict::Passed) > 0 => (Tone::Good, "Passed"),
        None => (Tone::Good, "Completed"),
    }
}

fn detail(report: &Report) -> String {
    let runs = &report.results.runs;
    let completed = runs
        .iter()
        .filter(|run| run.status == RunStatus::Completed)
        .count();
    let mut parts = vec![format!(
        "{} completed",
        text::counted(completed as u64, "run")
    )];
    let mut add_if_any = |number: usize, noun: &str, state: &str| {
        if number > 0 {
            parts.push(format!("{} {state}", text::counted(number as u64, noun)));
        }
    };
    add_if_any(runs.len() - completed, "run", "did not finish");
    add_if_any(count_gates(runs, Verdict::Failed), "gate", "failed");
    add_if_any(count_gates(runs, Verdict::Passed), "gate", "passed");
    add_if_any(count_gates(runs, Verdict::Skipped), "gate", "skipped");
    let verdicts = case_verdicts(report);
    for verdict in [
        CaseVerdict::Regressed,
        CaseVerdict::Inconclusive,
        CaseVerdict::Changed,
        CaseVerdict::Improved,
        CaseVerdict::Unchanged,
    ] {
        let number = verdicts.iter().filter(|other| **other == verdict).count();
        let (word, _) = comparison::case_verdict(verdict);
        add_if_any(number, "comparison", word);
    }
    if !report.results.refused.is_empty() {
        parts.push("some not run".to_owned());
    }
    parts.join(", ")
}

/// Lists the warnings of the comparisons, then those of the runs, then what was not run.
fn warnings(report: &Report, cases: &[Case]) -> Vec<Notice> {
    let mut warnings = Vec::new();
    for comparison in report.comparisons {
        for warning in &comparison.warnings {
            warnings.push(warning.message.clone().into());
        }
    }
    warnings.extend(notices::warnings(cases));
    for refusal in &report.results.refused {
        warnings.push(format!("{} was not run: {}", refusal.name, refusal.reason).into());
    }
    warnings
}

/// Returns a word or two for the worst that happened in any of `runs`.
pub(super) fn status(runs: &[&RunRecord]) -> (&'static str, Tone) {
    let any_run = |status| runs.iter().any(|run| run.status == status);
    let any_gate = |verdict| count_gates(runs.iter().copied(), verdict) > 0;
    if any_run(RunStatus::Interrupted) {
        ("interrupted", Tone::Bad)
    } else if any_run(RunStatus::Failed) {
        ("did not finish", Tone::Bad)
    } else if any_gate(Verdict::Failed) {
        ("gate failed", Tone::Bad)
    } else if any_gate(Verdict::Passed) {
        ("passed", Tone::Good)
    } else {
        ("completed", Tone::Plain)
    }
}
