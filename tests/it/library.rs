//! What a program reads of runs, results and benchmarks through the library.

use std::time::{Duration, Instant};

use schedbench::plugin::{Node, Plugin, Pod};
use schedbench::{
    Affinity, Barrier, Bench, BenchReport, Compare, Distribution, Expect, GateVerdict,
    MockExtender, Nodes, Pods, RealScheduler, Results, Runner, Scenario, Verdict, Wait,
};
use serde_json::{Value, json};

use crate::support::Workspace;

/// Eight of its ten pods fit.
fn crowded() -> Scenario {
    Scenario::new("crowded")
        .step(Nodes::new("worker", 2).capacity("cpu", 4))
        .step(Pods::new("web", 10).request("cpu", 1))
}

#[test]
fn a_run_gives_its_figures_and_says_why_a_path_has_none() {
    let run = Runner::new().run(&crowded()).unwrap();
    assert_eq!(run.figure("pods.scheduled"), Ok(8.0));
    let typo = run.figure("latency.p9").unwrap_err().to_string();
    assert!(
        typo.contains("p9") && typo.contains("did you mean"),
        "{typo}"
    );
    let null = run.figure("jobs.started").unwrap_err().to_string();
    assert!(null.contains("no value"), "{null}");
    assert_eq!(run.throughput().overall, run.metric("throughput.overall"));

    let latency = run.latency();
    assert_eq!((latency.count(), latency.never_bound()), (8, 2));
    assert_eq!(latency.buckets().map(|(_, pods)| pods).sum::<u64>(), 8);
    let median = latency.quantile(0.5).unwrap().as_secs_f64();
    assert!((median - run.figure("latency.p50").unwrap()).abs() < 1e-9);
    assert!(latency.quantile(0.8).is_some() && latency.quantile(0.81).is_none());
    for no_quantile in [-1.0, 99.0, f64::NAN] {
        assert_eq!(latency.quantile(no_quantile), None);
    }
    assert_eq!(run.attempt_latency().count(), 10);
    assert_eq!(run.queue_wait().count(), 10);
}

#[test]
fn a_run_gives_its_gates_its_warnings_and_why_it_failed() {
    let gated = crowded()
        .extender(
            MockExtender::new("idle")
                .filter()
                .manages("example.com/none", false),
        )
        .expect(Expect::metric("pods.scheduled").min(8.0))
        .expect(Expect::metric("pods.unscheduled").max(0.0));
    let run = Runner::new().run(&gated).unwrap();
    let gates = run.gates();
    assert_eq!(gates[0].verdict, GateVerdict::Passed);
    assert_eq!(
        (gates[1].verdict, gates[1].value),
        (GateVerdict::Failed, Some(2.0))
    );
    assert_eq!(run.failure(), Some(gates[1].message.as_str()));
    assert_eq!(run.warnings()[0].code, "no-effect");

    let stuck = crowded().step(Barrier::until(Wait::Bound).timeout(Duration::from_secs(1)));
    let run = Runner::new().run(&stuck).unwrap();
    assert!(
        !run.completed() && run.failure().unwrap().contains("1.00 s"),
        "{:?}",
        run.failure()
    );
}

#[test]
fn stored_results_can_be_inspected_and_compared() {
    let results_with = |delay: &str| -> Results {
        let scenario = Scenario::new("web")
            .extender(MockExtender::new("gpu").filter().delay(delay))
            .step(Nodes::new("worker", 10))
            .step(Pods::new("web", 100));
        let run = |seed| Runner::new().seed(seed).run(&scenario).unwrap();
        (1..=3).map(run).collect()
    };
    let workspace = Workspace::new();
    results_with("1ms").write(workspace.path("before")).unwrap();
    let before = Results::read(workspace.path("before")).unwrap();
    assert_eq!(
        Vec::from_iter(before.runs().map(|run| run.seed())),
        [1, 2, 3]
    );

    let same = Compare::new().run(&before, &results_with("1ms")).unwrap();
    assert!(same.passed() && same.verdict() == Verdict::Unchanged);
    let slower = Compare::new().metric("latency.p99");
    let slower = slower.run(&before, &results_with("5ms")).unwrap();
    assert!(
        !slower.passed() && slower.verdict() == Verdict::Regressed,
        "{}",
        slower.summary()
    );
    let deciding = Vec::from_iter(slower.changes().iter().filter(|change| change.decides));
    assert_eq!(
        (deciding.len(), deciding[0].metric.as_str()),
        (1, "latency.p99")
    );
    assert!(deciding[0].relative > 1.0);
    assert!(Compare::new().tolerance(5.0).run(&before, &before).is_err());
    assert!(Compare::new().metric("typo").run(&before, &before).is_err());
}

#[test]
fn copies_of_one_real_run_are_no_evidence() {
    let workspace = Workspace::new();
    let results_at = |speed: f64| -> Results {
        let stored = include_str!("../data/released/second/real-results.json");
        let mut stored: Value = serde_json::from_str(stored).unwrap();
        stored["runs"][0]["throughput"]["whileBacklogged"] = speed.into();
        workspace.write("results.json", stored.to_string());
        let run = Results::read(workspace.path("")).unwrap().runs().next();
        std::iter::repeat_n(run.unwrap(), 3).collect()
    };
    let compared = Compare::new().run(&results_at(500.0), &results_at(400.0));
    assert_eq!(compared.unwrap().verdict(), Verdict::Inconclusive);
}

#[test]
fn a_plugin_that_no_config_enables_is_warned_of() {
    let run = Runner::new().plugin(|()| Ok(Slow)).run(&crowded()).unwrap();
    assert!(run.warnings()[0].message.contains("the plugin Slow"));
}

