//! Files as people, Windows and spreadsheets save them give the clean file's result, or a message
//! with the cause.

mod faults;
mod tables;

use serde_json::Value;

use crate::support::Workspace;

const SCENARIO: &str = "apiVersion: schedbench/v1
kind: Scenario
scheduler: config.yaml
steps:
  - snapshot: {from: dump.yaml}
  - snapshot: {name: second, from: dump.json}
  - trace: {name: jobs, nodes: nodes.csv, pods: pods.csv}
  - trace: {name: lines, pods: pods.jsonl}
  - pods: {name: web, count: 10, requests: {cpu: 1, memory: 1536Mi}}
  - pods: {name: api, count: 10, requests: {cpu: 1, memory: 1536Mi}}
";
const DUMP: &str = "kind: List
items:
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}}
- {kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, resources: {requests: {cpu: \
                    1}}}]}}
";
const JSON_DUMP: &str = r#"{"kind": "Node", "metadata": {"name": "b"},
"status": {"allocatable": {"cpu": "2", "memory": "8Gi", "pods": "110"}}}
{"kind": "Pod", "metadata": {"name": "q"}, "spec": {"containers": [{"name": "c"}]}}
"#;
const CONFIG: &str = "profiles:
  - pluginConfig:
      - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
";
const PERF: &str = "- name: Basic
  workloadTemplate:
  - {opcode: createNodes, count: 2}
  - {opcode: createPods, count: 6, podTemplatePath: pod.yaml, collectMetrics: true}
  workloads: [{name: small}]
";
const TEMPLATE: &str = "metadata:
  name: pod-{{.Index}}
spec:
  containers: [{name: c, resources: {requests: {cpu: 1}}}]
";
const PODS: &str =
    "name,arrival,cpu,memory_mib,labels.team\na,0,2.5,4096,ads\nb,1.5,0.25,1024,search\n";
const NODES: &str = "name,cpu,memory_mib\nx,4,16384\ny,7.5,32768\n";
const FILES: [(&str, &str); 10] = [
    ("s.yaml", SCENARIO),
    ("dump.yaml", DUMP),
    ("config.yaml", CONFIG),
    ("perf.yaml", PERF),
    ("pod.yaml", TEMPLATE),
    (
        "cost.yaml",
        "apiVersion: schedbench/v1\nkind: CostModel\nseconds:\n  attempt: 0.02\n",
    ),
    ("dump.json", JSON_DUMP),
    ("pods.csv", PODS),
    ("nodes.csv", NODES),
    ("pods.jsonl", "{\"cpu\": 1}\n{\"cpu\": \"500m\"}\n"),
];

/// Holds every kind of file, each as `save` writes it from its name and its clean text.
fn saved(save: impl Fn(&str, &str) -> Vec<u8>) -> Workspace {
    let workspace = Workspace::new();
    for (name, text) in &FILES {
        workspace.write(name, save(name, text));
    }
    workspace
}

fn clean() -> Workspace {
    saved(|_, text| text.into())
}

