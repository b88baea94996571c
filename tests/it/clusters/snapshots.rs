//! Scenarios that start from a snapshot of a cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Workspace, scenario};

fn node(name: &str, zone: &str) -> Value {
    let labels = json!({"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone, "acme.example/pool": "general"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}}})
}

fn pod(name: &str, node: &str, cpu: &str, owner: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": owner, "name": "payroll", "uid": "1", "controller": true});
    let container = json!({"name": "app", "image": "acme.example/payroll", "resources": {"requests": {"cpu": cpu}},
        "env": [{"name": "PASSWORD", "value": "hunter2"}], "args": ["--token=hunter2"]});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "finance", "uid": name, "labels": {"app": "payroll"},
            "annotations": {"last-applied": "hunter2"}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "priority": 0, "containers": [container], "nodeSelector": {"acme.example/pool": "general"},
            "volumes": [{"name": name, "secret": {"secretName": "hunter2"}}]},
        "status": {"phase": "Running"}})
}

/// Four nodes of 4 CPU in two zones, each with a daemon of 500m and a pod of 1 CPU.
fn cluster() -> Vec<Value> {
    let of_node = |nth: usize| {
        let name = format!("host{nth}");
        let daemon = pod(&format!("agent{nth}"), &name, "500m", "DaemonSet");
        [
            node(&name, ["east", "west"][nth % 2]),
            daemon,
            pod(&format!("payroll{nth}"), &name, "1", "ReplicaSet"),
        ]
    };
    (0..4).flat_map(of_node).collect()
}

fn with_dump(items: Vec<Value>) -> Workspace {
    let workspace = Workspace::new();
    workspace.write(
        "dump.json",
        format!(
            "{:#}",
            json!({"apiVersion": "v1", "items": items, "kind": "List"})
        ),
    );
    workspace
}

/// The run, and each pod's node.
fn run(workspace: &Workspace, steps: &str) -> (Value, BTreeMap<String, String>) {
    workspace.write("s.yaml", scenario(steps));
    let run = workspace
        .run(&["s.yaml", "--placements", "placed.csv"], 0)
        .remove(0);
    let pair = |line: &str| {
        line.split_once(',')?
            .1
            .split_once(',')
            .map(|(pod, node)| (pod.to_owned(), node.to_owned()))
    };
    (
        run,
        workspace
            .read("placed.csv")
            .lines()
            .skip(1)
            .filter_map(pair)
            .collect(),
    )
}

#[test]
fn like_pods_keep_their_own_names_and_nodes_and_the_rest_is_counted() {
    let (mut items, mut finished, mut newer) = (
        cluster(),
        pod("done", "host0", "3", "Job"),
        pod("new", "", "3", "Job"),
    );
    finished["status"]["phase"] = "Succeeded".into();
    newer["spec"]["fromTheFuture"] = true.into();
    let custom =
        json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "host0"}});
    items.extend([
        finished,
        newer,
        pod("stray", "gone", "1", "Job"),
        custom,
        json!({"kind": "Secret"}),
        json!({"kind": "Secret"}),
    ]);
    let (run, placed) = run(&with_dump(items), "steps:\n- snapshot: {from: dump.json}");
    assert!(
        (0..4).all(|nth| placed[&format!("payroll{nth}")] == format!("host{nth}")),
        "{placed:?}"
    );
    assert_eq!((placed.len(), placed["new"].as_str()), (9, ""));
    assert_eq!(run["placement"]["allocation"]["cpu"], 0.375);
    let warnings = run["warnings"].to_string();
    for expected in [
        "Node (1), Secret (2)",
        "PodSpec.fromTheFuture (1)",
        "pod-on-unknown-node",
    ] {
        assert!(warnings.contains(expected), "{expected}: {warnings}");
    }
}

#[test]
fn afresh_lets_a_config_pack_all_but_the_daemons() {
    let packing = "scheduler: {profiles: [{pluginConfig: [{name: NodeResourcesFit, args: \
                   {scoringStrategy: {type: MostAllocated}}}]}]}";
    let (workspace, steps) = (
        with_dump(cluster()),
        "steps:\n- snapshot: {from: dump.json, placements: afresh}",
    );
    assert_eq!(run(&workspace, steps).0["placement"]["nodesInUse"], 4);
    let packing = packing.replace(
        "[{pluginConfig",
        "[{plugins: {multiPoint: {disabled: [{name: NodeResourcesBalancedAllocation}]}}, \
         pluginConfig",
    );
    let (packed, placed) = run(&workspace, &format!("{packing}\n{steps}"));
    assert_eq!(
        [
            &packed["placement"]["nodesInUse"],
            &packed["pods"]["scheduled"]
        ],
        [2, 4]
    );
    assert!((0..4).all(|nth| placed[&format!("agent{nth}")] == format!("host{nth}")));
}

