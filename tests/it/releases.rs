//! The release of Kubernetes that is simulated follows from the flag, the scenario or the snapshot,
//! and decides which rules apply.

use serde_json::{Value, json};

use crate::support::{Workspace, expect, json, scenario, warning_codes};

const SMALL: &str = "
steps:
  - nodes: {name: node, count: 2}
  - pods: {name: web, count: 2}
";

fn version_of(run: &Value) -> &str {
    run["provenance"]["schedulerVersion"].as_str().unwrap()
}

/// Returns the number of each pod's node, in the order of the pods.
fn nodes_of_pods(body: &str, version: &str) -> String {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(body));
    workspace.run(
        &["s.yaml", "--kube-version", version, "--placements", "p.csv"],
        0,
    );
    let table = workspace.read("p.csv");
    let rows = table.lines().skip(1);
    rows.filter_map(|row| row.chars().last()).collect()
}

#[test]
fn the_flag_goes_before_the_scenario_and_that_before_the_snapshot() {
    let workspace = Workspace::new();
    let status =
        json!({"capacity": {"pods": "9"}, "nodeInfo": {"kubeletVersion": "v1.36.1-eks-1"}});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": status});
    workspace.write("dump.json", node.to_string());
    expect(
        &workspace,
        "snapshot --from dump.json --anonymize --out cluster.json",
        0,
    );
    let steps = "steps: [{snapshot: {from: cluster.json}}, {pods: {name: web, count: 1}}]";
    workspace.write("plain.yaml", scenario(steps));
    workspace.write(
        "pinned.yaml",
        scenario(&format!("kubeVersion: '1.35'\n{steps}")),
    );
    for (arguments, expected) in [
        (&["plain.yaml"][..], "1.36.2"),
        (&["pinned.yaml"], "1.35.4"),
        (&["pinned.yaml", "--kube-version", "1.34"], "1.34.3"),
    ] {
        let runs = workspace.run(&[arguments, &["--replace"]].concat(), 0);
        assert!(version_of(&runs[0]).contains(expected), "{arguments:?}");
    }
}

#[test]
fn a_release_that_is_not_simulated_is_refused_with_the_choices() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(SMALL));
    workspace.write("old.yaml", scenario(&format!("kubeVersion: '1.20'{SMALL}")));
    for line in ["validate s.yaml --kube-version 1.20", "validate old.yaml"] {
        let printed = expect(&workspace, line, 2);
        assert!(printed.contains("1.34, 1.35, 1.36"), "{printed}");
    }
}

#[test]
fn two_versions_are_the_sides_of_a_comparison() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(SMALL));
    let runs = workspace.run(&["s.yaml", "--kube-version", "1.34,1.36"], 0);
    let variants: Vec<_> = runs
        .iter()
        .map(|run| run["variant"]["name"].as_str())
        .collect();
    assert_eq!(variants, [Some("1.34"), Some("1.36")]);
    assert!(version_of(&runs[1]).contains("1.36.2"));
    let comparison = json(&workspace, "out/comparison.json");
    assert_eq!(
        comparison["comparisons"][0]["cases"][0]["verdict"], "unchanged",
        "{comparison}"
    );
}

#[test]
fn an_interested_extender_leaves_ties_to_chance_in_every_release() {
    let steps = "steps: [{nodes: {name: node, count: 9}}, {pods: {name: web, count: 9}}]";
    let digests = |extenders: &str| {
        let workspace = Workspace::new();
        workspace.write("s.yaml", scenario(&format!("{extenders}\n{steps}")));
        let runs = workspace.run(&["s.yaml", "--kube-version", "1.35", "--repeat", "2"], 0);
        [0, 1].map(|repeat| runs[repeat]["placementDigest"].clone())
    };
    let [first, second] = digests("");
    assert_eq!(first, second);
    for verbs in ["[filter]", "[prioritize], scores: zero"] {
        let [first, second] = digests(&format!("extenders: [{{name: e, verbs: {verbs}}}]"));
        assert_ne!(first, second, "{verbs}");
    }
}

