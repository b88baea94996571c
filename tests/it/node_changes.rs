//! The scheduler's caches outlast changes to nodes, and must still change no decision.

use schedbench::plugin::Plugin;
use schedbench::{Runner, Scenario};

use crate::support::{Workspace, scenario};

/// Nodes come, go and are cordoned while the cluster is full enough for pods to preempt. Their
/// number crosses 64, where the caches get another block.
const RESTLESS_NODES: &str = "
params: {nodes: 60}
scheduler: {profiles: [plugins: {filter: {enabled: [name: Idle]}}]}
steps:
  - nodes:
      {name: old, count: $nodes, zones: 3, capacity: {cpu: 2},
       devices: {driver: gpu.example.com, count: 2}}
  - nodes:
      {name: new, count: 12, zones: 2, capacity: {cpu: 3}, labels: {tier: new},
       arrival: {constant: 1}, background: true}
  - churn: {nodes: old, every: 700ms}
  - pods:
      name: low
      count: 260
      deployments: 13
      arrival: {poisson: 20}
      wait: none
      mix:
        - {requests: {cpu: 500m}}
        - {requests: {cpu: 1}, nodeSelector: {tier: new}}
        - {requests: {cpu: 500m}, claims: {class: gpu.example.com, count: 1}}
  - drain: {nodes: new, count: 2}
  - pods: {name: high, count: 40, priority: 10, requests: {cpu: 1500m}, arrival: {poisson: 8}}
  - drain: {nodes: new, count: 9, remove: true}
  - sleep: 3s";

/// Runs without caches can be had only for a check of a plugin.
struct Idle;

impl Plugin for Idle {
    const NAME: &'static str = "Idle";
    type CycleState = ();
    type NodeState = ();
    type Reservation = ();
}

#[test]
fn answers_that_are_kept_across_node_changes_are_still_right() {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(RESTLESS_NODES));
    let path = workspace.path("s.yaml");
    for (seed, nodes) in [(1, "60"), (2, "64"), (3, "40")] {
        let scenario = Scenario::load(path.to_str().unwrap(), &[("nodes", nodes)]).unwrap();
        let runner = Runner::new().seed(seed).plugin(|()| Ok(Idle));
        let run = runner.run(&scenario).unwrap();
        assert!(run.metric("work.preemptions") > Some(0.0));
        runner.check_plugin_caching(&scenario).unwrap();
    }
}
