//! Scenario files and the subcommands that take them.

mod admission;
mod ambiguous_settings;
mod figures;
mod refusals;
mod snapshot_steps;
mod support;
mod warnings;

use schedbench::{Distribution, Nodes, Pods, Runner, Scenario, Spread};
use serde_json::{Value, json};

use crate::support::{Workspace, scenario};

const SMALL: &str = "
name: small
params: {nodes: 6, size: 500m}
steps:
  - nodes: {name: node, count: $nodes, capacity: {cpu: 2}, zones: 3}
  - pods:
      name: web
      count: 30
      requests: {cpu: $size, memory: {uniform: [1Gi, 4Gi], step: 1Gi}}
      spread: {by: zone, maxSkew: 1}
      measure: true
";

#[test]
fn the_quickstart_writes_results_and_a_report_under_reports() {
    let workspace = Workspace::new();
    let finished = workspace.schedbench(&["run", "builtin:quickstart"]);
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    let folder = std::fs::read_dir(workspace.path("reports"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let results: Value =
        serde_json::from_slice(&std::fs::read(folder.join("results.json")).unwrap()).unwrap();
    assert_eq!(results["schemaVersion"], 1);
    assert_eq!(
        results["runs"][0]["pods"],
        json!({"created": 4100, "scheduled": 4096, "unscheduled": 4, "deletedBeforeBind": 0})
    );
    assert!(
        std::fs::read_to_string(folder.join("index.html"))
            .unwrap()
            .contains("<svg")
    );
}

#[test]
fn every_builtin_is_valid() {
    let workspace = Workspace::new();
    let listed = workspace.schedbench(&["list"]).stdout;
    let names: Vec<&str> = listed
        .lines()
        .map(|line| line.split_whitespace().next().unwrap())
        .collect();
    assert_eq!(
        names.len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios"))
            .unwrap()
            .count()
    );
    let finished = workspace.schedbench(&[&["validate"], &names[..]].concat());
    assert_eq!(finished.status, 0, "{}", finished.stderr);
}

#[test]
fn yaml_json_and_builders_describe_the_same_run() {
    let pods = Pods::new("web", 30)
        .request("cpu", "500m")
        .request("memory", Distribution::uniform("1Gi", "4Gi").step("1Gi"));
    let built = Scenario::new("small")
        .step(Nodes::new("node", 6).capacity("cpu", 2).zones(3))
        .step(pods.spread(Spread::by("zone")).measure(true));
    let as_json = json!({"apiVersion": "schedbench/v1", "kind": "Scenario", "steps": [
        {"nodes": {"name": "node", "count": 6, "capacity": {"cpu": "2"}, "zones": 3}},
        {"pods": {"name": "web", "count": 3e1, "measure": true, "spread": [{"by": "zone"}],
                  "requests": {"cpu": 0.5, "memory": {"uniform": ["1Gi", "4Gi"], "step": "1Gi"}}}},
    ]});
    let windows_text = format!("\u{feff}{}", scenario(SMALL).replace('\n', "\r\n"));
    let workspace = Workspace::new();
    workspace
        .write("all/a.yaml", scenario(SMALL))
        .write("all/b.json", as_json.to_string())
        .write("all/template.yaml", "name: {{.Index}");
    workspace.write(
        "all/c.yml",
        windows_text
            .replace("small", "c")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let digests: Vec<Value> = workspace
        .run(&["all"], 0)
        .iter()
        .map(|run| run["placementDigest"].clone())
        .collect();
    assert_eq!(
        digests,
        [Runner::new().run(&built).unwrap().placement_digest(); 3]
    );
}

#[test]
fn set_changes_params_and_placements_list_pending_pods() {
    let workspace = Workspace::new();
    workspace.write("small.yaml", scenario(SMALL));
    let runs = workspace.run(
        &[
            "small.yaml",
            "--set",
            "nodes=3",
            "--set",
            "size=2",
            "--placements",
            "where.csv",
        ],
        0,
    );
    assert_eq!(
        (
            &runs[0]["pods"]["scheduled"],
            &runs[0]["provenance"]["params"]
        ),
        (&json!(3), &json!({"nodes": 3, "size": 2}))
    );
    let table = workspace.read("where.csv");
    assert!(
        table.starts_with("namespace,pod,node\ndefault,web-0,node-")
            && table.ends_with("default,web-29,\n"),
        "{table}"
    );
}

#[test]
fn a_repeats_seed_reproduces_it_alone() {
    let workspace = Workspace::new();
    workspace.write("small.yaml", scenario(SMALL));
    let runs = workspace.run(&["small.yaml", "--repeat", "3", "--seed", "9"], 0);
    assert_eq!(
        runs.iter()
            .map(|run| run["repeat"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [0, 1, 2]
    );
    assert_ne!(runs[1]["placementDigest"], runs[2]["placementDigest"]);
    assert_eq!(
        workspace.run(&["small.yaml", "--seed", &runs[2]["seed"].to_string()], 0)[0]["placementDigest"],
        runs[2]["placementDigest"]
    );
}

#[test]
fn exit_statuses_follow_the_contract() {
    let workspace = Workspace::new();
    workspace.write(
        "gated.yaml",
        scenario(&format!(
            "{SMALL}expect: [{{metric: pods.unscheduled, max: 0}}]"
        )),
    );
    workspace.write("stuck.yaml", scenario(&format!("{SMALL}      wait: bound")));
    assert_eq!(
        workspace.run(&["gated.yaml"], 1)[0]["gates"][0]["verdict"],
        "failed"
    );
    assert_eq!(
        workspace.run(&["gated.yaml", "stuck.yaml"], 3)[1]["status"],
        "failed"
    );
    let misuses = [
        &["--filter", "nothing"][..],
        &["--set", "node=1"],
        &["--seed", "9007199254740992"],
        &["--repeat", "2", "--placements", "p.csv"],
        &["--out", "gated.yaml/x"],
    ];
    for misuse in misuses {
        assert_eq!(
            workspace
                .schedbench(&[&["run", "gated.yaml"], misuse].concat())
                .status,
            2,
            "{misuse:?}"
        );
    }
}

#[test]
fn a_bad_file_gets_its_name_line_field_and_fix() {
    let cases = [
        (
            "count: 30",
            "cuont: 30",
            "bad.yaml:9:7: steps[1].pods.cuont: unknown field `cuont`; did you mean `count`?",
        ),
        (
            "count: 30",
            "count: -3",
            "bad.yaml:9:7: steps[1].pods.count: expected a whole number from 0 up, found -3",
        ),
        (
            "count: 30",
            "count: 1000000000000",
            "steps[1].pods.count: 1000000000000 is above the limit",
        ),
        (
            "$nodes",
            "$node",
            "bad.yaml:6:25: steps[0].nodes.count: unknown param `node`; did you mean `nodes`?",
        ),
        (
            "cpu: 2",
            "cpu: 2 cores",
            "steps[0].nodes.capacity.cpu: `2 cores` is not a quantity",
        ),
        ("cpu: 2", "cpu: .nan", "bad.yaml:6:"),
        ("maxSkew: 1", "maxSkew: 0", "use a maxSkew of 1 or more"),
        (
            "maxSkew: 1",
            "maxskew: 1",
            "bad.yaml:11:26: steps[1].pods.spread.maxskew: unknown field `maxskew`; did you mean \
             `maxSkew`?",
        ),
        (
            "[1Gi, 4Gi]",
            "[4Gi, 1Gi]",
            "bad.yaml:10:30: steps[1].pods.requests.memory: the range of `uniform` runs backwards",
        ),
        (
            "- pods:",
            "- pod:",
            "bad.yaml:7:5: steps[1].pod: unknown `pod` (did you mean `pods`?)",
        ),
        (
            "measure: true",
            "arrival: {constant: 0}",
            "steps[1].pods.arrival: use a rate per second from",
        ),
        (
            "measure: true",
            "lifetime: -5s",
            "steps[1].pods.lifetime: `-5s` is negative",
        ),
        (
            "measure: true",
            "labels: {tier: 1}",
            "steps[1].pods.labels.tier: expected text, found 1; put it in quotes",
        ),
        (
            "measure: true",
            "template: absent.yaml",
            "steps[1].pods.template: absent.yaml: cannot be read",
        ),
        (
            "measure: true",
            "template: {kind: Pod, spec: {containers: [{resorces: {}}]}}",
            "template.spec.containers[0].resorces: unknown field `resorces`; did you mean \
             `resources`?",
        ),
        (
            "measure: true",
            "template: {kind: Pod, spec: {containers: [{}], priorityClassName: high}}",
            "no PriorityClass `high` exists",
        ),
        (
            "measure: true",
            "template: {kind: Pod, spec: {containers: [{}], resourceClaims: [{name: gpu}]}}",
            "resourceClaimTemplateName",
        ),
        (
            "measure: true",
            "name: twice",
            "bad.yaml:12:7: not valid YAML",
        ),
        (
            "name: small",
            "expect: [{metric: latency.p98, max: 1}]",
            "bad.yaml:3:11: expect[0].metric",
        ),
        (
            "name: small",
            "scheduler: {apiVersion: kubescheduler.config.k8s.io/v1beta2}",
            "kubescheduler.config.k8s.io/v1 replaces it",
        ),
        (
            "name: small",
            "scheduler: {profiles: [{plugins: {score: {enabled: [{name: SelectorSpread}]}}}]}",
            "PodTopologySpread's default constraints replace it",
        ),
        (
            "name: small",
            "scheduler: {profiles: [{pluginConfig: [{name: NodeResourcesFit, args: \
             {scoringStrategy: {type: Packed}}}]}]}",
            "use one of: LeastAllocated, MostAllocated, RequestedToCapacityRatio",
        ),
        (
            "schedbench/v1",
            "schedbench/v2",
            "bad.yaml:1:1: apiVersion: this schedbench reads schedbench/v1",
        ),
    ];
    let workspace = Workspace::new();
    for (from, to, message) in cases {
        let finished = workspace
            .write("bad.yaml", scenario(SMALL).replace(from, to))
            .schedbench(&["validate", "bad.yaml"]);
        assert!(
            finished.status == 2 && finished.stderr.contains(message),
            "{to}: exit {}: {}",
            finished.status,
            finished.stderr
        );
    }
}

#[test]
fn init_writes_a_valid_file_and_overwrites_nothing() {
    let workspace = Workspace::new();
    assert_eq!(workspace.schedbench(&["init", "mine.yaml"]).status, 0);
    assert_eq!(
        workspace.schedbench(&["validate", "mine.yaml"]).stdout,
        "ok: mine (4100 pods)\n"
    );
    assert_eq!(
        workspace
            .write("mine.yaml", "precious")
            .schedbench(&["init", "mine.yaml"])
            .status,
        2
    );
    assert_eq!(workspace.read("mine.yaml"), "precious");
}

#[test]
fn the_schema_describes_steps_and_allows_params() {
    let schema: Value =
        serde_json::from_str(&Workspace::new().schedbench(&["schema"]).stdout).unwrap();
    let pods = &schema["$defs"]["PodsSpec"];
    assert_eq!(
        (
            &pods["additionalProperties"],
            &pods["properties"]["count"]["anyOf"][1]
        ),
        (&json!(false), &json!({"$ref": "#/$defs/Param"}))
    );
}

#[test]
fn a_cost_model_sets_the_simulated_clock() {
    let workspace = Workspace::new();
    workspace.write("small.yaml", scenario(SMALL)).write(
        "costs.yaml",
        "apiVersion: schedbench/v1\nkind: CostModel\nseconds: {attempt: 0.125}",
    );
    let runs = workspace.run(
        &[
            "small.yaml",
            "--set",
            "size=1m",
            "--cost-model",
            "costs.yaml",
        ],
        0,
    );
    assert_eq!(
        runs[0]["throughput"],
        json!({"overall": 8.0, "whileBacklogged": 8.0})
    );
}

fn first_yaml_block(page: &str) -> &str {
    page.split("```yaml\n")
        .nth(1)
        .and_then(|rest| rest.split("```").next())
        .unwrap()
}

#[test]
fn the_readmes_scenario_passes() {
    let workspace = Workspace::new();
    workspace.write(
        "training.yaml",
        first_yaml_block(include_str!("../../README.md")),
    );
    assert_eq!(
        workspace.run(&["training.yaml"], 0)[0]["pods"]["scheduled"],
        3000
    );
}