/// Six pods that each take the host port 80, on seven equal nodes, without default spreading.
const ONE_POD_A_NODE: &str = "
scheduler:
  profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}]
steps:
  - nodes: {name: node, count: 7}
  - pods:
      name: web
      count: 6
      template:
        kind: Pod
        spec: {containers: [{name: main, image: pause, ports: [{containerPort: 80, hostPort: 80}]}]}
";

#[test]
fn from_1_35_ties_follow_the_order_of_a_heap_and_like_pods_are_batched() {
    let unbatched = format!("featureGates: {{OpportunisticBatching: false}}{ONE_POD_A_NODE}");
    for version in ["1.35", "1.36"] {
        assert_eq!(nodes_of_pods(ONE_POD_A_NODE, version), "065432");
        assert_eq!(nodes_of_pods(&unbatched, version), "012345");
    }
}

#[test]
fn a_pod_field_is_valid_only_in_the_releases_that_have_it() {
    let workspace = Workspace::new();
    let body = "
steps:
  - nodes: {name: node, count: 1}
  - pods:
      name: web
      count: 1
      template:
        kind: Pod
        spec: {workloadRef: {name: job, podGroup: all}, containers: [{name: main, image: pause}]}
";
    workspace.write("s.yaml", scenario(body));
    expect(&workspace, "validate s.yaml --kube-version 1.35", 0);
    let printed = expect(&workspace, "validate s.yaml", 2);
    assert!(printed.contains("workloadRef"), "{printed}");
}

#[test]
fn a_locked_gate_is_mentioned_once_for_the_whole_command() {
    let workspace = Workspace::new();
    let body = format!("featureGates: {{SchedulerQueueingHints: false}}{SMALL}");
    workspace.write("s.yaml", scenario(&body));
    for quiet in ["", "--quiet"] {
        let line = format!("run s.yaml --repeat 3 --out out --replace {quiet}");
        let printed = expect(&workspace, &line, 0);
        assert_eq!(
            printed.matches("SchedulerQueueingHints").count(),
            1,
            "{printed}"
        );
    }
    let runs = workspace.run(&["s.yaml", "--replace"], 0);
    assert_eq!(warning_codes(&runs[0]), ["feature-gate-not-simulated"]);
}

