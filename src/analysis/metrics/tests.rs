//! Holds the declarations of figures to the results that they describe.

use indexmap::IndexMap;
use serde_json::Value;

use super::Direction::{Higher, Lower};
use super::*;
use crate::analysis::units::Unit::{Bytes, Count, PerSecond, Seconds, Share};
use crate::base::Verb;
use crate::results::live::{LiveRecord, SchedulerMetrics};
use crate::results::placement::PlacementRecord;
use crate::results::{
    ExtenderRecord, Figures, JobFigures, JobGroupRecord, JobsRecord, ResultsFile, RunRecord,
    TargetKind, TimeKind, TimeShare, WindowRecord, WorkloadRecord, ZoneRecord,
};

/// The paths that describe a run or list its details, and hold no figure to judge it by.
const NOT_FIGURES: [&str; 17] = [
    "variant",
    "sweep",
    "seed",
    "repeat",
    "timeline",
    // One sample of a noisy wall time must not decide a gate or a comparison.
    "decisions",
    "utilisation",
    "failureReasons",
    "pending",
    "pendingWorkloads",
    "preemptedWorkloads",
    "gates",
    "warnings",
    "provenance",
    "live.requests",
    "live.extenderTrials",
    "live.profiles",
];
/// The fields that hold text, but can be null as a number can.
const OPTIONAL_TEXTS: [&str; 2] = ["histogram", "lastError"];

/// Returns a run with an item in each list that has figures. The records that leave empty fields
/// out of their JSON are spelt out, so that a new field in one has to be given a value here.
fn full_run() -> RunRecord {
    fn one<T: Default>() -> Vec<T> {
        vec![T::default()]
    }
    fn one_named<T: Default>(name: &str) -> IndexMap<String, T> {
        IndexMap::from([(name.to_owned(), T::default())])
    }
    let figures = Figures {
        simulator: Some(Default::default()),
        ..Figures::default()
    };
    let job_figures = JobFigures {
        held_while_waiting: one_named("nvidia.com/gpu"),
        lost_to_restarts: one_named("nvidia.com/gpu"),
        held_by_deadlocked: one_named("nvidia.com/gpu"),
        ..JobFigures::default()
    };
    let live = LiveRecord {
        first_bind: None,
        scheduler: Some(SchedulerMetrics {
            attempts: one(),
            extension_points: one(),
            plugins: one(),
            queue_incoming: one(),
            queue_pending: one(),
            rate_limiter: one(),
            api_requests: None,
        }),
        processes: one(),
        requests: Vec::new(),
        client: Default::default(),
        host_speed: Some(Default::default()),
        extender_trials: Vec::new(),
        profiles: Vec::new(),
        log: None,
    };
    RunRecord {
        name: "full".into(),
        variant: None,
        sweep: IndexMap::new(),
        description: String::new(),
        target: TargetKind::KubeScheduler,
        seed: 1,
        repeat: 0,
        repeatable: false,
        status: Default::default(),
        end_reason: String::new(),
        clock: Default::default(),
        duration: 0.0,
        figures: figures.clone(),
        windows: vec![WindowRecord {
            name: "step.1".into(),
            figures,
            ..WindowRecord::default()
        }],
        groups: one(),
        extenders: vec![ExtenderRecord {
            name: "http://127.0.0.1:8888/gpu".into(),
            verbs: one_named(Verb::Filter.name()),
        }],
        timeline: Default::default(),
        decisions: None,
        zones: vec![ZoneRecord {
            name: "eu.west".into(),
            nodes: 0,
            binds: one_named("web.v2"),
        }],
        time_spent: vec![TimeShare {
            kind: TimeKind::Phase,
            name: "Filter".into(),
            seconds: 0.0,
        }],
        utilisation: Vec::new(),
        placement: PlacementRecord {
            allocation: one_named("nvidia.com/gpu"),
            stranded: one_named("cpu"),
            skew: one_named("topology.kubernetes.io/zone"),
            pending_demand: one_named("memory"),
            ..PlacementRecord::default()
        },
        usage: one_named("nvidia.com/gpu"),
        workloads: vec![WorkloadRecord {
            name: "shop/web.v2".into(),
            recovered: true,
            in_one_zone: Some(true),
            ..WorkloadRecord::default()
        }],
        availability: Some(Default::default()),
        jobs: Some(JobsRecord {
            all: job_figures.clone(),
            groups: vec![JobGroupRecord {
                name: "train.v2".into(),
                figures: job_figures,
            }],
        }),
        lost_pods: Some(Default::default()),
        failure_reasons: Vec::new(),
        pending: Vec::new(),
        pending_workloads: None,
        group_outcomes: Some(one()),
        preempted_workloads: Vec::new(),
        live: Some(live),
        placement_digest: String::new(),
        gates: Vec::new(),
        warnings: Vec::new(),
        provenance: Default::default(),
    }
}

