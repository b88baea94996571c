//! A gate that has nothing to judge does not pass.

use super::{SHOP, UNMEASURED_CALLS, workspace_with};
use crate::support::expect;

#[test]
fn a_gate_that_saw_no_pods_fails() {
    let workspace = workspace_with(
        "
steps:
  - nodes: {name: worker, count: 1}
  - pods: {name: idle, count: 0, measure: true}
expect: [{metric: pods.unscheduled, max: 0}]",
    );
    assert!(expect(&workspace, "run s.yaml --out out", 1).contains("no pod"));
}

#[test]
fn a_gate_that_can_never_be_evaluated_is_refused_before_the_run() {
    for (gate, is_measured, fix) in [
        (
            "{metric: pods.unscheduled, max: 0}",
            false,
            "no pod is measured",
        ),
        (
            "{metric: latency.p99, group: filler, max: 1}",
            true,
            "measure: true",
        ),
        (
            "{metric: live.nonsense, max: 1, targets: [kube-scheduler]}",
            true,
            "nonsense",
        ),
        ("{metric: live.firstBind, max: 1}", true, "targets"),
    ] {
        let workspace = workspace_with(&format!(
            "
steps:
  - nodes: {{name: worker, count: 1}}
  - pods: {{name: filler, count: 10, requests: {{cpu: 4}}, measure: false}}
  - pods: {{name: web, count: 1, measure: {is_measured}}}
expect: [{gate}]"
        ));
        let printed = expect(&workspace, "run s.yaml --out out", 2);
        assert!(
            printed.contains("s.yaml:") && printed.contains(fix),
            "{printed}"
        );
        assert!(!workspace.path("out").exists());
    }
}

#[test]
fn validate_refuses_a_gate_on_a_figure_that_is_not_declared() {
    for (gate, status) in [
        ("{metric: live.nonsense, max: 1}", 2),
        ("{metric: live.nonsense, max: 1, targets: [cluster]}", 2),
        ("{metric: live.firstBind, max: 1, targets: [cluster]}", 0),
    ] {
        let workspace = workspace_with(&format!("{SHOP}\nexpect: [{gate}]"));
        let printed = expect(&workspace, "validate s.yaml", status);
        assert_eq!(
            printed.contains("there is no `nonsense`"),
            status == 2,
            "{printed}"
        );
    }
}

#[test]
fn a_gate_on_an_extender_that_saw_no_calls_fails() {
    for (figure, status) in [("errors", 1), ("errorsInRun", 0), ("calls", 0)] {
        let gate = format!("\nexpect: [{{metric: extenders.gpu.prioritize.{figure}, max: 0}}]");
        let printed = expect(
            &workspace_with(&(UNMEASURED_CALLS.to_owned() + &gate)),
            "run s.yaml --out out",
            status,
        );
        assert_eq!(printed.contains("saw no calls"), status == 1, "{printed}");
    }
}

#[test]
fn a_gate_on_a_phase_that_took_no_time_sees_zero() {
    let workspace = workspace_with(&format!(
        "{SHOP}\nexpect: [{{metric: timeSpent.reporting failures.seconds, max: 0}}]"
    ));
    assert!(
        expect(&workspace, "run s.yaml --out out", 0).contains("reporting failures.seconds is 0")
    );
}
