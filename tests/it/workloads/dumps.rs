//! The pods of a cluster's dump have the owners that they had there.

use super::support::{Played, budget, play_in, workload};
use crate::support::{Workspace, expect};

fn node(name: &str) -> String {
    format!(
        "{{kind: Node, metadata: {{name: {name}, labels: {{topology.kubernetes.io/zone: {name}}}}}, \
         status: {{allocatable: {{cpu: 4, pods: 9}}}}}}"
    )
}

fn pod(name: &str, metadata: &str, spec: &str) -> String {
    format!(
        "{{kind: Pod, metadata: {{name: {name}, {metadata}}}, spec: {{containers: [{{name: c, \
         resources: {{requests: {{cpu: 1}}}}}}], {spec}}}}}"
    )
}

fn owned(name: &str, kind: &str, owner: &str, node: &str) -> String {
    let reference = format!("{{kind: {kind}, name: {owner}, controller: true}}");
    let metadata = format!("labels: {{app: {owner}}}, ownerReferences: [{reference}]");
    pod(name, &metadata, &format!("nodeName: {node}"))
}

#[track_caller]
fn after_dump(items: &[String], steps: &str, status: i32) -> Played {
    let workspace = Workspace::new();
    workspace.write("dump.yaml", items.join("\n---\n"));
    play_in(
        &workspace,
        &format!("- snapshot: {{from: dump.yaml}}\n{steps}"),
        status,
    )
}

#[test]
fn a_terminating_pod_leaves_when_its_grace_is_over() {
    let deleted = "deletionTimestamp: '2025-01-01T00:00:30Z', deletionGracePeriodSeconds: 45";
    let items = [
        node("a").replace("cpu: 4", "cpu: 1"),
        pod("leaving", deleted, "nodeName: a"),
        pod("urgent", "", "priority: 100"),
    ];
    let played = after_dump(&items, "", 0);
    let urgent = played
        .pods
        .iter()
        .find(|life| life.pod == "urgent")
        .unwrap();
    assert_eq!(urgent.bound.map(|at| at as u64), Some(45));
}

#[test]
fn each_kind_of_owner_meets_a_lost_zone_in_its_own_way() {
    let items = [
        node("a"),
        node("b"),
        owned("web-x", "ReplicaSet", "web", "a"),
        owned("db-0", "StatefulSet", "db", "a"),
        owned("agent-x", "DaemonSet", "agent", "a")
            .replace("nodeName", "tolerations: [operator: Exists], nodeName"),
        pod("debug", "", "nodeName: a"),
    ];
    let played = after_dump(&items, "- outage: {nodes: cluster, zone: a}", 0);
    assert_eq!(played.pods_of("web")[1].node, "b");
    assert_eq!(played.counts("db"), [0, 0]);
    assert_eq!(played.counts("agent"), [1, 0]);
    assert_eq!(played.run["lostPods"]["tainted"], 1);
    assert_eq!(played.run["availability"]["workloadsDown"], 2);
    assert_eq!(played.run["availability"]["workloadsNotRecovered"], 1);
}

#[test]
fn a_dump_s_budget_blocks_a_drain() {
    let items = [
        node("a"),
        node("b"),
        owned("web-x", "ReplicaSet", "web", "a"),
        budget("web", "minAvailable: 1"),
    ];
    let played = after_dump(&items, "- drain: {nodes: cluster, node: a}", 3);
    played.assert_printed("the drain is blocked at `web-x`");
}

#[test]
fn a_dump_s_daemon_set_reaches_new_nodes() {
    let items = [node("a"), owned("agent-x", "DaemonSet", "agent", "a")];
    let played = after_dump(&items, "- nodes: {name: new, count: 2}", 0);
    assert_eq!(played.counts("agent"), [3, 0]);
}

#[test]
fn a_chart_that_the_cluster_runs_already_is_rolled_out() {
    let of_deployment = owned("web-5d-x", "ReplicaSet", "web-5d", "a")
        .replace("{app: web-5d}", "{app: web, pod-template-hash: 5d}");
    let items = [
        node("a"),
        node("b"),
        of_deployment,
        owned("db-0", "StatefulSet", "db", "a"),
        owned("agent-x", "DaemonSet", "agent", "b"),
    ];
    let chart = [
        workload("Deployment", "web", "replicas: 2", ""),
        workload("StatefulSet", "db", "", ""),
        workload("DaemonSet", "agent", "", ""),
    ];
    let played = after_dump(&items, &format!("- create: [{}]", chart.join(", ")), 0);
    assert_eq!(
        ["web", "db", "agent"].map(|name| played.counts(name)),
        [[2, 0], [1, 0], [2, 0]]
    );
    assert!(
        played.pods[..3]
            .iter()
            .all(|pod| pod.cause == "deletedByOwner")
    );
    assert_eq!(played.run["placement"]["boundPods"], 5);
}

#[test]
fn an_anonymized_stateful_set_keeps_its_order() {
    let last = owned("db-1", "StatefulSet", "db", "b");
    let unready = last.replacen(
        "spec:",
        "status: {conditions: [{type: Ready, status: 'False'}]}, spec:",
        1,
    );
    let items = [
        node("a"),
        node("b"),
        owned("db-0", "StatefulSet", "db", "a"),
        unready,
    ];
    let workspace = Workspace::new();
    workspace.write("dump.yaml", items.join("\n---\n"));
    expect(
        &workspace,
        "snapshot --from dump.yaml --anonymize --out shared.json",
        0,
    );
    let steps = "- snapshot: {from: shared.json}\n- drain: {nodes: cluster, count: 1}";
    let availability = &play_in(&workspace, steps, 0).run["availability"];
    assert_eq!(
        [
            &availability["workloadsDown"],
            &availability["workloadsNotRecovered"]
        ],
        [1, 0]
    );
}
