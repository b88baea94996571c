//! The targets that run a real scheduler. `.ci/checks/live.sh` runs the ignored tests.
#![cfg(target_os = "linux")]

mod agreement;
mod cluster;
mod failures;
mod measuring;

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Workspace;

fn bin_dir() -> String {
    std::env::var("SCHEDBENCH_BIN_DIR").expect("set SCHEDBENCH_BIN_DIR to the folder that `schedbench setup` prints")
}

/// Runs `s.yaml` on a target, and checks the exit status.
fn run_on(workspace: &Workspace, target: &str, flags: &[&str], status: i32) -> Value {
    workspace.run(&[&["s.yaml", "--target", target, "--bin-dir", &bin_dir()], flags].concat(), status).remove(0)
}

fn write_program(workspace: &Workspace, name: &str, script: &str) {
    // Written by a child, because a file that this process has had open for writing can be "busy" to execute.
    let path = workspace.write(&format!("{name}.source"), format!("#!/bin/sh\n{script}\n")).path(name);
    assert!(Command::new("cp").arg(workspace.path(&format!("{name}.source"))).arg(&path).status().unwrap().success());
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn warning_codes(run: &Value) -> Vec<&str> {
    run["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}

#[track_caller]
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(started.elapsed() < Duration::from_secs(120), "it never happened"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn signal(name: &str, process: u32) {
    let script = format!("kill -s {name} {process}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// A `schedbench run` that goes on beside the test, and ends with it.
struct Background(Child);

impl Background {
    fn run(workspace: &Workspace, arguments: &[&str]) -> Self {
        let mut command = workspace.command(&[&["run", "--out", "out"], arguments].concat());
        // A run that is killed cannot remove its temporary folder.
        Self(command.env("TMPDIR", workspace.path("")).stdout(Stdio::null()).spawn().unwrap())
    }

    fn stop_with(&mut self, name: &str) -> Option<i32> {
        signal(name, self.0.id());
        self.status()
    }

    fn status(&mut self) -> Option<i32> {
        eventually(|| self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What kubectl prints with the workspace's file `kubeconfig`, if it succeeds.
fn kubectl(workspace: &Workspace, arguments: &str) -> Option<String> {
    let mut command = Command::new(format!("{}/kubectl", bin_dir()));
    command.arg("--kubeconfig").arg(workspace.path("kubeconfig")).arg("--cache-dir").arg(workspace.path("cache"));
    // Without the file, kubectl would try a default address.
    let output = workspace.path("kubeconfig").exists().then(|| command.args(arguments.split(' ')).output().unwrap())?;
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn stored_run(workspace: &Workspace) -> Value {
    serde_json::from_str::<Value>(&workspace.read("out/results.json")).unwrap()["runs"][0].take()
}
