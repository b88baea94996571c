//! Traces in the forms in which they are published, and the settings that settle ambiguous ones.

use serde_json::Value;

use crate::support::{Workspace, expect, json, scenario};

const NODE: &str =
    "- nodes: {name: w, count: 1, capacity: {cpu: 8, memory: 8Gi, nvidia.com/gpu: 8}}";

fn workspace(earlier_step: &str, table: &str, settings: &str) -> Workspace {
    let steps = format!("steps:\n{earlier_step}\n- trace: {{name: t, pods: pods.txt, {settings}}}");
    let workspace = Workspace::new();
    workspace
        .write("pods.txt", table)
        .write("s.yaml", scenario(&steps));
    workspace
}

#[track_caller]
fn replay(table: &str, settings: &str) -> Value {
    workspace(NODE, table, settings)
        .run(&["s.yaml"], 0)
        .remove(0)
}

fn counts(run: &Value) -> [u64; 2] {
    ["created", "scheduled"].map(|count| run["pods"][count].as_u64().unwrap())
}

fn longest_wait(run: &Value) -> f64 {
    run["latency"]["max"].as_f64().unwrap().round()
}

fn allocated(run: &Value, resource: &str) -> f64 {
    run["placement"]["allocation"][resource].as_f64().unwrap()
}

#[test]
fn each_ambiguity_is_refused_with_the_setting_that_settles_it() {
    let unit = |field: &str, unit: &str| match field {
        "memory" => format!("columns: {{requests: {{memory: {{column: memory, unit: {unit}}}}}}}"),
        _ => format!("columns: {{{field}: {{column: {field}, unit: {unit}}}}}"),
    };
    // The table, the place and the advice in the error, and the answers with the pods that each
    // binds.
    let cases = [
        (
            "cpu;memory_mib\n0,5;5.120\n0,5;4.096\n",
            "pods.txt:2: memory_mib: ",
            "`decimalMark: comma`",
            vec![("decimalMark: comma".to_owned(), 1)],
        ),
        (
            "cpu;memory_mib\n1;5.120\n1;4.096\n",
            "pods.txt:2: memory_mib: ",
            "`decimalMark: point`",
            vec![("decimalMark: point".to_owned(), 2)],
        ),
        (
            "memory\n5120\n4096\n",
            "pods.txt:2: memory: ",
            "`unit: B`",
            vec![(unit("memory", "Mi"), 1), (unit("memory", "B"), 2)],
        ),
        (
            "name,cpu\na,1\nb,1\nSubtotal,2\nc,1\n",
            "pods.txt:4: ",
            "`totalRows: keep`",
            vec![
                ("totalRows: skip".to_owned(), 3),
                ("totalRows: keep".to_owned(), 4),
            ],
        ),
        (
            "name,cpu\na,1\nb,1\n,2\n",
            "pods.txt:4: ",
            "`totalRows: skip`",
            vec![("totalRows: keep".to_owned(), 3)],
        ),
        (
            "name,cpu\na,1\nb,2\nAverage,1.5\n",
            "pods.txt:4: ",
            "`totalRows: skip`",
            vec![("totalRows: skip".to_owned(), 2)],
        ),
        (
            "{\"cpu\": 8, \"cpu\": 1}\n",
            "pods.txt:1: ",
            "given twice; remove one",
            vec![],
        ),
        (
            "gpu\n7\n0.5\n0.5\n",
            "pods.txt:3: ",
            "`shareGpus: false`",
            vec![("shareGpus: false".to_owned(), 2)],
        ),
    ];
    for (table, place, advice, answers) in cases {
        let printed = expect(&workspace(NODE, table, ""), "validate s.yaml", 2);
        assert!(
            printed.contains(place) && printed.contains(advice),
            "{printed}"
        );
        for (setting, bound) in answers {
            assert_eq!(
                counts(&replay(table, &setting))[1],
                bound,
                "{table} with {setting}"
            );
        }
    }
    let dates = "arrival,duration,cpu\n20250130,3600,8\n20250131,3600,8\n";
    let printed = expect(&workspace(NODE, dates, ""), "validate s.yaml", 2);
    assert!(
        printed.contains("pods.txt:2: arrival: `20250130` may be a date"),
        "{printed}"
    );
    assert_eq!(longest_wait(&replay(dates, &unit("arrival", "date"))), 0.0);
    assert_eq!(longest_wait(&replay(dates, &unit("arrival", "s"))), 3599.0);
}

