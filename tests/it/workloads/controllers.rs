//! Each kind of workload keeps its pods by its own rules.

use super::support::{CLAIM_TEMPLATES, ZONAL_CLASS, play, workload};
use crate::support::warning_codes;

#[test]
fn a_deployment_outlives_all_of_its_nodes() {
    let played = play(
        "- nodes: {name: w, count: 6, zones: 3, capacity: {cpu: 8}}
- pods: {name: web, count: 24, deployments: 1, requests: {cpu: 1}}
- churn: {nodes: w, every: 5m, count: 1, for: 31m}",
        0,
    );
    assert_eq!(played.run["placement"]["boundPods"], 24);
    assert_eq!(played.counts("web"), [24, 0]);
    assert_eq!(played.workload("web")["disrupted"], 24);
}

#[test]
fn the_replacements_of_preempted_pods_fail_the_gates() {
    let played = play(
        "- nodes: {name: g, count: 1, capacity: {nvidia.com/gpu: 8}}
- pods: {name: train, count: 8, deployments: 1, requests: {nvidia.com/gpu: 1}}
- pods: {name: infer, count: 4, priority: 1000, requests: {nvidia.com/gpu: 1}}
expect: [{metric: pods.unscheduled, max: 0}, {metric: placement.pendingPods, max: 0}]",
        1,
    );
    assert_eq!(played.counts("train"), [4, 4]);
    played.assert_printed("FAILED: pods.unscheduled is 4");
    played.assert_printed("FAILED: placement.pendingPods is 4");
}

#[test]
fn a_delete_step_scales_a_workload_down() {
    let played = play(
        "- nodes: {name: w, count: 2}
- pods: {name: web, count: 5, deployments: 1}
- delete: {pods: web, count: 2}
- sleep: 5m",
        0,
    );
    assert_eq!(played.counts("web"), [3, 0]);
    assert_eq!(played.pods.len(), 5);
    assert_eq!(played.workload("web")["recoveryTime"], 0.0);
}

#[test]
fn pods_without_an_owner_are_lost_and_counted_by_cause() {
    let played = play(
        "- nodes: {name: w, count: 4, capacity: {cpu: 1}}
- pods: {name: bare, count: 4, requests: {cpu: 1}}
- delete: {nodes: w, count: 1}
- drain: {nodes: w, node: w-1}
- outage: {nodes: w, node: w-2}
- pods: {name: urgent, count: 1, priority: 9, requests: {cpu: 1}}",
        0,
    );
    played.assert_printed(
        "4 pods without an owner: 1 to preemption, 1 to a drain, 1 to a NoExecute taint, 1 to a \
         deleted node",
    );
    assert_eq!(played.pods.len(), 5);
    assert_eq!(warning_codes(&played.run), ["drained-without-owner"]);
}

#[test]
fn a_daemon_set_has_a_pod_on_each_eligible_node_and_on_later_ones() {
    let agent = workload("DaemonSet", "agent", "", "");
    let played = play(
        &format!(
            "- nodes: {{name: big, count: 1, capacity: {{cpu: 15}}}}
- nodes: {{name: reserved, count: 1, taints: ['team=ml:NoSchedule']}}
- pods: {{name: agent, template: {agent}}}
- nodes: {{name: small, count: 3, capacity: {{cpu: 1500m}}}}
- pods: {{name: app, untilFull: true, requests: {{cpu: 1}}}}"
        ),
        0,
    );
    let nodes: Vec<&str> = played
        .pods_of("agent")
        .iter()
        .map(|pod| pod.node.as_str())
        .collect();
    assert_eq!(nodes, ["big-0", "small-0", "small-1", "small-2"]);
    assert_eq!(played.run["groups"][1]["pods"]["scheduled"], 14);
}

#[test]
fn a_job_runs_its_completions_so_many_at_a_time_unless_it_is_suspended() {
    let run_job = |spec: &str| {
        let job = workload("Job", "j", spec, "restartPolicy: Never");
        let pods = format!("- pods: {{name: j, lifetime: 100s, template: {job}}}");
        play(
            &format!("- nodes: {{name: w, count: 8}}\n{pods}\n- sleep: 101s"),
            0,
        )
    };
    let played = run_job("parallelism: 2, completions: 7");
    assert_eq!(played.arrivals("j"), [0, 0, 100, 100, 200, 200, 300]);
    assert_eq!(played.workload("j")["finished"], 7);
    assert_eq!(run_job("parallelism: 3").arrivals("j"), [0, 0, 0]);
    assert!(
        run_job("parallelism: 2, completions: 8, suspend: true")
            .pods
            .is_empty()
    );
}

