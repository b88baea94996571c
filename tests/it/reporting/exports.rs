//! What the programs that read the exports need of them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{column, expect, json, workspace};

pub const PERFDASH: &str = "out/BenchmarkPerfScheduling_benchmark_schedbench.json";

fn labels_are_unique(items: &[Value]) -> bool {
    let labels: BTreeSet<String> = items
        .iter()
        .map(|item| item["labels"].to_string())
        .collect();
    // perf-dash hides an item that lacks one of the others' labels.
    let keys = |item: &Value| Vec::from_iter(item["labels"].as_object().unwrap().keys().cloned());
    assert!(items.iter().all(|item| keys(item) == keys(&items[0])));
    labels.len() == items.len()
}

#[test]
fn perf_dash_gets_one_median_for_the_repeats_and_one_item_for_each_merged_case() {
    let workspace = workspace();
    expect(
        &workspace,
        "run app.yaml --repeat 3 --export perfdash --out out",
        0,
    );
    let file = json(&workspace, PERFDASH);
    let items = file["dataItems"].as_array().unwrap();
    assert!(items.len() == 3 && labels_are_unique(items));
    let speeds = column(&workspace, "out", "/throughput/overall");
    let mut speeds: Vec<f64> = speeds.iter().filter_map(Value::as_f64).collect();
    speeds.sort_by(f64::total_cmp);
    assert_eq!(items[0]["data"]["Average"], speeds[1]);

    expect(&workspace, "run app.yaml --set nodes=33 --out other", 0);
    let printed = expect(
        &workspace,
        "report out other --export perfdash,csv --out out",
        0,
    );
    assert!(printed.contains("app (nodes=33)"), "{printed}");
    assert!(workspace.read("out/results.csv").ends_with(",nodes=33\n"));
    let file = json(&workspace, PERFDASH);
    let items = file["dataItems"].as_array().unwrap();
    assert!(items.len() == 6 && labels_are_unique(items));
}

#[test]
fn perf_dash_gets_a_real_scheduler_s_attempts() {
    let workspace = workspace();
    workspace.write(
        "real.json",
        include_str!("../../data/released/results.json"),
    );
    expect(
        &workspace,
        "report real.json --export perfdash --out out",
        0,
    );
    let file = json(&workspace, PERFDASH);
    let items = file["dataItems"].as_array().unwrap();
    assert!(labels_are_unique(items));
    let item = items
        .iter()
        .find(|item| item["labels"]["result"] == "scheduled")
        .unwrap();
    let stored = json(&workspace, "real.json");
    let attempts = stored["runs"][1]["live"]["scheduler"]["attempts"]
        .as_array()
        .unwrap();
    let scheduled = attempts
        .iter()
        .find(|timing| timing["name"] == "scheduled")
        .unwrap();
    assert_eq!(
        item["data"]["Average"],
        scheduled["mean"].as_f64().unwrap() * 1e3
    );
}

#[test]
fn the_perf_dash_file_of_the_first_release_does_not_outlast_its_results() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --export perfdash --out out", 0);
    std::fs::rename(
        workspace.path(PERFDASH),
        workspace.path("out/perfdash.json"),
    )
    .unwrap();
    expect(&workspace, "run app.yaml --out out", 0);
    assert!(!workspace.path("out/perfdash.json").exists());
}

#[test]
fn junit_has_the_wall_time_of_each_run_and_their_sums() {
    let workspace = workspace();
    expect(&workspace, "run app.yaml --repeat 2 --out plain", 0);
    let mut results = json(&workspace, "plain/results.json");
    for (run, seconds) in [(0, 1.5), (1, 2.25)] {
        let stored = &mut results["runs"][run]["provenance"]["wallSeconds"];
        assert!(stored.as_f64() > Some(0.0));
        *stored = seconds.into();
    }
    workspace.write("timed.json", results.to_string());
    expect(&workspace, "report timed.json --export junit --out out", 0);
    let xml = workspace.read("out/junit.xml");
    let root = xml
        .lines()
        .find(|line| line.starts_with("<testsuites"))
        .unwrap();
    assert!(!root.contains("skipped"), "Jenkins' schema refuses {root}");
    let count = |time| xml.matches(&format!("time=\"{time}\"")).count();
    assert_eq!(["1.500", "2.250", "3.750"].map(count), [1, 1, 2], "{xml}");
}
