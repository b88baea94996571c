//! The figures of placement quality, such as stranded resources and skew.

use schedbench::{Delete, Distribution, Expect, Nodes, Pods, Runner, Scenario, Spread, Step};
use serde_json::{Value, json};

use super::record;

const GPU: &str = "nvidia.com/gpu";
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

fn placement(scenario: &Scenario) -> Value {
    record(&Runner::new().run(scenario).unwrap())["placement"].take()
}

fn scoring(strategy: &str) -> Value {
    let score = json!({"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesFit"}]});
    let args = json!({"scoringStrategy": {"type": strategy}});
    json!({"profiles": [{"plugins": {"score": score}, "pluginConfig": [{"name": "NodeResourcesFit", "args": args}]}]})
}

/// Two nodes of 8 CPU and 4 GPUs, whose CPU runs out after two trainers each.
fn short_of_cpu() -> Scenario {
    Scenario::new("gpus")
        .step(
            Nodes::new("gpu", 2)
                .capacity("cpu", 8)
                .capacity("memory", "8Gi")
                .capacity("pods", 10)
                .capacity(GPU, 4),
        )
        .step(
            Pods::new("trainer", 7)
                .request("cpu", 3)
                .request("memory", "1Gi")
                .request(GPU, 1),
        )
}

#[test]
fn gpus_left_idle_for_want_of_cpu_are_stranded() {
    let expected = json!({
        "nodes": 2, "nodesInUse": 2,
        "allocation": {"cpu": 0.75, "memory": 0.25, "pods": 0.2, GPU: 0.5},
        "stranded": {"cpu": 0.0, "memory": 0.75, "pods": 0.8, GPU: 0.5},
        "skew": {HOST: 0},
        "preemptions": 0, "victims": 0,
        "boundPods": 4, "pendingPods": 3,
        "pendingDemand": {"cpu": 9.0, "memory": 3.0 * 1024.0 * 1024.0 * 1024.0, "pods": 3.0, GPU: 3.0},
    });
    assert_eq!(placement(&short_of_cpu()), expected);
}

#[test]
fn nothing_is_stranded_that_a_smaller_pod_of_the_run_could_use() {
    let found = placement(
        &short_of_cpu().step(Pods::new("light", 1).request("cpu", "500m").request(GPU, 1)),
    );
    assert_eq!(
        (&found["allocation"][GPU], &found["stranded"][GPU]),
        (&json!(0.625), &json!(0.0))
    );
}

#[test]
fn gates_reach_resources_whose_names_hold_dots_and_slashes() {
    let passes = |gate| {
        Runner::new()
            .run(&short_of_cpu().expect(gate))
            .unwrap()
            .passed()
    };
    assert!(passes(
        Expect::metric("placement.allocation.nvidia.com/gpu").min(0.5)
    ));
    assert!(!passes(
        Expect::metric("placement.stranded.nvidia.com/gpu").max(0.1)
    ));
    assert!(passes(
        Expect::metric("placement.skew.kubernetes.io/hostname").max(0.0)
    ));
    assert!(!passes(Expect::metric("placement.pendingPods").max(2.0)));
    assert!(!passes(
        Expect::metric("placement.allocation.nvidia.com/gpus").min(0.0)
    ));
}

#[test]
fn packing_frees_nodes_and_costs_skew() {
    let cluster = Scenario::new("web")
        .step(Nodes::new("worker", 8).capacity("cpu", 8).zones(2))
        .step(Pods::new("web", 8).request("cpu", 1));
    let figures = |strategy| {
        let found = placement(&cluster.clone().scheduler(scoring(strategy)));
        [
            &found["nodesInUse"],
            &found["skew"][HOST],
            &found["skew"][ZONE],
        ]
        .map(|it| it.as_u64().unwrap())
    };
    assert_eq!(figures("LeastAllocated"), [8, 0, 0]);
    assert_eq!(figures("MostAllocated"), [1, 8, 8]);
}

#[test]
fn skew_is_each_workloads_own_and_over_the_nodes_that_it_selects() {
    let scenario = Scenario::new("pools")
        .step(Nodes::new("a", 2).label("pool", "a").label("shelf", "1"))
        .step(Nodes::new("b", 2).label("pool", "b").label("shelf", "2"))
        .step(
            Pods::new("many", 20)
                .node_selector("pool", "a")
                .spread(Spread::by("node")),
        )
        .step(
            Pods::new("few", 3)
                .spread(Spread::by("shelf"))
                .spread(Spread::by("node")),
        );
    assert_eq!(placement(&scenario)["skew"], json!({HOST: 1, "shelf": 1}));
}

#[test]
fn daemon_pods_take_room_but_keep_no_node_in_use_and_finished_pods_count_for_nothing() {
    let pod = |node: &str, owners: Value, phase: &str| {
        let containers = json!([{"name": "main", "resources": {"requests": {"cpu": 1}}}]);
        let spec = json!({"nodeName": node, "containers": containers});
        json!({"kind": "Pod", "metadata": {"name": format!("on-{node}"), "ownerReferences": owners}, "spec": spec, "status": {"phase": phase}})
    };
    let daemon =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "controller": true}]);
    let scenario = Scenario::new("idle")
        .step(Nodes::new("worker", 4).capacity("cpu", 4))
        .step(Step::create(pod("worker-0", daemon, "Running")))
        .step(Step::create(pod("worker-1", json!([]), "Succeeded")))
        .step(Step::create(pod("worker-2", json!([]), "Running")));
    let found = placement(&scenario);
    assert_eq!(
        (&found["nodesInUse"], &found["allocation"]["cpu"]),
        (&json!(1), &json!(0.125))
    );
}

#[test]
fn victims_are_counted_and_drawn_requests_are_each_pods_own() {
    let scenario = Scenario::new("crowded")
        .step(Nodes::new("worker", 3).capacity("cpu", 4))
        .step(Pods::new("low", 12).request("cpu", 1))
        .step(
            Pods::new("high", 2)
                .request("cpu", Distribution::uniform("3", "3"))
                .priority(10),
        );
    let found = placement(&scenario);
    assert_eq!(
        [
            &found["preemptions"],
            &found["victims"],
            &found["allocation"]["cpu"]
        ],
        [&json!(2), &json!(6), &json!(1.0)]
    );
}

#[test]
fn demand_is_reported_when_no_node_is_left_to_meet_it() {
    let scenario = Scenario::new("empty")
        .step(Nodes::new("worker", 1))
        .step(Delete::nodes("worker"))
        .step(Pods::new("trainer", 2).request(GPU, 4));
    let found = placement(&scenario);
    assert_eq!(
        (&found["allocation"], &found["pendingDemand"]),
        (&json!({}), &json!({"pods": 2.0, GPU: 8.0}))
    );
}
