//! Admission applies to a pod when it is created, and never to one that exists.

use serde_json::Value;

use super::support::{pod, run, run_in};
use crate::support::Workspace;

/// Containers without a request get 3 cores, and each node has 4.
const LIMIT_RANGE: &str = "{kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: \
                           Container, defaultRequest: {cpu: 3}}]}}";
const NODE: &str = "{kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, pods: 9}}}";

fn after_dump(objects: &[&str], steps: &str) -> Value {
    run_in(
        Workspace::new().write("dump.yaml", objects.join("\n---\n")),
        &format!("steps:\n- snapshot: {{from: dump.yaml}}\n{steps}"),
        &[],
    )
}

#[test]
fn a_dumped_pod_gets_nothing_from_a_limit_range_but_a_new_one_does() {
    let running = "{kind: Pod, metadata: {name: old}, spec: {nodeName: a, containers: [name: c]}}";
    let new_pods = format!("- pods: {{name: new, count: 2, template: {}}}", pod(""));
    let run = after_dump(&[NODE, LIMIT_RANGE, running], &new_pods);
    assert_eq!(run["pods"]["scheduled"], 1);
}

#[test]
fn a_dumped_pod_does_not_need_its_runtime_class() {
    let pending = "{kind: Pod, metadata: {name: p}, spec: {runtimeClassName: gone, containers: \
                   [name: c]}}";
    assert_eq!(after_dump(&[NODE, pending], "")["pods"]["scheduled"], 1);
}

/// Creates a pod without requests on each node, then a LimitRange, and then takes `step`. Returns
/// how many of two later pods of 2 cores find room.
fn room_after(step: &str) -> Value {
    let run = run(&format!(
        "- pods: {{name: old, count: 2, template: {}, spread: {{by: zone}}}}
- create: {LIMIT_RANGE}
{step}
- pods: {{name: later, count: 2, requests: {{cpu: 2}}, measure: true}}",
        pod("")
    ));
    run["pods"]["scheduled"].clone()
}

#[test]
fn a_patch_does_not_apply_a_later_limit_range_unless_it_resizes_the_pod() {
    let relabel = "- patch: {pods: old, merge: {metadata: {labels: {tier: web}}}}";
    assert_eq!(room_after(relabel), 2);
    let resize = "- patch: {pods: old, merge: {spec: {containers: [{name: c, resources: {requests: \
                  {memory: 1Gi}}}]}}}";
    assert_eq!(room_after(resize), 0);
}

#[test]
fn the_replacement_of_a_drained_pod_is_admitted_as_a_new_one() {
    let run = run(&format!(
        "- pods: {{name: old, count: 4, deployments: 1, template: {}}}
- create: {LIMIT_RANGE}
- drain: {{nodes: w, count: 1}}",
        pod("")
    ));
    // Two pods of 3 cores each need the one node that is left.
    assert_eq!(run["pods"]["unscheduled"], 1);
}

#[test]
fn the_replacement_of_a_dumped_pod_gets_the_limit_range_s_defaults() {
    let small = "{kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 2, pods: 9}}}";
    let running = "{kind: Pod, metadata: {name: old, ownerReferences: [{kind: ReplicaSet, name: web, \
                   controller: true}]}, spec: {nodeName: a, containers: [name: c]}}";
    let drain = "- drain: {nodes: cluster, node: a}";
    let run = after_dump(&[NODE, small, LIMIT_RANGE, running], drain);
    assert_eq!(run["pods"]["unscheduled"], 1);
}
