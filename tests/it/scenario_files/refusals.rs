//! A scenario that could only give a wrong figure is refused, with its place and a fix.

use super::support::{NODES, pod};
use crate::support::{Workspace, expect, scenario};

#[test]
fn a_selector_that_matches_no_member_of_its_group_ends_the_run() {
    for step in [
        "delete: {nodes: w, selector: {zone: zone-1}}",
        "delete: {pods: p, selector: {zone: zone-1}, background: true}",
        "patch: {nodes: w, selector: {zone: zone-1}, merge: {spec: {unschedulable: true}}}",
    ] {
        let workspace = Workspace::new();
        workspace.write(
            "s.yaml",
            scenario(&format!("{NODES}- pods: {{name: p, count: 1}}\n- {step}")),
        );
        let printed = expect(&workspace, "run s.yaml --out out", 2);
        assert!(
            printed.contains("s.yaml:6:") && printed.contains("selector: zone=zone-1 matches no"),
            "{printed}"
        );
    }
}

#[test]
fn what_could_only_give_a_wrong_figure_is_refused() {
    let gated = format!(
        "{NODES}- pods: {{name: p, untilFull: true, template: {}}}",
        pod("schedulingGates: [name: a]")
    );
    let unit = "steps: [trace: {name: t, pods: {text: \"m\\n2\"}, columns: {requests: {memory: \
                {column: m, unit: 4GB}}}}]";
    for (body, fix) in [
        (
            gated.as_str(),
            "remove its `nodeName` and `schedulingGates`",
        ),
        (
            "steps: [pods: {name: p, template: {kind: Job, spec: {parallelism: '3', template: \
             {spec: {containers: [name: c]}}}}}]",
            "spec.parallelism: ",
        ),
        (unit, "`4GB` is not a unit"),
        (
            &format!("{NODES}scheduler: {{clientConnection: {{qps: 1e-30}}}}"),
            "qps: use 0.000001 or more",
        ),
        (
            &format!("{NODES}- pods: {{name: p, count: 1, requests: {{gpu: 1}}}}"),
            "did you mean `nvidia.com/gpu`?",
        ),
    ] {
        let printed = expect(
            Workspace::new().write("s.yaml", scenario(body)),
            "validate s.yaml",
            2,
        );
        assert!(printed.contains(fix), "{printed}");
    }
}

#[test]
fn a_folder_s_scenario_without_its_opening_lines_is_not_passed_over() {
    let workspace = Workspace::new();
    workspace
        .write("all/a.yaml", scenario(NODES))
        .write("all/action.yaml", "steps: [run: make]");
    expect(&workspace, "validate all", 0);
    assert!(
        expect(workspace.write("all/b.yaml", NODES), "validate all", 2)
            .contains("b.yaml:1:1: a scenario begins")
    );
}

#[test]
fn a_duration_as_the_bound_of_a_count_is_refused() {
    let workspace = Workspace::new();
    let steps = "- pods: {name: p, count: 1}\nexpect: [{metric: pods.unscheduled, max: 5m}]";
    let printed = expect(
        workspace.write("s.yaml", scenario(&format!("{NODES}{steps}"))),
        "run s.yaml",
        2,
    );
    assert!(
        printed.contains("pods.unscheduled is no time; write a plain number"),
        "{printed}"
    );
}

#[test]
fn a_misspelt_column_of_a_resource_is_refused_unless_the_table_has_that_resource() {
    let workspace = Workspace::new();
    workspace.write(
        "s.yaml",
        scenario(&format!("{NODES}- trace: {{name: t, pods: pods.csv}}")),
    );
    let printed = expect(
        workspace.write("pods.csv", "cpus,memory\n6,1Gi\n"),
        "run s.yaml",
        2,
    );
    assert!(
        printed.contains("pods.csv: the column `cpus` is not read; did you mean `cpu`?"),
        "{printed}"
    );
    expect(
        workspace.write("pods.csv", "cpus,cpu,memory\n6,1,1Gi\n"),
        "run s.yaml",
        0,
    );
}
