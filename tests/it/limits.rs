//! Past a limit the refusal is clear, and takes little memory and time.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::support::{Workspace, scenario};

/// Runs the program with 2 GiB of address space and a minute of CPU time, and gives its exit status
/// and its errors.
fn capped(workspace: &Workspace, arguments: &[&str]) -> (Option<i32>, String) {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"ulimit -v 2097152 && ulimit -t 60 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_schedbench"),
    ]);
    let output = shell
        .args(arguments)
        .current_dir(workspace.path(""))
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8_lossy(&output.stderr).into_owned(),
    )
}

#[track_caller]
fn assert_refused(workspace: &Workspace, reason: &str) {
    let (status, errors) = capped(workspace, &["run", "s.yaml", "--out", "out"]);
    assert!(
        status == Some(2) && errors.contains(reason),
        "{reason}: {status:?} {errors:.2000}"
    );
}

fn with_steps(steps: &str) -> Workspace {
    let workspace = Workspace::new();
    let opening = "steps:\n- nodes: {name: w, count: 2}\n- pods: {name: web, count: 5}";
    workspace.write("s.yaml", scenario(&format!("{opening}\n- {steps}")));
    workspace
}

fn with_ops(ops: &str, template: &str) -> Workspace {
    let (workspace, measured) = (
        Workspace::new(),
        "{opcode: createPods, count: 1, collectMetrics: true}",
    );
    let case =
        format!("- {{name: a, workloads: [{{name: b}}], workloadTemplate: [{ops}, {measured}]}}");
    workspace.write("s.yaml", case).write("t.yaml", template);
    workspace
}

const POD: &str = "kind: Pod\nmetadata: {generateName: p}\nspec: {containers: [{name: c}]}\n";

#[test]
fn numbers_out_of_range_are_errors() {
    let kinds = "{weight: 1}, ".repeat(300);
    for (steps, reason) in [
        (
            "pods: {name: p, count: 1000000000000}",
            "use at most 200000000",
        ),
        (
            "nodes: {name: p, count: 1000000000000}",
            "use at most 2000000",
        ),
        ("pods: {name: p, count: 1e30}", "1e30 is too large"),
        (
            "pods: {name: p, count: 99999999999999999999999}",
            "out of range",
        ),
        ("pods: {name: p, count: -1}", "a whole number from 0 up"),
        (
            "pods: {name: p, count: 1, priority: 4294967297}",
            "too large",
        ),
        (
            "pods: {name: p, count: 150000000}\n- pods: {name: q, count: 150000000}",
            "create 300000005 pods",
        ),
        (
            &format!("pods: {{name: p, count: 1, deployments: 100000, mix: [{kinds}]}}"),
            "use at most 1000000",
        ),
        (
            "nodes: {name: p, count: 1, zones: 1000000000}",
            "use 1 to 100000",
        ),
        (
            "nodes: {name: p, count: 1, padding: 1Ti}",
            "use at most 256Ki",
        ),
        (
            "pods: {name: p, count: 1, arrival: {constant: 0}}",
            "use a rate per second",
        ),
        (
            "pods: {name: p, count: 1, arrival: {poisson: .nan}}",
            "not a finite number",
        ),
        (
            "pods: {name: p, count: 1, requests: {cpu: NaN}}",
            "`NaN` is not a quantity",
        ),
        (
            "pods: {name: p, count: 1, requests: {memory: 16Ei}}",
            "the limit is 8Ei",
        ),
        ("sleep: -5s", "is negative"),
        ("sleep: 99999999999999999999h", "the limit is ten years"),
        ("churn: {pods: web, every: 0s}", "use 1us or more"),
        ("churn: {pods: web, every: 1ns}", "use 1us or more"),
        (
            "trace: {name: t, pods: {text: \"cpu\\n1m\"}, speed: 0}",
            "use a factor",
        ),
    ] {
        assert_refused(&with_steps(steps), reason);
    }
    assert_refused(
        &with_ops("{opcode: createNodes, count: 1000000000000}", ""),
        "use at most 2000000",
    );
}

#[test]
fn churn_that_would_go_on_for_ever_is_refused_beforehand() {
    for (steps, reason) in [
        (
            "churn: {pods: web, every: 1us}\n- sleep: 24h",
            "86400000000 changes in the 86400 seconds",
        ),
        (
            "churn: {pods: web, every: 1us, count: 0}\n- sleep: 24h",
            "86400000000 changes",
        ),
        (
            "churn: {pods: web, every: 1us, count: 0, for: 24h}",
            "the limit is 200000000",
        ),
        (
            "churn: {nodes: w, every: 1ms}\n- sleep: 24h",
            "the limit is 20000000",
        ),
        (
            "churn: {pods: web, every: 1ms}\n- pods: {name: p, count: 9, arrival: {constant: \
             0.00001}}",
            "slow it",
        ),
    ] {
        assert_refused(&with_steps(steps), reason);
    }
    let churn = "{opcode: churn, mode: recreate, number: 1, intervalMilliseconds: 1, \
                 templatePaths: [t.yaml]}";
    assert_refused(
        &with_ops(&format!("{churn}, {{opcode: sleep, duration: 1000h}}"), POD),
        "slow it",
    );
}

