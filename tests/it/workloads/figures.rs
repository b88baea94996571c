//! Figures that cover a whole run, and not only its last instant.

use super::support::{play, refusal};
use crate::support::{Workspace, expect, scenario};

#[track_caller]
fn assert_near(value: &serde_json::Value, expected: f64) {
    let value = value.as_f64().unwrap();
    assert!((value - expected).abs() < 1e-3, "{value} is not {expected}");
}

#[test]
fn usage_is_weighted_by_time() {
    let played = play(
        "- nodes: {name: g, count: 4, capacity: {nvidia.com/gpu: 8}}
- pods: {name: train, count: 4, requests: {nvidia.com/gpu: 8}, lifetime: 23h}
- sleep: 24h
expect: [{metric: usage.nvidia.com/gpu.mean, min: 0.95}, {metric: usage.nvidia.com/gpu.peak, max: 1}]",
        0,
    );
    let usage = &played.run["usage"];
    assert_near(&usage["nvidia.com/gpu"]["mean"], 23.0 / 24.0);
    assert_near(&usage["nodesInUse"]["mean"], 4.0 * 23.0 / 24.0);
    assert_eq!(usage["nodesInUse"]["peak"], 4.0);
    let timeline = &played.run["timeline"];
    let series = timeline["usage"]["nvidia.com/gpu"].as_array().unwrap();
    assert_eq!(series.len(), timeline["binds"].as_array().unwrap().len());
    assert_eq!([&series[1], &series[series.len() - 1]], [1.0, 0.0]);
}

#[test]
fn usage_follows_nodes_that_come_and_go_and_pods_that_are_resized() {
    let played = play(
        "- nodes: {name: first, count: 1, capacity: {cpu: 4}}
- pods: {name: p, count: 1, requests: {cpu: 2}}
- sleep: 1h
- nodes: {name: second, count: 1, capacity: {cpu: 4}}
- sleep: 1h
- patch: {pods: p, merge: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}
- sleep: 1h
- delete: {nodes: first}
- sleep: 1h",
        0,
    );
    assert_near(
        &played.run["usage"]["cpu"]["mean"],
        (0.5 + 0.25 + 0.125 + 0.0) / 4.0,
    );
    assert_eq!(played.run["usage"]["cpu"]["peak"], 0.5);
    assert_near(&played.run["usage"]["nodesInUse"]["mean"], 0.75);
}

#[test]
fn a_victim_counts_once_however_many_pods_chose_it() {
    let played = play(
        "- nodes: {name: g, count: 1, capacity: {nvidia.com/gpu: 8}}
- pods: {name: train, count: 8, requests: {nvidia.com/gpu: 1}, gracePeriod: 5s}
- pods: {name: infer, count: 8, priority: 1000, requests: {nvidia.com/gpu: 1}}",
        0,
    );
    assert_eq!(played.run["placement"]["victims"], 8);
    assert_eq!(played.run["work"]["victims"], 36);
    assert!(played.pods[..8].iter().all(|pod| pod.cause == "preempted"));
}

#[test]
fn a_gate_on_a_workload_that_cannot_exist_is_refused() {
    let steps = "- nodes: {name: w, count: 1}\n- pods: {name: web, count: 1, deployments: 1}";
    let refused = refusal(&format!(
        "{steps}\nexpect: [{{metric: workloads.wev.fewestReady, min: 1}}]"
    ));
    assert!(refused.contains("did you mean `web`?"), "{refused}");
    let bare = steps.replace(", deployments: 1", "");
    let refused = refusal(&format!(
        "{bare}\nexpect: [{{metric: availability.workloadsDown, max: 0}}]"
    ));
    assert!(refused.contains("no pod has an owner"), "{refused}");
}

#[test]
fn a_comparison_sees_a_workload_end_in_one_zone_and_recover_later() {
    let workspace = Workspace::new();
    let body = "params: {zones: 2, startup: 1s}
steps:
- nodes: {name: w, count: 6, zones: $zones}
- pods: {name: web, count: 6, deployments: 1, startup: $startup}
- drain: {nodes: w, count: 1}";
    workspace.write("s.yaml", scenario(body));
    expect(&workspace, "run s.yaml --out before", 0);
    for (setting, metric) in [
        ("zones=1", "availability.workloadsInOneZone"),
        ("zones=1", "workloads.web.inOneZone"),
        ("startup=1m", "workloads.web.recoveryTime"),
    ] {
        let line =
            format!("run s.yaml --out after --baseline before --set {setting} --metric {metric}");
        let printed = expect(&workspace, &line, 1);
        assert!(printed.contains("Comparison: regressed"), "{printed}");
    }
}

#[test]
fn usage_agrees_with_the_lives_of_the_pods() {
    let with_init = "{kind: Pod, spec: {initContainers: [{name: i, resources: {requests: {cpu: 3}}}], containers: [name: c]}}";
    let played = play(
        &format!(
            "- nodes: {{name: w, count: 10, capacity: {{cpu: 100}}}}
- pods: {{name: one, count: 300, requests: {{cpu: 1}}, lifetime: {{uniform: [1s, 9s]}}, arrival: {{poisson: 200}}}}
- pods: {{name: two, count: 50, requests: {{cpu: {{choice: [2, 2]}}, memory: {{uniform: [1Mi, 9Mi]}}}}, lifetime: 1s}}
- pods: {{name: three, count: 50, template: {with_init}, requests: {{cpu: {{choice: [1, 2]}}}}}}
- sleep: 5s"
        ),
        0,
    );
    let duration = played.run["duration"].as_f64().unwrap();
    let mut core_seconds = 0.0;
    for life in &played.pods {
        let cores = match life.pod.split_once('-').unwrap().0 {
            "one" => 1.0,
            "two" => 2.0,
            _ => 3.0,
        };
        core_seconds += cores * (life.ended.unwrap_or(duration) - life.bound.unwrap());
    }
    let mean = played.run["usage"]["cpu"]["mean"].as_f64().unwrap();
    assert!(
        (mean - core_seconds / duration / 1000.0).abs() < 1e-9,
        "{mean}"
    );
}
