//! Disruption budgets follow their pods, and hold up drains and preemption.

use super::support::{budget, play};

const WEB: &str = "- nodes: {name: old, count: 1, capacity: {cpu: 4}}
- pods: {name: web, count: 4, deployments: 1, labels: {app: web}, requests: {cpu: 1}, startup: 18s}
- nodes: {name: new, count: 1, capacity: {cpu: 4}}";

#[test]
fn a_drain_evicts_as_fast_as_replacements_turn_ready() {
    let limit = budget("web", "minAvailable: 75%");
    let played = play(
        &format!("- create: {limit}\n{WEB}\n- drain: {{nodes: old}}"),
        0,
    );
    // A refused eviction is tried again every five seconds.
    assert_eq!(played.arrivals("web")[4..], [18, 38, 58, 78]);
    assert_eq!(played.workload("web")["fewestReady"], 3);
    assert_eq!(played.workload("web")["timeBelowBudget"], 0.0);
}

#[test]
fn a_budget_that_allows_nothing_blocks_a_drain_until_its_timeout() {
    let limit = budget("web", "maxUnavailable: 0");
    let steps = format!("- create: {limit}\n{WEB}\n- drain: {{nodes: old, timeout: 2m}}");
    let owned = play(&steps, 3);
    owned.assert_printed(
        "the PodDisruptionBudget default/web allows no disruption, as the number of its ready \
         pods is 4 and must be at least 4",
    );
    assert_eq!(owned.run["duration"].as_f64().unwrap() as u64, 18 + 120);

    let bare = play(&steps.replace("deployments: 1, ", ""), 3);
    bare.assert_printed("the drain is blocked at `web-0`");
    assert_eq!(bare.run["placement"]["boundPods"], 4);
}

#[test]
fn a_stated_status_does_not_override_the_spec() {
    let limit = budget("web", "maxUnavailable: 0")
        .replace("spec:", "status: {disruptionsAllowed: 9}, spec:");
    play(
        &format!("- create: {limit}\n{WEB}\n- drain: {{nodes: old}}"),
        3,
    );
}

#[test]
fn a_second_drain_with_a_count_takes_other_nodes() {
    let played = play(
        "- nodes: {name: w, count: 6, capacity: {cpu: 8}}
- pods: {name: web, count: 12, deployments: 1, requests: {cpu: 1}}
- drain: {nodes: w, count: 2}
- drain: {nodes: w, count: 2}",
        0,
    );
    assert_eq!(played.run["placement"]["nodesInUse"], 2);
    assert_eq!(played.counts("web"), [12, 0]);
}

#[test]
fn preemption_spends_a_budget_and_then_turns_to_other_pods() {
    let limit = budget("web", "maxUnavailable: 1");
    let played = play(
        &format!(
            "- nodes: {{name: g, count: 6, capacity: {{cpu: 4}}}}
- create: {limit}
- pods: {{name: web, count: 3, deployments: 1, labels: {{app: web}}, priority: 10, requests: {{cpu: 4}}}}
- pods: {{name: batch, count: 3, priority: 20, requests: {{cpu: 4}}}}
- pods: {{name: infer, count: 3, priority: 1000, requests: {{cpu: 4}}, arrival: {{constant: 0.01}}}}"
        ),
        0,
    );
    assert_eq!(played.counts("web"), [2, 1]);
    assert_eq!(played.run["lostPods"]["preempted"], 2);
}

#[test]
fn draining_and_uncordoning_in_turn_reaches_every_node() {
    let turn = "- drain: {nodes: w, count: 1}\n- patch: {nodes: w, merge: {spec: {unschedulable: false}}}\n";
    let steps = "- nodes: {name: w, count: 3}\n- pods: {name: web, count: 3, deployments: 1}\n";
    let played = play(&(steps.to_owned() + &turn.repeat(3)), 0);
    assert!(played.pods[..3].iter().all(|pod| pod.cause == "drained"));
    assert_eq!(played.counts("web"), [3, 0]);
}

#[test]
fn a_spread_that_honours_taints_leaves_out_a_drained_zone() {
    let drained = |policy: &str| {
        let spread = format!("{{by: zone, maxSkew: 1, nodeTaintsPolicy: {policy}}}");
        let web = format!("- pods: {{name: web, count: 3, deployments: 1, spread: {spread}}}");
        let steps = format!(
            "- nodes: {{name: w, count: 3, zones: 3}}\n{web}\n- drain: {{nodes: w, zone: zone-1}}"
        );
        play(&steps, 0).counts("web")
    };
    assert_eq!([drained("Honor"), drained("Ignore")], [[3, 0], [2, 1]]);
}