#[test]
fn a_pod_without_an_arrival_was_there_first() {
    // The second row holds the node from the trace's beginning at 100 s until 500 s.
    let run = replay(
        "cpu,creation_time,scheduled_time,deletion_time\n8,100,101,900\n8,,,500\n",
        "",
    );
    assert_eq!((counts(&run), longest_wait(&run)), ([2, 2], 400.0));
}

#[test]
fn a_table_needs_no_header() {
    let by_number = "columns: {arrival: 2, duration: 3, requests: {cpu: {column: 4, unit: '%'}}}";
    let by_name = "columns: {header: [name, arrival, duration, cpu]}";
    let swf = "; Version: 2\n 1 0 -1 60 6 -1 -1 -1 -1 -1 1 -1 -1 -1 0 -1 -1 -1\n\
               2 5 -1 -1 4 -1 -1 -1 -1 -1 5 -1 -1 -1 0 -1 -1 -1\n\
               3 10 -1 60 -1 -1 -1 3 -1 -1 1 -1 -1 -1 0 -1 -1 -1\n";
    for (table, settings) in [
        ("a,0,60,600.0\nb,10,60,250.0\n", by_number),
        ("a;0;60;6\nb;10;60;2,5\n", by_name),
        (swf, ""),
    ] {
        let run = replay(table, settings);
        assert_eq!(
            (counts(&run), longest_wait(&run)),
            ([2, 2], 50.0),
            "{table}"
        );
    }
}

#[test]
fn the_nodes_columns_can_be_mapped() {
    let settings = "nodes: {text: \"X1,4,96,a\\nX2,12,128,b\"}, nodeCapacity: {memory: 64Gi}, \
                    nodeColumns: {name: 4, capacity: {cpu: 3, nvidia.com/gpu: 2}}";
    let run = workspace("", "cpu,memory,gpu\n112,32Gi,4\n", settings)
        .run(&["s.yaml"], 0)
        .remove(0);
    let shares = ["cpu", "memory", "nvidia.com/gpu"].map(|resource| allocated(&run, resource));
    assert_eq!(shares, [0.5, 0.25, 0.25]);
}

#[test]
fn a_row_may_stand_for_several_pods_and_name_their_group() {
    let settings = "columns: {count: nodes, group: team, requests: {cpu: cores, \
                    nvidia.com/gpu: {column: cards, total: true}}}";
    let run = replay(
        "team,nodes,cores,cards\nads,3,1,5\nsearch,1,1,1\nads,,1,1\n",
        settings,
    );
    assert_eq!(counts(&run), [4, 4]);
    assert_eq!(
        [allocated(&run, "cpu"), allocated(&run, "nvidia.com/gpu")],
        [0.5, 0.75]
    );

    let workspace = workspace(
        NODE,
        "team,cpu\nads,1\nads,1\nsearch,1\n",
        "columns: {group: team}",
    );
    let rest = "\n- delete: {pods: t, force: true}\nexpect: [{metric: groups.t/ads.pods.scheduled, min: 2, max: 2}]";
    workspace.write("s.yaml", workspace.read("s.yaml") + rest);
    assert_eq!(allocated(&workspace.run(&["s.yaml"], 0)[0], "cpu"), 0.0);
}

#[test]
fn a_json_list_with_nested_lists_is_a_table() {
    let table = r#"[
      {"runs": [{"from": "2017-10-01 10:00:00", "to": "None",
                 "hosts": [{"gpus": [0, 1]}, {"gpus": [0, 1]}]}]},
      {"runs": []}
    ]"#;
    let settings = "emptyCells: [None], columns: {start: runs.0.from, end: runs.0.to, \
                    count: runs.0.hosts.length, \
                    requests: {nvidia.com/gpu: runs.0.hosts.0.gpus.length}}";
    let run = replay(table, settings);
    assert_eq!(
        (counts(&run), allocated(&run, "nvidia.com/gpu")),
        ([2, 2], 0.5)
    );
}

#[test]
fn a_template_lets_the_pods_tolerate_a_taint() {
    let tainted = "- nodes: {name: w, count: 1, taints: [\"gpu=true:NoSchedule\"]}";
    let template = "template: {kind: Pod, spec: {containers: [name: c], \
                    tolerations: [{key: gpu, operator: Exists}]}}";
    for (settings, bound) in [("", 0), (template, 1)] {
        let runs = workspace(tainted, "cpu\n1\n", settings).run(&["s.yaml"], 0);
        assert_eq!(counts(&runs[0]), [1, bound]);
    }
}

