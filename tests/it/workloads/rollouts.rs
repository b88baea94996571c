//! A rollout follows the workload's own strategy.

use super::support::{Played, play, workload};

/// Applies a workload, and then applies it again with another image.
fn apply_twice(kind: &str, spec: &str) -> Played {
    let old = workload(kind, "web", spec, "");
    let new = old.replace("image: app", "image: newer");
    play(
        &format!(
            "- nodes: {{name: w, count: 3, capacity: {{cpu: 16}}}}
- create: {{from: {old}, startup: 10s}}
- create: {{from: {new}, startup: 10s}}"
        ),
        0,
    )
}

#[test]
fn a_deployment_keeps_as_many_pods_ready_as_its_strategy_asks() {
    for (strategy, fewest_ready) in [
        ("{}", 6),
        ("{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", 8),
        ("{rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}", 4),
        ("{type: Recreate}", 0),
    ] {
        let played = apply_twice("Deployment", &format!("replicas: 8, strategy: {strategy}"));
        assert_eq!(
            played.workload("web")["fewestReady"],
            fewest_ready,
            "{strategy}"
        );
        assert_eq!((played.counts("web"), played.pods.len()), ([8, 0], 16));
    }
}

#[test]
fn a_stateful_set_is_updated_from_its_last_pod_down_to_its_partition() {
    let played = apply_twice(
        "StatefulSet",
        "replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}",
    );
    let updated: Vec<&str> = played.pods[3..]
        .iter()
        .map(|pod| pod.pod.as_str())
        .collect();
    assert_eq!(updated, ["web-2", "web-1"]);
    assert_eq!(played.workload("web")["fewestReady"], 2);
}

#[test]
fn a_daemon_set_is_updated_one_node_at_a_time_unless_it_waits_for_deletions() {
    let played = apply_twice("DaemonSet", "");
    assert_eq!(played.arrivals("web"), [0, 0, 0, 40, 80, 120]);
    assert_eq!(
        apply_twice("DaemonSet", "updateStrategy: {type: OnDelete}")
            .pods
            .len(),
        3
    );
}

#[test]
fn applying_the_same_manifest_again_replaces_no_pod() {
    let web = workload("Deployment", "web", "replicas: 3", "");
    let more = web.replace("replicas: 3", "replicas: 4");
    let steps = format!(
        "- nodes: {{name: w, count: 2}}\n- create: {web}\n- create: {web}\n- create: {more}"
    );
    let played = play(&steps, 0);
    assert_eq!((played.counts("web"), played.pods.len()), ([4, 0], 4));
}

#[test]
fn a_rollout_that_has_no_room_for_its_surge_is_stuck() {
    let spec = "replicas: 4, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";
    let steps = format!(
        "- nodes: {{name: w, count: 1, capacity: {{cpu: 4}}}}\n- pods: {{name: web, template: {}}}",
        workload("Deployment", "web", spec, "")
    );
    let stuck = play(&format!("{steps}\n- rollingUpdate: {{pods: web}}"), 3);
    stuck.assert_printed("the rollout of `web` is stuck");
    assert_eq!(stuck.counts("web"), [4, 1]);

    let overridden = play(
        &format!("{steps}\n- rollingUpdate: {{pods: web, maxUnavailable: 1}}"),
        0,
    );
    assert_eq!(overridden.counts("web"), [4, 0]);
}

/// Four replicas, and then a template that fits nowhere. Three old pods are left.
fn stuck_rollout_then(last: &str) -> Played {
    let good = workload("Deployment", "web", "replicas: 4", "");
    let bad = good.replace("cpu: 1", "cpu: 99");
    let last = last
        .replace("GOOD", &good)
        .replace("BAD", &bad.replace("replicas: 4", "replicas: 12"));
    play(
        &format!("- nodes: {{name: w, count: 3}}\n- create: {good}\n- create: {bad}\n{last}"),
        0,
    )
}

#[test]
fn scaling_in_the_middle_of_a_rollout_scales_both_revisions() {
    assert_eq!(stuck_rollout_then("- create: BAD").counts("web"), [9, 6]);
}

#[test]
fn a_rollback_keeps_the_pods_that_still_have_its_template() {
    let played = stuck_rollout_then("- create: GOOD");
    assert_eq!(
        (played.counts("web"), played.pods.len()),
        ([4, 0], 4 + 2 + 1)
    );
}

#[test]
fn churn_does_not_bring_back_an_earlier_revision() {
    let played = play(
        "- nodes: {name: w, count: 3}
- pods: {name: web, count: 4, deployments: 1}
- churn: {pods: web, every: 60s}
- rollingUpdate: {pods: web, requests: {cpu: 99}}",
        3,
    );
    assert_eq!(played.workload("web")["bound"], 0);
}

#[test]
fn new_pods_below_a_partition_get_the_old_template() {
    let old = workload(
        "StatefulSet",
        "db",
        "replicas: 1, updateStrategy: {rollingUpdate: {partition: 3}}",
        "",
    );
    let new = old
        .replace("replicas: 1", "replicas: 4")
        .replace("cpu: 1", "cpu: 99");
    let played = play(
        &format!("- nodes: {{name: w, count: 3}}\n- create: {old}\n- create: {new}"),
        0,
    );
    assert_eq!(played.counts("db"), [3, 1]);
}
