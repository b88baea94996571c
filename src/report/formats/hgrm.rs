//! Writes creation-to-bind latency as HdrHistogram's percentile distribution table, in
//! milliseconds.

use super::format::Format;
use crate::analysis::{Latencies, cases};
use crate::report::output::{NewFile, Output};
use crate::results::RunRecord;

pub(super) const FORMAT: Format = Format {
    name: "hgrm",
    help: "hgrm/*.hgrm: latency percentiles for HdrHistogram's plotters",
    output: Output::Folder {
        name: "hgrm",
        is_ours,
    },
    render: |report| Ok(files(&report.results.runs)),
};

/// The number of lines for each halving of the distance to 100%.
const LINES_PER_HALVING: f64 = 5.0;
const MAX_NAME_CHARS: usize = 100;
const MILLIS_PER_SECOND: f64 = 1e3;

/// Whether schedbench wrote this file. Its files have numbered names and end with the line on the
/// maximum, where HdrHistogram's own end with a line on buckets.
fn is_ours(file_name: &str, text: &str) -> bool {
    let is_numbered = file_name
        .split_once('-')
        .is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    let last_line = text.lines().last().unwrap_or_default();
    is_numbered && file_name.ends_with(".hgrm") && last_line.starts_with("#[Max ")
}

/// Returns a file for each case (the repeats of one scenario) that has samples, with its completed
/// runs merged.
fn files(runs: &[RunRecord]) -> Vec<NewFile> {
    let mut files = Vec::new();
    for (index, case) in cases(runs).iter().enumerate() {
        let completed = case.completed();
        let samples = completed
            .iter()
            .map(|run| &run.figures.measured.latency.samples);
        if let Some(latencies) = Latencies::of(samples)
            && latencies.samples() > 0
        {
            let name = format!("{}-{}.hgrm", index + 1, file_name(&case.title()));
            files.push(NewFile::within(
                FORMAT.output,
                &name,
                percentile_table(&latencies),
            ));
        }
    }
    files
}

/// Makes a case's label safe to use in a file name.
fn file_name(label: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let name: String = label.chars().map(safe).take(MAX_NAME_CHARS).collect();
    name.trim_matches('-').to_owned()
}

fn percentile_table(latencies: &Latencies) -> String {
    let total = latencies.samples();
    let mut text = format!(
        "{:>12} {:>14} {:>10} {:>14}\n\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    );
    for line in 0.. {
        // One sample in this many lies above the line's percentile.
        let one_in = (f64::from(line) / LINES_PER_HALVING).exp2();
        let quantile = 1.0 - 1.0 / one_in;
        let seconds = latencies.quantile(quantile).unwrap_or(0.0);
        let count = latencies.samples_up_to(seconds);
        let millis = seconds * MILLIS_PER_SECOND;
        text += &format!("{millis:12.3} {quantile:2.12} {count:10} {one_in:14.2}\n");
        if count == total {
            break;
        }
    }
    let max = latencies.quantile(1.0).unwrap_or(0.0) * MILLIS_PER_SECOND;
    let (mean, deviation) = latencies.mean_and_deviation();
    text += &format!("{max:12.3} {:2.12} {total:10}\n", 1.0);
    text += &format!(
        "#[Mean    = {:12.3}, StdDeviation   = {:12.3}]\n",
        mean * MILLIS_PER_SECOND,
        deviation * MILLIS_PER_SECOND
    );
    text + &format!("#[Max     = {max:12.3}, Total count    = {total:12}]\n")
}
