//! `--target cluster`. `.ci/checks/cluster.sh` starts the control plane that the modules need, and
//! runs these tests.

mod cleanup;
mod daemon_sets;
mod faults;
mod foreign_pods;
mod hazards;
mod interference;
mod nodes;
mod proxy;
mod rights;
mod support;

use serde_json::json;

use super::{Background, bin_dir, eventually, kubectl, stored_run};
use crate::support::{Workspace, scenario};

const RESIDENTS: &str = "
name: residents
steps:
  - nodes: {name: real, count: 1, capacity: {cpu: 64, memory: 64Gi}}
  - pods: {name: resident, count: 1}
  - sleep: 10m";

const GUESTS: &str = "
name: guests
params: {prefix: fake, stay: 0s}
steps:
  - nodes: {name: $prefix, count: 2, capacity: {cpu: 2, memory: 8Gi}}
  - pods: {name: low, count: 4, requests: {cpu: 1}, priority: 1, gracePeriod: 0s, deployments: 1}
  - patch: {nodes: $prefix, merge: {spec: {taints: null}, metadata: {labels: {disk: ssd}}}}
  - pods: {name: high, count: 3, namespace: shop, requests: {cpu: 2}, priority: 9, wait: none}
  - sleep: 3s
  - sleep: $stay";

const CLUSTER: [&str; 4] = ["--context", "schedbench", "--kubeconfig", "kubeconfig"];

/// Deleted namespaces are left out: without a controller they stay, terminating.
fn inventory(workspace: &Workspace) -> String {
    let kinds = "pods,nodes,services,serviceaccounts,replicasets,priorityclasses";
    let columns = "-o custom-columns=:kind,:metadata.name,:metadata.resourceVersion";
    let namespaces = kubectl(
        workspace,
        "get namespaces --field-selector status.phase=Active -o name",
    )
    .unwrap();
    kubectl(
        workspace,
        &format!("get {kinds} --all-namespaces {columns}"),
    )
    .unwrap()
        + &namespaces
}

/// This control plane is one that another run keeps up, so no controller helps with the clean-up.
#[test]
#[ignore = "needs kube-scheduler, kube-apiserver, etcd and kubectl in $SCHEDBENCH_BIN_DIR"]
fn a_cluster_is_left_as_it_was_found_however_the_run_ends() {
    let workspace = Workspace::new();
    workspace.write("guests.yaml", scenario(GUESTS));
    // Two commands cannot write into one output folder.
    let host_workspace = Workspace::new();
    host_workspace.write("residents.yaml", scenario(RESIDENTS));
    let kubeconfig = workspace.path("kubeconfig");
    let host = [
        "--target",
        "control-plane",
        "--bin-dir",
        &bin_dir(),
        "--write-kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    let _host = Background::run(&host_workspace, &[&["residents.yaml"], &host[..]].concat());
    eventually(|| kubectl(&workspace, "get pods -o wide").filter(|table| table.contains("real-0")));
    let before = inventory(&workspace);
    let guests = |setting| {
        [
            &["guests.yaml", "--target", "cluster", "--set", setting],
            &CLUSTER[..],
        ]
        .concat()
    };
    let await_guests = || {
        eventually(|| kubectl(&workspace, "get pods -A").filter(|table| table.contains("high-2")))
    };

    // A run that does not complete would leave the earlier results in place.
    let discard_results = || std::fs::remove_dir_all(workspace.path("out")).unwrap();

    // The third important pod and the replacements of the four victims would fit the real node,
    // and must not get it.
    let run = workspace.run(&guests("stay=0s"), 0).remove(0);
    assert_eq!(
        run["pods"],
        json!({"created": 11, "scheduled": 6, "unscheduled": 5, "deletedBeforeBind": 0})
    );
    assert_eq!(run["work"]["attempts"], json!(null));
    assert_eq!(inventory(&workspace), before);

    discard_results();
    let clash = workspace.run(&guests("prefix=real"), 3).remove(0);
    assert!(
        clash["endReason"]
            .as_str()
            .unwrap()
            .contains("\"real-0\" already exists"),
        "{}",
        clash["endReason"]
    );
    assert_eq!(inventory(&workspace), before);

    discard_results();
    let mut interrupted = Background::run(&workspace, &guests("stay=5m"));
    await_guests();
    let taints = kubectl(
        &workspace,
        "get node fake-0 -o jsonpath={.spec.taints[*].key}",
    );
    assert_eq!(taints.as_deref(), Some("schedbench/run"));
    assert_eq!(interrupted.stop_with("INT"), Some(130));
    assert_eq!(stored_run(&workspace)["status"], "interrupted");
    assert_eq!(inventory(&workspace), before);

    let mut crashed = Background::run(&workspace, &guests("stay=5m"));
    await_guests();
    crashed.stop_with("KILL");
    let cleanup = |flags: &[&str]| {
        workspace
            .schedbench(&[&["cleanup"], &CLUSTER[..], flags].concat())
            .stdout
    };
    assert!(cleanup(&["--dry-run"]).contains("found 2 nodes"));
    assert_eq!(cleanup(&["--run", "another"]), "nothing to remove\n");
    assert!(cleanup(&[]).contains("removed 2 nodes"));
    assert_eq!(inventory(&workspace), before);
}
