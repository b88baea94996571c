//! Reports, comparisons, A/B runs, sweeps, shards and the files for CI, through the program.

mod batches;
mod comparing;
mod exports;
mod formats;

use crate::support::{Workspace, expect, json, scenario};

/// A workspace with `app.yaml`, whose pods each wait `delay` for an extender.
fn workspace() -> Workspace {
    let workspace = Workspace::new();
    let body = "
name: app
params: {nodes: 20, pods: 100, delay: 1ms}
extenders:
  - {name: slow, verbs: [filter], nodeCacheCapable: true, delay: $delay}
steps:
  - nodes: {name: worker, count: $nodes, capacity: {cpu: 16, memory: 64Gi}, zones: 2}
  - pods: {name: web, count: $pods, requests: {cpu: 100m}, arrival: {poisson: 2000}, measure: true}
";
    workspace.write("app.yaml", scenario(body));
    workspace
}

/// One field of every run in a folder's results.
fn column(workspace: &Workspace, folder: &str, pointer: &str) -> Vec<serde_json::Value> {
    let results = json(workspace, &format!("{folder}/results.json"));
    results["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}
