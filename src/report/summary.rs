//! Gathers what a reader must see first: the verdict, what failed and which regressions are not
//! ruled out. A gate is one of a scenario's `expect` checks.

use indexmap::IndexMap;

use super::contents::Report;
use super::table::Tone;
use super::{comparison, text};
use crate::analysis::{CaseVerdict, failed_gates, run_label};
use crate::base::Warning;
use crate::results::{RunRecord, RunStatus, Verdict};

/// The top of a report.
pub(super) struct Summary {
    pub tone: Tone,
    pub verdict: &'static str,
    /// What the comparisons found, if there are any.
    pub headline: Option<String>,
    /// The counts of runs, gates and comparisons, such as "3 runs completed, 1 gate failed".
    pub detail: String,
    pub failures: Vec<String>,
    /// What has to be ruled out before a comparison can pass.
    pub doubts: Vec<String>,
    /// Why some metrics of a comparison do not count towards its verdict.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Summary {
    pub fn of(report: &Report) -> Self {
        let comparisons = report.comparisons;
        let mut failures = distinct_messages(&report.results.runs, run_failures);
        failures.extend(comparisons.iter().flat_map(comparison::losses));
        failures.extend(comparisons.iter().flat_map(comparison::regressions));
        let (tone, verdict) = overall_verdict(report, &failures);
        Self {
            tone,
            verdict,
            headline: comparison::worst_headline(&Vec::from_iter(comparisons)),
            detail: detail(report),
            failures,
            doubts: comparisons.iter().flat_map(comparison::doubts).collect(),
            notes: comparisons
                .iter()
                .flat_map(comparison::reasons_set_aside)
                .collect(),
            warnings: warnings(report),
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

fn overall_verdict(report: &Report, failures: &[String]) -> (Tone, &'static str) {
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
fn warnings(report: &Report) -> Vec<String> {
    let runs = &report.results.runs;
    let mut warnings = Vec::new();
    for comparison in report.comparisons {
        for warning in &comparison.warnings {
            warnings.push(warning.message.clone());
        }
    }
    warnings.extend(distinct_messages(runs, |run| run_warnings(run, runs)));
    for refusal in &report.results.refused {
        warnings.push(format!("{} was not run: {}", refusal.name, refusal.reason));
    }
    warnings
}

/// Lists each distinct message of `runs` once. A message that only some runs have starts with the
/// name of the first of them.
fn distinct_messages(
    runs: &[RunRecord],
    messages_of: impl Fn(&RunRecord) -> Vec<String>,
) -> Vec<String> {
    let mut runs_by_message = IndexMap::<String, Vec<&RunRecord>>::new();
    for run in runs {
        for message in messages_of(run) {
            runs_by_message.entry(message).or_default().push(run);
        }
    }
    let mut lines = Vec::new();
    for (message, concerned) in runs_by_message {
        let first = run_label(concerned[0]);
        if concerned.len() == runs.len() {
            lines.push(message);
        } else if concerned.len() == 1 {
            lines.push(format!("{first}: {message}"));
        } else {
            let others = text::counted(concerned.len() as u64 - 1, "more run");
            lines.push(format!("{first} and {others}: {message}"));
        }
    }
    lines
}

fn run_failures(run: &RunRecord) -> Vec<String> {
    let mut failures = Vec::new();
    if run.status != RunStatus::Completed {
        failures.push(run.end_reason.clone());
    }
    failures.extend(failed_gates(run).map(|gate| gate.message.clone()));
    failures
}

/// Returns the warnings of `run`, which is one of `all_runs`. Repeats often raise the same warning
/// with slightly different numbers, so such a warning takes the wording of the first repeat that
/// had it, and is then listed only once.
fn run_warnings(run: &RunRecord, all_runs: &[RunRecord]) -> Vec<String> {
    let is_repeat = |other: &&RunRecord| {
        other.name == run.name
            && other.variant == run.variant
            && other.sweep == run.sweep
            && other.seed != run.seed
    };
    let earlier_runs = all_runs
        .iter()
        .take_while(|other| !std::ptr::eq(*other, run));
    let earlier_warnings = earlier_runs
        .filter(is_repeat)
        .flat_map(|other| &other.warnings);
    let mut messages = Vec::new();
    for warning in &run.warnings {
        let mut shown = warning;
        if !earlier_warnings.clone().any(|earlier| earlier == warning) {
            let wording = without_digits(warning);
            let similar = earlier_warnings
                .clone()
                .find(|earlier| without_digits(earlier) == wording);
            shown = similar.unwrap_or(warning);
        }
        messages.push(shown.message.clone());
    }
    messages
}

fn without_digits(warning: &Warning) -> String {
    warning.message.replace(|c: char| c.is_ascii_digit(), "")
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
