//! Checks gates against a run. A gate is one of a scenario's `expect:` entries: a metric with a
//! minimum, a maximum or both.

use super::metrics::{List, Metric, Period, RunFigures, Topic};
use crate::base::WarningCode;
use crate::results::{Gate, GateVerdict, RunRecord, RunStatus, Verdict};

/// Returns a verdict for each gate. A gate that had nothing to judge fails, so that it cannot pass
/// by accident.
pub(crate) fn check_gates(gates: &[Gate], run: &RunRecord) -> Vec<GateVerdict> {
    if gates.is_empty() {
        return Vec::new();
    }
    let figures = RunFigures::of(run);
    gates
        .iter()
        .map(|gate| check(gate, run, &figures))
        .collect()
}

fn check(gate: &Gate, run: &RunRecord, figures: &RunFigures) -> GateVerdict {
    let name = &gate.metric;
    let metric = Metric::parse(name);
    let found = metric.clone().and_then(|metric| figures.get(&metric));
    // JSON cannot hold an infinite value, so only the message tells of one.
    let value = match found {
        Ok(Some(value)) if value.is_finite() => Some(value),
        _ => None,
    };
    let (verdict, message) = match (reason_to_skip(gate, run), metric) {
        (Some(reason), _) => (Verdict::Skipped, format!("{name} is not checked: {reason}")),
        (None, Ok(metric)) => judge_in_run(gate, &metric, run, found),
        (None, Err(fault)) => (Verdict::Failed, fault),
    };
    GateVerdict {
        gate: gate.clone(),
        verdict,
        value,
        message,
    }
}

/// Judges `found`, the result of looking up the gate's metric in the run. Returns the verdict and
/// its message.
fn judge_in_run(
    gate: &Gate,
    metric: &Metric,
    run: &RunRecord,
    found: Result<Option<f64>, String>,
) -> (Verdict, String) {
    if let Some(message) = why_it_proves_nothing(gate, metric, run) {
        return (Verdict::Failed, message);
    }
    match found {
        // The steps that did not run might have taken the figure to either side of the bound.
        Ok(Some(_)) if run.status != RunStatus::Completed => {
            let message = format!("{metric} is not checked: the run did not complete");
            (Verdict::Skipped, message)
        }
        Ok(Some(value)) => judge(gate, metric, value),
        Ok(None) => {
            let message = format!("{metric} has no value in this run, so its gate cannot pass");
            (Verdict::Failed, message)
        }
        Err(fault) => (Verdict::Failed, fault),
    }
}

/// Returns a message if the gate's figure would say nothing in this run, whatever its value.
fn why_it_proves_nothing(gate: &Gate, metric: &Metric, run: &RunRecord) -> Option<String> {
    if !saw_pods(metric, run) {
        return Some(format!(
            "the gate on {metric} saw no pods, so it proves nothing"
        ));
    }
    if !saw_calls(metric, run) {
        return Some(format!(
            "the gate on {metric} saw no calls to the extender, so it proves nothing"
        ));
    }
    if misses_lost_pods(gate, metric, run) {
        let cause = "some lost pods were not scheduled again, and they may not fit";
        let fix = "add their scheduler to the snapshot's `schedulers`, or remove the gate";
        return Some(format!(
            "the gate on {metric} proves nothing, because {cause}; {fix}"
        ));
    }
    None
}

/// Whether any pod went into the figure. Figures that are not about pods need none.
fn saw_pods(metric: &Metric, run: &RunRecord) -> bool {
    if let Some(name) = metric.item(List::Groups) {
        let mut groups = run.groups.iter();
        return groups.any(|group| group.name == name && group.measured.pods.created > 0);
    }
    if let Some(name) = metric.item(List::Windows) {
        let mut windows = run.windows.iter();
        return windows
            .any(|window| window.name == name && window.figures.measured.pods.created > 0);
    }
    if metric.period() == Period::MeasuredWindows {
        return run.figures.measured.pods.created > 0;
    }
    if matches!(metric.topic(), Topic::Placement | Topic::PendingPods) {
        let has_bound_pods = run.placement.allocation.values().any(|share| *share > 0.0);
        return has_bound_pods || run.timeline.pending.iter().any(|pods| *pods > 0);
    }
    true
}

/// Whether any call went into a figure of an extender. A count of the calls themselves needs none,
/// and nor does a figure that is not an extender's.
fn saw_calls(metric: &Metric, run: &RunRecord) -> bool {
    let Topic::Extender(verb) = metric.topic() else {
        return true;
    };
    let record = run
        .extenders
        .iter()
        .find(|extender| metric.item(List::Extenders) == Some(extender.name.as_str()))
        .and_then(|extender| extender.verbs.get(verb.name()));
    // Without such an extender the look-up of the figure fails, and its message says more.
    record.is_none_or(|record| match metric.period() {
        Period::MeasuredWindows => record.calls > 0,
        Period::WholeRun => record.calls_in_run != Some(0),
    })
}

/// Whether the gate limits the pods without a node, in a run where some lost pods could not be
/// scheduled again. No figure counts those pods.
fn misses_lost_pods(gate: &Gate, metric: &Metric, run: &RunRecord) -> bool {
    let counts_unplaced = matches!(metric.topic(), Topic::UnscheduledPods | Topic::PendingPods);
    let has_lost_pods = run
        .warnings
        .iter()
        .any(|warning| warning.code == WarningCode::PodLost);
    counts_unplaced && gate.max.is_some() && has_lost_pods
}

