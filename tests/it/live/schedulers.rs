//! Schedulers other than kube-scheduler, with the small one of `examples/ticker` standing for all.

use serde_json::{Value, json};

use super::{Background, bin_dir, eventually, kubectl, run_on};
use crate::support::{Workspace, expect, scenario, warning_codes};

const TICKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/ticker/ticker.py");
const DESCRIPTION: &str = include_str!("../../../examples/ticker/ticker.yaml");
const THREE_GANGS: &str = "
steps:
  - nodes: {name: gpu, count: 5, capacity: {cpu: 64, nvidia.com/gpu: 8}}
  - jobs: {name: train, count: 3, size: 16, requests: {nvidia.com/gpu: 1}, timeout: 30s}";

/// Has `s.yaml`, and the ticker's description as `d.yaml`, up to where `cut_at` begins.
fn workspace_with(steps: &str, cut_at: Option<&str>) -> Workspace {
    let workspace = Workspace::new();
    let end = cut_at.map_or(DESCRIPTION.len(), |field| DESCRIPTION.find(field).unwrap());
    workspace.write("s.yaml", scenario(steps));
    workspace.write("d.yaml", DESCRIPTION[..end].replace("./ticker.py", TICKER));
    workspace
}

/// Writes the objects that the ticker needs as `crd.yaml`.
fn write_definition(workspace: &Workspace) {
    let (_, objects) = DESCRIPTION.split_once("\ninstall:").unwrap();
    workspace.write("crd.yaml", objects);
}

#[track_caller]
fn assert_two_gangs_started(run: &Value) {
    assert_eq!(run["status"], "completed", "{}", run["endReason"]);
    let counts = [
        &run["pods"]["scheduled"],
        &run["jobs"]["started"],
        &run["jobs"]["deadlocked"],
    ];
    assert_eq!(json!(counts), json!([32, 2, 0]));
}

#[test]
#[ignore = "needs python3, and kube-apiserver and etcd in $SCHEDBENCH_BIN_DIR"]
fn a_described_scheduler_runs_under_its_own_name_on_both_local_targets() {
    for target in ["kube-scheduler", "control-plane"] {
        let workspace = workspace_with(THREE_GANGS, None);
        let run = run_on(&workspace, target, &["--scheduler", "d.yaml"], 0);
        assert_two_gangs_started(&run);
        assert_eq!(run["provenance"]["scheduler"], "ticker");
        assert_eq!(run["provenance"]["schedulerVersion"], "1.0");
        assert_eq!(run["work"]["attempts"], Value::Null);
        assert_eq!(
            run["pending"][0]["reasons"][0],
            "the scheduler passed it over without saying why"
        );
        assert_eq!(run["live"]["scheduler"], Value::Null);
        let phases = run["timeSpent"].as_array().unwrap();
        let phases: Vec<&Value> = phases.iter().map(|phase| &phase["name"]).collect();
        assert!(phases.contains(&&json!("bind")) && phases.contains(&&json!("list")));
    }
}

#[test]
#[ignore = "needs python3, and kube-scheduler in $SCHEDBENCH_BIN_DIR"]
fn a_scheduler_without_gangs_is_refused_or_judged_by_whole_jobs() {
    let workspace = workspace_with(THREE_GANGS, None);
    let both = format!(
        "run s.yaml --out out --repeat 3 --allow-inconclusive --target kube-scheduler --bin-dir {} \
         --scheduler d.yaml --scheduler kube-scheduler",
        bin_dir()
    );
    let refusal = expect(&workspace, &both, 2);
    assert!(
        refusal.contains("kube-scheduler 1.34 has no gangs"),
        "{refusal}"
    );

    // It binds 8 pods more, and that is no gain.
    let printed = expect(&workspace, &format!("{both} --allow-piecemeal"), 1);
    assert!(printed.contains("deadlocked"), "{printed}");
    let runs = crate::support::json(&workspace, "out/results.json")["runs"].take();
    let piecemeal = runs
        .as_array()
        .unwrap()
        .iter()
        .find(|run| run["variant"]["name"] == "kube-scheduler");
    let piecemeal = piecemeal.unwrap();
    assert_eq!(piecemeal["pods"]["scheduled"], 40);
    assert_eq!(piecemeal["jobs"]["deadlocked"], 1);
    assert!(warning_codes(piecemeal).contains(&"gangs-piecemeal"));
}

#[test]
#[ignore = "needs python3"]
fn a_missing_kind_fails_by_name_until_it_is_installed() {
    let workspace = workspace_with(THREE_GANGS, Some("\ninstall:"));
    let run = run_on(&workspace, "kube-scheduler", &["--scheduler", "d.yaml"], 3);
    let reason = run["endReason"].as_str().unwrap();
    assert!(
        reason.starts_with("ticker needs crews of ticker.example.com/v1"),
        "{reason}"
    );

    write_definition(&workspace);
    let flags = [
        "--scheduler",
        "d.yaml",
        "--install",
        "crd.yaml",
        "--scheduler-name",
        "other",
    ];
    assert_two_gangs_started(&run_on(&workspace, "kube-scheduler", &flags, 0));
}

#[test]
#[ignore = "needs python3"]
fn objects_that_the_scheduler_reads_are_not_called_idle() {
    let steps = "
steps:
  - nodes: {name: gpu, count: 1, capacity: {nvidia.com/gpu: 8}}
  - create: [{apiVersion: ticker.example.com/v1, kind: Crew, metadata: {name: own}, spec: {members: 2}}]
  - pods: {name: p, count: 2, labels: {ticker.example.com/crew: own}}";
    let run = run_on(
        &workspace_with(steps, None),
        "kube-scheduler",
        &["--scheduler", "d.yaml"],
        0,
    );
    assert_eq!(run["pods"]["scheduled"], 2);
    assert!(!warning_codes(&run).contains(&"object-without-effect"));
}

