//! Scenarios that take their nodes and pods from the tables of a trace.

use schedbench::{Column, Nodes, Run, Runner, Scenario, Trace};

use crate::support::{Workspace, scenario};

const NODES: &str = "sn,cpu_milli,memory_mib,gpu,model\na,64000,262144,2,T4\nb,64000,262144,8,\
                     V100\nc,32000,65536,0,\n";
const HEADER: &str = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,\
                      creation_time,deletion_time,scheduled_time";

fn run(trace: Trace, seed: u64) -> Run {
    Runner::new()
        .seed(seed)
        .run(&Scenario::new("test").step(trace))
        .unwrap()
}

fn counts(run: &Run) -> [f64; 2] {
    ["pods.created", "pods.scheduled"].map(|metric| run.metric(metric).unwrap())
}

fn half_gpus() -> Trace {
    Trace::new("t")
        .nodes_text(NODES)
        .pods_text(&format!("{HEADER}\np,1000,1024,1,500,,LS,Running,0,10,0"))
        .inflate(Trace::GPU, 1.3)
}

#[test]
fn inflation_counts_parts_of_gpus_however_they_are_requested() {
    assert_eq!(counts(&run(half_gpus().whole_gpus(), 1)), [26.0, 10.0]);
    assert_eq!(counts(&run(half_gpus().share_gpus(), 1)), [26.0, 20.0]);
}

#[test]
fn inflation_follows_the_seed_and_can_cut() {
    let pods: String = (1..=40).map(|cpu| format!("{cpu}\n")).collect();
    let trace = || {
        Trace::new("t")
            .nodes_text(NODES)
            .pods_text(&format!("cpu\n{pods}"))
            .inflate("cpu", 1.0)
    };
    let created: Vec<f64> = (0..8).map(|seed| counts(&run(trace(), seed))[0]).collect();
    assert_eq!(created[3], counts(&run(trace(), 3))[0]);
    assert!(
        created.iter().any(|count| *count != created[0])
            && created.iter().all(|count| *count < 18.0),
        "{created:?}"
    );
}

#[test]
fn gpu_models_restrict_a_pod() {
    let pods = format!("{HEADER}\np,1000,1024,4,1000,T4,,,0,,\nq,1000,1024,4,1000,T4|V100,,,0,,");
    assert_eq!(
        counts(&run(Trace::new("t").nodes_text(NODES).pods_text(&pods), 1)),
        [2.0, 1.0]
    );
}

#[test]
fn a_replay_keeps_arrivals_and_durations_at_its_speed() {
    // The second row comes first and holds the node for 100 s, so the other waits from 40 s to 100
    // s.
    let trace = Trace::new("t")
        .pods_text("at;minutes;millicores\n1040000;1;3000\n1000000;1.666667;3000")
        .arrival_from(Column::with_unit("at", "ms"))
        .duration_from(Column::with_unit("minutes", "m"))
        .request_from("cpu", Column::with_unit("millicores", "m"));
    for (speed, waited) in [(1.0, 60.0), (4.0, 15.0)] {
        let scenario = Scenario::new("test")
            .step(Nodes::new("node", 1))
            .step(trace.clone().speed(speed).scale_waits());
        let longest = Runner::new()
            .run(&scenario)
            .unwrap()
            .metric("latency.max")
            .unwrap();
        assert!((longest - waited).abs() < 0.5, "{longest} at speed {speed}");
    }
}

#[test]
fn json_lines_carry_priorities_and_labels() {
    let workspace = Workspace::new();
    let lines = [
        r#"{"arrival": "2025-01-31T12:00:00Z", "requests": {"cpu": 4}, "note": "x"}"#,
        r#"{"arrival": "2025-01-31T12:01:00Z", "requests": {"cpu": "3500m"}, "priority": 10, "namespace": "prod"}"#,
        r#"{"arrival": "2025-01-31T12:05:00Z", "requests": {"cpu": 0.5}, "labels": {"tier": "spare"}}"#,
    ];
    let steps = "steps:\n- nodes: {name: n1, count: 1}\n- trace: {name: t, pods: pods.jsonl}\n- \
                 delete: {pods: t, selector: {tier: spare}, force: true}";
    workspace
        .write("pods.jsonl", lines.join("\n"))
        .write("s.yaml", scenario(steps));
    let runs = workspace.run(&["s.yaml", "--placements", "placed.csv"], 0);
    assert_eq!(
        workspace.read("placed.csv"),
        "namespace,pod,node\nprod,t-1,n1-0\n"
    );
    assert!(
        runs[0]["warnings"]
            .to_string()
            .contains("passed over: note")
    );
}

#[test]
fn faults_name_the_line_the_column_and_the_fix() {
    let cases = [
        (
            "cpu,memory\r\n1,1Gi\r\n\r\n2,4GB\r\n",
            "",
            "pods.csv:4: memory: `4GB` is not a quantity; did you mean 4Gi?",
        ),
        (
            "cpu,memory\n1,1Gi\n1,5,1Gi\n",
            "",
            "pods.csv:3: 3 cells, but the header on line 1 has 2",
        ),
        (
            "cpu,arrival,end\n1,10,5\n",
            "",
            "pods.csv:2: end: the pod ends before it starts",
        ),
        (
            "cores\n1\n",
            "",
            "no column of pods.csv is a request (it has cores)",
        ),
        (
            "cores\n1\n",
            "columns: {requests: {cpu: core}}",
            "did you mean `cores`?",
        ),
        (
            "cpu\n1\n",
            "inflate: {resource: memory, to: 130%}",
            "no pod of the trace requests `memory`",
        ),
        (
            "cpu\n1\n",
            "inflate: {resource: cpu, to: 130}",
            "like 130% or 1.3",
        ),
        ("cpu\n", "", "pods.csv: has no rows"),
    ];
    for (pods, settings, expected) in cases {
        let workspace = Workspace::new();
        workspace.write("pods.csv", pods).write(
            "s.yaml",
            scenario(&format!(
                "steps:\n- trace: {{name: t, pods: pods.csv, {settings}}}"
            )),
        );
        let finished = workspace.schedbench(&["validate", "s.yaml"]);
        assert!(
            finished.status == 2 && finished.stderr.contains(expected),
            "{expected}: {}",
            finished.stderr
        );
    }
}
