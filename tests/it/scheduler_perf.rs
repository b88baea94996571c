//! Files in scheduler_perf's format. Upstream's own are run by `.ci/checks/upstream.sh`.

use serde_json::{Value, json};

use crate::support::Workspace;

fn suite(ops: &str, params: &str) -> Workspace {
    let workspace = Workspace::new();
    let ops: String = ops
        .trim()
        .lines()
        .map(|op| format!("\n  - {}", op.trim()))
        .collect();
    workspace.write(
        "suite/config.yaml",
        format!(
            "- name: Case\n  workloadTemplate:{ops}\n  workloads:\n  - {{name: small, {params}}}\n"
        ),
    );
    workspace.write(
        "suite/big.yaml",
        "{metadata: {generateName: big-}, spec: {Containers: [{name: c, resources: {limits: {cpu: \
         3}}}]}}",
    );
    workspace
}

fn only_run(workspace: &Workspace) -> Value {
    workspace
        .run(&["suite/config.yaml", "--placements", "where.csv"], 0)
        .remove(0)
}

#[test]
fn a_workload_is_named_for_its_case_and_its_threshold_is_skipped_visibly() {
    let ops = "{opcode: createNodes, countParam: $nodes}\n{opcode: createPods, count: \
               3}\n{Opcode: createPods, CountParam: $pods, collectMetrics: true}";
    let run = only_run(&suite(
        ops,
        "threshold: 9000, featureGates: {SchedulerQueueingHints: false}, params: {nodes: 2, pods: \
         10}",
    ));
    assert_eq!(
        (
            &run["name"],
            &run["pods"]["scheduled"],
            &run["windows"][0]["name"]
        ),
        (&json!("Case/small"), &json!(10), &json!("namespace-2"))
    );
    assert_eq!(
        (&run["gates"][0]["min"], &run["gates"][0]["verdict"]),
        (&json!(9000.0), &json!("skipped"))
    );
    assert_eq!(run["warnings"][0]["code"], "feature-gate-not-simulated");
}

#[test]
fn templates_are_rendered_for_each_object() {
    let workspace = suite(
        "{opcode: createNodes, count: 4, nodeTemplatePath: node.yaml, templateParams: {cpu: $cpu, \
         rack: $rack|r}}
         {opcode: createPods, count: 4, podTemplatePath: pod.yaml, collectMetrics: true}",
        "params: {cpu: 2}",
    );
    workspace.write(
        "suite/node.yaml",
        "metadata: {name: n{{.Index}}, labels: {at: {{.rack}}{{.Index}} }}\nstatus: {capacity: \
         {cpu: {{.cpu}}, pods: 1}}",
    );
    workspace.write(
        "suite/pod.yaml",
        "metadata: {name: p{{.Index}} }\nspec: {nodeSelector: {at: r{{SubtractInt 3 .Index}} }, \
         containers: [{name: c}]}",
    );
    only_run(&workspace);
    assert_eq!(
        workspace.read("where.csv"),
        "namespace,pod,node\nnamespace-1,p0,n3\nnamespace-1,p1,n2\nnamespace-1,p2,n1\nnamespace-1,\
         p3,n0\n"
    );
}

#[test]
fn a_request_from_the_index_is_placed_and_limited_as_if_each_pod_were_written_out() {
    let pod = "metadata: {generateName: p-}\nspec: {containers: [{name: c, resources: {requests: \
               {cpu: {{MultiplyInt .Index 50}}m} } }]}";
    let pods = "{opcode: createNodes, count: 9}
                {opcode: createPods, count: 30, podTemplatePath: pod.yaml, namespace: team, \
                 collectMetrics: true}";
    // A comment that differs makes each text a manifest of its own.
    let [shared, parsed] = ["", " # {{.Index}}"].map(|comment| {
        let workspace = suite(pods, "");
        workspace.write("suite/pod.yaml", format!("{pod}{comment}"));
        let run = only_run(&workspace);
        (run["placement"].clone(), workspace.read("where.csv"))
    });
    assert_eq!(shared, parsed);

    let limit_range = "{opcode: createAny, namespace: team, templatePath: range.yaml}";
    let workspace = suite(&format!("{limit_range}\n{pods}"), "");
    workspace.write("suite/pod.yaml", pod);
    workspace.write(
        "suite/range.yaml",
        "{apiVersion: v1, kind: LimitRange, metadata: {name: r}, spec: {limits: [{type: Container, \
         default: {cpu: 1} }]} }",
    );
    let run = workspace.run(&["suite/config.yaml"], 2).remove(0);
    let reason = run["endReason"].as_str().unwrap();
    assert!(reason.contains("1050m is above the limit of 1"), "{reason}");
}

