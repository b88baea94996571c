//! Nodes that fail, and taints that evict.

use super::support::{budget, play, workload};
use crate::support::warning_codes;

const THREE_ZONES: &str = "- nodes: {name: w, count: 6, zones: 3, capacity: {cpu: 16}}";

#[test]
fn dead_nodes_still_count_as_a_domain_of_a_hard_spread() {
    let web = "- pods: {name: web, count: 12, deployments: 1, spread: {by: zone, maxSkew: 1}}";
    let gate = "expect: [{metric: availability.recoveryTime, max: 1h}]";
    let played = play(
        &format!("{THREE_ZONES}\n{web}\n- outage: {{nodes: w, zone: zone-1}}\n{gate}"),
        1,
    );
    played.assert_printed("availability.recoveryTime is infinite");
    // The evicted pods stop counting, so their zone is the emptiest and the others are too full.
    assert_eq!(played.counts("web"), [8, 4]);
    assert_eq!(played.run["placement"]["nodes"], 6);

    let removal = "- drain: {nodes: w, zone: zone-1, remove: true}";
    assert_eq!(
        play(&format!("{THREE_ZONES}\n{web}\n{removal}\n{gate}"), 0).counts("web"),
        [12, 0]
    );
}

#[test]
fn recovery_takes_the_notice_the_toleration_and_the_start_up() {
    let limit = budget("web", "maxUnavailable: 1");
    let played = play(
        &format!(
            "{THREE_ZONES}\n- create: {limit}
- pods: {{name: web, count: 6, deployments: 1, labels: {{app: web}}, startup: 20s}}
- outage: {{nodes: w, zone: zone-1}}"
        ),
        0,
    );
    let seconds = |figure: &str| played.workload("web")[figure].as_f64().unwrap() as u64;
    // The zone's second node is tainted ten seconds after its first.
    assert_eq!(seconds("recoveryTime"), 50 + 10 + 300 + 20);
    assert_eq!(seconds("timeBelowBudget"), 50 + 300 + 20);
    assert_eq!(played.workload("web")["fewestReady"], 4);
    assert_eq!(played.workload("web")["zones"], 2);
}

#[test]
fn nodes_that_return_in_time_keep_their_pods() {
    let web = "- pods: {name: web, count: 6, deployments: 1}";
    let played = play(
        &format!(
            "{THREE_ZONES}\n{web}\n- outage: {{nodes: w, zone: zone-1, for: 4m}}\n- sleep: 1h"
        ),
        0,
    );
    assert_eq!(played.pods.len(), 6);
    assert_eq!(played.workload("web")["recoveryTime"], 240.0);
}

#[test]
fn a_stateful_pod_on_a_dead_node_is_replaced_only_once_the_node_returns() {
    let set = workload("StatefulSet", "db", "replicas: 6", "");
    let outage = |more: &str| {
        play(
            &format!("{THREE_ZONES}\n- create: {set}\n- outage: {{nodes: w, count: 1, {more}}}"),
            0,
        )
    };
    let for_good = outage("");
    assert_eq!((for_good.counts("db"), for_good.pods.len()), ([5, 0], 6));
    assert_eq!(for_good.workload("db")["recovered"], false);
    let for_an_hour = outage("for: 1h");
    assert_eq!(for_an_hour.counts("db"), [6, 0]);
    assert!(for_an_hour.pods[6].arrived >= 3600.0);
}

#[test]
fn nothing_is_evicted_while_most_of_a_small_zone_is_down() {
    let played = play(
        "- nodes: {name: w, count: 5, zones: 1}
- pods: {name: web, count: 5, deployments: 1}
- outage: {nodes: w, count: 3}
- sleep: 1h",
        0,
    );
    assert_eq!(played.pods.len(), 5);
    assert_eq!(played.workload("web")["ready"], 2);
    assert_eq!(warning_codes(&played.run), ["eviction-held-back"]);
}

#[test]
fn a_no_execute_taint_evicts_each_pod_after_its_toleration() {
    let tolerating = |name: &str, seconds: &str| {
        let toleration = format!(
            "tolerations: [{{key: broken, operator: Exists, effect: NoExecute, {seconds}}}]"
        );
        workload("Deployment", name, "", &toleration)
    };
    let apps = [
        workload("Deployment", "none", "", ""),
        tolerating("brief", "tolerationSeconds: 90"),
        tolerating("lasting", ""),
    ];
    let played = play(
        &format!(
            "- nodes: {{name: old, count: 1}}
- create: [{}]
- nodes: {{name: new, count: 1, capacity: {{cpu: 64}}}}
- patch: {{nodes: old, merge: {{spec: {{taints: [{{key: broken, effect: NoExecute}}]}}}}}}
- sleep: 1h",
            apps.join(", ")
        ),
        0,
    );
    let ends =
        ["none", "brief", "lasting"].map(|app| played.pods_of(app)[0].ended.map(|at| at as u64));
    assert_eq!(ends, [Some(0), Some(90), None]);
    assert_eq!(played.pods_of("brief")[0].cause, "tainted");
    assert_eq!(played.run["placement"]["boundPods"], 3);
}