#[test]
fn of_two_default_storage_classes_the_newest_counts() {
    let class = |name: &str, year: u32, provisioner: &str| {
        json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {
                "name": name,
                "creationTimestamp": format!("{year}-01-01T00:00:00Z"),
                "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
            },
            "provisioner": provisioner,
            "volumeBindingMode": "WaitForFirstConsumer",
        })
    };
    let claim = json!({
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let spec = json!({
        "containers": [{"name": "main", "image": "pause"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    });
    // No volume exists for a claim of the class without a provisioner, so its pod would stay pending.
    for (year_of_manual, unscheduled) in [(2020, 0), (2030, 1)] {
        let workspace = Workspace::new();
        let classes = [
            class("a", year_of_manual, "kubernetes.io/no-provisioner"),
            class("b", 2025, "example.com"),
        ];
        let steps = json!([
            {"nodes": {"name": "node", "count": 1}},
            {"create": classes},
            {"create": claim},
            {"pods": {"name": "db", "count": 1, "template": {"kind": "Pod", "spec": spec}}},
        ]);
        workspace.write("s.yaml", scenario(&format!("steps: {steps}")));
        let runs = workspace.run(&["s.yaml"], 0);
        assert_eq!(runs[0]["pods"]["unscheduled"], unscheduled);
    }
}

/// Explains a pod with this spec on two nodes, `a` and `b`, of which `b` has more in its manifest.
fn explain(version: &str, spec: &Value, more_of_b: &Value, format: &str) -> String {
    let node = |name: &str| {
        let status = json!({"capacity": {"cpu": "4", "memory": "8Gi", "pods": "9"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
    };
    let mut b = node("b");
    json_patch::merge(&mut b, more_of_b);
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    pod["spec"]["containers"] = json!([{"name": "main", "image": "pause"}]);
    let workspace = Workspace::new();
    let cluster = json!({"kind": "List", "items": [node("a"), b]});
    workspace.write("cluster.json", cluster.to_string());
    workspace.write("pod.json", pod.to_string());
    let files = "--cluster cluster.json --pod pod.json";
    let line = format!("explain {files} --kube-version {version} --format {format}");
    expect(&workspace, &line, 0)
}

fn best_nodes(version: &str, spec: &Value, more_of_b: &Value) -> Value {
    let mut answer: Value =
        serde_json::from_str(&explain(version, spec, more_of_b, "json")).unwrap();
    answer["best"].take()
}

#[test]
fn from_1_35_explain_names_the_winner_of_a_tie() {
    let text_of = |version| explain(version, &json!({}), &json!({}), "text");
    assert!(text_of("1.34").contains("goes to one of 2 nodes that tie"));
    assert!(text_of("1.35").contains("goes to a, which wins by its position"));
}

#[test]
fn from_1_36_a_node_must_declare_the_features_that_a_pod_needs() {
    let spec = json!({"hostNetwork": true, "hostUsers": false});
    let declaring = json!({"status": {"declaredFeatures": ["UserNamespacesHostNetworkSupport"]}});
    assert_eq!(best_nodes("1.35", &spec, &declaring), json!(["a", "b"]));
    assert_eq!(best_nodes("1.36", &spec, &declaring), json!(["b"]));
}

#[test]
fn from_1_36_the_image_of_a_volume_draws_a_pod() {
    let spec = json!({"volumes": [{"name": "model", "image": {"reference": "model:1"}}]});
    let image = json!({"names": ["model:1"], "sizeBytes": 900_000_000});
    let has_image = json!({"status": {"images": [image]}});
    assert_eq!(best_nodes("1.35", &spec, &has_image), json!(["a", "b"]));
    assert_eq!(best_nodes("1.36", &spec, &has_image), json!(["b"]));
}

#[test]
fn a_toleration_compares_numbers_only_with_its_feature_gate() {
    let body = "
kubeVersion: '1.35'
steps:
  - nodes: {name: low, count: 2, capacity: {pods: 1}, taints: ['level=5:NoSchedule']}
  - nodes: {name: high, count: 1, capacity: {pods: 1}, taints: ['level=10:NoSchedule']}
  - pods:
      name: web
      count: 3
      template:
        kind: Pod
        spec:
          tolerations: [{key: level, operator: Gt, value: '5'}]
          containers: [{name: main, image: pause}]
";
    let workspace = Workspace::new();
    workspace.write("off.yaml", scenario(body));
    let printed = expect(&workspace, "validate off.yaml", 2);
    assert!(
        printed.contains("TaintTolerationComparisonOperators"),
        "{printed}"
    );
    let gates = "featureGates: {TaintTolerationComparisonOperators: true}";
    workspace.write("on.yaml", scenario(&format!("{gates}{body}")));
    assert_eq!(workspace.run(&["on.yaml"], 0)[0]["pods"]["scheduled"], 1);
}

#[test]
fn a_baseline_that_names_no_release_is_not_taken_for_another_one() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(SMALL));
    workspace.run(&["s.yaml"], 0);
    let mut baseline = json(&workspace, "out/results.json");
    let provenance = baseline["runs"][0]["provenance"].as_object_mut().unwrap();
    provenance.remove("schedulerVersion").unwrap();
    workspace.write("baseline.json", baseline.to_string());
    let printed = expect(&workspace, "compare baseline.json out", 0);
    assert!(printed.contains("Speed unchanged"), "{printed}");
}