#[test]
fn an_update_replaces_a_request_from_the_index() {
    let workspace = suite(
        "{opcode: createNodes, count: 1}
         {opcode: createPods, count: 2, podTemplatePath: pod.yaml, namespace: team}
         {opcode: updateAny, templatePath: smaller.yaml, namespace: team}
         {opcode: createPods, count: 1, podTemplatePath: big.yaml, collectMetrics: true}",
        "",
    );
    let pod = |metadata, cpu| {
        let container = format!("{{name: c, resources: {{requests: {{cpu: {cpu} }} }} }}");
        format!("kind: Pod\nmetadata: {{{metadata}}}\nspec: {{containers: [{container}]}}")
    };
    workspace
        .write(
            "suite/pod.yaml",
            pod("generateName: p-", "{{MultiplyInt .Index 4}}"),
        )
        .write("suite/smaller.yaml", pod("name: p-1-1", "1"));
    assert_eq!(only_run(&workspace)["placement"]["allocation"]["cpu"], 1.0);
}

#[test]
fn without_kubelets_a_graceful_deletion_never_frees_its_room() {
    let run = only_run(&suite(
        "{opcode: createNodes, count: 1}
         {opcode: createPods, count: 1, podTemplatePath: big.yaml}
         {opcode: deletePods, namespace: namespace-1}
         {opcode: startCollectingMetrics, name: late, namespaces: [next]}
         {opcode: createPods, count: 1, podTemplatePath: big.yaml, namespace: next, \
         skipWaitToCompletion: true}
         {opcode: barrier, stageRequirement: Attempted}
         {opcode: sleep, durationParam: $pause}
         {opcode: stopCollectingMetrics}",
        "params: {pause: 1m}",
    ));
    assert_eq!(
        (&run["pods"]["unscheduled"], &run["throughput"]["overall"]),
        (&json!(1), &Value::Null)
    );
}

#[test]
fn pods_that_are_pending_when_collecting_starts_are_measured() {
    let workspace = suite(
        "{opcode: createAny, templatePath: node.yaml}
         {opcode: createPods, count: 2, podTemplatePath: big.yaml, namespace: waiting, \
         skipWaitToCompletion: true}
         {opcode: barrier, stageRequirement: Attempted}
         {opcode: startCollectingMetrics, namespaces: [waiting]}
         {opcode: updateAny, templatePath: grown.yaml}
         {opcode: barrier}
         {opcode: stopCollectingMetrics}",
        "params: {}",
    );
    let node = |cpu| {
        format!(
            "{{kind: Node, metadata: {{name: only}}, status: {{capacity: {{cpu: {cpu}, pods: 9}} \
             }} }}"
        )
    };
    workspace
        .write("suite/node.yaml", node(1))
        .write("suite/grown.yaml", node(8));
    assert_eq!(only_run(&workspace)["pods"]["scheduled"], 2);
}

#[test]
fn a_steady_state_in_which_no_time_passes_is_refused() {
    let workspace = suite(
        "{opcode: createNodes, count: 1}
         {opcode: createPods, count: 2, podTemplatePath: placed.yaml, steadyState: true, \
         duration: 1s, collectMetrics: true}",
        "",
    );
    workspace.write(
        "suite/placed.yaml",
        "{metadata: {generateName: p-}, spec: {nodeName: node-0-0, containers: [{name: c}]}}",
    );
    let run = workspace.run(&["suite/config.yaml"], 2).remove(0);
    let reason = run["endReason"].as_str().unwrap();
    assert!(
        reason.contains("workloadTemplate[1]: these pods need no time"),
        "{reason}"
    );
}

#[test]
fn steady_state_works_in_batches_until_its_time_is_up() {
    let ops = "{opcode: createNodes, count: 2}\n{opcode: createPods, count: 2, podTemplatePath: \
               big.yaml, steadyState: true, duration: 1s, collectMetrics: true}";
    let run = only_run(&suite(ops, "params: {}"));
    assert_eq!(run["windows"][0]["closedAt"], 1.0);
    assert!(run["pods"]["scheduled"].as_u64().unwrap() > 100);
}

