//! The files in `tests/data/released/` open whole, and a later version's are refused clearly.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Workspace, expect, json, scenario};

fn released() -> Workspace {
    released_in("")
}

fn released_in(subfolder: &str) -> Workspace {
    let workspace = Workspace::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/released");
    for entry in std::fs::read_dir(folder.join(subfolder)).unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            continue;
        }
        workspace.write(
            entry.file_name().to_str().unwrap(),
            std::fs::read(entry.path()).unwrap(),
        );
    }
    workspace
}

/// A later version may add fields, but may not drop or change one.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let path = format!("{path}.{key}");
                let new = new.get(key).unwrap_or_else(|| panic!("{path} is lost"));
                assert_holds(new, old, &path);
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (new, old) in new.iter().zip(old) {
                assert_holds(new, old, &format!("{path}[]"));
            }
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn results_keep_every_field() {
    let workspace = released();
    expect(
        &workspace,
        "report results.json --out again --export junit,markdown,csv,perfdash,benchstat,hgrm",
        0,
    );
    assert_holds(
        &json(&workspace, "again/results.json"),
        &json(&workspace, "results.json"),
        "results",
    );
    let page = workspace.read("again/index.html");
    for shown in [
        "Latency by percentile",
        "licences",
        "rollout",
        "v1.34.3",
        "Insufficient cpu",
    ] {
        assert!(page.contains(shown), "the report lacks {shown}");
    }
    assert_eq!(
        std::fs::read_dir(workspace.path("again/hgrm"))
            .unwrap()
            .count(),
        2,
        "a histogram is unreadable"
    );
}

#[test]
fn a_calibrated_model_and_its_results_keep_every_field_and_price() {
    let workspace = released();
    let stored = json(&workspace, "calibrated-results.json");
    expect(&workspace, "report calibrated-results.json --out again", 0);
    assert_holds(&json(&workspace, "again/results.json"), &stored, "results");
    let run = workspace
        .run(
            &["scenario.yaml", "--cost-model", "calibrated-model.json"],
            0,
        )
        .remove(0);
    for pointer in ["/provenance/costModel", "/work/attempts"] {
        assert_holds(
            run.pointer(pointer).unwrap(),
            stored["runs"][0].pointer(pointer).unwrap(),
            pointer,
        );
    }
    assert_same_lone_latency(&run, &stored["runs"][0]);
}

#[test]
fn edited_results_are_refused_with_the_field() {
    for (old, new, fault) in [
        (
            "\"refused\":",
            "\"runs\": [], \"refused\":",
            "the key `runs` is given twice",
        ),
        (
            "\"schemaVersion\": 1",
            "\"schemaVersion\": \"1\"",
            "schemaVersion: write a plain number",
        ),
    ] {
        let workspace = released();
        workspace.write(
            "edited.json",
            workspace.read("results.json").replace(old, new),
        );
        assert!(
            expect(&workspace, "report edited.json --out again", 2).contains(fault),
            "{fault}"
        );
    }
}

#[test]
fn a_snapshot_s_version_in_quotes_is_not_taken_for_a_later_one() {
    let workspace = released();
    let quoted = workspace
        .read("snapshot.json")
        .replace("\"snapshotVersion\":1", "\"snapshotVersion\":\"1\"");
    let printed = expect(
        workspace.write("snapshot.json", quoted),
        "run scenario.yaml",
        2,
    );
    assert!(
        printed.contains("snapshotVersion: write a plain number"),
        "{printed}"
    );
}

#[test]
fn results_keep_an_extender_s_failures_and_overhead() {
    let workspace = released();
    expect(&workspace, "report extender-results.json --out again", 0);
    assert_holds(
        &json(&workspace, "again/results.json"),
        &json(&workspace, "extender-results.json"),
        "results",
    );
    assert!(
        workspace.read("again/index.html").contains("17.4%"),
        "the report lacks the overhead"
    );
}

#[test]
fn a_shard_keeps_its_variants_and_its_place() {
    let workspace = released();
    assert!(
        expect(&workspace, "report shard.json --out again", 3).contains("shard 1/2 is missing")
    );
    assert_holds(
        &json(&workspace, "again/results.json")["runs"],
        &json(&workspace, "shard.json")["runs"],
        "runs",
    );
}

#[test]
fn a_folder_with_those_results_can_be_written_again() {
    expect(&released(), "run scenario.yaml --out .", 0);
}

#[test]
fn the_scenario_and_the_cost_model_mean_what_they_meant() {
    let workspace = released();
    let run = workspace
        .run(&["scenario.yaml", "--cost-model", "cost-model.yaml"], 0)
        .remove(0);
    let stored = json(&workspace, "results.json")["runs"][0].take();
    for pointer in [
        "/name",
        "/pods",
        "/work/attempts",
        "/work/nodesFiltered",
        "/work/nodesScored",
        "/placement/nodes",
        "/provenance/params",
        "/provenance/costModel",
        "/provenance/workloadHash",
        "/provenance/configHash",
        "/extenders/0/filter/calls",
    ] {
        assert_holds(
            run.pointer(pointer).unwrap(),
            stored.pointer(pointer).unwrap(),
            pointer,
        );
    }
    for (list, key) in [
        ("windows", "name"),
        ("windows", "pods"),
        ("groups", "pods"),
        ("gates", "verdict"),
    ] {
        let column = |run: &Value| {
            run[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item[key].clone())
                .collect()
        };
        assert_holds(&column(&run), &column(&stored), list);
    }
    // The scenario drains pods that have no owner. The release put them back, and now they are lost.
    assert_eq!(run["lostPods"]["drained"], run["lostPods"]["total"]);
    assert!(crate::support::warning_codes(&run).contains(&"drained-without-owner"));
    assert_same_lone_latency(&run, &stored);
}

