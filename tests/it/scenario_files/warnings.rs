//! A scenario that runs, but probably not as its author meant, gets a warning.

use serde_json::json;

use super::support::{pod, run};
use crate::support::warning_codes;

#[test]
fn what_has_no_effect_or_another_than_it_seems_is_warned_of() {
    let placed = format!(
        "- pods: {{name: p, count: 2, template: {}}}",
        pod("nodeName: w-0")
    );
    let scored = "{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, \
                  resources: [name: memroy]}}}";
    let scored = format!("scheduler: {{profiles: [pluginConfig: [{scored}]]}}");
    for (steps, expected) in [
        (placed.as_str(), &["pod-has-node", "nothing-measured"][..]),
        (
            "- pods: {name: p, count: 2}\n- churn: {nodes: w, every: 1h, measure: true}",
            &["nothing-measured"],
        ),
        (
            "- delete: {nodes: w}\n- delete: {nodes: w, selector: {zone: zone-1}}",
            &["no-effect"],
        ),
        (
            "- delete: {nodes: w, selector: {topology.kubernetes.io/zone: zone-1}}",
            &[],
        ),
        ("- churn: {nodes: w, every: 1m, for: 30s}", &["no-effect"]),
        (
            "- churn: {nodes: w, every: 1s, for: 1s, count: 5}",
            &["churn-adds-nodes"],
        ),
        (
            "- pods: {name: p, count: 1, labels: {schedbench/group: q}}",
            &["group-label-replaced"],
        ),
        (
            "- pods: {name: p, count: 1}\nexpect: [{metric: latency.p99, max: 1m}]",
            &[],
        ),
        (&scored, &["unknown-resource"]),
        (
            &scored.replace("memroy", "nvidia.com/gpus"),
            &["unknown-resource"],
        ),
        (&scored.replace("memroy", "memory"), &[]),
    ] {
        assert_eq!(warning_codes(&run(steps)), expected, "{steps}");
    }
}

#[test]
fn slips_in_manifests_are_named() {
    let pods = |template: &str| format!("- pods: {{name: p, count: 1, template: {template}}}");
    let create = |kind: &str, rest: &str| {
        format!("- create: {{kind: {kind}, metadata: {{name: a}}, {rest}}}")
    };
    let gpus =
        "initContainers: [{name: i, resources: {requests: {a.io/gpu: 1}, limits: {a.io/gpu: 2}}}]";
    for (steps, expected) in [
        (
            pods(&pod("initContainers: [{name: i, restartPolicy: always}]")),
            "write `Always`",
        ),
        (
            pods(&pod(gpus)),
            "a.io/gpu is requested as 1 and limited to 2",
        ),
        (
            create("Service", "spec: {selectors: {a: b}}"),
            "did you mean `selector`?",
        ),
        (
            create("LimitRange", "spec: {limits: [type: container]}"),
            "did you mean `Container`?",
        ),
        (
            create("PriorityClass", "globalDefault: true"),
            "its priority is 0",
        ),
        (
            create("Node", "status: {allocatable: {memroy: 8Gi, pods: 9}}"),
            "did you mean `memory`?",
        ),
    ] {
        let warnings = run(&steps)["warnings"].take();
        assert!(
            warnings[0]["message"]
                .as_str()
                .is_some_and(|it| it.contains(expected)),
            "{steps}: {warnings}"
        );
    }
    let sound = [
        pods(&pod("initContainers: [{name: i, restartPolicy: Always}]")),
        create("Service", "spec: {selector: {a: b}, ports: [port: 80]}"),
        create(
            "LimitRange",
            "spec: {limits: [type: Container, type: openshift.io/Image]}",
        ),
        create("PriorityClass", "value: 0"),
    ];
    assert_eq!(run(&sound.join("\n"))["warnings"], json!([]));
}

#[test]
fn an_extender_that_fails_or_is_idle_is_warned_of() {
    let mock = |fields: &str| {
        format!("extenders: [{{name: e, verbs: [filter], ignorable: true, {fields}}}]")
    };
    let strategy =
        "{type: LeastAllocated, requestedToCapacityRatio: {shape: [{utilization: 0, score: 1}]}}";
    let shaped = format!("{{name: NodeResourcesFit, args: {{scoringStrategy: {strategy}}}}}");
    for (setting, expected) in [
        (mock("errorRate: 1"), &["extender-failed"][..]),
        (mock("outage: {from: 0s, until: 1s}"), &["extender-failed"]),
        (mock("errorRate: 1, failingVerbs: []"), &["no-effect"]),
        (mock("reject: {reason: full}"), &["no-effect"]),
        (
            mock("managedResources: [name: a.io/unused]"),
            &["no-effect"],
        ),
        (mock("delay: 1ms"), &[]),
        (
            "scheduler: {clientConnection: {burst: 1}}".to_owned(),
            &["no-effect"],
        ),
        (
            format!("scheduler: {{profiles: [pluginConfig: [{shaped}]]}}"),
            &["no-effect"],
        ),
    ] {
        let steps = "- pods: {name: setup, count: 1}\n- sleep: 1m\n- pods: {name: p, count: 2, \
                     measure: true}";
        assert_eq!(
            warning_codes(&run(&format!("{steps}\n{setting}"))),
            expected,
            "{setting}"
        );
    }
    let without_verbs = run("scheduler: {extenders: [urlPrefix: 'http://127.0.0.1:1']}");
    assert!(warning_codes(&without_verbs).contains(&"no-effect"));
}