/// The figures of each run, and all warnings.
fn outcome(workspace: &Workspace) -> (Vec<Value>, String) {
    let runs = workspace.run(&["s.yaml", "perf.yaml", "--cost-model", "cost.yaml"], 0);
    let figures = |run: &Value| {
        ["pods", "duration", "placement", "placementDigest"].map(|key| run[key].clone())
    };
    let warnings = runs
        .iter()
        .flat_map(|run| run["warnings"].as_array().unwrap());
    (
        runs.iter().flat_map(figures).collect(),
        warnings.map(|it| it["message"].as_str().unwrap()).collect(),
    )
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

const ENCODINGS: [fn(&str) -> Vec<u8>; 5] = [
    |text| format!("\u{feff}{text}").into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| text.replace('\n', "\r").into(),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
];

#[test]
fn encodings_and_line_ends_change_nothing() {
    let expected = outcome(&clean());
    assert_eq!(
        (&expected.0[0]["created"], expected.1.as_str()),
        (&26.into(), "")
    );
    for (nth, encode) in ENCODINGS.iter().enumerate() {
        assert_eq!(
            outcome(&saved(|_, text| encode(text))),
            expected,
            "encoding {nth}"
        );
    }
}

#[test]
fn results_open_in_any_encoding() {
    let workspace = clean();
    workspace.run(&["perf.yaml"], 0);
    let table_of = |results: Vec<u8>| {
        let arguments = ["report", "saved.json", "--out", "again", "--export", "csv"];
        assert_eq!(
            workspace
                .write("saved.json", results)
                .schedbench(&arguments)
                .status,
            0
        );
        workspace.read("again/results.csv")
    };
    let results = workspace.read("out/results.json");
    let expected = table_of(results.clone().into());
    for encode in ENCODINGS {
        assert_eq!(table_of(encode(&results)), expected);
        crate::support::expect(
            workspace.write("out/results.json", encode(&results)),
            "report out --out out",
            0,
        );
    }
}

#[test]
fn comments_and_empty_documents_change_nothing() {
    let padded = saved(|name, text| {
        if name.ends_with(".yaml") {
            let commented = text.replace('\n', "  # why\n\n");
            format!("# Größe: 4\n---\n---\n{commented}\n---\n# end\n...\n").into()
        } else {
            format!("\n{text}\n\n").into()
        }
    });
    assert_eq!(outcome(&padded), outcome(&clean()));
}

#[test]
fn anchors_merge_keys_and_other_spellings_of_numbers_change_nothing() {
    let (opening, _) = SCENARIO.split_once("  - pods").unwrap();
    let steps = "  - pods: &web {name: web, count: 1e1, requests: {cpu: \"1\", memory: 1.5Gi}}
  - pods: {<<: *web, name: api, count: 10.0, requests: {cpu: 1e0, memory: 1610612736}}";
    let workspace = clean();
    workspace
        .write("s.yaml", format!("{opening}{steps}"))
        .write("dump.yaml", DUMP.replace("cpu: 4", "cpu: 4000m"));
    assert_eq!(outcome(&workspace), outcome(&clean()));
}

#[test]
fn amounts_that_nobody_means_are_run_with_a_warning() {
    let thousandth = "memory of 500m is 0.5 bytes, since `m` is a thousandth; did you mean 500Mi?";
    let cases = [
        (
            "s.yaml",
            SCENARIO.replace("1536Mi", "500m"),
            format!("s.yaml:9:5: steps[4].pods: {thousandth}"),
        ),
        (
            "s.yaml",
            SCENARIO.replace("1536Mi", "{choice: [1Gi, 500m], weights: [999, 1]}"),
            thousandth.into(),
        ),
        (
            "s.yaml",
            SCENARIO.replace("cpu: 1,", "cpu: 500M,"),
            "cpu is 500000000 cores".into(),
        ),
        (
            "dump.yaml",
            DUMP.replace("8Gi", "8192"),
            "items[0]: memory is only 8192 bytes".into(),
        ),
        (
            "pod.yaml",
            TEMPLATE.replace("cpu: 1", "memory: 500m"),
            thousandth.into(),
        ),
    ];
    for (name, text, expected) in cases {
        let (_, warnings) = outcome(clean().write(name, text));
        assert!(warnings.contains(&expected), "{expected}: {warnings}");
    }
    assert_eq!(
        outcome(clean().write("s.yaml", SCENARIO.replace("1536Mi", "1.1Gi"))).1,
        ""
    );
}

#[test]
fn line_ends_do_not_make_another_workload() {
    let hashes = |workspace: Workspace| {
        let runs = workspace.run(&["s.yaml", "perf.yaml"], 0);
        runs.iter()
            .map(|run| run["provenance"]["workloadHash"].clone())
            .collect::<Vec<_>>()
    };
    let expected = hashes(clean());
    for encode in &ENCODINGS {
        assert_eq!(hashes(saved(|_, text| encode(text))), expected);
    }
}

#[test]
fn no_output_replaces_a_file_that_the_command_reads() {
    let workspace = clean();
    workspace.write("dumps/dump.yaml", DUMP);
    let lines = ["pods.csv", "dump.json", "config.yaml"]
        .map(|file| format!("run s.yaml --out out --placements {file}"));
    for line in lines
        .iter()
        .map(String::as_str)
        .chain(["snapshot --from dumps --out dumps/dump.yaml"])
    {
        assert!(
            crate::support::expect(&workspace, line, 2).contains("is also read or written"),
            "{line}"
        );
    }
    assert_eq!(outcome(&workspace), outcome(&clean()));
}