#[test]
fn a_large_cluster_with_a_day_of_churn_is_within_the_limits() {
    let workspace = with_steps(
        "nodes: {name: many, count: 100000}
- pods: {name: app, count: 5000000, deployments: 1000}
- churn: {pods: app, every: 1ms}
- churn: {nodes: many, every: 1s, count: 10}
- sleep: 24h",
    );
    assert_eq!(
        capped(&workspace, &["validate", "s.yaml"]),
        (Some(0), String::new())
    );
}

#[test]
fn a_huge_file_is_refused_unread() {
    let workspace = with_steps("snapshot: {from: dump.json}");
    std::fs::File::create(workspace.path("dump.json"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    assert_refused(&workspace, "dump.json: is over the limit of 2 GiB");
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let levels = (1..10).map(|level| {
        format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(9)
        )
    });
    for (text, reason) in [
        (
            format!("a: {}", "[".repeat(100_000)),
            "deeper than the limit of 100",
        ),
        ("- ".repeat(100_000), "deeper than the limit of 100"),
        ("{\"a\":".repeat(100_000), "deeper than the limit of 100"),
        (
            format!("a0: &a0 x\n{}", levels.collect::<String>()),
            "its aliases expand to over the limit",
        ),
        (
            format!(
                "a: &a {}\nb: [{}]",
                "x".repeat(100_000),
                "*a,".repeat(100_000)
            ),
            "its aliases expand",
        ),
    ] {
        assert_refused(Workspace::new().write("s.yaml", text), reason);
    }
}

#[test]
fn params_cannot_multiply_a_file() {
    let (text, list) = ("x".repeat(100_000), "1,".repeat(20_000));
    for body in [
        format!(
            "params: {{a: {text}}}\nsteps: [{{sleep: '{}'}}]",
            "${a}".repeat(100_000)
        ),
        format!(
            "params: {{a: [{list}]}}\nsteps: [{{create: [{}]}}]",
            "$a,".repeat(20_000)
        ),
    ] {
        assert_refused(
            Workspace::new().write("s.yaml", scenario(&body)),
            "over the limit of 256 MiB",
        );
    }
}

#[test]
fn templates_and_includes_are_bounded() {
    let create = "{opcode: createPods, count: 1, podTemplatePath: t.yaml}";
    for (template, reason) in [
        (
            "{{range 1000000000000}}{{end}}",
            "the 10000 iterations allowed",
        ),
        (
            "{{range 10000}}{{range 10000}}{{end}}{{end}}",
            "the 1000000 iterations allowed",
        ),
        (
            &format!("{{{{range 10000}}}}{}{{{{end}}}}", "x".repeat(100_000)),
            "67108864",
        ),
        (
            r#"{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}"#,
            "larger than the 1000000 allowed",
        ),
        (
            r#"{{define "a"}}{{template "a"}}{{end}}{{template "a"}}"#,
            "nesting depth of 100",
        ),
    ] {
        assert_refused(&with_ops(create, template), reason);
    }
    let sets = format!(
        "{{opcode: createPodSets, count: 100000, namespacePrefix: s, createPodsOp: {create}}}"
    );
    assert_refused(
        &with_ops(&sets, &format!("{POD}# {}", "x".repeat(100_000))),
        "over the limit of 4 GiB",
    );
}

#[test]
fn a_folder_that_links_to_itself_is_read_once() {
    let workspace = with_steps("snapshot: {from: dump}");
    workspace.write("dump/node.yaml", "{kind: Node, metadata: {name: a}}");
    for link in ["dump/a", "dump/b", "dump/c", "dump/d"] {
        std::os::unix::fs::symlink(".", workspace.path(link)).unwrap();
    }
    assert_eq!(capped(&workspace, &["validate", "s.yaml"]).0, Some(0));
}

#[test]
fn files_in_too_deep_a_folder_are_refused_and_not_passed_over() {
    let node = "{apiVersion: v1, kind: Node, metadata: {name: a}}";
    for (levels, status) in [(16, 0), (17, 2)] {
        let workspace = Workspace::new();
        workspace.write(&format!("dump/{}a.yaml", "d/".repeat(levels)), node);
        let finished = workspace.schedbench(&["snapshot", "--from", "dump", "--out", "s.json"]);
        assert_eq!(finished.status, status, "{}", finished.stderr);
        assert_eq!(finished.stderr.contains("16 levels"), status == 2);
    }
}