#[test]
fn pod_sets_shift_the_index_of_later_ops_and_churn_recreates() {
    let workspace = suite(
        "{opcode: createNodes, count: 3, labelNodePrepareStrategy: {labelKey: \
         topology.kubernetes.io/zone, labelValues: [x, z]}}
         {opcode: createNamespaces, prefix: set, count: 2}
         {opcode: createPodSets, count: 2, namespacePrefix: set, createPodsOp: {opcode: \
         createPods, count: 1}}
         {opcode: churn, mode: recreate, number: 3, intervalMilliseconds: 1000, templatePaths: \
         [light.yaml]}
         {opcode: sleep, duration: 4500ms}
         {opcode: createPods, count: 1, collectMetrics: true}",
        "params: {}",
    );
    workspace.write(
        "suite/light.yaml",
        "{kind: Pod, metadata: {generateName: light-}, spec: {terminationGracePeriodSeconds: 0, \
         containers: [{name: c}]}}",
    );
    let run = only_run(&workspace);
    let table = workspace.read("where.csv");
    let pods: Vec<&str> = table
        .lines()
        .skip(1)
        .map(|line| line.rsplit_once(',').unwrap().0)
        .collect();
    assert_eq!(
        pods,
        [
            "set-0,pod-2-0",
            "set-1,pod-3-0",
            "namespace-4,light-4-1",
            "namespace-4,light-4-2",
            "namespace-6,pod-6-0"
        ]
    );
    assert_eq!(
        (&run["zones"][0]["nodes"], &run["zones"][1]["nodes"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn a_csi_limit_caps_the_volumes_on_a_node() {
    let workspace = suite(
        "{opcode: createNodes, count: 2, nodeAllocatableStrategy: {csiNodeAllocatable: \
         {disk.example.com: {count: 2}}}}
         {opcode: startCollectingMetrics, namespaces: [data]}
         {opcode: createPods, count: 6, namespace: data, skipWaitToCompletion: true, \
         persistentVolumeTemplatePath: pv.yaml, persistentVolumeClaimTemplatePath: pvc.yaml}
         {opcode: sleep, duration: 1s}
         {opcode: stopCollectingMetrics}",
        "params: {}",
    );
    workspace.write(
        "suite/pv.yaml",
        "{kind: PersistentVolume, spec: {csi: {driver: disk.example.com}}}",
    );
    workspace.write(
        "suite/pvc.yaml",
        "{kind: PersistentVolumeClaim, metadata: {annotations: {pv.kubernetes.io/bind-completed: \
         'yes'}}}",
    );
    let run = only_run(&workspace);
    assert_eq!(
        (&run["pods"]["scheduled"], &run["pending"][0]["reasons"]),
        (&json!(4), &json!(["node(s) exceed max volume count"]))
    );
}

const TWO_CASES: &str = "
- name: Unknown
  workloadTemplate: [{opcode: createGalaxies}, {opcode: createPods, count: 1, \
                         collectMetrics: true}]
  workloads: [{name: one, labels: [short]}]
- name: Plain
  labels: [performance]
  schedulerConfigPath: config/scheduler.yaml
  workloadTemplate: [{opcode: createNodes, count: 2}, {opcode: createPods, count: 3, \
                         collectMetrics: true}]
  workloads: [{name: one, labels: [short]}, {name: two}]
";

#[test]
fn a_refused_workload_leaves_the_others_running_in_the_older_layout() {
    let workspace = Workspace::new();
    workspace
        .write("config/performance-config.yaml", TWO_CASES)
        .write(
            "config/scheduler.yaml",
            "profiles: [{plugins: {score: {disabled: [{name: '*'}]}}}]",
        );
    let runs = workspace.run(&["config"], 2);
    assert_eq!(
        (
            runs.len(),
            &runs[0]["status"],
            &runs[0]["work"]["nodesScored"]
        ),
        (2, &json!("completed"), &json!(0))
    );
    assert!(
        workspace
            .read("out/results.json")
            .contains("createGalaxies")
    );
    assert_eq!(
        workspace.run(&["config", "--labels", "-short,+performance"], 0)[0]["name"],
        "Plain/two"
    );
}

#[test]
fn faults_name_their_place() {
    let measured = "{opcode: createPods, countParam: $pods, collectMetrics: true}";
    let cases = [
        (
            measured,
            "params: {}",
            "config.yaml:5:19: [0].workloads[0].params: the param `pods` is missing",
        ),
        (
            measured,
            "params: {pods: 1, spare: 2}",
            "params.spare: no op uses this param",
        ),
        (
            measured,
            "params: {pods: '1'}",
            "params.pods: expected a number from 0 up",
        ),
        (
            "{opcode: createPod}",
            "params: {}",
            "config.yaml:3:6: [0].workloadTemplate[0].opcode: unknown opcode `createPod`; did you \
             mean `createPods`?",
        ),
        (
            "{opcode: createPods, count: 1}",
            "params: {}",
            "no op is measured",
        ),
        (
            "{opcode: barrier, namespaces: [nowhere]}",
            "params: {}",
            "does not know the namespace `nowhere`",
        ),
    ];
    for (op, params, message) in cases {
        let finished = suite(op, params).schedbench(&["run", "suite/config.yaml"]);
        assert!(
            finished.status == 2 && finished.stderr.contains(message),
            "{op}: exit {}: {}",
            finished.status,
            finished.stderr
        );
    }
}