#[test]
#[ignore = "needs python3"]
fn a_gang_s_priority_reaches_its_object_as_a_class() {
    let steps = "
steps:
  - nodes: {name: gpu, count: 1, capacity: {nvidia.com/gpu: 2}}
  - jobs: {name: first, count: 1, size: 2, requests: {nvidia.com/gpu: 1}, runtime: 3s, wait: bound}
  - jobs: {name: low, count: 1, size: 2, requests: {nvidia.com/gpu: 1}, priority: 1, wait: none}
  - jobs: {name: urgent, count: 1, size: 2, requests: {nvidia.com/gpu: 1}, priority: 9}";
    let workspace = workspace_with(steps, None);
    let run = run_on(&workspace, "kube-scheduler", &["--scheduler", "d.yaml"], 0);
    let groups = run["jobs"]["groups"].as_array().unwrap();
    let started: Vec<&Value> = groups.iter().map(|group| &group["started"]).collect();
    assert_eq!(started, [1, 0, 1]);
}

#[test]
#[ignore = "needs python3"]
fn a_scheduler_that_answers_nothing_is_not_taken_for_settled() {
    let workspace = workspace_with(&THREE_GANGS.replace("30s", "3s"), None);
    let flags = [
        "--scheduler",
        "d.yaml",
        "--scheduler-arg=--name=someone-else",
    ];
    let run = run_on(&workspace, "kube-scheduler", &flags, 3);
    assert!(run["endReason"].as_str().unwrap().contains("timed out"));
}

#[test]
#[ignore = "needs python3, and kube-scheduler, kube-apiserver, etcd and kubectl in $SCHEDBENCH_BIN_DIR"]
fn a_cluster_s_scheduler_gets_its_own_objects_in_the_run_s_namespace() {
    let workspace = workspace_with(THREE_GANGS, None);
    let host_workspace = workspace_with("steps: [{sleep: 5m}]", None);
    let kubeconfig = workspace.path("kubeconfig");
    let bin_dir = bin_dir();
    let host = [
        "s.yaml",
        "--target",
        "control-plane",
        "--bin-dir",
        &bin_dir,
        "--scheduler",
        "d.yaml",
    ];
    let copy = ["--write-kubeconfig", kubeconfig.to_str().unwrap()];
    let _host = Background::run(&host_workspace, &[&host[..], &copy].concat());
    eventually(|| kubectl(&workspace, "get crews"));
    let run_with = |scheduler, status| {
        let cluster = [
            "--context",
            "schedbench",
            "--kubeconfig",
            "kubeconfig",
            "--replace",
        ];
        run_on(
            &workspace,
            "cluster",
            &[&cluster[..], &["--scheduler", scheduler]].concat(),
            status,
        )
    };

    assert_two_gangs_started(&run_with("d.yaml", 0));
    // No controller empties the deleted namespace, so its objects can still be seen.
    let namespaces = kubectl(
        &workspace,
        "get crews -A -l schedbench/run -o custom-columns=:metadata.namespace",
    );
    let namespaces = namespaces.unwrap();
    let in_run = namespaces
        .lines()
        .filter(|name| name.starts_with("schedbench-"));
    assert_eq!(in_run.count(), 3, "{namespaces}");

    let reason = run_with("volcano", 3)["endReason"].to_string();
    assert!(
        reason.contains("has no kind scheduling.volcano.sh/v1beta1 PodGroup"),
        "{reason}"
    );
}

#[test]
fn what_a_scheduler_cannot_do_is_refused_before_it_starts() {
    let workspace = workspace_with(THREE_GANGS, Some("\ngangs:"));
    let configured = "scheduler: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, parallelism: 2}
steps: [{pods: {name: p, count: 1}}]";
    workspace.write("configured.yaml", scenario(configured));
    workspace.write(
        "pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: p}}",
    );
    let claiming = "
steps:
  - nodes: {name: w, count: 1, devices: {driver: gpu.example.com, count: 1}}
  - pods: {name: p, count: 2, claims: {class: gpu.example.com}}";
    workspace.write("claiming.yaml", scenario(claiming));
    workspace.write("program", "\0");
    for (flags, message) in [
        (
            "claiming.yaml --scheduler d.yaml",
            "these pods claim devices, which ticker would ignore",
        ),
        ("s.yaml --scheduler program", "--scheduler KIND=program"),
        ("s.yaml --scheduler volcano=", "name the program after"),
        (
            "s.yaml --scheduler d.yaml",
            "the scheduler `ticker` has no gangs",
        ),
        (
            "configured.yaml --scheduler d.yaml",
            "`parallelism` in the scheduler config would have no effect",
        ),
        (
            "s.yaml --scheduler d.yaml --cpu-profile p",
            "--cpu-profile needs a build of kube-scheduler",
        ),
        (
            "s.yaml --scheduler d.yaml --install pod.yaml",
            "pods and nodes are not installed",
        ),
        ("s.yaml --scheduler vulcano", "did you mean `volcano`?"),
        (
            "s.yaml --scheduler coscheduling",
            "as in --scheduler coscheduling=./coscheduling",
        ),
        (
            "s.yaml --scheduler volcano=absent",
            "there is no file absent",
        ),
    ] {
        let printed = expect(
            &workspace,
            &format!("run --target kube-scheduler {flags}"),
            2,
        );
        assert!(printed.contains(message), "{printed}");
    }
    let printed = expect(&workspace, "run s.yaml --scheduler volcano", 2);
    assert!(
        printed.contains("only kube-scheduler is simulated"),
        "{printed}"
    );
}
