//! Lost pods and failing extenders fail a comparison, whatever its speed.

use super::{SHOP, UNMEASURED_CALLS, conclusion, workspace_with};
use crate::support::{expect, json};

#[test]
fn a_small_group_that_is_no_longer_placed_fails_by_name() {
    let workspace = workspace_with(SHOP);
    expect(&workspace, "run s.yaml --repeat 2 --out before", 0);
    let printed = expect(
        &workspace,
        "run s.yaml --repeat 2 --baseline before --set ledgerCpu=64 --out after",
        1,
    );
    assert!(
        conclusion(&printed)
            .starts_with("regressed. ledger is no longer fully placed; speed unchanged")
    );
    assert!(
        printed.contains("the group ledger has 2 pods without a node")
            && printed.contains("Insufficient cpu")
    );
    // Neither a flag that lets doubts pass nor another deciding metric hides it.
    expect(
        &workspace,
        "compare before after --allow-inconclusive --metric work.attempts --tolerance 90%",
        1,
    );
    assert!(expect(&workspace, "compare before after --quiet", 1).contains("ledger"));
    expect(&workspace, "compare after before", 0);
}

#[test]
fn a_workload_is_missed_even_if_its_group_had_pending_pods_already() {
    let workspace = workspace_with(
        "
params: {cpu: 5}
steps:
  - nodes: {name: worker, count: 1, capacity: {cpu: $cpu}}
  - pods: {name: apps, count: 6, deployments: 6, requests: {cpu: 1}}",
    );
    expect(&workspace, "run s.yaml --out before", 0);
    let printed = expect(
        &workspace,
        "run s.yaml --baseline before --set cpu=4 --tolerance 90% --out after",
        1,
    );
    assert!(
        conclusion(&printed).contains("apps-4") && !conclusion(&printed).contains("apps-5"),
        "{printed}"
    );
}

#[test]
fn an_extender_that_stops_answering_fails_although_the_scheduler_got_faster() {
    let workspace = workspace_with(
        "
params: {errors: 0}
extenders: [{name: ranker, verbs: [prioritize], nodeCacheCapable: true, delay: 5ms, errorRate: \
         $errors}]
steps:
  - nodes: {name: worker, count: 10, capacity: {cpu: 64}}
  - pods: {name: web, count: 200, requests: {cpu: 1}}",
    );
    expect(&workspace, "run s.yaml --repeat 3 --out before", 0);
    let compare = |rate: f64, status| {
        expect(
            &workspace,
            &format!("run s.yaml --repeat 3 --baseline before --set errors={rate} --out after"),
            status,
        )
    };
    let printed = compare(1.0, 1);
    assert!(
        conclusion(&printed)
            .starts_with("regressed. The extender ranker fails 100% of its prioritize calls")
    );
    assert!(
        printed.contains("fails 600 of 600 prioritize calls, and failed 0 of 600"),
        "{printed}"
    );
    assert!(conclusion(&compare(0.1, 1)).contains("The extender ranker fails"));
    compare(0.002, 0);
}

#[test]
fn a_group_that_loses_its_pods_to_preemption_fails_by_name() {
    let workspace = workspace_with(
        "
params: {priority: 1000}
steps:
  - nodes: {name: worker, count: 2, capacity: {cpu: 4}}
  - pods: {name: ledger, count: 2, deployments: 1, priority: $priority, requests: {cpu: 4}}
  - pods: {name: batch, count: 2, priority: 100, requests: {cpu: 4}}
  - pods: {name: web, count: 10, measure: true}",
    );
    expect(&workspace, "run s.yaml --out before", 0);
    let printed = expect(
        &workspace,
        "run s.yaml --baseline before --set priority=0 --out after",
        1,
    );
    assert!(
        conclusion(&printed).starts_with("regressed. ledger is not fully placed"),
        "{printed}"
    );
    let run = &json(&workspace, "after/results.json")["runs"][0];
    assert_eq!(
        run["groupOutcomes"][0],
        serde_json::json!({"name": "ledger", "bound": 2, "preempted": 2})
    );
    assert_eq!(run["preemptedWorkloads"][0]["pods"], 2);

    // Pods without an owner leave no pending replacement by which to notice the loss.
    workspace.write(
        "bare.yaml",
        workspace.read("s.yaml").replace("deployments: 1, ", ""),
    );
    expect(&workspace, "run bare.yaml --out before", 0);
    let line = "run bare.yaml --baseline before --set priority=0 --out after";
    let printed = expect(&workspace, line, 1);
    assert!(
        conclusion(&printed).starts_with("regressed. ledger loses pods to preemption"),
        "{printed}"
    );
}

#[test]
fn pods_that_the_scenario_itself_removes_are_no_victims() {
    let workspace = workspace_with(
        "
steps:
  - nodes: {name: worker, count: 4}
  - pods: {name: web, count: 8, gracePeriod: 1s}
  - pods: {name: job, count: 4, lifetime: 1s}
  - delete: {pods: web, count: 2}
  - delete: {nodes: worker, count: 1}
  - sleep: 5s
expect: [{metric: groupOutcomes.web.preempted, max: 0}, {metric: groupOutcomes.job.preempted, max: \
         0}]",
    );
    assert!(
        expect(&workspace, "run s.yaml --out out", 0).contains("groupOutcomes.job.preempted is 0")
    );
}

#[test]
fn a_group_that_was_nearly_placed_and_now_is_not_at_all_fails_by_name() {
    let workspace = workspace_with(
        "
params: {cpu: 4}
steps:
  - nodes: {name: worker, count: 5, capacity: {cpu: 4}}
  - pods: {name: ledger, count: 6, requests: {cpu: $cpu}}
  - pods: {name: web, count: 10, measure: true}",
    );
    expect(&workspace, "run s.yaml --out before", 0);
    let printed = expect(
        &workspace,
        "run s.yaml --baseline before --set cpu=5 --out after",
        1,
    );
    assert!(
        conclusion(&printed).contains("placed pods of ledger fell from 5 to 0"),
        "{printed}"
    );
}

#[test]
fn an_extender_that_fails_a_few_calls_outside_the_measured_windows_fails() {
    let workspace = workspace_with(UNMEASURED_CALLS);
    expect(&workspace, "run s.yaml --out before", 0);
    let printed = expect(
        &workspace,
        "run s.yaml --baseline before --set errors=0.25 --out after",
        1,
    );
    assert!(
        conclusion(&printed).starts_with("regressed. The extender gpu fails"),
        "{printed}"
    );
}
