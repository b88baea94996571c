//! Bad flags, and programs that fail or are killed.

use super::{Background, bin_dir, eventually, kubectl, signal, stored_run, write_program};
use crate::support::{Workspace, expect, scenario};

fn with_long_scenario() -> Workspace {
    let workspace = Workspace::new();
    let body = "
name: s
steps:
  - nodes: {name: worker, count: 2, capacity: {cpu: 4}}
  - pods: {name: web, count: 3}
  - pods: {name: late, count: 1, gates: [example.com/hold]}
  - sleep: 5m";
    workspace.write("s.yaml", scenario(body));
    workspace
}

/// Writes the program `stuck`, which tells its version but otherwise runs `script`.
fn write_stuck_scheduler(workspace: &Workspace, script: &str) {
    let tell_version = r#"[ "$1" = --version ] && exec echo Kubernetes v1.34.3"#;
    write_program(workspace, "stuck", &format!("{tell_version}\n{script}"));
}

fn process_in(workspace: &Workspace, file: &str) -> u32 {
    eventually(|| {
        std::fs::read_to_string(workspace.path(file))
            .ok()?
            .trim()
            .parse()
            .ok()
    })
}

fn has_ended(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat"))
        .map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn flags_that_do_not_fit_the_target_are_refused() {
    let workspace = with_long_scenario();
    let cases: [(&[&str], &str); 5] = [
        (&["--target", "cluster"], "needs --context NAME"),
        (&["--context", "lab"], "--context needs --target cluster"),
        (
            &["--target", "control-plane", "--api-latency", "1ms"],
            "--api-latency needs --target kube-scheduler",
        ),
        (
            &["--target", "kube-scheduler", "--bin-dir", "."],
            "has no kube-scheduler",
        ),
        (
            &["--target", "kube-scheduler", "--kube-version", "1.20"],
            "use 1.32 or a later one",
        ),
    ];
    for (flags, expected) in cases {
        let finished = workspace.schedbench(&[&["run", "s.yaml"], flags].concat());
        assert!(
            finished.status == 2 && finished.stderr.contains(expected),
            "{flags:?}: {}",
            finished.stderr
        );
    }
}

#[test]
fn flags_that_configure_the_scheduler_are_refused_for_a_cluster() {
    let workspace = with_long_scenario();
    workspace.write(
        "config.yaml",
        "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}",
    );
    let kubeconfig = "
clusters: [{name: lab, cluster: {server: 'https://127.0.0.1:1'}}]
users: [{name: lab, user: {token: none}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]";
    workspace.write("kubeconfig", kubeconfig);
    for flags in [
        "--scheduler-config config.yaml",
        "--sweep percentageOfNodesToScore=10,100",
    ] {
        let line =
            format!("run s.yaml --target cluster --context lab --kubeconfig kubeconfig {flags}");
        assert!(expect(&workspace, &line, 2).contains("cannot configure a cluster's scheduler"));
    }
}

#[test]
fn setup_without_an_installer_says_how_to_get_the_binaries() {
    let workspace = Workspace::new();
    let mut command = workspace.command(&["setup"]);
    let output = command
        .env("PATH", workspace.path(""))
        .env("SCHEDBENCH_CACHE", workspace.path(""))
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(2)
            && stderr.contains("micromamba")
            && stderr.contains("--bin-dir"),
        "{stderr}"
    );
}

#[test]
fn a_scheduler_that_never_starts_gives_exit_3_and_its_log() {
    let workspace = with_long_scenario();
    write_program(&workspace, "broken", "echo 'no such plugin' >&2; exit 9");
    let run = workspace
        .run(
            &[
                "s.yaml",
                "--target",
                "kube-scheduler",
                "--scheduler-bin",
                "broken",
            ],
            3,
        )
        .remove(0);
    assert_eq!(run["status"], "failed");
    assert_eq!(
        run["endReason"],
        "kube-scheduler ended early (exit status: 9); its log ends:\n  no such plugin"
    );
}

#[test]
fn no_child_or_grandchild_outlives_a_killed_schedbench() {
    let workspace = with_long_scenario();
    write_stuck_scheduler(
        &workspace,
        "sleep 300 & echo $! > grandchild; echo $$ > child; wait",
    );
    let flags = [
        "--scheduler-bin",
        "stuck",
        "--companion",
        "echo $$ > companion; sleep 300",
    ];
    let mut run = Background::run(
        &workspace,
        &[&["s.yaml", "--target", "kube-scheduler"], &flags[..]].concat(),
    );
    let processes = ["child", "grandchild", "companion"].map(|file| process_in(&workspace, file));
    assert!(!processes.into_iter().any(has_ended));
    assert_eq!(run.stop_with("KILL"), None);
    eventually(|| processes.into_iter().all(has_ended).then_some(()));
}

/// A run whose scheduler never gets ready, and so holds its temporary folder and `kubeconfig`.
fn start_stuck_run(workspace: &Workspace) -> Background {
    write_stuck_scheduler(workspace, "echo $$ > child; sleep 300");
    let flags = [
        "s.yaml",
        "--target",
        "kube-scheduler",
        "--scheduler-bin",
        "stuck",
        "--write-kubeconfig",
        "kubeconfig",
    ];
    let run = Background::run(workspace, &flags);
    process_in(workspace, "child");
    run
}

fn temporary_files(workspace: &Workspace) -> usize {
    let names = std::fs::read_dir(workspace.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    names
        .filter(|name| name == "kubeconfig" || name.to_string_lossy().contains("schedbench-"))
        .count()
}

#[test]
fn a_hangup_leaves_no_temporary_file() {
    let workspace = with_long_scenario();
    let mut run = start_stuck_run(&workspace);
    assert!(temporary_files(&workspace) > 0);
    assert_eq!(run.stop_with("HUP"), Some(130));
    assert_eq!(temporary_files(&workspace), 0);
    assert_eq!(stored_run(&workspace)["endReason"], "interrupted");
}

#[test]
fn the_next_command_sweeps_after_a_killed_one_but_not_after_a_living_one() {
    let workspace = with_long_scenario();
    let any_command = || {
        workspace
            .command(&["list"])
            .env("TMPDIR", workspace.path(""))
            .output()
            .unwrap()
    };
    let mut run = start_stuck_run(&workspace);
    let kubeconfig = workspace.read("kubeconfig");
    any_command();
    assert_eq!(workspace.read("kubeconfig"), kubeconfig);
    assert_eq!(run.stop_with("KILL"), None);
    assert!(
        temporary_files(&workspace) >= 3,
        "the folder, the kubeconfig and their note"
    );
    any_command();
    assert_eq!(temporary_files(&workspace), 0);
}

#[test]
#[ignore = "needs kube-scheduler and kubectl in $SCHEDBENCH_BIN_DIR"]
fn a_scheduler_that_dies_leaves_partial_results() {
    let workspace = with_long_scenario();
    write_program(
        &workspace,
        "wrapped",
        &format!("echo $$ > id; exec '{}/kube-scheduler' \"$@\"", bin_dir()),
    );
    let flags = [
        "--scheduler-bin",
        "wrapped",
        "--write-kubeconfig",
        "kubeconfig",
    ];
    let mut run = Background::run(
        &workspace,
        &[&["s.yaml", "--target", "kube-scheduler"], &flags[..]].concat(),
    );
    eventually(|| kubectl(&workspace, "get pods").filter(|table| table.contains("late-0")));
    signal("KILL", process_in(&workspace, "id"));
    assert_eq!(run.status(), Some(3));
    let stored = stored_run(&workspace);
    assert!(
        stored["endReason"]
            .as_str()
            .unwrap()
            .starts_with("kube-scheduler ended early (signal: 9"),
        "{stored}"
    );
    assert_eq!(stored["pods"]["scheduled"], 3);
    assert!(!workspace.path("kubeconfig").exists());
}
