//! Writes JUnit XML, with a suite for each case and each comparison, so that CI systems show runs,
//! gates and regressions as tests.
//!
//! A case is a set of runs that differ only in their repeat, and not a JUnit test case. A gate is
//! one of a scenario's `expect` checks.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::analysis::{Case, CaseVerdict, Comparison, Outcome, cases};
use crate::base::{Error, Result};
use crate::report::comparison::{metric_verdict, regression};
use crate::report::contents::Report;
use crate::results::{Clock, Gate, RunRecord, RunStatus, Verdict};

pub(super) fn xml(report: &Report) -> Result<String> {
    let mut junit = quick_junit::Report::new("schedbench");
    junit.add_test_suites(cases(&report.results.runs).iter().map(case_suite));
    junit.add_test_suites(report.comparisons.iter().map(comparison_suite));
    if !report.results.refused.is_empty() {
        let refused = report
            .results
            .refused
            .iter()
            .map(|run| test(&run.name, "run", skipped(&run.reason)));
        junit.add_test_suite(suite("not run", refused));
    }
    junit.set_time(total(junit.test_suites.iter().map(|suite| suite.time)));
    let xml = junit
        .to_string()
        .map_err(|error| Error::run(format!("cannot write JUnit XML: {error}")))?;
    // Jenkins' schema allows this count on each suite, but not on the root, which comes first.
    let xml = xml.replacen(&format!(" skipped=\"{}\"", junit.skipped), "", 1);
    // XML does not allow these two characters, even as escapes.
    Ok(xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

/// Returns a test for each run of the case, and one for each of that run's gates.
fn case_suite(case: &Case) -> TestSuite {
    let name = case.title();
    let mut tests = Vec::new();
    for run in &case.runs {
        let repeat = if case.runs.len() > 1 {
            format!(" (repeat {})", run.repeat)
        } else {
            String::new()
        };
        let ending = match run.status {
            RunStatus::Completed => TestCaseStatus::success(),
            RunStatus::Failed | RunStatus::Interrupted => error(&run.end_reason),
        };
        let mut of_run = test(&name, &format!("run{repeat}"), ending);
        of_run.set_time(wall_time(run));
        tests.push(of_run);
        for checked in &run.gates {
            let status = match checked.verdict {
                Verdict::Passed => TestCaseStatus::success(),
                Verdict::Failed => failure(&checked.message),
                Verdict::Skipped => skipped(&checked.message),
            };
            tests.push(test(&name, &(gate_name(&checked.gate) + &repeat), status));
        }
    }
    suite(&name, tests)
}

/// Returns how long the run really took. A simulated duration would mislead, since CI systems add
/// these times up. Of a simulation, the first release recorded only the measured windows' wall time.
fn wall_time(run: &RunRecord) -> Duration {
    let recorded_at_first = match run.clock {
        Clock::Real => Some(run.duration),
        Clock::Simulated => run.figures.simulator.map(|speed| speed.wall_seconds),
    };
    let seconds = run.provenance.wall_seconds.or(recorded_at_first);
    Duration::try_from_secs_f64(seconds.unwrap_or(0.0)).unwrap_or_default()
}

fn total(times: impl Iterator<Item = Option<Duration>>) -> Duration {
    times
        .flatten()
        .fold(Duration::ZERO, Duration::saturating_add)
}

/// Returns a name such as `latency.p99 max 0.5`.
fn gate_name(gate: &Gate) -> String {
    let mut name = gate.metric.clone();
    if let Some(min) = gate.min {
        name += &format!(" min {min}");
    }
    if let Some(max) = gate.max {
        name += &format!(" max {max}");
    }
    name
}

/// Returns a test for each fault (such as a missing run), each loss (something that no longer
/// works), each case in which a regression is not ruled out, and each metric that should decide the
/// verdict.
fn comparison_suite(comparison: &Comparison) -> TestSuite {
    let mut tests = Vec::new();
    for fault in &comparison.faults {
        tests.push(test("comparison", fault, failure(fault)));
    }
    for case in &comparison.cases {
        for loss in &case.losses {
            tests.push(test(&case.name, &loss.summary, failure(&loss.detail)));
        }
        if !case.doubts.is_empty() && case.verdict != CaseVerdict::Regressed {
            let doubts = case.doubts.join("; ");
            let status = if comparison.allows_inconclusive {
                skipped(&doubts)
            } else {
                error(&doubts)
            };
            let name = format!("enough evidence against {}", case.baseline_name);
            tests.push(test(&case.name, &name, status));
        }
        for metric in case.metrics.iter().filter(|metric| metric.should_decide) {
            let status = match metric.change.verdict {
                Outcome::Regressed => failure(&regression(metric)),
                Outcome::Inconclusive => skipped("inconclusive"),
                Outcome::NotJudged => skipped(&metric_verdict(metric).0),
                Outcome::Improved | Outcome::Unchanged => TestCaseStatus::success(),
            };
            let name = format!("{} against {}", metric.metric, case.baseline_name);
            tests.push(test(&case.name, &name, status));
        }
    }
    suite("comparison", tests)
}

fn suite(name: &str, tests: impl IntoIterator<Item = TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(tests);
    suite.set_time(total(suite.test_cases.iter().map(|test| test.time)));
    suite
}

fn test(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut test = TestCase::new(name, status);
    test.set_classname(class).set_time(Duration::ZERO);
    test
}

/// Returns the status of a check that was made and failed.
fn failure(message: &str) -> TestCaseStatus {
    unsuccessful(NonSuccessKind::Failure, message)
}

/// Returns the status of a check that could not be made.
fn error(message: &str) -> TestCaseStatus {
    unsuccessful(NonSuccessKind::Error, message)
}

fn unsuccessful(kind: NonSuccessKind, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message);
    status
}

fn skipped(message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(message);
    status
}
