//! Messages name the cause, and all of a file's faults come at once.

use super::*;
use crate::support::scenario;

/// Each expected text must be in a line of its own, and there may be no others.
#[track_caller]
fn assert_faults(name: &str, content: impl AsRef<[u8]>, expected: &[&str]) {
    let arguments = [
        "run",
        "s.yaml",
        "perf.yaml",
        "--cost-model",
        "cost.yaml",
        "--out",
        "out",
    ];
    let finished = clean().write(name, content).schedbench(&arguments);
    let lines: Vec<&str> = finished.stderr.lines().collect();
    assert_eq!(
        (finished.status, lines.len()),
        (2, expected.len()),
        "{}",
        finished.stderr
    );
    for fault in expected {
        assert!(
            lines.iter().any(|line| line.contains(fault)),
            "{fault}: {}",
            finished.stderr
        );
    }
}

#[test]
fn a_scenarios_faults_come_together_and_once_each() {
    let steps = "
steps:
  - nodes: {name: w, count: '2', zones: 0, lables: {a: b}}
  - slep: 1s
  - pods: {name: p, count: $pods, priority: high, requests: {memory: 4GB}, labels: {spot: yes, v: \
                 1.10}}
  - barrier: {pods: q}
expect: [{metric: pods.scheduled, min: many}, {metric: pods.scheduled, max: 1, gruop: p}]";
    let expected = [
        "s.yaml:4:22: steps[0].nodes.count: expected a whole number from 0 up, found the text \
         \"2\"; remove the quotes",
        "nodes.zones: use 1 to",
        "did you mean `labels`?",
        "(did you mean `sleep`?)",
        "pods.count: unknown param `pods`",
        "pods.priority: expected a whole number",
        "`4GB` is not a quantity; did you mean 4Gi?",
        "labels.spot: expected text, found true; put it in quotes",
        "labels.v: expected text, found 1.1; put it in quotes",
        "steps[3].barrier.pods: no earlier pod group is named `q`",
        "expect[0].min: `many` is not a bound",
        "did you mean `group`?",
    ];
    assert_faults("s.yaml", scenario(steps), &expected);
}

#[test]
fn so_do_those_of_every_other_kind_of_file() {
    let config =
        "parallelism: many\npercentageOfNodesToScore: 500\npodMaxBackoffSeconds: 1m\nprofles: []";
    assert_faults(
        "config.yaml",
        config,
        &[
            "parallelism: expected",
            "use 1 to 100",
            "\"1m\"",
            "mean `profiles`?",
        ],
    );
    let dump = DUMP
        .replace("cpu: 4, memory: 8Gi", "cpu: four, memory: 8GB")
        .replace("cpu: 1", "cpu: -1");
    assert_faults(
        "dump.yaml",
        dump,
        &["`four`", "did you mean 8Gi?", "`-1` is negative"],
    );
    let perf = PERF
        .replace("count: 2", "count: two, nodeTemplatPath: a")
        .replace("Metrics: true", "Metrics: 1");
    assert_faults(
        "perf.yaml",
        perf,
        &[
            "\"two\"",
            "mean `nodeTemplatePath`?",
            "expected true or false",
        ],
    );
    let template = TEMPLATE.replace("cpu: 1", "cpu: x, memory: 1GB, gpu: 1") + "  prority: 1\n";
    assert_faults(
        "pod.yaml",
        template,
        &[
            "`x` is not",
            "1Gi?",
            "unknown resource `gpu`",
            "mean `priority`?",
        ],
    );
    let cost = "apiVersion: schedbench/v1\nkind: CostModel\nseconds: {attempt: 1ms, apiCall: 2ms, \
                dryRn: 1}";
    assert_faults("cost.yaml", cost, &["\"1ms\"", "\"2ms\"", "mean `dryRun`?"]);
    let pods = "cpu,memory,priority\nx,4GB,high\n1,1Gi\n1,1Gi,1,1\n1,-1,0\n";
    let expected = [
        ":2: cpu:",
        ":2: memory:",
        ":2: priority:",
        ":3: 2 cells",
        ":4: 4 cells",
        ":5: memory:",
    ];
    assert_faults("pods.csv", pods, &expected);
    assert_faults(
        "nodes.csv",
        "cpu,memory\nx,4GB\n1\n",
        &[":2: cpu:", ":2: memory:", ":3: 1 cell,"],
    );
    assert_faults(
        "pods.jsonl",
        "{\"cpu\": 1,}\n{\"cpu\": \"x\"}\n",
        &[":1: not a JSON object", ":2: cpu:"],
    );
}