#[test]
fn builders_select_nodes_and_pods_by_their_labels() {
    let guard = Pods::new("guard", 1)
        .label("role", "guard")
        .require_nodes("zone", &["east"]);
    let web = Pods::new("web", 4)
        .request("cpu", Distribution::uniform("10m", "20m").at_least("500m"))
        .exclude_nodes("zone", &["west"])
        .anti_affinity(Affinity::by("zone").with_label("role", "guard"));
    let scenario = Scenario::new("zones")
        .step(
            Nodes::new("worker", 3)
                .capacity("cpu", 1)
                .named_zones(&["east", "west", "north"]),
        )
        .step(guard)
        .step(web.measure(true));
    let run = Runner::new().run(&scenario).unwrap();
    assert_eq!(run.figure("pods.scheduled"), Ok(2.0));
    assert_eq!(run.figure("zones.north.binds.web"), Ok(2.0));
}

/// Takes at least a known time for each node.
struct Slow;

impl Slow {
    const TIME_PER_NODE: Duration = Duration::from_micros(200);
}

impl Plugin for Slow {
    const NAME: &'static str = "Slow";
    type CycleState = ();
    type NodeState = ();
    type Reservation = ();

    fn score(&self, _: &(), _: Pod<'_>, _: Node<'_, ()>) -> i32 {
        let started = Instant::now();
        while started.elapsed() < Self::TIME_PER_NODE {}
        0
    }
}

#[test]
fn a_bench_report_has_the_measured_decisions_their_plugin_and_the_last_run() {
    let plugins = json!({"score": {"enabled": [{"name": "Slow"}]}});
    let scenario = Scenario::new("slow")
        .scheduler(json!({"profiles": [{"plugins": plugins}]}))
        .step(Nodes::new("worker", 10))
        .step(Pods::new("set-up", 3))
        .step(Pods::new("web", 7).measure(true));
    let runner = Runner::new().seed(9).plugin(|()| Ok(Slow));
    let bench = Bench::with_runner(&runner, &scenario).unwrap();
    let workspace = Workspace::new();
    let report_of = |bench: &Bench| {
        let mut report = BenchReport::new("mine").in_folder(workspace.path("reports"));
        report.add(bench).unwrap();
        report.write().unwrap()
    };
    bench.time(1).unwrap();
    assert!(report_of(&bench).contains("no report") && !workspace.path("reports").exists());

    bench.time(1).unwrap();
    assert!(!report_of(&bench).contains("Change"));
    let summary = report_of(&bench);
    assert!(summary.contains("Change of mean"), "{summary}");
    let page = std::path::Path::new(summary.rsplit_once("Report: ").unwrap().1);
    let html = std::fs::read_to_string(page).unwrap();
    for part in [
        "Decision time histogram",
        "Latency by percentile (modelled)",
        "Trend: Decision",
    ] {
        assert!(html.contains(part), "{part}");
    }
    let stored = Results::read(page.parent().unwrap()).unwrap();
    let run: Value = serde_json::from_str(&stored.runs().next().unwrap().to_json()).unwrap();
    let decisions = &run["decisions"];
    assert_eq!(run["seed"], 9);
    assert_eq!(
        decisions["wallTime"]["count"],
        7 * decisions["runs"].as_u64().unwrap()
    );
    // A busy host can only make these times longer.
    let least = 10.0 * Slow::TIME_PER_NODE.as_secs_f64();
    assert!(decisions["wallTime"]["min"].as_f64().unwrap() >= least);
    let share = decisions["pluginShares"]["Slow"].as_f64().unwrap();
    assert!(share > 0.0 && share <= 1.0, "{share}");
}

#[test]
fn a_bench_report_says_that_no_config_enables_its_plugin() {
    let scenario = Scenario::new("plain")
        .step(Nodes::new("worker", 2))
        .step(Pods::new("web", 3).measure(true));
    let bench = Bench::with_runner(&Runner::new().plugin(|()| Ok(Slow)), &scenario).unwrap();
    bench.time(2).unwrap();
    let workspace = Workspace::new();
    let mut report = BenchReport::new("mine").in_folder(workspace.path("reports"));
    report.add(&bench).unwrap();
    let summary = report.write().unwrap();
    let is_warning = |line: &str| line.starts_with("warning: ") && line.contains("Slow");
    assert!(summary.lines().any(is_warning), "{summary}");
}

#[test]
fn a_real_scheduler_that_is_missing_is_refused_at_once() {
    let workspace = Workspace::new();
    let scheduler = RealScheduler::kube_scheduler().bin_dir(workspace.path(""));
    let error = Runner::new().on(scheduler).unwrap_err().to_string();
    assert!(error.contains("has no kube-scheduler"), "{error}");
}

#[cfg(target_os = "linux")]
mod live {
    use super::*;

    /// A user's test may well be async, and the run starts a runtime of its own.
    #[tokio::test]
    #[ignore = "needs kube-scheduler in $SCHEDBENCH_BIN_DIR"]
    async fn a_test_runs_a_scenario_on_a_real_scheduler() {
        let folder = std::env::var("SCHEDBENCH_BIN_DIR").unwrap();
        let scheduler = RealScheduler::kube_scheduler().bin_dir(folder);
        let runner = Runner::new().on(scheduler).unwrap();
        let run = runner.run(&crowded()).unwrap();
        assert_eq!((run.latency().count(), run.latency().never_bound()), (8, 2));
        assert!(run.figure("live.firstBind").unwrap() > 0.0);
        assert!(Bench::with_runner(&runner, &crowded()).is_err());
    }
}
