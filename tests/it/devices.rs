//! Dynamic resource allocation: the short forms, the claim controller, the cost of searches, and
//! the devices in the results.

mod later_features;
mod snapshots;

use schedbench::{Claim, Devices, Nodes, Pods, Runner, Scenario};
use serde_json::{Value, json};

use crate::support::{Workspace, expect, scenario, warning_codes};

const V1: &str = "apiVersion: resource.k8s.io/v1";
const GPUS: &str = "devices/gpu.io";

#[track_caller]
fn run_in(workspace: &Workspace, body: &str) -> Value {
    workspace.write("s.yaml", scenario(body));
    workspace.run(&["s.yaml"], 0).remove(0)
}

#[track_caller]
fn run(body: &str) -> Value {
    run_in(&Workspace::new(), body)
}

#[track_caller]
fn refusal(body: &str, status: i32) -> String {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(body));
    expect(&workspace, "run s.yaml --out out", status)
}

fn gpu_nodes(nodes: u32, devices: u32) -> String {
    format!("- nodes: {{name: w, count: {nodes}, devices: {{driver: gpu.io, count: {devices}}}}}\n")
}

/// Returns a `pods` step whose pods have one entry in `resourceClaims`.
fn claiming(name: &str, count: u32, source: &str) -> String {
    format!(
        "- pods: {{name: {name}, count: {count}, template: {{kind: Pod, spec: {{containers: \
         [name: c], resourceClaims: [{{name: own, {source}}}]}}}}}}\n"
    )
}

fn shared_claim() -> String {
    format!(
        "- create: {{{V1}, kind: ResourceClaim, metadata: {{name: shared}}, spec: {{devices: \
         {{requests: [{{name: a, exactly: {{deviceClassName: gpu.io}}}}]}}}}}}\n"
    )
}

#[test]
fn a_gpu_and_a_card_on_one_root_leave_the_other_cards_stranded() {
    let root = "resource.kubernetes.io/pcieRoot";
    let nodes = Nodes::new("n", 2)
        .devices(Devices::new("gpu.io", 4).attribute(root, ["a", "b"]))
        .devices(Devices::new("nic.io", 4).attribute(root, ["a", "a", "a", "b"]));
    let pods = Pods::new("p", 7)
        .claim(Claim::new("gpu.io", 1).match_attribute(root))
        .claim(Claim::new("nic.io", 1).match_attribute(root));
    let run = Runner::new()
        .run(&Scenario::new("s").step(nodes).step(pods))
        .unwrap();
    let metric = |name: &str| run.metric(name).unwrap();
    assert_eq!(metric("pods.scheduled"), 6.0);
    assert_eq!(metric("placement.allocation.devices/gpu.io"), 0.75);
    assert_eq!(metric("placement.pendingDemand.devices/nic.io"), 1.0);
}

#[test]
fn devices_that_a_node_has_no_cpu_left_for_are_stranded() {
    let run = run(&format!(
        "steps:\n{}- pods: {{name: p, count: 3, requests: {{cpu: 2}}, claims: {{class: gpu.io}}}}",
        gpu_nodes(1, 8)
    ));
    let placement = &run["placement"];
    assert_eq!(
        [&placement["allocation"][GPUS], &placement["stranded"][GPUS]],
        [0.25, 0.75]
    );
    assert_eq!(run["usage"][GPUS]["peak"], 0.25);
}

#[test]
fn a_finished_pod_frees_its_devices_for_those_that_wait() {
    let run = run(&format!(
        "steps:\n{}- pods: {{name: p, count: 6, claims: {{class: gpu.io}}, lifetime: 10s, wait: \
         bound}}\n- sleep: 1m",
        gpu_nodes(1, 2)
    ));
    assert_eq!(run["pods"]["scheduled"], 6);
    let longest = run["latency"]["max"].as_f64().unwrap();
    assert!((20.0..21.0).contains(&longest), "{longest}");
    assert_eq!(run["placement"]["allocation"][GPUS], 0.0);
}

#[test]
fn pods_that_share_a_claim_share_its_node_until_the_last_has_gone() {
    let steps = format!(
        "steps:\n{}{}{}",
        gpu_nodes(3, 1),
        shared_claim(),
        claiming("p", 5, "resourceClaimName: shared")
    );
    let allocation = |more: &str| run(&format!("{steps}{more}"))["placement"].take();
    assert_eq!(allocation("")["nodesInUse"], 1);
    let after = |count| {
        allocation(&format!(
            "- delete: {{pods: p, count: {count}}}\n- sleep: 1m"
        ))
    };
    assert_eq!(after(4)["allocation"][GPUS], 1.0 / 3.0);
    assert_eq!(after(5)["allocation"][GPUS], 0.0);
}

#[test]
fn the_257th_user_of_a_claim_fails_in_pre_bind() {
    let nodes = "- nodes: {name: w, count: 1, capacity: {pods: 300}, devices: {driver: gpu.io, \
                 count: 1}}\n";
    let pods = claiming("p", 257, "resourceClaimName: shared");
    let printed = refusal(&format!("steps:\n{nodes}{}{pods}", shared_claim()), 3);
    for wanted in ["256 of 257 bound", "status.reservedFor: Too many: 257"] {
        assert!(printed.contains(wanted), "{printed}");
    }
}

#[test]
fn a_pod_waits_for_a_claim_that_does_not_exist_yet() {
    let steps = format!(
        "steps:\n{}{}",
        gpu_nodes(1, 1),
        claiming("p", 1, "resourceClaimName: shared")
    );
    let waiting = run(&steps);
    assert_eq!(waiting["work"]["attempts"], 0);
    assert_eq!(warning_codes(&waiting), ["no-resource-claim"]);
    let later = run(&format!("{steps}{}- sleep: 1s", shared_claim()));
    assert_eq!(later["pods"]["scheduled"], 1);
}

