//! The targets that run a real scheduler. `.ci/checks/live.sh` runs the ignored tests.
#![cfg(target_os = "linux")]

mod agreement;
mod cluster;
mod comparing;
mod credentials;
mod failures;
mod measuring;
mod schedulers;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::background::{Background, eventually, signal};
use crate::support::{Workspace, warning_codes};

fn bin_dir() -> String {
    std::env::var("SCHEDBENCH_BIN_DIR")
        .expect("set SCHEDBENCH_BIN_DIR to the folder that `schedbench setup` prints")
}

/// Runs `s.yaml` on a target, and checks the exit status.
fn run_on(workspace: &Workspace, target: &str, flags: &[&str], status: i32) -> Value {
    workspace
        .run(
            &[
                &["s.yaml", "--target", target, "--bin-dir", &bin_dir()],
                flags,
            ]
            .concat(),
            status,
        )
        .remove(0)
}

fn write_program(workspace: &Workspace, name: &str, script: &str) {
    // Written by a child, because a file that this process has had open for writing can be "busy"
    // to execute.
    let path = workspace
        .write(&format!("{name}.source"), format!("#!/bin/sh\n{script}\n"))
        .path(name);
    assert!(
        Command::new("cp")
            .arg(workspace.path(&format!("{name}.source")))
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// What kubectl prints with the workspace's file `kubeconfig`, if it succeeds.
fn kubectl(workspace: &Workspace, arguments: &str) -> Option<String> {
    let mut command = Command::new(format!("{}/kubectl", bin_dir()));
    command
        .arg("--kubeconfig")
        .arg(workspace.path("kubeconfig"))
        .arg("--cache-dir")
        .arg(workspace.path("cache"));
    // Without the file, kubectl would try a default address.
    let output = workspace
        .path("kubeconfig")
        .exists()
        .then(|| command.args(arguments.split(' ')).output().unwrap())?;
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

fn stored_run(workspace: &Workspace) -> Value {
    serde_json::from_str::<Value>(&workspace.read("out/results.json")).unwrap()["runs"][0].take()
}
