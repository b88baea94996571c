//! Writes the two formats of Kubernetes' scheduler_perf, so that perf-dash and benchstat can read
//! our results.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::format::Format;
use crate::analysis::{Case, Spread, cases, throughput_quantile};
use crate::base::Result;
use crate::report::contents::Report;
use crate::report::output::{NewFile, Output};
use crate::report::text;
use crate::results::{Clock, PodFigures, RunRecord, Summary, WindowRecord};

pub(super) const PERFDASH: Format = Format {
    name: "perfdash",
    help: "BenchmarkPerfScheduling_benchmark_schedbench.json: scheduler_perf's dataItems",
    // perf-dash loads only the files whose names begin as this one does.
    output: perfdash_file("BenchmarkPerfScheduling_benchmark_schedbench.json"),
    render: data_items,
};

/// A folder may still hold this file. It is removed with the results that it was made from.
pub(crate) const PERFDASH_OF_FIRST_RELEASE: Output = perfdash_file("perfdash.json");

const fn perfdash_file(name: &'static str) -> Output {
    Output::File {
        name,
        is_ours: |text| text.contains("\"dataItems\": [") && text.contains("\"clock\": "),
        blank: Some("{\n  \"version\": \"v1\",\n  \"dataItems\": []\n}\n"),
    }
}

pub(super) const BENCHSTAT: Format = Format {
    name: "benchstat",
    help: "benchstat.txt: Go benchmark lines, as scheduler_perf prints them",
    output: Output::File {
        name: "benchstat.txt",
        is_ours: |text| text.starts_with("target: ") && text.contains("\nclock: "),
        blank: Some(""),
    },
    render: benchstat,
};

const PERCENTILES: [(&str, f64); 4] = [
    ("Perc50", 0.5),
    ("Perc90", 0.9),
    ("Perc95", 0.95),
    ("Perc99", 0.99),
];
/// Labels that all of scheduler_perf's items have, even where they have no value.
const COMMON_LABELS: [&str; 4] = ["event", "extension_point", "plugin", "result"];
const ATTEMPT_DURATION: &str = "scheduler_scheduling_attempt_duration_seconds";
const MILLIS_PER_SECOND: f64 = 1e3;

/// The figures of one metric, which scheduler_perf calls a data item.
struct DataItem {
    metric: &'static str,
    unit: &'static str,
    /// The result of the attempts that the item times, if it is one of a real scheduler's.
    result: Option<String>,
    /// The average and the percentiles, as far as they are known.
    data: Vec<(&'static str, f64)>,
}

/// Returns the data items for the given measured `windows` of `run`. `pods` holds the figures of
/// those windows.
fn items(run: &RunRecord, pods: &PodFigures, windows: &[WindowRecord]) -> Vec<DataItem> {
    let mut items = vec![
        throughput_item(run, pods, windows),
        latency_item(ATTEMPT_DURATION, &pods.attempt_latency),
        latency_item(
            "scheduler_pod_scheduling_duration_seconds",
            &pods.latency.samples,
        ),
    ];
    items.retain(|item| !item.data.is_empty());
    items
}

fn throughput_item(run: &RunRecord, pods: &PodFigures, windows: &[WindowRecord]) -> DataItem {
    let spans: Vec<(f64, f64)> = windows
        .iter()
        .map(|window| (window.opened_at, window.closed_at))
        .collect();
    let mut data = Vec::new();
    if let Some(average) = pods.throughput.overall {
        data.push(("Average", average));
    }
    for (key, quantile) in PERCENTILES {
        if let Some(rate) = throughput_quantile(&run.timeline, &spans, quantile) {
            data.push((key, rate));
        }
    }
    DataItem {
        metric: "SchedulingThroughput",
        unit: "pods/s",
        result: None,
        data,
    }
}

fn latency_item(metric: &'static str, times: &Summary) -> DataItem {
    let figures = [
        ("Average", times.mean),
        ("Perc50", times.p50),
        ("Perc90", times.p90),
        ("Perc95", times.p95),
        ("Perc99", times.p99),
    ];
    item_in_millis(metric, &figures)
}

/// Returns the times of a real scheduler's attempts over all windows, by their result.
fn real_attempt_items(run: &RunRecord) -> Vec<DataItem> {
    let metrics = run.live.as_ref().and_then(|live| live.scheduler.as_ref());
    let mut items = Vec::new();
    for timing in metrics.iter().flat_map(|metrics| &metrics.attempts) {
        let figures = [
            ("Average", Some(timing.mean)),
            ("Perc50", timing.p50),
            ("Perc90", timing.p90),
            ("Perc99", timing.p99),
        ];
        if timing.count > 0 {
            items.push(DataItem {
                result: Some(timing.name.clone()),
                ..item_in_millis(ATTEMPT_DURATION, &figures)
            });
        }
    }
    items
}

fn item_in_millis(metric: &'static str, figures: &[(&'static str, Option<f64>)]) -> DataItem {
    let mut data = Vec::new();
    for &(key, seconds) in figures {
        if let Some(seconds) = seconds {
            data.push((key, seconds * MILLIS_PER_SECOND));
        }
    }
    DataItem {
        metric,
        unit: "ms",
        result: None,
        data,
    }
}

/// Names a case as Go would name it, as a sub-benchmark of scheduler_perf's.
fn benchmark_name(case: &Case) -> String {
    let run = case.first();
    let mut name = format!("BenchmarkPerfScheduling/{}", run.name);
    for (param, value) in &run.sweep {
        name += &format!("/{param}={value}");
    }
    if let Some(variant) = &run.variant {
        name += &format!("/variant={}", variant.name);
    }
    for distinction in &case.distinctions {
        name += &format!("/{distinction}");
    }
    text::one_line(&name).replace(char::is_whitespace, "_")
}

