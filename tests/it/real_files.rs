//! Dumps, scheduler configs and other files in the forms in which people have them.

use schedbench::{Nodes, Pods, Runner, Scenario, Spread};
use serde_json::Value;

use crate::support::{Workspace, expect, json, scenario, warning_codes};

const NODE: &str = r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w1", "labels":
    {"kubernetes.io/hostname": "w1"}}, "status": {"allocatable": {"cpu": "2", "pods": "9"}}}"#;
const POD: &str = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec":
    {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}}"#;
const LOGS: &str = "==== START logs for container app of pod default/web ====
{not: [an, object
apiVersion: v1
the last line==== END logs for container app of pod default/web ====\n";

#[track_caller]
fn run_steps(workspace: &Workspace, steps: &str, flags: &str, status: i32) -> String {
    workspace.write("s.yaml", scenario(&format!("steps:\n{steps}")));
    expect(workspace, &format!("run s.yaml --out out {flags}"), status)
}

fn result(workspace: &Workspace) -> Value {
    json(workspace, "out/results.json")["runs"][0].take()
}

#[test]
fn every_place_that_takes_objects_takes_the_same_forms() {
    let json_list = |item: &str| format!("{{\"kind\": \"List\", \"items\": [{item}]}}\n");
    let yaml_list = |item: &str| format!("apiVersion: v1\nitems:\n- {item}\nkind: List\n");
    let workspace = Workspace::new();
    workspace
        .write("info.txt", json_list(NODE) + LOGS + &json_list(POD) + LOGS)
        .write(
            "info.yaml",
            yaml_list(NODE) + LOGS + "---\n" + &yaml_list(POD),
        )
        .write("appended.yaml", yaml_list(NODE) + &yaml_list(POD))
        .write("bundle/nodes.json", json_list(NODE))
        .write("bundle/pods/default.json", json_list(POD))
        .write(
            "bundle/groups.json",
            r#"[{"name": "apps", "versions": ["v1"]}]"#,
        )
        .write("new.json", json_list(&POD.replace("web", "new")));
    let two_files = ["bundle/nodes.json", "bundle/pods/default.json"];
    for paths in [
        &["info.txt"][..],
        &["info.yaml"],
        &["appended.yaml"],
        &["bundle"],
        &two_files,
    ] {
        let list = paths.join(", ");
        for step in [
            format!("snapshot: {{from: [{list}]}}"),
            format!("create: [{list}]"),
        ] {
            run_steps(&workspace, &format!("- {step}"), "", 0);
            let run = result(&workspace);
            assert_eq!(run["pods"]["scheduled"], 1, "{step}");
            assert_eq!(
                warning_codes(&run) == ["unread-file"],
                paths == ["bundle"],
                "{step}"
            );
        }
        let line = format!(
            "explain --pod new.json --cluster {}",
            paths.join(" --cluster ")
        );
        assert!(expect(&workspace, &line, 0).contains("goes to w1"));
    }
}

#[test]
fn what_cannot_be_read_is_called_what_it_is() {
    let workspace = Workspace::new();
    workspace
        .write(
            "archive/node/w1.json",
            NODE.replace(r#""kind": "Node", "#, ""),
        )
        .write(
            "cut.txt",
            format!("==== START logs for container app ====\n{NODE}"),
        )
        .write(
            "pod.yaml",
            "kind: Pod\nspec:\n  containers:\n  - image: {{.image}}\n",
        )
        .write(
            "late.yaml",
            format!("apiVersion: v1\nitems: []\nkind: List\n{LOGS}apiVersion: v1\na: b: c\n"),
        );
    for (step, cause) in [
        ("snapshot: {from: archive}", "this object has no `kind`"),
        (
            "create: pod.yaml",
            "a Go or Helm template, so render it first",
        ),
        ("create: late.yaml", "late.yaml:9:"),
        ("create: cut.txt", "cut.txt:1: this log has no END line"),
    ] {
        let printed = run_steps(&workspace, &format!("- {step}"), "", 2);
        assert!(printed.contains(cause), "{printed}");
    }
}

#[test]
fn local_storage_is_copied_with_its_node_and_missed_if_the_dump_lacks_it() {
    let with_claim = POD.replace("web", "db").replace(
        r#"{"containers""#,
        r#"{"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}],
        "containers""#,
    );
    let filler = POD
        .replace(r#""1""#, r#""2""#)
        .replace(r#"{"containers""#, r#"{"nodeName": "w1", "containers""#);
    let objects = [
        NODE,
        &filler,
        &with_claim,
        "{kind: StorageClass, metadata: {name: local}, provisioner: lv.example.com, \
         volumeBindingMode: WaitForFirstConsumer}",
        "{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: local, \
         resources: {requests: {storage: 1Gi}}}}",
        "{kind: CSIDriver, metadata: {name: lv.example.com}, spec: {storageCapacity: true}}",
        "{kind: CSIStorageCapacity, metadata: {name: c}, storageClassName: local, capacity: 5Gi, \
         nodeTopology: {matchLabels: {kubernetes.io/hostname: w1}}}",
    ];
    let workspace = Workspace::new();
    workspace
        .write("full.yaml", objects.join("\n---\n"))
        .write("cut.yaml", objects[..5].join("\n---\n"))
        .write("db.json", &with_claim);
    run_steps(
        &workspace,
        "- snapshot: {from: full.yaml, scaleNodes: 200%}",
        "",
        0,
    );
    let run = result(&workspace);
    assert_eq!(
        (&run["pods"]["scheduled"], warning_codes(&run).len()),
        (&1.into(), 0)
    );
    for printed in [
        run_steps(&workspace, "- snapshot: {from: cut.yaml}", "", 0),
        expect(&workspace, "explain --cluster cut.yaml --pod db.json", 0),
    ] {
        assert!(
            printed.contains("no csidrivers or csistoragecapacities"),
            "{printed}"
        );
    }
}

#[test]
fn a_config_works_as_it_is_shipped() {
    let packer = "{schedulerName: packer, pluginConfig: [{name: NodeResourcesFit, args: \
                  {scoringStrategy: {type: MostAllocated}}}]}";
    let install = |profiles: &str| {
        format!(
            "kind: ServiceAccount\n---\nkind: ConfigMap\nmetadata: {{name: packer}}\ndata:\n  \
             config.yaml: |\n    kind: KubeSchedulerConfiguration\n    profiles: [{profiles}]\n"
        )
    };
    let workspace = Workspace::new();
    workspace
        .write("one.yaml", install(packer))
        .write(
            "two.yaml",
            install(&format!("schedulerName: spreader, {packer}")),
        )
        .write("node.json", NODE)
        .write("pod.json", POD);
    let steps = "- nodes: {name: w, count: 3}
- pods: {name: p, count: 3, requests: {cpu: 1, memory: 8Gi}}";
    for (flags, nodes_in_use) in [
        ("--scheduler-config one.yaml", 1),
        ("--scheduler-config two.yaml --scheduler-name packer", 1),
        ("--scheduler-config two.yaml --scheduler-name spreader", 3),
    ] {
        run_steps(&workspace, steps, flags, 0);
        assert_eq!(
            result(&workspace)["placement"]["nodesInUse"],
            nodes_in_use,
            "{flags}"
        );
        expect(
            &workspace,
            &format!("explain --cluster node.json --pod pod.json {flags}"),
            0,
        );
    }
    for (flags, fix) in [
        (
            "--scheduler-config two.yaml",
            "choose one of spreader, packer with --scheduler-name",
        ),
        (
            "--scheduler-config two.yaml --scheduler-name pakcer",
            "did you mean `packer`?",
        ),
    ] {
        let printed = run_steps(&workspace, steps, flags, 2);
        assert!(printed.contains(fix), "{printed}");
    }
}

#[test]
fn a_fault_in_one_scheduler_perf_case_stops_no_other() {
    let case = |name: &str, field: &str, template: &str| {
        format!(
            "- {{name: {name}, {field}: [], workloads: [name: small], workloadTemplate: [{{opcode: \
             createNodes, count: 2}}, {{opcode: createPods, count: 6, collectMetrics: true, \
             podTemplatePath: {template}}}]}}\n"
        )
    };
    let ports = "kind: Pod\nmetadata: {generateName: p-}\nspec:\n  containers:\n  - name: app\n    \
                 ports:\n    - containerPort: 80\n      hostPort: 900{{mod .Index 3}}\n";
    let cases = case("Misspelt", "lables", "ports.yaml")
        + &case("Lost", "labels", "lost.yaml")
        + "- {name: Empty, workloadTemplate: [opcode: barrier], workloads: 3}\n"
        + &case("Ports", "labels", "ports.yaml");
    let workspace = Workspace::new();
    workspace
        .write("ports.yaml", ports)
        .write("perf.yaml", cases);
    let runs = workspace.run(&["perf.yaml"], 2);
    assert_eq!((runs.len(), &runs[0]["pods"]["scheduled"]), (1, &6.into()));
    assert_eq!(
        json(&workspace, "out/results.json")["refused"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn a_patch_that_kubernetes_refuses_is_refused() {
    let steps = "- nodes: {name: w, count: 1}
- pods: {name: p, count: 1, nodeSelector: {a: b}, tolerations: [spot]}";
    for (merge, why) in [
        (
            "metadata: {namespace: elsewhere}",
            "`namespace` cannot change",
        ),
        (
            "spec: {nodeSelector: null}",
            "only while the pod has a scheduling gate",
        ),
        (
            "spec: {schedulingGates: [name: late]}",
            "can only be removed",
        ),
        (
            "spec: {tolerations: [{key: other, operator: Exists}]}",
            "repeat that of `spot`",
        ),
        (
            "spec: {containers: [{name: app, ports: [containerPort: 80]}]}",
            "ports cannot change",
        ),
        ("spec: {containers: [name: other]}", "list exactly [app]"),
    ] {
        let patch = format!("- patch: {{pods: p, merge: {{{merge}}}}}");
        let printed = run_steps(&Workspace::new(), &format!("{steps}\n{patch}"), "", 2);
        assert!(printed.contains(why), "{printed}");
    }
}

#[test]
fn a_patched_capacity_holds_more_pods_and_a_name_takes_params() {
    let workspace = Workspace::new();
    let steps = "- nodes: {name: w, count: 1, capacity: {cpu: 2}}
- patch: {nodes: w, merge: {status: {capacity: {cpu: $cores}}}}
- pods: {name: p, count: 9, requests: {cpu: 1, memory: 1Gi}}
params: {cores: 4}
name: cores-${cores}";
    run_steps(&workspace, steps, "--set cores=6", 0);
    let run = result(&workspace);
    assert_eq!(
        (&run["name"], &run["pods"]["scheduled"]),
        (&"cores-6".into(), &6.into())
    );
}

#[test]
fn a_builder_s_mix_drops_no_setting() {
    let scenario = Scenario::new("mixed")
        .step(Nodes::new("w", 2).mix(1.0, Nodes::cordoned))
        .step(Pods::new("p", 2).mix(1.0, |kind| kind.spread(Spread::by("zone"))));
    let error = Runner::new().run(&scenario).unwrap_err().to_string();
    assert!(
        error.contains("its own `unschedulable`") && error.contains("its own `spread`"),
        "{error}"
    );
}

#[test]
fn a_running_pod_gets_no_overhead_from_a_later_runtime_class() {
    let running = "{kind: Pod, metadata: {name: a, uid: u1}, status: {phase: Running}, spec: \
                   {priority: 0, nodeName: w1, runtimeClassName: vm, containers: [name: app]}}";
    let class = "{kind: RuntimeClass, metadata: {name: vm}, handler: vm, \
                 overhead: {podFixed: {cpu: 2}}}";
    let workspace = Workspace::new();
    workspace
        .write(
            "dump.yaml",
            format!("---\n{NODE}\n---\n{running}\n---\n{class}"),
        )
        .write("pod.json", POD);
    let printed = expect(&workspace, "explain --cluster dump.yaml --pod pod.json", 0);
    assert!(printed.contains("goes to w1"), "{printed}");
}

#[test]
fn the_default_config_can_serve_pods_that_name_another_scheduler() {
    let workspace = Workspace::new();
    workspace.write("default.yaml", "kind: KubeSchedulerConfiguration");
    let steps = "- nodes: {name: w, count: 1}\n- pods: {name: p, count: 2, schedulerName: packer}";
    let flags = "--scheduler-config default.yaml --scheduler-name packer";
    let printed = run_steps(&workspace, steps, flags, 0);
    assert!(
        printed.contains("no profile is named `packer`"),
        "{printed}"
    );
    assert_eq!(result(&workspace)["pods"]["scheduled"], 2);
}

#[test]
fn pods_that_name_one_side_s_profile_run_on_both_sides_of_a_comparison() {
    let workspace = Workspace::new();
    workspace
        .write("default.yaml", "kind: KubeSchedulerConfiguration")
        .write("packer.yaml", "profiles: [schedulerName: packer]");
    let steps = "- nodes: {name: w, count: 1}\n- pods: {name: p, count: 2, schedulerName: packer}";
    let flags = "--scheduler-config default.yaml --scheduler-config packer.yaml --repeat 1";
    run_steps(&workspace, steps, flags, 0);
    let results = json(&workspace, "out/results.json");
    for side in 0..2 {
        assert_eq!(results["runs"][side]["pods"]["scheduled"], 2);
    }
}

#[test]
fn a_running_pod_is_not_admitted_again() {
    let running = "{kind: Pod, metadata: {name: a}, status: {phase: Running}, spec: \
                   {nodeName: w1, runtimeClassName: gone, containers: [name: app]}}";
    let limits = "{kind: LimitRange, metadata: {name: defaults}, spec: \
                  {limits: [{type: Container, defaultRequest: {cpu: 2}}]}}";
    let workspace = Workspace::new();
    workspace
        .write(
            "dump.yaml",
            format!("---\n{NODE}\n---\n{limits}\n---\n{running}"),
        )
        .write("pod.json", POD);
    let printed = expect(&workspace, "explain --cluster dump.yaml --pod pod.json", 0);
    assert!(printed.contains("goes to w1"), "{printed}");
}

#[test]
fn a_last_row_that_may_be_a_pod_or_a_remark_is_left_to_the_user() {
    let workspace = Workspace::new();
    let steps = |more| {
        format!("- nodes: {{name: w, count: 1}}\n- trace: {{name: t, pods: pods.csv{more}}}")
    };
    for rows in ["1st job,1,1Gi\nthe last job,,", "a,1,1Gi\nmy job,,"] {
        workspace.write("pods.csv", format!("name,cpu,memory\n{rows}\n"));
        let printed = run_steps(&workspace, &steps(""), "", 2);
        assert!(printed.contains("totals or remarks: 3;"), "{printed}");
        for (choice, pods) in [(", totalRows: keep", 2), (", totalRows: skip", 1)] {
            run_steps(&workspace, &steps(choice), "--replace", 0);
            assert_eq!(result(&workspace)["pods"]["scheduled"], pods);
        }
    }
}

#[test]
fn times_that_may_not_be_seconds_are_refused_with_their_likely_unit() {
    let workspace = Workspace::new();
    for (first, second, mark, unit) in [
        ("45688,25", "45688,5", "comma", "24h"),
        ("45688.25", "45689", "point", "24h"),
        ("1738324800000000", "1738324860000000", "point", "us"),
    ] {
        workspace.write(
            "pods.csv",
            format!("name;cpu;arrival\na;1;{first}\nb;1;{second}\n"),
        );
        let steps = format!(
            "- nodes: {{name: w, count: 1}}\n- trace: {{name: t, pods: pods.csv, decimalMark: {mark}}}"
        );
        let printed = run_steps(&workspace, &steps, "", 2);
        assert!(printed.contains(&format!("`unit: {unit}`")), "{printed}");
    }
}

#[test]
fn a_side_stands_in_for_one_profile_and_not_for_two() {
    let workspace = Workspace::new();
    workspace
        .write("other.yaml", "profiles: [schedulerName: other]")
        .write("packer.yaml", "profiles: [schedulerName: packer]")
        .write(
            "two.yaml",
            "profiles: [schedulerName: packer, schedulerName: spreader]",
        );
    let pods = |name| format!("- pods: {{name: {name}, count: 2, schedulerName: {name}}}\n");
    let steps = format!("- nodes: {{name: w, count: 1}}\n{}", pods("packer"));
    let flags = |second| format!("--scheduler-config other.yaml --scheduler-config {second}");
    run_steps(&workspace, &steps, &flags("packer.yaml"), 0);
    let command = result(&workspace)["provenance"]["command"].to_string();
    assert!(command.contains("--scheduler-name packer"), "{command}");
    let printed = run_steps(
        &workspace,
        &(steps + &pods("spreader")),
        &flags("two.yaml"),
        2,
    );
    assert!(printed.contains("`packer` and `spreader`"), "{printed}");
}

#[test]
fn a_workload_of_a_retired_api_version_is_refused() {
    let steps = "- create: {apiVersion: extensions/v1beta1, kind: Deployment, metadata: \
                 {name: web}, spec: {template: {spec: {containers: [name: app]}}}}";
    let printed = run_steps(&Workspace::new(), steps, "", 2);
    assert!(printed.contains("use `apps/v1`"), "{printed}");
}

#[test]
fn no_gate_is_judged_in_a_run_that_failed() {
    let workspace = Workspace::new();
    let steps = "- nodes: {name: w, count: 1, capacity: {cpu: 1}}
- pods: {name: p, count: 2, requests: {cpu: 1}, wait: bound}
expect: [{metric: pods.scheduled, min: 1}, {metric: pods.scheduled, min: 2}]";
    run_steps(&workspace, steps, "", 3);
    assert_eq!(result(&workspace)["gates"][1]["verdict"], "skipped");
    assert_eq!(result(&workspace)["gates"][0]["verdict"], "skipped");
}

#[test]
fn a_trace_s_label_with_a_value_for_each_row_is_seen_by_selectors() {
    let workspace = Workspace::new();
    let rows: Vec<String> = (0..600)
        .chain([550])
        .map(|job| format!("0,1m,j{job}"))
        .collect();
    workspace.write(
        "t.csv",
        format!("arrival,cpu,labels.job\n{}\n", rows.join("\n")),
    );
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [job]}";
    let one_of_each_job = format!(
        ", template: {{apiVersion: v1, kind: Pod, spec: {{containers: [{{name: c, image: i}}], \
         affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}}}}}"
    );
    for (template, shunned, bound) in [
        ("", "j599", 601),
        ("", "j600", 602),
        (one_of_each_job.as_str(), "j600", 601),
    ] {
        let body = format!(
            "
steps:
  - nodes: {{name: node, count: 1, capacity: {{pods: 1000}}}}
  - trace: {{name: t, pods: t.csv{template}}}
  - pods: {{name: shy, count: 1, antiAffinity: {{by: node, selector: {{job: {shunned}}}}}}}"
        );
        workspace.write("s.yaml", scenario(&body));
        let run = workspace.run(&["s.yaml"], 0).remove(0);
        assert_eq!(run["placement"]["boundPods"], bound, "{shunned}{template}");
    }
}
