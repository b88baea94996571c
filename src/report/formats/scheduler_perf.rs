//! Writes the two formats of Kubernetes' scheduler_perf, so that perf-dash and benchstat can read
//! our results.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::format::Format;
use crate::analysis::throughput_quantile;
use crate::base::Result;
use crate::report::contents::Report;
use crate::report::output::{NewFile, Output};
use crate::report::text;
use crate::results::{Clock, PodFigures, RunRecord, RunStatus, Summary, WindowRecord};

pub(super) const PERFDASH: Format = Format {
    name: "perfdash",
    help: "perfdash.json: scheduler_perf's dataItems",
    output: Output::File {
        name: "perfdash.json",
        is_ours: |text| text.contains("\"dataItems\": [") && text.contains("\"clock\": "),
        blank: Some("{\n  \"version\": \"v1\",\n  \"dataItems\": []\n}\n"),
    },
    render: data_items,
};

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
/// Labels that scheduler_perf's items have, but that ours have no value for.
const UNUSED_LABELS: [&str; 4] = ["event", "extension_point", "plugin", "result"];
const THROUGHPUT_UNIT: &str = "pods/s";
const MILLIS_PER_SECOND: f64 = 1e3;

/// The figures of one metric, which scheduler_perf calls a data item.
struct DataItem {
    metric: &'static str,
    unit: &'static str,
    /// The average and the percentiles, as far as they are known.
    data: Vec<(&'static str, f64)>,
}

/// Returns the data items for the given measured `windows` of `run`. `pods` holds the figures of
/// those windows.
fn items(run: &RunRecord, pods: &PodFigures, windows: &[WindowRecord]) -> Vec<DataItem> {
    let mut items = vec![
        throughput_item(run, pods, windows),
        latency_item(
            "scheduler_scheduling_attempt_duration_seconds",
            &pods.attempt_latency,
        ),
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
        unit: THROUGHPUT_UNIT,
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
    let mut data = Vec::new();
    for (key, seconds) in figures {
        if let Some(seconds) = seconds {
            data.push((key, seconds * MILLIS_PER_SECOND));
        }
    }
    DataItem {
        metric,
        unit: "ms",
        data,
    }
}

fn completed(runs: &[RunRecord]) -> impl Iterator<Item = &RunRecord> {
    runs.iter().filter(|run| run.status == RunStatus::Completed)
}

/// Names a run as Go would name it, as a sub-benchmark of scheduler_perf's.
fn benchmark_name(run: &RunRecord) -> String {
    let mut name = format!("BenchmarkPerfScheduling/{}", run.name);
    for (param, value) in &run.sweep {
        name += &format!("/{param}={value}");
    }
    if let Some(variant) = &run.variant {
        name += &format!("/variant={}", variant.name);
    }
    text::one_line(&name).replace(char::is_whitespace, "_")
}

/// Renders the JSON that perf-dash reads, with items for each window of each completed run.
fn data_items(report: &Report) -> Result<Vec<NewFile>> {
    let mut written = Vec::new();
    for run in completed(&report.results.runs) {
        for window in &run.windows {
            let name = format!("{}/{}", benchmark_name(run), window.name);
            for item in items(run, &window.figures.measured, std::slice::from_ref(window)) {
                written.push(item_json(run, &name, &item));
            }
        }
    }
    let file = json!({"version": "v1", "dataItems": written});
    Ok(vec![NewFile::new(PERFDASH.output, format!("{file:#}\n"))])
}

fn item_json(run: &RunRecord, name: &str, item: &DataItem) -> Value {
    let mut labels = json!({"Metric": item.metric, "Name": name, "clock": run.clock});
    if item.unit == THROUGHPUT_UNIT {
        labels["clientQps"] = text::client_qps(run).into();
    }
    for label in UNUSED_LABELS {
        labels[label] = "not applicable".into();
    }
    let mut data = Map::new();
    for &(key, value) in &item.data {
        data.insert(key.to_owned(), value.into());
    }
    json!({"data": data, "unit": item.unit, "labels": labels})
}

/// Renders Go's benchmark format, with a line for each completed run.
fn benchstat(report: &Report) -> Result<Vec<NewFile>> {
    let mut lines = String::new();
    let mut last_configuration = String::new();
    for run in completed(&report.results.runs) {
        let configuration = configuration_lines(run);
        if configuration != last_configuration {
            lines += &configuration;
            last_configuration = configuration;
        }
        lines += &result_line(run);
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

fn result_line(run: &RunRecord) -> String {
    let mut by_unit = BTreeMap::new();
    by_unit.insert("runtime_seconds".to_owned(), run.duration);
    for item in items(run, &run.figures.measured, &run.windows) {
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
    let mut line = format!("{}-{cores}\t1", benchmark_name(run));
    for (unit, value) in by_unit {
        line += &format!("\t{value:.4} {unit}");
    }
    line + "\n"
}