/// Returns the run in which one pod asks a node for one device more than it has.
fn one_too_many(devices: u32, release: &str) -> Value {
    run(&format!(
        "kubeVersion: '{release}'\nsteps:\n{}- pods: {{name: p, count: 1, claims: {{class: gpu.io, \
         count: {}}}}}",
        gpu_nodes(1, devices),
        devices + 1
    ))
}

#[test]
fn a_failing_search_counts_every_permutation_or_combination() {
    // Each ordered choice of up to 8 devices is a level, at which all 8 are looked at.
    let ordered_choices: u64 = (0..=8).map(|taken| (9 - taken..=8).product::<u64>()).sum();
    let work = one_too_many(8, "1.34")["work"].take();
    assert_eq!(work["estimatedSearchSteps"], ordered_choices * 9);
    assert_eq!(work["estimatedSelectorRuns"], 8);
    // Each subset is a level, and each but the empty one is reached by looking at one device.
    assert_eq!(
        one_too_many(8, "1.36")["work"]["estimatedSearchSteps"],
        256 + 255
    );
}

#[test]
fn a_search_that_would_time_out_takes_the_timeout_on_the_simulated_clock() {
    let run = one_too_many(31, "1.34");
    assert_eq!(
        run["pending"][0]["reasons"],
        json!(["timed out trying to allocate devices"])
    );
    assert_eq!(run["work"]["estimatedTimeoutMillis"], 10_000);
    let attempt = run["attemptLatency"]["max"].as_f64().unwrap();
    assert!((10.0..10.1).contains(&attempt), "{attempt}");
}

#[test]
fn a_bad_short_form_is_refused_with_its_place() {
    let pods = |claims: &str| {
        format!(
            "{}- pods: {{name: p, count: 1, claims: {claims}}}",
            gpu_nodes(1, 1)
        )
    };
    let nodes = |devices: &str| format!("- nodes: {{name: w, count: 1, devices: {devices}}}");
    for (steps, wanted) in [
        (
            pods("{class: gpu.io, selector: 'device.driver =='}"),
            "claims[0].selector: the expression is not valid CEL",
        ),
        (
            pods("{class: gpu.io, selector: 'isURL(device.driver)'}"),
            "isURL",
        ),
        (pods("{count: 1}"), "add a `class`"),
        (pods("{class: gpu.io, count: 33}"), "a claim can have 32"),
        (
            shared_claim() + &shared_claim().replace("name: a", "name: b"),
            "its spec cannot be changed",
        ),
        (
            nodes("{driver: gpu.io, count: 129}"),
            "devices[0].count: use at most 128",
        ),
        (
            nodes("{driver: gpu.io, count: 3, attributes: {numa: [0, 1]}}"),
            "attributes.numa: 3 devices cannot be divided",
        ),
        (
            nodes("{driver: gpu.io, count: 3, attributes: {speed: 1.5}}"),
            "attributes.speed: use a text",
        ),
    ] {
        let printed = refusal(&format!("steps:\n{steps}"), 2);
        assert!(printed.contains(wanted), "{printed}");
    }
}

#[test]
fn explain_shows_the_devices_and_why_a_node_has_none() {
    let node = |name: &str, models: &str| {
        let devices = models.split(' ').enumerate().map(|(index, model)| {
            json!({"name": format!("d{index}"), "attributes": {"model": {"string": model}}})
        });
        format!(
            "- {{kind: Node, metadata: {{name: {name}}}, status: {{allocatable: {{pods: 9}}}}}}
- {{{V1}, kind: ResourceSlice, metadata: {{name: {name}}}, spec: {{driver: gpu.io, nodeName: {name},
    pool: {{name: {name}, resourceSliceCount: 1}}, devices: {}}}}}\n",
            Value::from_iter(devices)
        )
    };
    let workspace = Workspace::new();
    let class = format!("- {{{V1}, kind: DeviceClass, metadata: {{name: any}}}}");
    let items = node("a", "new old new") + &node("b", "old new") + &class;
    workspace.write("cluster.yaml", format!("kind: List\nitems:\n{items}"));
    workspace.write(
        "pod.yaml",
        format!(
            "{{kind: Pod, metadata: {{name: p}}, spec: {{containers: [name: c], resourceClaims:
  [{{name: gpus, resourceClaimTemplateName: two}}]}}}}
---
{{{V1}, kind: ResourceClaimTemplate, metadata: {{name: two}}, spec: {{spec: {{devices: {{requests:
  [{{name: r, exactly: {{deviceClassName: any, count: 2, selectors:
    [cel: {{expression: \"device.attributes['gpu.io'].model == 'new'\"}}]}}}}]}}}}}}}}"
        ),
    );
    let printed = expect(
        &workspace,
        "explain --cluster cluster.yaml --pod pod.yaml",
        0,
    );
    for wanted in [
        "r=gpu.io/a/d0\n  r=gpu.io/a/d2",
        "wants 2, and the node has 1 free, 1 not matching",
    ] {
        assert!(printed.contains(wanted), "{printed}");
    }
}

#[test]
fn a_cost_model_without_prices_for_devices_is_refused_only_for_devices() {
    let workspace = Workspace::new();
    workspace.write(
        "m.yaml",
        "{apiVersion: schedbench/v1, kind: CostModel, seconds: {attempt: 1e-3}}",
    );
    let printed = expect(
        &workspace,
        "run builtin:gpu-and-nic --out out --cost-model m.yaml",
        2,
    );
    assert!(
        printed.contains("has no prices for their allocation"),
        "{printed}"
    );
    expect(
        &workspace,
        "run builtin:quickstart --out out --cost-model m.yaml",
        0,
    );
}
