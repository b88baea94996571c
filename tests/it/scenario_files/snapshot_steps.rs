//! Scenarios that start from a dump of a cluster, and then add pods or drain a node.

use serde_json::Value;

use super::support::{pod, run_in};
use crate::support::{Workspace, expect, scenario};

const DUMP: &str = "kind: List
items:
- {kind: Namespace, metadata: {name: default}}
- {kind: PriorityClass, metadata: {name: high}, value: 7}
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 9}}}
- {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 9}}}
- kind: Pod
  metadata: {name: ours, ownerReferences: [{kind: ReplicaSet, name: ours, controller: true}]}
  spec: {nodeName: a, containers: [name: c]}
- kind: Pod
  metadata: {name: theirs, ownerReferences: [{kind: ReplicaSet, name: theirs, controller: true}]}
  spec: {nodeName: a, schedulerName: other, containers: [name: c]}
- kind: Pod
  metadata: {name: claims, ownerReferences: [{kind: ReplicaSet, name: claims, controller: true}]}
  spec: {nodeName: a, resourceClaims: [{name: gpu, resourceClaimName: gpu}], containers: [name: c]}
";

fn after_dump(step: &str) -> Value {
    run_in(
        Workspace::new().write("dump.yaml", DUMP),
        &format!("steps:\n- snapshot: {{from: dump.yaml}}\n{step}"),
        &[],
    )
}

#[test]
fn a_snapshot_s_classes_serve_later_steps() {
    let run = after_dump(&format!(
        "- pods: {{name: p, count: 2, template: {}}}",
        pod("priorityClassName: high")
    ));
    assert_eq!(run["pods"]["scheduled"], 2);
}

#[test]
fn a_drain_does_not_bring_back_what_cannot_be_scheduled() {
    let run = after_dump("- drain: {nodes: cluster, node: a}");
    assert_eq!([&run["pods"]["created"], &run["pods"]["scheduled"]], [1, 1]);
    let warnings = run["warnings"].to_string();
    for owner in ["theirs", "claims"] {
        assert!(
            warnings.contains(&format!("`{owner}` did not come back")),
            "{warnings}"
        );
    }
}

#[test]
fn a_drain_brings_back_the_pods_of_every_profile() {
    let profiles =
        "scheduler: {profiles: [schedulerName: default-scheduler, schedulerName: other]}";
    assert_eq!(
        after_dump(&format!("- drain: {{nodes: cluster, node: a}}\n{profiles}"))["pods"]["scheduled"],
        2
    );
}

#[test]
fn slips_in_a_dump_get_a_suggestion_or_a_warning() {
    let workspace = Workspace::new();
    workspace.write(
        "dump.yaml",
        DUMP.replace("kind: Namespace", "kind: namespace")
            .replace("schedulerName", "shedulerName"),
    );
    let printed = expect(&workspace, "snapshot --from dump.yaml --out kept.json", 0);
    assert!(
        printed.contains("did you mean `Namespace`?")
            && printed.contains("did you mean `schedulerName`?"),
        "{printed}"
    );

    workspace
        .write("dump.yaml", DUMP.replace("8Gi", "500m"))
        .write("pod.yaml", pod("priority: 0"));
    assert!(
        expect(&workspace, "explain --cluster dump.yaml --pod pod.yaml", 0)
            .contains("did you mean 500Mi?")
    );
    workspace.write("dump.yaml", format!("snapshotVersion: 2\n{DUMP}"));
    assert!(
        expect(&workspace, "explain --cluster dump.yaml --pod pod.yaml", 2).contains("upgrade")
    );
}

const DUMP_WITH_FOREIGN_POD: &str = "
{kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{kind: Pod, metadata: {name: ours}, spec: {nodeName: a, containers: [{name: c}]}}
---
{kind: Pod, metadata: {name: theirs}, spec: {nodeName: a, schedulerName: other, containers: \
                                     [{name: c}]}}
";

#[test]
fn a_gate_does_not_vouch_for_drained_pods_that_were_not_scheduled_again() {
    let workspace = Workspace::new();
    workspace.write("dump.yaml", DUMP_WITH_FOREIGN_POD);
    for (drained, status) in [("a", 1), ("b", 0)] {
        let body = format!(
            "
steps:
  - snapshot: {{from: dump.yaml}}
  - drain: {{nodes: cluster, node: {drained}}}
expect: [{{metric: placement.pendingPods, max: 0}}]"
        );
        let printed = expect(
            workspace.write("s.yaml", scenario(&body)),
            "run s.yaml",
            status,
        );
        assert_eq!(printed.contains("proves nothing"), status == 1, "{printed}");
    }
}

#[test]
fn a_real_extender_is_not_told_to_bind_a_snapshot_s_pods_unless_that_is_allowed() {
    let workspace = Workspace::new();
    let body = "
scheduler: {extenders: [{urlPrefix: 'http://127.0.0.1:1', bindVerb: bind}]}
steps: [{snapshot: {from: dump.yaml}}]";
    workspace
        .write("dump.yaml", DUMP_WITH_FOREIGN_POD)
        .write("s.yaml", scenario(body));
    assert!(expect(&workspace, "validate s.yaml", 2).contains("the names of real ones"));
    expect(&workspace, "validate s.yaml --allow-remote-extenders", 0);
}