#[test]
fn scaling_takes_daemons_along_and_keeps_the_zones() {
    let workspace = with_dump(cluster());
    let (halved, placed) = run(
        &workspace,
        "steps:\n- snapshot: {from: dump.json, scaleNodes: 50%}",
    );
    assert_eq!(
        [&halved["placement"]["nodes"], &halved["pods"]["scheduled"]],
        [2, 2]
    );
    assert_eq!(
        placed
            .keys()
            .filter(|pod| pod.starts_with("agent"))
            .collect::<Vec<_>>(),
        ["agent0", "agent1"]
    );
    let (grown, placed) = run(
        &workspace,
        "steps:\n- snapshot: {from: dump.json, scaleNodes: 2, scalePods: 250%}",
    );
    assert_eq!(
        [&grown["placement"]["nodes"], &grown["pods"]["scheduled"]],
        [8, 6]
    );
    assert_eq!(
        (placed.len(), placed["agent2-extra-1"].as_str()),
        (18, "host2-extra-1")
    );
}

#[test]
fn a_drained_or_lost_node_sends_its_pods_elsewhere() {
    let workspace = with_dump(cluster());
    let (_, placed) = run(
        &workspace,
        "steps:\n- snapshot: {from: dump.json}\n- drain: {nodes: cluster, node: host1}",
    );
    assert!(
        !["", "host1"].contains(&placed["payroll1-moved"].as_str())
            && !placed.contains_key("payroll1")
    );
    assert_eq!(placed["agent1"], "host1");
    let lose_west = "- drain: {nodes: cluster, zone: west, remove: true, measure: true}";
    let (lost, _) = run(
        &workspace,
        &format!("steps:\n- snapshot: {{from: dump.json, scalePods: 2}}\n{lose_west}"),
    );
    assert_eq!(
        [
            &lost["placement"]["nodes"],
            &lost["pods"]["scheduled"],
            &lost["pods"]["unscheduled"]
        ],
        [2, 2, 2]
    );
    let generated = "steps:\n- nodes: {name: w, count: 2}\n- pods: {name: p, count: 2, \
                     deployments: 1, requests: {cpu: 1}}\n- drain: {nodes: w, count: 1}";
    let (_, placed) = run(&workspace, generated);
    assert_eq!((placed.len(), placed["p-2"].as_str()), (2, "w-1"));
}

#[test]
fn filling_counts_what_fits_and_says_what_stops_the_next() {
    let steps = "steps:\n- snapshot: {from: dump.json}\n- pods: {name: more, untilFull: true, \
                 requests: {cpu: 800m}}";
    let (run, _) = run(&with_dump(cluster()), steps);
    assert_eq!(
        [&run["pods"]["scheduled"], &run["pods"]["unscheduled"]],
        [12, 1]
    );
    assert!(run.to_string().contains("Insufficient cpu"));
}

#[test]
fn a_snapshot_holds_no_secret_and_once_anonymized_no_name_yet_schedules_alike() {
    let mut items = cluster();
    items.push(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "hunter2"}}),
    );
    items[0]["metadata"]["labels"]["acme.example/pool"] = "reserved".into();
    let workspace = with_dump(items);
    let take = |flags: &[&str]| {
        workspace.schedbench(&[&["snapshot", "--from", "dump.json"], flags].concat())
    };
    let plain = take(&[]).stdout;
    assert!(plain.contains("payroll") && !plain.contains("hunter2"));
    assert_eq!(take(&["--anonymize", "--out", "hidden.json"]).status, 0);
    let hidden = workspace.read("hidden.json");
    for word in [
        "hunter2", "payroll", "finance", "acme", "host0", "east", "general",
    ] {
        assert!(!hidden.contains(word), "{word}");
    }
    // The node selector leaves three nodes, with room for three pods each.
    for file in ["dump.json", "hidden.json"] {
        let (run, _) = run(
            &workspace,
            &format!("steps:\n- snapshot: {{from: {file}, placements: afresh, scalePods: 3}}"),
        );
        assert_eq!(
            [&run["pods"]["scheduled"], &run["pods"]["unscheduled"]],
            [9, 3],
            "{file}"
        );
    }
    assert_eq!(take(&["--out", "dump.json"]).status, 2);
    workspace.write("dump.json", pod("p", "a", "2 cores", "Job").to_string());
    assert!(take(&[]).stderr.contains("not a quantity"));
}

#[test]
fn faults_name_their_place() {
    let a = node("a", "east");
    let cases = [
        (
            json!({"kind": "List", "snapshotVersion": 2, "items": [a]}),
            "",
            "reads version 1, not 2",
        ),
        (json!([a, a]), "", "[1]: the Node `a` is listed twice"),
        (
            json!([a, pod("p", "a", "2 cores", "Job")]),
            "",
            "[1].spec.containers[0].resources.requests.cpu",
        ),
        (
            json!([pod("p", "a", "1", "Job")]),
            "",
            "the dump has no nodes",
        ),
        (
            json!([a]),
            "- drain: {nodes: cluster, zone: north}",
            "no node of `cluster` matches",
        ),
        (
            json!([a]),
            "- churn: {pods: cluster, every: 1s}",
            "has no template",
        ),
    ];
    for (dump, step, expected) in cases {
        let workspace = Workspace::new();
        workspace.write("dumps/all.json", dump.to_string());
        workspace.write(
            "s.yaml",
            scenario(&format!("steps:\n- snapshot: {{from: dumps}}\n{step}")),
        );
        let finished = workspace.schedbench(&["run", "s.yaml", "--out", "out"]);
        assert!(
            finished.status == 2 && (finished.stdout + &finished.stderr).contains(expected),
            "{expected}: {}",
            finished.stderr
        );
    }
}
