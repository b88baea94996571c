//! A job's start, end and restart, and the figures of those.

use super::*;
use crate::support::expect;

#[test]
fn a_job_s_runtime_begins_with_its_last_bind() {
    let run = run(
        "
steps:
  - nodes: {name: node, count: 1, capacity: {cpu: 4}}
  - pods: {name: blocker, count: 1, requests: {cpu: 2}, lifetime: 100s, wait: bound}
  - jobs: {name: j, count: 1, size: 2, gang: false, requests: {cpu: 2}, runtime: 50s}",
        &[],
    );
    assert_eq!(outcome(&run)[..3], [1, 1, 0]);
    assert_near(&run["jobs"]["wait"]["mean"], 100.0);
    assert_near(&run["duration"], 150.0);
    assert_near(&run["jobs"]["heldWhileWaiting"]["cpu"], 2.0 * 100.0);
    assert_near(&run["jobs"]["perSecond"], 1.0 / 100.0);
}

#[test]
fn a_job_that_loses_a_pod_starts_over() {
    for release in RELEASES_WITH_GANGS {
        let run = run(
            "
steps:
  - nodes: {name: node, count: 3, capacity: {cpu: 1}}
  - jobs: {name: j, count: 1, size: 3, requests: {cpu: 1}, runtime: 1000s, gracePeriod: 0s, wait: bound}
  - sleep: 400s
  - pods: {name: urgent, count: 1, requests: {cpu: 1}, priority: 9, lifetime: 100s}",
            &["--kube-version", release],
        );
        assert_eq!(outcome(&run)[..3], [1, 1, 0], "{release}");
        assert_eq!(run["jobs"]["restarts"], 1);
        assert_near(&run["jobs"]["lostToRestarts"]["cpu"], 3.0 * 400.0);
        assert_near(&run["duration"], 400.0 + 100.0 + 1000.0);
    }
}

#[test]
fn a_job_restarts_once_for_an_outage_and_then_runs_on_the_node_that_has_returned() {
    let run = run(
        "
kubeVersion: '1.36'
steps:
  - nodes: {name: node, count: 4, capacity: {cpu: 1}}
  - jobs: {name: j, count: 1, size: 4, requests: {cpu: 1}, runtime: 100s, wait: bound}
  - outage: {nodes: node, count: 1, for: 5m}
  - sleep: 1h",
        &[],
    );
    assert_eq!(outcome(&run)[..3], [1, 1, 0]);
    assert_eq!(run["jobs"]["restarts"], 1);
}

#[test]
fn a_job_that_never_runs_again_is_a_regression() {
    let workspace = Workspace::new();
    let body = "
kubeVersion: '1.36'
steps:
  - nodes: {name: node, count: 2, capacity: {cpu: 1}}
  - jobs: {name: j, count: 1, size: 2, requests: {cpu: 1}}
  - pods: {name: urgent, count: 1, priority: 9, requests: {cpu: 1}, measure: false}";
    workspace.write("s.yaml", scenario(body));
    let config = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";
    workspace.write("usual.yaml", config);
    let without_preemption = "profiles: [{plugins: {postFilter: {disabled: [{name: '*'}]}}}]";
    workspace.write("gentle.yaml", format!("{config}{without_preemption}"));
    let configs = "--scheduler-config gentle.yaml --scheduler-config usual.yaml";
    let printed = expect(
        &workspace,
        &format!("run s.yaml --out out --export csv {configs}"),
        1,
    );
    assert!(
        printed.contains("regressed. jobs left waiting from 0 to 1"),
        "{printed}"
    );
    let table = workspace.read("out/results.csv");
    assert!(table.contains(",jobs.waiting,"), "{table}");
}

#[test]
fn gates_judge_all_jobs_or_those_of_one_step() {
    let workspace = Workspace::new();
    let body = "
steps:
  - nodes: {name: node, count: 1, capacity: {cpu: 3}}
  - jobs: {name: fits, count: 1, size: 2, gang: false, requests: {cpu: 1}}
  - jobs: {name: stuck, count: 1, size: 2, gang: false, requests: {cpu: 1}}
expect:
  - {metric: jobs.deadlocked, max: 0, group: fits}
  - {metric: jobs.wait.p99, max: 1s, group: fits}
  - {metric: jobs.deadlocked, max: 0}";
    workspace.write("s.yaml", scenario(body));
    let run = workspace.run(&["s.yaml"], 1).remove(0);
    let verdicts: Vec<&Value> = run["gates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gate| &gate["verdict"])
        .collect();
    assert_eq!(verdicts, ["passed", "passed", "failed"]);
    assert!(
        workspace
            .read("out/index.html")
            .contains("Held by deadlocked jobs")
    );

    let body = "steps: [{pods: {name: p, count: 1}}]\nexpect: [{metric: jobs.started, min: 1}]";
    workspace.write("s.yaml", scenario(body));
    assert!(expect(&workspace, "validate s.yaml", 2).contains("the scenario has no jobs"));
}
