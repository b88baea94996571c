//! A rejected pod is tried again when the real scheduler would try it, and not otherwise.

use serde_json::{Value, json};

use crate::support::{Workspace, scenario};

fn run_on(version: &str, body: &str) -> Value {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(body));
    let mut runs = workspace.run(&["s.yaml", "--kube-version", version], 0);
    runs.remove(0)
}

fn run(body: &str) -> Value {
    run_on("1.34", body)
}

fn seconds(run: &Value) -> f64 {
    run["duration"].as_f64().unwrap()
}

fn longest_wait(run: &Value) -> f64 {
    run["latency"]["max"].as_f64().unwrap()
}

#[test]
fn the_patch_of_its_status_retries_a_pod_that_an_extender_rejected() {
    let run = run("
extenders: [{name: refuser, verbs: [filter], reject: {share: 1}}]
steps:
  - nodes: {name: node, count: 2}
  - pods: {name: web, count: 1}
");
    // The second rejection has the same message, so nothing is patched and no third attempt
    // follows.
    assert_eq!(run["work"]["attempts"], 2);
    assert!(seconds(&run) < 1.0, "{}", seconds(&run));
}

#[test]
fn a_pod_that_goes_with_its_node_retries_others() {
    let run = run("
steps:
  - nodes: {name: lost, count: 1, zones: [a]}
  - pods: {name: old, count: 1, labels: {app: db}}
  - nodes: {name: kept, count: 1, zones: [a]}
  - pods: {name: new, count: 1, antiAffinity: {by: zone, selector: {app: db}}}
  - delete: {nodes: lost}
");
    assert_eq!(run["pods"]["unscheduled"], 0);
    assert!(seconds(&run) < 1.0, "{}", seconds(&run));
}

#[test]
fn the_hint_for_a_new_node_does_not_know_of_ignored_resources() {
    let run = run("
extenders:
  - {name: seats, verbs: [filter], managedResources: [{name: example.com/seat, ignoredByScheduler: true}]}
steps:
  - nodes: {name: small, count: 1, capacity: {cpu: 1}}
  - pods: {name: web, count: 1, requests: {cpu: 2, example.com/seat: 1}}
  - nodes: {name: large, count: 1, capacity: {cpu: 8}}
");
    assert_eq!(run["work"]["attempts"], 1);
    assert_eq!(run["pods"]["unscheduled"], 1);
}

#[test]
fn a_pod_that_loses_its_nomination_is_retried_at_once() {
    let run = run("
steps:
  - nodes: {name: wanted, count: 1, labels: {pool: wanted}}
  - pods: {name: slow, count: 2, requests: {cpu: 2}, gracePeriod: 20s}
  - nodes: {name: other, count: 1}
  - pods: {name: quick, count: 2, requests: {cpu: 2}, priority: 1, gracePeriod: 0s}
  - pods: {name: middle, count: 1, requests: {cpu: 2}, priority: 5, wait: attempted, measure: true}
  - sleep: 2s
  - pods: {name: top, count: 1, requests: {cpu: 4}, priority: 9, nodeSelector: {pool: wanted}}
");
    assert!((2.0..3.0).contains(&longest_wait(&run)), "{run}");
}

/// `top` needs only the victim that `middle` has preempted already. If `middle` then loses its
/// nomination, it is retried and preempts on the other node.
const VICTIM_IS_TERMINATING: &str = "
steps:
  - nodes: {name: wanted, count: 1, labels: {pool: wanted}}
  - pods: {name: slow, count: 1, requests: {cpu: 4}, gracePeriod: 20s}
  - nodes: {name: other, count: 1}
  - pods: {name: quick, count: 1, requests: {cpu: 4}, priority: 1, gracePeriod: 0s}
  - pods: {name: middle, count: 1, requests: {cpu: 4}, priority: 5, wait: attempted, measure: true}
  - sleep: 2s
  - pods: {name: top, count: 1, requests: {cpu: 4}, priority: 9, nodeSelector: {pool: wanted}}
";

#[test]
fn from_1_35_a_nomination_stays_if_all_victims_of_a_higher_pod_are_terminating() {
    let waits =
        ["1.34", "1.35"].map(|version| longest_wait(&run_on(version, VICTIM_IS_TERMINATING)));
    assert_eq!(waits.map(f64::floor), [2.0, 20.0]);
}

#[test]
fn from_1_36_the_deletion_of_a_pod_retries_those_that_its_anti_affinity_kept_away() {
    let body = "
steps:
  - nodes: {name: node, count: 1}
  - pods: {name: loner, count: 1, antiAffinity: {by: node, selector: {app: web}}, gracePeriod: 0s}
  - pods: {name: web, count: 1, labels: {app: web}}
  - delete: {pods: loner}
";
    let pending =
        ["1.35", "1.36"].map(|version| run_on(version, body)["pods"]["unscheduled"].take());
    assert_eq!(pending, [json!(1), json!(0)]);
}

#[test]
fn a_wait_ends_although_a_pod_keeps_a_nomination_that_leads_nowhere() {
    let run = run("
extenders: [{name: refuser, verbs: [filter], reject: {share: 1}}]
steps:
  - nodes: {name: node, count: 1}
  - create:
      - kind: Pod
        metadata: {name: large}
        spec:
          nodeName: node-0
          terminationGracePeriodSeconds: 0
          containers: [{name: main, image: pause, resources: {requests: {cpu: 3}}}]
      - kind: Pod
        metadata: {name: small}
        spec: {nodeName: node-0, containers: [{name: main, image: pause}]}
  - pods: {name: urgent, count: 1, requests: {cpu: 2}, priority: 9}
");
    assert_eq!(run["work"]["victims"], 1);
    assert_eq!(run["pods"]["unscheduled"], 1);
    assert!(seconds(&run) < 1.0, "{}", seconds(&run));
}

#[test]
fn a_pending_pod_of_a_snapshot_keeps_its_nomination() {
    let node = |name: &str| {
        let status = json!({"capacity": {"cpu": "4", "pods": "9"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
    };
    let pod = |name: &str, node: &str, priority: i32| {
        let container = json!({"name": "main", "resources": {"requests": {"cpu": "3"}}});
        let spec = json!({"nodeName": node, "priority": priority, "containers": [container]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    let mut victim = pod("victim", "a", 5);
    victim["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let condition =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    victim["status"] = json!({"conditions": [condition]});
    let mut preemptor = pod("preemptor", "", 9);
    preemptor["status"] = json!({"nominatedNodeName": "a"});
    let items = json!([
        node("a"),
        node("b"),
        victim,
        pod("bystander", "b", 1),
        preemptor
    ]);

    let workspace = Workspace::new();
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": items});
    workspace.write("dump.json", dump.to_string());
    workspace.write("s.yaml", scenario("steps: [{snapshot: {from: dump.json}}]"));
    let run = &workspace.run(&["s.yaml"], 0)[0];
    // The second attempt comes when the victim's grace period is over.
    assert_eq!(run["work"]["attempts"], 2);
    assert_eq!(run["pods"]["scheduled"], 1);
    assert_eq!(run["work"]["victims"], 0);
}

#[test]
fn a_volume_from_an_in_tree_provisioner_counts_against_its_drivers_limit() {
    let run = run("
steps:
  - nodes: {name: node, count: 1}
  - create:
      - kind: CSINode
        metadata: {name: node-0}
        spec: {drivers: [{name: ebs.csi.aws.com, nodeID: a, allocatable: {count: 1}}]}
      - kind: StorageClass
        metadata: {name: gp2}
        provisioner: kubernetes.io/aws-ebs
        volumeBindingMode: WaitForFirstConsumer
      - kind: PersistentVolumeClaim
        metadata: {name: a}
        spec: &claim {storageClassName: gp2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - {kind: PersistentVolumeClaim, metadata: {name: b}, spec: *claim}
  - pods:
      name: first
      count: 1
      template:
        kind: Pod
        spec: {containers: [{name: c, image: pause}], volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}
  - pods:
      name: second
      count: 1
      template:
        kind: Pod
        spec: {containers: [{name: c, image: pause}], volumes: [{name: v, persistentVolumeClaim: {claimName: b}}]}
");
    assert_eq!(run["pods"]["scheduled"], 1);
}