/// Returns each number, null and empty list within `value`, with the name that it has as a metric.
fn leaves<'a>(path: &str, value: &'a mut Value) -> Vec<(String, &'a mut Value)> {
    let is_empty = value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|fields| fields.is_empty());
    if NOT_FIGURES.contains(&path) {
        return Vec::new();
    }
    if is_empty || value.is_number() || value.is_null() {
        return vec![(path.to_owned(), value)];
    }
    let mut found = Vec::new();
    match value {
        Value::Object(fields) => {
            let separator = if path.is_empty() { "" } else { "." };
            for (key, field) in fields {
                if !OPTIONAL_TEXTS.contains(&key.as_str()) {
                    found.extend(leaves(&format!("{path}{separator}{key}"), field));
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                let name = item["name"].as_str();
                let name = name.unwrap_or_else(|| panic!("an item of {path} has no name"));
                found.extend(leaves(&format!("{path}.{name}"), item));
            }
        }
        _ => {}
    }
    found
}

fn value(run: &RunRecord, name: &str) -> Result<Option<f64>, String> {
    RunFigures::of(run).get(&Metric::parse(name)?)
}

#[test]
fn every_number_in_the_results_is_declared_and_read_from_its_own_field() {
    let mut json = serde_json::to_value(full_run()).unwrap();
    let mut expected = Vec::new();
    for (index, (name, leaf)) in leaves("", &mut json).into_iter().enumerate() {
        assert!(
            leaf.is_number() || leaf.is_null(),
            "give {name} an item in `full_run`"
        );
        // With pods that never bound or never came back, a time would not be the stored one.
        let makes_time_infinite = [".censored", "NotRecovered", ".workloadsBelowBudget"];
        let number = if makes_time_infinite.iter().any(|end| name.ends_with(end)) {
            0
        } else {
            index + 1
        };
        *leaf = number.into();
        expected.push((name, number as f64));
    }
    assert!(expected.len() > 200, "{expected:?}");
    let run: RunRecord = serde_json::from_value(json).unwrap();
    for (name, number) in expected {
        assert_eq!(value(&run, &name), Ok(Some(number)), "{name}");
    }
}

#[test]
fn the_figures_of_released_results_keep_their_values() {
    for text in [
        include_str!("../../../tests/data/released/results.json"),
        include_str!("../../../tests/data/released/extender-results.json"),
        include_str!("../../../tests/data/released/calibrated-results.json"),
    ] {
        let results: ResultsFile = serde_json::from_str(text).unwrap();
        let mut json: Value = serde_json::from_str(text).unwrap();
        for (index, run) in results.runs.iter().enumerate() {
            let has_unbound_pods = run.figures.measured.latency.censored > 0;
            for (name, leaf) in leaves("", &mut json["runs"][index]) {
                let is_reworked = has_unbound_pods && name.contains("latency.");
                if leaf.is_number() && !is_reworked {
                    assert_eq!(value(run, &name), Ok(leaf.as_f64()), "{name}");
                }
            }
        }
    }
}

