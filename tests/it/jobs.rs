//! Batch jobs and gangs under `sim`. This file has what the modules share.

mod gangs;
mod lives;
mod sources;

use serde_json::Value;

use crate::support::{Workspace, scenario};

const RELEASES_WITH_GANGS: [&str; 2] = ["1.35", "1.36"];

/// Runs a scenario that is expected to complete.
#[track_caller]
fn run(body: &str, flags: &[&str]) -> Value {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(body));
    workspace.run(&[&["s.yaml"], flags].concat(), 0).remove(0)
}

/// Returns how many jobs were started, completed and deadlocked, and how many pods were bound.
fn outcome(run: &Value) -> [u64; 4] {
    let jobs = &run["jobs"];
    [
        &jobs["started"],
        &jobs["completed"],
        &jobs["deadlocked"],
        &run["pods"]["scheduled"],
    ]
    .map(|count| count.as_u64().unwrap())
}

#[track_caller]
fn assert_near(figure: &Value, expected: f64) {
    let figure = figure.as_f64().unwrap();
    assert!(
        (figure / expected - 1.0).abs() < 0.01,
        "{figure} is not near {expected}"
    );
}