#[test]
fn a_job_replaces_a_lost_pod_after_a_back_off_until_its_limit() {
    let drained = |limit: u32| {
        let job = workload(
            "Job",
            "j",
            &format!("backoffLimit: {limit}"),
            "restartPolicy: Never",
        );
        play(
            &format!(
                "- nodes: {{name: old, count: 1}}\n- create: {job}\n- nodes: {{name: new, count: \
                 1}}\n- drain: {{nodes: old}}"
            ),
            0,
        )
    };
    assert_eq!(drained(1).arrivals("j"), [0, 10]);
    let failed = drained(0);
    assert_eq!(failed.pods.len(), 1);
    assert_eq!(
        [
            &failed.workload("j")["failed"],
            &failed.workload("j")["recovered"]
        ],
        [true, false]
    );
    assert_eq!(warning_codes(&failed.run), ["job-failed"]);
}

#[test]
fn a_stateful_set_starts_its_pods_in_order_unless_it_says_otherwise() {
    let start = |spec: &str| {
        let set = workload("StatefulSet", "db", &format!("replicas: 4, {spec}"), "");
        let nodes = "- nodes: {name: w, count: 1, capacity: {cpu: 2}}";
        play(
            &format!("{nodes}\n- create: {{from: {set}, startup: 10s}}"),
            0,
        )
    };
    let ordered = start("ordinals: {start: 5}");
    let names: Vec<&str> = ordered.pods.iter().map(|pod| pod.pod.as_str()).collect();
    assert_eq!(names, ["db-5", "db-6", "db-7"]);
    assert_eq!(ordered.arrivals("db"), [0, 10, 20]);
    assert_eq!(start("podManagementPolicy: Parallel").counts("db"), [2, 2]);
}

#[test]
fn a_stateful_pod_comes_back_under_its_name_in_the_zone_of_its_volume() {
    let set = workload("StatefulSet", "db", CLAIM_TEMPLATES, "");
    let played = play(
        &format!(
            "- nodes: {{name: old, count: 1, zones: [east]}}
- create: [{ZONAL_CLASS}, {set}]
- nodes: {{name: far, count: 5, zones: [west], capacity: {{cpu: 64}}}}
- drain: {{nodes: old}}
- sleep: 1m
- nodes: {{name: near, count: 1, zones: [east]}}"
        ),
        0,
    );
    let again = &played.pods[1];
    assert_eq!(
        (again.pod.as_str(), again.node.as_str()),
        ("db-0", "near-0")
    );
    // The name is free only when the old pod's grace period is over.
    assert_eq!(
        (again.arrived - played.pods[0].ended.unwrap()).round(),
        30.0
    );
}

#[test]
fn churn_leaves_a_job_its_parallelism() {
    let job = workload(
        "Job",
        "j",
        "parallelism: 3, completions: 3",
        "restartPolicy: Never",
    );
    let churn = "- churn: {pods: j, every: 10s, for: 45s}";
    let played = play(
        &format!("- nodes: {{name: w, count: 3}}\n- create: {job}\n{churn}"),
        0,
    );
    assert_eq!(played.counts("j"), [3, 0]);
}

#[test]
fn a_wait_is_not_held_up_by_what_will_never_happen() {
    let too_big = "- pods: {name: big, count: 1, requests: {cpu: 99}}";
    for cancelled in [
        "- pods: {name: p, count: 1, lifetime: 5h}\n- delete: {pods: p}",
        "- pods: {name: p, count: 1, startup: 5h, wait: bound}\n- delete: {pods: p}\n- barrier: {}",
        "- outage: {nodes: w, count: 1, for: 5h, background: true}\n- delete: {nodes: w, count: 1}",
    ] {
        let played = play(
            &format!("- nodes: {{name: w, count: 2}}\n{cancelled}\n{too_big}"),
            0,
        );
        assert!(
            played.run["duration"].as_f64().unwrap() < 31.0,
            "{cancelled}"
        );
    }
}