#[test]
fn a_name_from_a_scenario_does_not_change_what_a_metric_is() {
    for (name, unit, better) in [
        (
            "windows.a.simulator.podsPerSecond",
            PerSecond("pods"),
            Higher,
        ),
        ("groups.simulator.latency.p99", Seconds, Lower),
        ("groupOutcomes.latency.bound", Count, Higher),
        ("groupOutcomes.throughput.preempted", Count, Lower),
        ("zones.a.binds.duration", Count, Higher),
        ("zones.a.binds.nodes", Count, Higher),
        ("zones.a.nodes", Count, Lower),
        ("placement.allocation.nvidia.com/gpu", Share, Higher),
        ("placement.pendingDemand.hugepages-2Mi", Bytes, Lower),
        ("placement.pendingDemand.cpu", Count, Lower),
        ("live.processes.kube-scheduler.cpuSeconds", Seconds, Lower),
        ("live.scheduler.attempts.scheduled.count", Count, Higher),
        ("live.scheduler.attempts.error.count", Count, Lower),
        ("extenders.gpu.filter.latency.count", Count, Lower),
    ] {
        let metric = Metric::parse(name).unwrap();
        assert_eq!((metric.unit(), metric.better()), (unit, better), "{name}");
    }
}

#[test]
fn the_name_of_an_item_may_hold_dots() {
    let metric = Metric::parse("zones.eu.west.binds.web.v2").unwrap();
    assert_eq!(
        Vec::from_iter(metric.items()),
        [(List::Zones, "eu.west"), (List::ZoneBinds, "web.v2")]
    );
}

#[test]
fn a_figure_s_own_property_overrides_that_of_its_part() {
    let period = |name| Metric::parse(name).unwrap().period();
    assert_eq!(period("placement.nodesInUse"), Period::WholeRun);
    assert_eq!(period("placement.victims"), Period::MeasuredWindows);
}

#[test]
fn a_wrong_name_is_refused_at_its_wrong_word() {
    for (name, fix) in [
        ("live.nonsense", "there is no `nonsense`"),
        ("simulator.nonsense", "there is no `nonsense`"),
        ("groups.web.nonsense.p99", "there is no `nonsense`"),
        ("groups.web.v2.latncy.p99", "did you mean `latency`?"),
        ("groups.web.v2.latency.p98", "there is no `p98`"),
        ("groups.web.v2.latency", "add one of: censored, count"),
        ("groups.web", "add one of: pods, throughput"),
        ("groups", "add the name of one of its items"),
        (
            "extenders.http://127.0.0.1:80.filtr.calls",
            "did you mean `filter`?",
        ),
    ] {
        let fault = Metric::parse(name).unwrap_err();
        assert!(fault.contains(fix), "{name}: {fault}");
    }
}

#[test]
fn a_null_part_has_null_figures_and_an_omitted_one_has_none() {
    let mut run = RunRecord::default();
    assert_eq!(value(&run, "simulator.wallSeconds"), Ok(None));
    let fault = value(&run, "live.firstBind").unwrap_err();
    assert!(fault.contains("there is no `live`"), "{fault}");

    run.live = Some(LiveRecord::default());
    assert_eq!(
        value(&run, "live.scheduler.plugins.Mine/Filter.mean"),
        Ok(None)
    );
}

#[test]
fn derived_figures_follow_from_stored_ones() {
    let mut run = full_run();
    assert_eq!(value(&run, "pods.scheduledShare"), Ok(None));
    run.figures.measured.pods.created = 8;
    run.figures.measured.pods.scheduled = 4;
    let live = run.live.as_mut().unwrap();
    live.processes[0].name = "kube-scheduler".into();
    live.processes[0].cpu_seconds_in_windows = 1.0;
    live.scheduler.as_mut().unwrap().api_requests = Some(12);
    for (name, expected) in [
        ("pods.scheduledShare", 0.5),
        ("live.cpuSecondsPerPod", 0.25),
        ("live.requestsPerPod", 3.0),
        ("live.scheduler.queuePending.gated.count", 0.0),
    ] {
        assert_eq!(value(&run, name), Ok(Some(expected)), "{name}");
    }
}
