//! A command replaces its own earlier files, and leaves other people's files alone.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::{EXPORTS, names_in, workspace};
use crate::support::{Workspace, expect};

#[test]
fn an_empty_file_with_the_name_of_an_export_is_not_taken_for_a_stale_one() {
    let (workspace, others) = (
        Workspace::new(),
        [
            ("out/benchstat.txt", ""),
            (
                "out/BenchmarkPerfScheduling_benchmark_schedbench.json",
                "{\"dataItems\": []}",
            ),
        ],
    );
    for (name, text) in &others {
        workspace.write(name, text);
    }
    expect(&workspace, "run builtin:quickstart --out out", 0);
    for (name, text) in &others {
        assert_eq!(workspace.read(name), *text);
    }
}

#[test]
fn no_output_replaces_another_file_of_the_same_command() {
    let workspace = workspace();
    expect(&workspace, "run quick.yaml --out stored", 0);
    for line in [
        "run quick.yaml --out out --placements ./quick.yaml",
        "run quick.yaml --out out --placements out/results.json",
        "run quick.yaml --out out --export csv --placements out/results.csv",
        "run quick.yaml --out out --baseline stored --placements stored/results.json",
        "run quick.yaml --baseline stored/results.json --out ./stored/",
        "snapshot --from dump.yaml --out ./dump.yaml",
    ] {
        expect(&workspace, line, 2);
    }
}

#[test]
fn a_file_of_someone_else_s_in_the_way_is_refused_and_kept() {
    let workspace = workspace();
    expect(&workspace, "run quick.yaml --out stored", 0);
    for (index, (name, content)) in [
        (
            "index.html",
            "<!doctype html><title>Our schedbench runs</title>",
        ),
        (
            "results.json",
            r#"{"schemaVersion": 1, "runs": [{"name": "k6"}], "refused": []}"#,
        ),
        ("results.json", r#"{"schemaVersion": 1, "runs": []}"#),
        ("results.json/inner", "a folder"),
        (
            "comparison.json",
            r#"{"schemaVersion": 1, "comparisons": []}"#,
        ),
        (
            "junit.xml",
            r#"<testsuites name="pytest"><testcase name="schedbench"/></testsuites>"#,
        ),
        ("summary.md", "# Notes on schedbench"),
        ("results.csv", "name,variant,score"),
        (
            "BenchmarkPerfScheduling_benchmark_schedbench.json",
            r#"{"version": "v1", "dataItems": [{"unit": "ms"}]}"#,
        ),
        ("benchstat.txt", "goos: linux"),
        ("hgrm", "a file"),
    ]
    .into_iter()
    .enumerate()
    {
        let path = format!("{index}/{name}");
        workspace.write(&path, content);
        for command in [
            "run long.yaml --baseline stored",
            "report stored --baseline stored",
            "compare stored stored",
        ] {
            let printed = expect(&workspace, &format!("{command} {EXPORTS} --out {index}"), 2);
            assert!(printed.contains("was not written by"), "{name}: {printed}");
        }
        assert_eq!(
            (
                workspace.read(&path).as_str(),
                names_in(&workspace, &index.to_string()).len()
            ),
            (content, 1)
        );
    }
}

#[test]
fn our_own_files_are_replaced_and_those_beside_them_are_not() {
    let workspace = workspace();
    expect(&workspace, "run quick.yaml --out stored", 0);
    let others = ["out/notes.txt", "out/hgrm/wrk.hgrm", "out/hgrm/7-wrk.hgrm"];
    for name in &others {
        workspace.write(name, "mine");
    }
    for _ in 0..2 {
        expect(
            &workspace,
            &format!("run quick.yaml --baseline stored {EXPORTS} --out out"),
            0,
        );
    }
    workspace
        .write("other.yaml", workspace.read("quick.yaml"))
        .write("out/summary.md", "mine");
    expect(&workspace, "run other.yaml --export hgrm --out out", 0);
    assert!(
        !workspace.path("out/comparison.json").exists(),
        "it would pass for this run's"
    );
    assert_eq!(
        names_in(&workspace, "out/hgrm"),
        ["1-other.hgrm", "7-wrk.hgrm", "wrk.hgrm"]
    );
    assert!(
        others
            .iter()
            .chain(&["out/summary.md"])
            .all(|name| workspace.read(name) == "mine")
    );
}

#[test]
fn a_replaced_file_keeps_its_link_and_its_permissions() {
    let workspace = workspace();
    let private = workspace.write("private.json", "").path("private.json");
    std::fs::set_permissions(&private, std::fs::Permissions::from_mode(0o600)).unwrap();
    symlink("private.json", workspace.path("link.json")).unwrap();
    expect(&workspace, "snapshot --from dump.yaml --out link.json", 0);
    assert!(
        workspace.path("link.json").is_symlink() && workspace.read("private.json").contains("Node")
    );
    assert_eq!(
        private.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}
