//! Batches of runs: variants, sweeps and shards.

use super::{Workspace, column, expect, scenario, workspace};

#[test]
fn variants_take_turns_on_the_same_workloads_and_are_compared() {
    let workspace = workspace();
    workspace.write("usual.yaml", "percentageOfNodesToScore: 0");
    workspace.write("throttled.yaml", "clientConnection: {qps: 20, burst: 1}");
    let flags = "--scheduler-config usual.yaml --scheduler-config throttled.yaml";
    let printed = expect(
        &workspace,
        &format!("run app.yaml {flags} --repeat 3 --out ab"),
        1,
    );
    assert!(printed.contains("throttled against usual"), "{printed}");
    assert_eq!(
        column(&workspace, "ab", "/variant/index"),
        [0, 1, 1, 0, 0, 1]
    );
    for pointer in ["/seed", "/provenance/workloadHash"] {
        assert!(
            column(&workspace, "ab", pointer)
                .chunks(2)
                .all(|pair| pair[0] == pair[1])
        );
    }
    expect(
        &workspace,
        "run app.yaml --scheduler-config usual.yaml --scheduler-config usual.yaml --out aa",
        0,
    );
}

#[test]
fn a_sweep_runs_every_combination() {
    let workspace = workspace();
    expect(
        &workspace,
        "run app.yaml --sweep nodes=200,400 --sweep percentageOfNodesToScore=50,100 --out sweep",
        0,
    );
    assert_eq!(
        column(&workspace, "sweep", "/work/nodesScored"),
        [100, 200, 200, 400].map(|nodes| nodes * 100)
    );
    assert!(workspace.read("sweep/index.html").contains("app, by nodes"));
}

#[test]
fn bad_sweeps_and_shards_are_refused() {
    let workspace = workspace();
    for (flags, fix) in [
        ("--sweep node=1,2", "did you mean `nodes`?"),
        ("--sweep nodes=1,,2", "is empty"),
        ("--sweep nodes=1,1", "twice"),
        ("--sweep nodes=1 --sweep nodes=2", "one list"),
        ("--sweep nodes=1 --set nodes=2", "leave one out"),
        ("--sweep percentageOfNodesToScore=101", "1 to 100"),
        (
            "--jobs 2 --metric simulator.podsPerSecond",
            "host to themselves",
        ),
        ("--candidate-bin app.yaml", "needs --target"),
        ("--shard 0/2", "from 1 to N"),
        ("--shard 3/2", "from 1 to N"),
    ] {
        let printed = expect(&workspace, &format!("run app.yaml {flags}"), 2);
        assert!(printed.contains(fix), "{printed}");
    }
}

#[test]
fn merged_shards_equal_the_whole_and_a_lost_one_shows() {
    let workspace = workspace();
    let batch = "run app.yaml --sweep nodes=10,20 --repeat 2";
    expect(&workspace, &format!("{batch} --jobs 3 --out whole"), 0);
    for index in 1..=3 {
        expect(
            &workspace,
            &format!("{batch} --jobs 1 --shard {index}/3 --out s{index}"),
            0,
        );
    }
    expect(
        &workspace,
        "report s3 s1 s2 s1 --baseline whole --tolerance 0% --out merged",
        0,
    );
    assert_eq!(
        column(&workspace, "merged", "/placementDigest"),
        column(&workspace, "whole", "/placementDigest")
    );
    assert!(expect(&workspace, "report s1 s3 --out partial", 3).contains("shard 2/3 is missing"));
    expect(&workspace, &format!("{batch} --shard 5/5 --out empty"), 0);
    expect(&workspace, "report s1 empty --out mixed", 2);
}

#[cfg(unix)]
#[test]
fn the_stored_command_repeats_its_run() {
    let workspace = workspace();
    workspace
        .write("it's here.yaml", "percentageOfNodesToScore: 100")
        .write("other.yaml", "{}");
    let configs = [
        "--scheduler-config",
        "other.yaml",
        "--scheduler-config",
        "it's here.yaml",
    ];
    let flags = [
        "app.yaml",
        "--set",
        "pods=50",
        "--sweep",
        "nodes=150,300",
        "--repeat",
        "2",
        "--tolerance",
        "900%",
    ];
    let runs = workspace.run(&[&flags[..], &configs].concat(), 0);
    let run = &runs[runs.len() - 2];
    let line = run["provenance"]["command"]
        .as_str()
        .unwrap()
        .replacen("schedbench", "\"$0\"", 1)
        + " --out again";
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", &line, env!("CARGO_BIN_EXE_schedbench")])
        .current_dir(workspace.path(""));
    assert!(shell.output().unwrap().status.success(), "{line}");
    for pointer in ["/placementDigest", "/provenance/configHash", "/latency/p99"] {
        assert_eq!(
            column(&workspace, "again", pointer),
            [run.pointer(pointer).unwrap().clone()]
        );
    }
}

#[test]
fn a_page_of_many_runs_stays_small_and_keeps_the_one_that_failed() {
    let workspace = Workspace::new();
    let body = "
params: {pods: 1}
steps: [{nodes: {name: node, count: 3}}, {pods: {name: p, count: $pods, requests: {cpu: 1m}}}]
expect: [{metric: pods.created, max: 299}]";
    workspace.write("s.yaml", scenario(body));
    let counts: Vec<String> = (1..=300).map(|pods| pods.to_string()).collect();
    let sweep = format!("run s.yaml --out out --sweep pods={}", counts.join(","));
    expect(&workspace, &sweep, 1);
    let page = workspace.read("out/index.html");
    assert!(page.len() < 5 << 20, "{} bytes", page.len());
    assert!(page.contains("id=\"run-1\"") && page.contains("id=\"run-300\""));
    assert!(!page.contains("run-299\"") && page.contains("further sections"));
}
