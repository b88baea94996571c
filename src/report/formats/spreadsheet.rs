//! Writes CSV with a row for each run. A figure's column has the name of its metric.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;

use super::format::Format;
use crate::analysis::{cases, failed_gates};
use crate::base::{Error, Result};
use crate::report::contents::Report;
use crate::report::output::{NewFile, Output};
use crate::report::text;
use crate::results::RunRecord;

pub(super) const FORMAT: Format = Format {
    name: "csv",
    help: "results.csv: a row for each run",
    output: Output::File {
        name: "results.csv",
        is_ours: |text| text.starts_with("name,variant,") && text.contains(",placementDigest,"),
        blank: None,
    },
    render,
};

/// The columns that are copied from a run in `results.json`, each named by its path there.
const COLUMNS: &[&str] = &[
    "target",
    "seed",
    "repeat",
    "status",
    "clock",
    "pods.created",
    "pods.scheduled",
    "pods.unscheduled",
    "pods.deletedBeforeBind",
    "throughput.overall",
    "throughput.whileBacklogged",
    "latency.count",
    "latency.censored",
    "latency.mean",
    "latency.p50",
    "latency.p90",
    "latency.p99",
    "latency.p999",
    "latency.max",
    "queueWait.p50",
    "queueWait.p99",
    "attemptLatency.p50",
    "attemptLatency.p99",
    "work.attempts",
    "work.nodesFiltered",
    "work.nodesScored",
    "work.preemptions",
    "simulator.podsPerSecond",
    "placementDigest",
];

/// The columns that come last if any run has jobs.
const JOB_COLUMNS: &[&str] = &[
    "jobs.created",
    "jobs.started",
    "jobs.completed",
    "jobs.waiting",
    "jobs.deadlocked",
    "jobs.restarts",
    "jobs.perSecond",
    "jobs.wait.mean",
    "jobs.wait.p50",
    "jobs.wait.p99",
];

fn render(report: &Report) -> Result<Vec<NewFile>> {
    let table = write_csv(&report.results.runs)
        .map_err(|error| Error::run(format!("cannot write CSV: {error}")))?;
    Ok(vec![NewFile::new(FORMAT.output, table)])
}

fn write_csv(runs: &[RunRecord]) -> Result<String, Box<dyn std::error::Error>> {
    let swept_params: IndexSet<&String> = runs.iter().flat_map(|run| run.sweep.keys()).collect();
    let mut header = vec!["name".to_owned(), "variant".to_owned()];
    header.extend(swept_params.iter().map(|param| format!("sweep.{param}")));
    header.extend(COLUMNS.iter().map(ToString::to_string));
    header.extend(["gatesFailed".to_owned(), "clientQps".to_owned()]);
    let has_jobs = runs.iter().any(|run| run.jobs.is_some());
    let job_columns = if has_jobs { JOB_COLUMNS } else { &[] };
    header.extend(job_columns.iter().map(ToString::to_string));
    let mut distinctions = HashMap::new();
    for case in cases(runs)
        .iter()
        .filter(|case| !case.distinctions.is_empty())
    {
        let text = text_cell(&case.distinctions.join(", "));
        distinctions.extend(
            case.runs
                .iter()
                .map(|run| (std::ptr::from_ref(*run), text.clone())),
        );
    }
    if !distinctions.is_empty() {
        header.push("distinction".to_owned());
    }

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&header)?;
    for run in runs {
        let mut row = row(run, &swept_params, job_columns)?;
        row.extend(distinctions.get(&std::ptr::from_ref(run)).cloned());
        row.resize(header.len(), String::new());
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(
    run: &RunRecord,
    swept_params: &IndexSet<&String>,
    job_columns: &[&str],
) -> serde_json::Result<Vec<String>> {
    let variant = run.variant.as_ref().map_or("", |variant| &variant.name);
    let mut row = vec![text_cell(&run.name), text_cell(variant)];
    for &param in swept_params {
        row.push(text_cell(run.sweep.get(param).map_or("", String::as_str)));
    }
    let json = serde_json::to_value(run)?;
    row.extend(COLUMNS.iter().map(|path| cell_at(path, &json)));
    row.push(failed_gates(run).count().to_string());
    row.push(text::client_qps(run));
    row.extend(job_columns.iter().map(|path| cell_at(path, &json)));
    Ok(row)
}

fn cell_at(path: &str, run: &Value) -> String {
    match path.split('.').fold(run, |value, key| &value[key]) {
        Value::Null => String::new(),
        Value::String(text) => text_cell(text),
        number => number.to_string(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would otherwise run as a formula.
fn text_cell(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && text.parse::<f64>().is_err() {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}