/// Returns each of a run's items with the name of its window. No two have the same labels.
fn items_by_window(run: &RunRecord) -> Vec<(String, DataItem)> {
    let mut named = Vec::new();
    let mut windows_of_name = HashMap::<&str, usize>::new();
    for window in &run.windows {
        let earlier = windows_of_name.entry(&window.name).or_default();
        // Go tells sub-benchmarks of one name apart in the same way.
        let name = match *earlier {
            0 => window.name.clone(),
            number => format!("{}#{number:02}", window.name),
        };
        *earlier += 1;
        let items = items(run, &window.figures.measured, std::slice::from_ref(window));
        named.extend(items.into_iter().map(|item| (name.clone(), item)));
    }
    let all_windows = match &run.windows[..] {
        [only] => &only.name,
        _ => "all-windows",
    };
    let attempts = real_attempt_items(run).into_iter();
    named.extend(attempts.map(|item| (all_windows.to_owned(), item)));
    named
}

/// Renders the JSON that perf-dash reads. It shows one value for each set of labels, so each figure
/// is the median of the completed repeats.
fn data_items(report: &Report) -> Result<Vec<NewFile>> {
    let mut written = Vec::new();
    for case in cases(&report.results.runs) {
        let mut repeats = IndexMap::<_, Vec<DataItem>>::new();
        for (window, item) in case.completed().into_iter().flat_map(items_by_window) {
            let labels = (window, item.metric, item.result.clone());
            repeats.entry(labels).or_default().push(item);
        }
        for ((window, ..), repeats) in repeats {
            let name = format!("{}/{window}", benchmark_name(&case));
            written.push(item_json(case.first(), &name, &repeats));
        }
    }
    let file = json!({"version": "v1", "dataItems": written});
    Ok(vec![NewFile::new(PERFDASH.output, format!("{file:#}\n"))])
}

fn item_json(run: &RunRecord, name: &str, repeats: &[DataItem]) -> Value {
    let item = &repeats[0];
    let mut labels = json!({"Metric": item.metric, "Name": name, "clock": run.clock});
    // perf-dash shows an item only if it has every label that any other item has.
    labels["clientQps"] = text::client_qps(run).into();
    for label in COMMON_LABELS {
        labels[label] = "not applicable".into();
    }
    if let Some(result) = &item.result {
        labels["result"] = result.as_str().into();
    }
    let mut values = IndexMap::<&str, Vec<f64>>::new();
    for &(key, value) in repeats.iter().flat_map(|repeat| &repeat.data) {
        values.entry(key).or_default().push(value);
    }
    let mut data = Map::new();
    for (key, values) in values {
        let median = Spread::of(values).map(|spread| spread.median);
        data.insert(key.to_owned(), median.into());
    }
    json!({"data": data, "unit": item.unit, "labels": labels})
}

/// Renders Go's benchmark format, with a line for each completed run.
fn benchstat(report: &Report) -> Result<Vec<NewFile>> {
    let mut lines = String::new();
    let mut last_configuration = String::new();
    for case in cases(&report.results.runs) {
        let mut seeds = HashSet::new();
        // A run that only repeats another's figures would pass for a further sample.
        let is_new = |run: &&RunRecord| !run.repeatable || seeds.insert(run.seed);
        for run in case.completed().into_iter().filter(is_new) {
            let configuration = configuration_lines(run);
            if configuration != last_configuration {
                lines += &configuration;
                last_configuration = configuration;
            }
            lines += &result_line(&benchmark_name(&case), run);
        }
    }
    Ok(vec![NewFile::new(BENCHSTAT.output, lines)])
}

/// Returns the `key: value` lines that apply to all the results after them.
fn configuration_lines(run: &RunRecord) -> String {
    let target = run.target.name();
    let clock = match run.clock {
        Clock::Simulated => "simulated",
        Clock::Real => "real",
    };
    let qps = text::client_qps(run);
    // benchstat ignores a line that starts with a capital. If the rate limit were a key, benchstat
    // would not compare runs that have different limits.
    format!("target: {target}\nclock: {clock}\nClient QPS: {qps}\n")
}

fn result_line(name: &str, run: &RunRecord) -> String {
    let mut by_unit = BTreeMap::new();
    by_unit.insert("runtime_seconds".to_owned(), run.duration);
    let mut items = items(run, &run.figures.measured, &run.windows);
    items.extend(real_attempt_items(run));
    // A unit has no place for a label, so of a real scheduler's attempts only the successful count.
    items.retain(|item| {
        item.result
            .as_ref()
            .is_none_or(|result| result == "scheduled")
    });
    for item in items {
        let metric = item.metric.replace("_seconds", "_ms");
        for (key, value) in item.data {
            by_unit.insert(format!("{metric}/{key}"), value);
        }
    }
    if let Some(jobs) = run.jobs.as_ref().map(|jobs| &jobs.all) {
        by_unit.insert("jobs_started".to_owned(), jobs.started as f64);
        by_unit.insert("jobs_deadlocked".to_owned(), jobs.deadlocked as f64);
        for (key, value) in latency_item("job_wait", &jobs.wait.samples).data {
            by_unit.insert(format!("job_wait_ms/{key}"), value);
        }
    }
    // Go writes the number of cores after the name, and then the number of iterations.
    let cores = run.provenance.host.cores.max(1);
    let mut line = format!("{name}-{cores}\t1");
    for (unit, value) in by_unit {
        line += &format!("\t{value:.4} {unit}");
    }
    line + "\n"
}
