//! [`BenchReport`], which turns some benchmarks into an HTML report.

use std::path::{Path, PathBuf};

use super::timed::Bench;
use crate::base::{Error, Result};
use crate::report::{self, Report};
use crate::results::{ResultsFile, RunRecord};
use crate::runner::folder::{HTML_REPORT, REPORTS_FOLDER, is_report_folder_of, new_report_folder};
use crate::runner::{Results, Run, provenance};

/// How many earlier reports are read, for the change since the last run and for trends.
const MAX_EARLIER_REPORTS: usize = 20;

/// The HTML report of some [benchmarks](Bench). For each, it has a histogram of the wall time of
/// single decisions, your plugins' share of that time, the modelled latencies, and the change since
/// the last run. Benchmarks of one scenario name make a curve over cluster size.
#[derive(Clone, Debug)]
pub struct BenchReport {
    name: String,
    parent: PathBuf,
    runs: Vec<RunRecord>,
}

impl BenchReport {
    /// A report without benchmarks yet. It will be compared with earlier reports of the same name.
    pub fn new(name: &str) -> Self {
        Self {
            name: format!("bench-{name}"),
            parent: REPORTS_FOLDER.into(),
            runs: Vec::new(),
        }
    }

    /// Keeps the reports in this folder, and not in `reports/`.
    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.parent = folder.as_ref().to_owned();
        self
    }

    /// Adds a benchmark, which runs it at least five more times to time its single decisions.
    ///
    /// Call this after the harness has run the benchmark. One of which [`Bench::time`] has timed
    /// fewer than two runs is left out. So the harness's filter applies here too, and
    /// `cargo test --benches` writes no report.
    pub fn add(&mut self, bench: &Bench) -> Result<()> {
        let Some(speed) = bench.speed_so_far() else {
            return Ok(());
        };
        let mut run = bench.first_run.clone();
        run.sweep
            .insert("nodes".to_owned(), bench.nodes().to_string());
        let is_namesake = |other: &RunRecord| other.name == run.name && other.sweep == run.sweep;
        if self.runs.iter().any(is_namesake) {
            return Err(Error::input(format!(
                "the report has a benchmark {} already; give one of the scenarios another name",
                bench.name()
            )));
        }
        run.provenance.started_at = provenance::now();
        run.figures.simulator = Some(speed);
        run.decisions = Some(bench.measure_decisions()?);
        self.runs.push(run);
        Ok(())
    }

    /// Writes `index.html` and `results.json` into a new folder, and returns a summary to print.
    /// The summary has the runs' warnings, and ends with the report's path. Without any benchmark,
    /// nothing is written.
    pub fn write(&self) -> Result<String> {
        if self.runs.is_empty() {
            return Ok("No benchmark was timed, so there is no report.".to_owned());
        }
        let (history, mut summary) = self.earlier_results();
        let results: Results = self.runs.iter().cloned().map(Run::of).collect();
        let folder = new_report_folder(&self.parent, &self.name);
        results.write_with_history(&folder, &history)?;
        summary += &report::terminal_benchmarks(&Report {
            history: &history,
            ..Report::of(&results.0)
        });
        let page = folder.join(HTML_REPORT.name());
        Ok(format!("{summary}\nReport: {}", page.display()))
    }

    /// Returns the latest earlier results, and a line of warning for each that cannot be read.
    fn earlier_results(&self) -> (Vec<ResultsFile>, String) {
        let entries = std::fs::read_dir(&self.parent).into_iter().flatten();
        let mut folders: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        folders.retain(|folder| is_report_folder_of(folder, &self.name));
        folders.sort();
        let mut history = Vec::new();
        let mut warnings = String::new();
        for folder in folders.iter().rev().take(MAX_EARLIER_REPORTS) {
            match Results::read(folder) {
                Ok(Results(results)) => history.push(results),
                Err(error) => {
                    warnings += &format!("warning: an earlier report is left out: {error}\n")
                }
            }
        }
        (history, warnings)
    }
}