#[test]
fn a_slip_that_is_hard_to_see_is_named() {
    let cases = [
        (
            "s.yaml",
            SCENARIO.replace("kind: ", "kind:\u{a0}").into_bytes(),
            "no-break space",
        ),
        (
            "s.yaml",
            format!("```yaml\n{SCENARIO}```\n").into(),
            "Markdown fence",
        ),
        (
            "config.yaml",
            CONFIG.replace("      ", "\t").into(),
            "indent with spaces",
        ),
        (
            "config.yaml",
            b"# Gr\xf6\xdfe\n{}".into(),
            "config.yaml:1: is not UTF-8 text",
        ),
        (
            "dump.json",
            utf16(JSON_DUMP, u16::to_le_bytes)[2..].into(),
            "save the file as UTF-8",
        ),
        (
            "dump.json",
            JSON_DUMP.replace("Node", "node").into(),
            "does not read: node (1; did you mean `Node`?)",
        ),
        ("dump.json", b"\x1f\x8b\x08\x00".into(), "is compressed"),
        ("pods.csv", b"PK\x03\x04\x14\x00".into(), "save it as CSV"),
        (
            "pods.csv",
            b"cpu;memory_mib\n1;1,024\n".into(),
            "the comma in `1,024` may set off thousands or decimals",
        ),
        (
            "pods.csv",
            b"cpu,arrival\n1,01/02/2025\n".into(),
            "`01/02/2025` is not a time",
        ),
    ];
    for (name, content, cause) in cases {
        assert_faults(name, content, &[cause]);
    }
}

#[test]
fn what_would_lose_rows_or_cells_is_refused() {
    assert_faults(
        "pods.csv",
        "cpu,name\n1,\"a\n2,b\n",
        &["pods.csv:2: a quote is never closed"],
    );
    assert_faults(
        "pods.jsonl",
        "# jobs\n{\"cpu\": 1}\n",
        &["pods.jsonl:1: JSON holds nothing but its objects"],
    );
    assert_faults(
        "dump.json",
        "// ours\n{\"kind\": \"List\"}\n",
        &["dump.json:1: JSON has no comments"],
    );
    assert_faults(
        "dump.json",
        "\n\n// ours\n{}\n",
        &["dump.json:3: JSON has no comments"],
    );
}

#[test]
fn a_fault_has_its_line_whatever_the_line_ends() {
    for line_end in ["\r\n", "\r"] {
        for (name, text, fault) in [
            ("pods.csv", "sep=;\ncpu;name\n\nx;a\n", "pods.csv:4: cpu:"),
            ("pods.csv", "cpu,name\n1,\"a\n2,b\n", ":2: a quote is never"),
            (
                "pods.jsonl",
                "{\"cpu\": 1}\n\n{\"cpu\": \"x\"}\n",
                ":3: cpu:",
            ),
            (
                "config.yaml",
                "# ours\nparallelism: many\n",
                "config.yaml:2:1:",
            ),
        ] {
            assert_faults(name, text.replace('\n', line_end), &[fault]);
        }
    }
}

#[test]
fn every_cell_of_a_row_is_checked() {
    assert_faults(
        "pods.csv",
        "arrival,end,cpu,gpu_spec\nx,y,z,a b\n",
        &["arrival: `x`", "end: `y`", "cpu: ", "gpu_spec: `a b`"],
    );
}

#[test]
fn a_misspelt_field_of_a_case_hides_no_fault_in_its_ops() {
    let faulty = PERF
        .replace("name: small", "name: small, treshold: 1")
        .replace("collectM", "colectM");
    assert_faults(
        "perf.yaml",
        faulty,
        &[
            "did you mean `threshold`?",
            "did you mean `collectMetrics`?",
        ],
    );
}

#[test]
fn the_faults_of_results_come_together() {
    let workspace = clean();
    workspace.run(&["perf.yaml"], 0);
    let faulty = workspace
        .read("out/results.json")
        .replace("\"seed\": 1", "\"seed\": -1")
        .replace("\"sim\"", "\"sym\"");
    let printed = crate::support::expect(
        workspace.write("edited.json", faulty),
        "report edited.json",
        2,
    );
    assert!(
        printed.contains("runs[0].seed: expected") && printed.contains("did you mean `sim`?"),
        "{printed}"
    );
}