/// Returns why the gate is not checked in this run: it is waived, or it is for other targets.
fn reason_to_skip(gate: &Gate, run: &RunRecord) -> Option<String> {
    if gate.targets.is_empty() || gate.targets.contains(&run.target) {
        return gate.waived.clone();
    }
    let targets: Vec<&str> = gate.targets.iter().map(|target| target.name()).collect();
    Some(format!("its gate is for {}", targets.join(", ")))
}

/// Checks a value against the gate's bounds. Returns the verdict and its message.
fn judge(gate: &Gate, metric: &Metric, value: f64) -> (Verdict, String) {
    if let Some(min) = gate.min
        && (value < min || min.is_nan())
    {
        return (
            Verdict::Failed,
            describe_miss(metric, value, "below the minimum", min),
        );
    }
    if let Some(max) = gate.max
        && (value > max || max.is_nan())
    {
        return (
            Verdict::Failed,
            describe_miss(metric, value, "above the maximum", max),
        );
    }
    let show = |value| metric.unit().show(value);
    let bounds = match (gate.min, gate.max) {
        (Some(min), None) => format!("at least {}", show(min)),
        (None, Some(max)) => format!("at most {}", show(max)),
        (Some(min), Some(max)) => format!("{} to {}", show(min), show(max)),
        (None, None) => {
            let message = format!("the gate on {metric} needs a `min` or a `max`");
            return (Verdict::Failed, message);
        }
    };
    let message = format!("{metric} is {} ({bounds})", show(value));
    (Verdict::Passed, message)
}

/// Returns the message for a value that lies outside a gate's bound.
fn describe_miss(metric: &Metric, value: f64, relation: &str, bound: f64) -> String {
    let mut shown_value = metric.unit().show(value);
    let mut shown_bound = metric.unit().show(bound);
    if value.is_infinite() {
        let cause = match metric.topic() {
            Topic::Workloads => "the run ended with too few pods ready",
            Topic::Jobs => "jobs never started",
            _ => "pods never bound",
        };
        shown_value = format!("infinite, as {cause}");
    } else if shown_value == shown_bound {
        // Rounding has hidden the difference, so both are shown in full.
        shown_value = value.to_string();
        shown_bound = bound.to_string();
    }
    format!("{metric} is {shown_value}, {relation} of {shown_bound}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::latencies::summary_of_millis;
    use crate::results::{Latency, TargetKind};

    fn at_most(metric: &str, max: f64) -> Gate {
        Gate {
            metric: metric.into(),
            max: Some(max),
            ..Gate::default()
        }
    }

    fn verdict(gate: Gate, censored: u64) -> GateVerdict {
        let mut run = RunRecord::default();
        run.figures.measured.pods.created = 100 + censored;
        run.figures.measured.latency = Latency {
            censored,
            samples: summary_of_millis(1..=100),
        };
        check_gates(&[gate], &run).remove(0)
    }

    #[test]
    fn pods_that_never_bound_count_against_latency() {
        assert_eq!(
            verdict(at_most("latency.p99", 1.0), 0).verdict,
            Verdict::Passed
        );
        assert_eq!(
            verdict(at_most("latency.p99", 1.0), 1).verdict,
            Verdict::Passed
        );
        let late = verdict(at_most("latency.p99", 1.0), 2);
        assert_eq!((late.verdict, late.value), (Verdict::Failed, None));
        assert_eq!(
            verdict(at_most("latency.mean", 1.0), 1).verdict,
            Verdict::Failed
        );
        let median = verdict(at_most("latency.p50", 0.06), 50);
        assert_eq!(
            median.message,
            "latency.p50 is 75.0 ms, above the maximum of 60.0 ms"
        );
    }

    #[test]
    fn a_null_or_unknown_metric_fails() {
        for metric in [
            "throughput.overall",
            "simulator.podsPerSecond",
            "latency.p98",
            "groups.web.latency.p99",
        ] {
            assert_eq!(
                verdict(at_most(metric, 1e9), 0).verdict,
                Verdict::Failed,
                "{metric}"
            );
        }
    }

    #[test]
    fn a_gate_that_saw_no_pods_fails() {
        for metric in [
            "pods.unscheduled",
            "groups.web.pods.unscheduled",
            "work.victims",
            "placement.pendingPods",
        ] {
            let checked = check_gates(&[at_most(metric, 0.0)], &RunRecord::default()).remove(0);
            assert!(
                checked.verdict == Verdict::Failed && checked.message.contains("saw no pods"),
                "{checked:?}"
            );
        }
        let on_nodes = check_gates(&[at_most("placement.nodes", 0.0)], &RunRecord::default());
        assert_eq!(on_nodes[0].verdict, Verdict::Passed);
    }

    #[test]
    fn a_gate_for_other_targets_or_a_waived_one_is_skipped() {
        let elsewhere = Gate {
            targets: vec![TargetKind::Cluster],
            ..at_most("latency.p99", 0.0)
        };
        let waived = Gate {
            waived: Some("it needs a real clock".into()),
            ..at_most("latency.p99", 0.0)
        };
        for (gate, reason) in [(elsewhere, "for cluster"), (waived, "real clock")] {
            let skipped = verdict(gate, 0);
            assert!(
                skipped.verdict == Verdict::Skipped && skipped.message.contains(reason),
                "{skipped:?}"
            );
        }
    }
}