#[test]
fn shared_gpus_are_fitted_one_by_one() {
    let settings = "shareGpus: true, nodes: {text: \"cpu,memory,gpu\\n8,8Gi,2\"}";
    for (table, bound) in [
        ("gpu\n0.6\n0.6\n0.6\n", 2),
        ("gpu\n0.5\n0.3\n1\n0.2\n", 4),
        ("gpu,duration\n0.6,5\n0.6,\n0.6,\n0.6,\n", 3),
    ] {
        let runs = workspace("", table, settings).run(&["s.yaml"], 0);
        assert_eq!(counts(&runs[0])[1], bound, "{table}");
    }
}

#[test]
fn speed_does_not_shrink_a_wait_unseen() {
    let queued = workspace(NODE, "arrival,duration,cpu\n0,1h,8\n0,1h,8\n", "speed: 60");
    let printed = expect(&queued, "run s.yaml --out out", 2);
    assert!(printed.contains("`scaleWaits: true`"), "{printed}");
    assert_ne!(
        json(&queued, "out/results.json")["runs"][0]["status"],
        "passed"
    );
    assert_eq!(
        counts(&replay(
            "arrival,duration,cpu\n0,1h,8\n2h,1h,8\n",
            "speed: 60"
        )),
        [2, 2]
    );
}

#[test]
fn a_gate_cannot_pass_on_a_part_of_a_grouped_trace() {
    let workspace = workspace(NODE, "cpu,team\n1,\n100,ads\n", "columns: {group: team}");
    let steps = workspace.read("s.yaml");
    for (group, status) in [("t", 2), ("t/(empty)", 0), ("t/ads", 1)] {
        let gate = format!("\nexpect: [{{metric: pods.unscheduled, group: {group}, max: 0}}]");
        workspace.write("s.yaml", steps.clone() + &gate);
        expect(&workspace, "run s.yaml --out out", status);
    }
}

#[test]
fn shared_gpus_are_counted_with_other_steps_nodes_and_pods() {
    let earlier = "- nodes: {name: w, count: 1, capacity: {schedbench/gpu-milli: 2000}}
- pods: {name: p, count: 1, requests: {schedbench/gpu-milli: 800}}";
    let workspace = workspace(earlier, "gpu\n0.6\n0.6\n", "shareGpus: true");
    assert_eq!(counts(&workspace.run(&["s.yaml"], 0)[0]), [3, 2]);

    workspace.write(
        "bare.yaml",
        "profiles: [plugins: {filter: {disabled: [name: '*']}}]",
    );
    let printed = expect(
        &workspace,
        "run s.yaml --out out --scheduler-config bare.yaml",
        2,
    );
    assert!(
        printed.contains("disables the filter SchedbenchSharedGpus"),
        "{printed}"
    );
}

#[test]
fn speed_allows_a_wait_for_a_victim() {
    let table = "arrival,duration,cpu,priority\n0,9h,8,0\n1m,1h,8,9\n";
    assert_eq!(longest_wait(&replay(table, "speed: 60")), 30.0);
}

#[test]
fn shared_gpus_need_nodes_that_offer_them() {
    let printed = expect(
        &workspace(NODE, "gpu\n0.5\n", "shareGpus: true"),
        "validate s.yaml",
        2,
    );
    assert!(
        printed.contains("add `schedbench/gpu-milli: 8000`"),
        "{printed}"
    );
}

#[test]
fn times_that_are_unlikely_to_be_seconds_need_their_unit() {
    for (first, second, unit) in [
        ("1600000000000", "1600021600000", "ms"),
        ("45670.0625", "45670.3125", "24h"),
    ] {
        // The second pod comes six hours after the first, which runs for seven.
        let table = format!("arrival,duration,cpu\n{first},7h,8\n{second},1h,8\n");
        let printed = expect(&workspace(NODE, &table, ""), "validate s.yaml", 2);
        assert!(printed.contains(&format!("`unit: {unit}`")), "{printed}");
        let settings = format!("columns: {{arrival: {{column: arrival, unit: {unit}}}}}");
        assert_eq!(longest_wait(&replay(&table, &settings)), 3600.0);
    }
}

#[test]
fn rows_that_never_ran_can_be_left_out() {
    let table = "a;b,Done,100,110,8\nc,Waiting,,,8\n";
    let columns = "arrival: 3, end: 4, requests: {cpu: 5}";
    let run = replay(table, &format!("columns: {{{columns}}}"));
    assert!(
        counts(&run) == [2, 1] && run["warnings"].to_string().contains("`only`"),
        "{run}"
    );
    let run = replay(
        table,
        &format!("columns: {{{columns}, only: {{column: 2, values: [Done]}}}}"),
    );
    assert_eq!(counts(&run), [1, 1]);
}