/// The pods of this group arrive alone, so their latency is one cycle and one bind at the prices of
/// the run's cost model.
#[track_caller]
fn assert_same_lone_latency(run: &Value, stored: &Value) {
    let latency = |run: &Value| run["groups"][2]["latency"]["mean"].as_f64().unwrap();
    assert!(
        (latency(run) / latency(stored) - 1.0).abs() < 0.01,
        "{} and {}",
        latency(run),
        latency(stored)
    );
}

#[test]
fn the_snapshot_keeps_every_object_and_placement() {
    let workspace = released();
    let stored = json(&workspace, "snapshot.json");
    expect(
        &workspace,
        "snapshot --from snapshot.json --out again.json",
        0,
    );
    assert_holds(
        &json(&workspace, "again.json")["items"],
        &stored["items"],
        "items",
    );
    workspace.write(
        "keep.yaml",
        scenario("steps: [snapshot: {from: snapshot.json}]"),
    );
    workspace.run(&["keep.yaml", "--placements", "placed.csv"], 0);
    let pods = stored["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["kind"] == "Pod");
    let row = |pod: &Value| {
        let fields = [
            &pod["metadata"]["namespace"],
            &pod["metadata"]["name"],
            &pod["spec"]["nodeName"],
        ];
        fields.map(|field| field.as_str().unwrap()).join(",")
    };
    let placed = workspace.read("placed.csv");
    let mut placed: Vec<&str> = placed.lines().skip(1).collect();
    placed.sort_unstable();
    assert_eq!(placed, pods.map(row).collect::<Vec<_>>());
}

#[test]
fn a_later_version_s_file_is_refused_as_such() {
    for (file, old, new, line, said) in [
        (
            "results.json",
            "\"schemaVersion\": 1",
            "\"schemaVersion\": 99",
            "report results.json",
            "upgrade",
        ),
        (
            "results.json",
            "\"schemaVersion\": 1",
            "\"schemaVersion\": 99",
            "run scenario.yaml --out .",
            "this version",
        ),
        (
            "scenario.yaml",
            "schedbench/v1",
            "schedbench/v99",
            "run scenario.yaml",
            "upgrade",
        ),
        (
            "snapshot.json",
            "\"snapshotVersion\":1",
            "\"snapshotVersion\":99",
            "run scenario.yaml",
            "upgrade",
        ),
        (
            "cost-model.yaml",
            "/v1",
            "/v99",
            "run scenario.yaml --cost-model cost-model.yaml",
            "this schedbench reads",
        ),
    ] {
        let workspace = released();
        let later = workspace.read(file).replace(old, new);
        let printed = expect(workspace.write(file, &later), line, 2);
        assert!(
            printed.contains(file) && printed.contains(said),
            "{printed}"
        );
        assert_eq!(workspace.read(file), later);
    }
}

#[test]
fn later_results_of_the_same_schema_open_unless_a_value_is_new() {
    let workspace = released();
    let mut results = json(&workspace, "results.json");
    results["runs"][0]["provenance"]["toolVersion"] = json!("99.0.0");
    results["runs"][0]["energy"] = json!({"joules": 7});
    workspace.write("later/results.json", results.to_string());
    expect(&workspace, "report later --out later", 0);
    assert_eq!(json(&workspace, "later/results.json"), results);
    results["runs"][0]["target"] = json!("federation");
    workspace.write("later/results.json", results.to_string());
    assert!(expect(&workspace, "report later", 2).contains("is from schedbench 99.0.0; upgrade"));
}

#[test]
fn the_results_of_the_second_release_keep_every_field() {
    for file in ["results.json", "real-results.json", "bench-results.json"] {
        let workspace = released_in("second");
        expect(&workspace, &format!("report {file} --out again"), 0);
        let again = json(&workspace, "again/results.json");
        assert_holds(&again, &json(&workspace, file), file);
    }
}

#[test]
fn the_scenario_snapshot_and_cost_model_of_the_second_release_give_its_results() {
    let workspace = released_in("second");
    let stored = json(&workspace, "results.json");
    let runs = workspace.run(&["scenario.yaml", "--cost-model", "cost-model.json"], 0);
    for pointer in [
        "/pods",
        "/jobs/completed",
        "/placement/nodes",
        "/provenance/costModel",
    ] {
        let old = stored["runs"][0].pointer(pointer).unwrap();
        assert_holds(runs[0].pointer(pointer).unwrap(), old, pointer);
    }
}
