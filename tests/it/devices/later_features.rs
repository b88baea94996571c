//! The features that 1.36 turns on. No answers of a real scheduler are recorded for them.

use super::*;

/// Returns a scenario with the node `w-0`, the class `any`, and one pool that has these slices.
fn cluster(release: &str, slices: &[&str]) -> String {
    let mut body = format!(
        "kubeVersion: '{release}'\nsteps:\n- nodes: {{name: w, count: 1}}
- create: {{{V1}, kind: DeviceClass, metadata: {{name: any}}}}\n"
    );
    for (index, content) in slices.iter().enumerate() {
        body += &slice(index, slices.len(), content);
    }
    body
}

fn slice(index: usize, of: usize, content: &str) -> String {
    format!(
        "- create: {{{V1}, kind: ResourceSlice, metadata: {{name: s{index}}}, spec: {{driver: \
         gpu.io, nodeName: w-0, pool: {{name: p, resourceSliceCount: {of}}}, {content}}}}}\n"
    )
}

/// Returns the steps for pods that each ask for one device of `any`, with these further fields.
fn asking(name: &str, count: u32, fields: &str) -> String {
    format!(
        "- create: {{{V1}, kind: ResourceClaimTemplate, metadata: {{name: {name}}}, spec: {{spec: \
         {{devices: {{requests: [{{name: a, exactly: {{deviceClassName: any, {fields}}}}}]}}}}}}}}\n{}",
        claiming(name, count, &format!("resourceClaimTemplateName: {name}"))
    )
}

fn scheduled(body: &str) -> Value {
    run(body)["pods"]["scheduled"].take()
}

#[test]
fn a_tainted_device_needs_a_toleration_once_the_gate_is_on() {
    let devices = ["devices: [{name: a, taints: [{key: broken, effect: NoSchedule}]}]"];
    let with = |release, fields| cluster(release, &devices) + &asking("p", 1, fields);
    assert_eq!(scheduled(&with("1.36", "")), 0);
    assert_eq!(
        scheduled(&with(
            "1.36",
            "tolerations: [{key: broken, operator: Exists}]"
        )),
        1
    );
    let dropped = run(&with("1.34", ""));
    assert_eq!(dropped["pods"]["scheduled"], 1);
    assert!(dropped["warnings"].to_string().contains("drops `taints`"));
}

#[test]
fn partitions_draw_on_their_pool_s_counters() {
    let part = |name: &str, memory: u32| {
        format!(
            "{{name: {name}, attributes: {{size: {{int: {memory}}}}}, consumesCounters: \
             [{{counterSet: gpu, counters: {{memory: {{value: {memory}}}}}}}]}}"
        )
    };
    let devices = format!(
        "devices: [{}, {}, {}]",
        part("left", 4),
        part("whole", 8),
        part("right", 4)
    );
    let counters = "sharedCounters: [{name: gpu, counters: {memory: {value: 8}}}]";
    let cluster = cluster("1.36", &[counters, &devices]);
    let whole = "selectors: [cel: {expression: \"device.attributes['gpu.io'].size == 8\"}]";
    assert_eq!(scheduled(&(cluster.clone() + &asking("p", 3, ""))), 2);
    assert_eq!(
        scheduled(&(cluster.clone() + &asking("p", 1, "count: 3"))),
        0
    );
    assert_eq!(
        scheduled(&(cluster + &asking("w", 1, whole) + &asking("p", 3, ""))),
        1
    );
}

#[test]
fn claims_share_a_device_s_capacity_in_the_steps_of_its_policy() {
    let devices = [
        "devices: [{name: a, allowMultipleAllocations: true, capacity: {memory: {value: \
         10Gi, requestPolicy: {default: 5Gi, validRange: {min: 1Gi, step: 2Gi}}}}}]",
    ];
    let with = |fields| scheduled(&(cluster("1.36", &devices) + &asking("p", 12, fields)));
    assert_eq!(with(""), 2);
    assert_eq!(with("capacity: {requests: {memory: 1Gi}}"), 10);
    assert_eq!(with("capacity: {requests: {memory: 2Gi}}"), 3);
    assert_eq!(with("capacity: {requests: {cores: 1}}"), 0);
}

#[test]
fn an_extended_resource_comes_from_devices_where_a_node_has_none_of_it() {
    let with = |release: &str, more: &str| {
        run(&format!(
            "kubeVersion: '{release}'\nsteps:
- create: {{{V1}, kind: DeviceClass, metadata: {{name: gpu.io}}, spec: {{extendedResourceName: \
             example.com/gpu}}}}
- nodes: {{name: plugin, count: 1, capacity: {{example.com/gpu: 2}}}}
{}- pods: {{name: p, count: 4, requests: {{example.com/gpu: 2}}}}\n{more}",
            gpu_nodes(1, 5)
        ))
    };
    assert_eq!(with("1.34", "")["pods"]["scheduled"], 1);
    let run = with("1.36", "");
    assert_eq!(run["pods"]["scheduled"], 3);
    let allocation = &run["placement"]["allocation"];
    assert_eq!(
        [&allocation[GPUS], &allocation["example.com/gpu"]],
        [0.8, 6.0 / 7.0]
    );
    let emptied = with("1.36", "- delete: {pods: p}\n- sleep: 1m");
    assert_eq!(emptied["placement"]["allocation"][GPUS], 0.0);
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let waiting =
        ["devices: [{name: a, bindingConditions: [Ready], bindingFailureConditions: [Broken]}]"];
    let printed = refusal(&(cluster("1.36", &waiting) + &asking("p", 1, "")), 2);
    assert!(printed.contains("`bindingConditions`"), "{printed}");

    let pods = cluster("1.34", &["devices: [name: a]"]) + &asking("p", 1, "");
    let printed = refusal(
        &format!("featureGates: {{DRAConsumableCapacity: true}}\n{pods}"),
        2,
    );
    assert!(printed.contains("DRAConsumableCapacity=true"), "{printed}");
    let quota = "- create: {kind: ResourceQuota, apiVersion: v1, metadata: {name: q}, spec: {hard: \
                 {any.deviceclass.resource.k8s.io/devices: 1}}}";
    let printed = refusal(&(pods + quota), 2);
    assert!(printed.contains("limits `any.deviceclass"), "{printed}");

    let in_use = cluster("1.36", &["devices: [name: a]"]) + &asking("p", 1, "");
    let tainted = slice(
        0,
        1,
        "devices: [{name: a, taints: [{key: hot, effect: NoExecute}]}]",
    );
    let printed = refusal(&(in_use + &tainted + "- sleep: 1s"), 3);
    assert!(printed.contains("NoExecute taint on a"), "{printed}");
}
