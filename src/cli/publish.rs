//! The flags that say where a report goes and in which formats, and the writing of the report into
//! that folder. `run`, `compare` and `report` share them.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::output;
use crate::analysis::Comparison;
use crate::base::{Error, Result};
use crate::report::{FORMATS, Format, NewFile, Output, Report};
use crate::results::{ResultsFile, SCHEMA_VERSION, Shard};
use crate::runner::files::{Overwrite, is_same_file};
use crate::runner::folder::{
    COMPARISON, HTML_REPORT, Outdated, OutputFolder, REPORTS_FOLDER, RESULTS_FILE,
    new_report_folder,
};
use crate::runner::json::to_json;
use crate::runner::{Results, archive, results};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// Where to write [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace what would otherwise be kept: other results in --out, or a file of yours that a flag
    /// names
    #[arg(long)]
    replace: bool,
    /// Also write these files, for CI and dashboards
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',')]
    export: Vec<Format>,
    /// Draw trends over the results in and below this folder
    #[arg(long, value_name = "DIR")]
    history: Option<PathBuf>,
    /// Open the report in a browser
    #[arg(long)]
    open: bool,
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        FORMATS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.help))
    }
}

/// Whether a report will compare runs, and so also writes `comparison.json`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReportKind {
    ResultsOnly,
    WithComparison,
}

/// Writes a report into a folder that has been locked and found writable.
pub(super) struct Publisher<'a> {
    flags: &'a OutputFlags,
    pub folder: OutputFolder,
    /// The outputs that will be made from the results.
    derived: Vec<Output>,
    /// The earlier results that trends are drawn from.
    history: Vec<ResultsFile>,
}

impl OutputFlags {
    /// Whether any flag was given that needs a report to be written.
    pub fn asks_for_files(&self) -> bool {
        self.out.is_some() || !self.export.is_empty() || self.history.is_some() || self.open
    }

    /// Refuses to let new results replace the baseline that they are judged by.
    pub fn check_keeps_baseline(&self, baseline: Option<&Path>) -> Result<()> {
        if let Some(baseline) = baseline
            && self.would_replace(baseline)
        {
            return Err(Error::input(format!(
                "{}: is the baseline, and --out would replace it; choose another folder",
                baseline.display()
            )));
        }
        Ok(())
    }

    pub fn overwrite(&self) -> Overwrite {
        Overwrite::from_flag(self.replace)
    }

    /// Whether writing results into `--out` would replace the `stored` ones.
    fn would_replace(&self, stored: &Path) -> bool {
        self.out
            .as_ref()
            .is_some_and(|out| is_same_file(&out.join(RESULTS_FILE), &results::file_at(stored)))
    }

    /// Reads the history and opens the output folder, so that an error in either is reported before
    /// any long work. Without `--out`, a new folder is named after `name`.
    pub fn prepare(&self, name: &str, kind: ReportKind) -> Result<Publisher<'_>> {
        let history = self.read_history()?;
        let mut derived = vec![HTML_REPORT];
        if kind == ReportKind::WithComparison {
            derived.push(COMPARISON);
        }
        derived.extend(self.export.iter().map(|format| format.output));
        let path = self
            .out
            .clone()
            .unwrap_or_else(|| new_report_folder(REPORTS_FOLDER.as_ref(), name));
        Ok(Publisher {
            flags: self,
            folder: OutputFolder::open(&path, derived.clone())?,
            derived,
            history,
        })
    }

    fn read_history(&self) -> Result<Vec<ResultsFile>> {
        let Some(folder) = &self.history else {
            return Ok(Vec::new());
        };
        let (history, left_out) = archive::history(folder)?;
        for fault in left_out {
            output::note("warning", &format!("left out of the trend: {fault}"));
        }
        if history.is_empty() {
            let message = format!(
                "{} holds no results, so there is no trend",
                folder.display()
            );
            output::note("warning", &message);
        }
        Ok(history)
    }
}

/// What happens to a folder's results when a report is written into it.
pub(super) enum FolderResults {
    /// No results are written, because the report is made from the folder's own or the folder has
    /// none.
    Keep,
    /// These files, the report's own results and their logs, replace those in the folder.
    ReplaceWith(Vec<NewFile>),
}

impl Publisher<'_> {
    /// Switches to a new folder under `reports/`, and leaves the present one as it is.
    pub fn move_to_new_folder(&mut self, name: &str) -> Result<()> {
        self.folder = OutputFolder::open(
            &new_report_folder(REPORTS_FOLDER.as_ref(), name),
            self.derived.clone(),
        )?;
        Ok(())
    }

    /// Refuses to replace another shard of the same batch, whose runs would be lost.
    pub fn check_shard(&self, shard: Shard) -> Result<()> {
        let Ok(Results(existing)) = Results::read(self.folder.file(RESULTS_FILE)) else {
            return Ok(());
        };
        if let Some(stored) = existing.shard
            && stored.count == shard.count
            && stored != shard
            && !self.flags.replace
        {
            return Err(Error::input(format!(
                "{}: holds shard {}, which would be lost; give each shard its own folder, or pass \
                 --replace",
                self.folder.path().display(),
                String::from(stored)
            )));
        }
        Ok(())
    }

    /// Decides which results go into the folder with a report of the stored `results`, so that the
    /// report matches the results beside it. Refuses to lose runs that only the folder holds.
    pub fn results_to_write(
        &self,
        results: &ResultsFile,
        sources: &[PathBuf],
    ) -> Result<FolderResults> {
        // Results that are reported in their own folder are not written again. Merging would drop
        // their shard, and any fields of a later version.
        if sources
            .iter()
            .all(|stored| self.flags.would_replace(stored))
        {
            return Ok(FolderResults::Keep);
        }
        let file = self.folder.file(RESULTS_FILE);
        let has_every_run =
            |Results(existing)| existing.runs.iter().all(|run| results.runs.contains(run));
        if self.flags.replace || !file.exists() || Results::read(&file).is_ok_and(has_every_run) {
            return Ok(FolderResults::ReplaceWith(
                self.folder.files_of(results, sources)?,
            ));
        }
        Err(Error::input(format!(
            "{}: holds other runs, which would be lost; choose another folder, or pass --replace",
            self.folder.path().display()
        )))
    }

    /// Writes the report and the exports, either all of them or none. The report and exports of an
    /// earlier command are removed.
    pub fn publish(
        &self,
        results: &ResultsFile,
        comparisons: &[Comparison],
        folder_results: FolderResults,
    ) -> Result<()> {
        // If the results stay, their earlier exports are written again and not just removed. They
        // cannot stay as they are, since their verdicts may have changed.
        let regenerates_exports = matches!(folder_results, FolderResults::Keep)
            && self.folder.file(RESULTS_FILE).exists();
        let (mut files, outdated) = match folder_results {
            FolderResults::Keep => (Vec::new(), Outdated::Reports),
            FolderResults::ReplaceWith(files) => (files, Outdated::ReportsAndLogs),
        };
        let report = Report {
            results,
            comparisons,
            history: &self.history,
        };
        files.push(NewFile::new(HTML_REPORT, report.html()?));
        if !comparisons.is_empty() {
            let file =
                serde_json::json!({"schemaVersion": SCHEMA_VERSION, "comparisons": comparisons});
            files.push(NewFile::new(COMPARISON, to_json(&file)?));
        }
        for format in FORMATS {
            let is_asked_for = self
                .flags
                .export
                .iter()
                .any(|asked| asked.name == format.name);
            if is_asked_for || (regenerates_exports && self.folder.has_ours(format.output)) {
                files.extend((format.render)(&report)?);
            }
        }
        self.folder.commit(&files, outdated)?;
        let page = self.folder.file(HTML_REPORT.name());
        if self.flags.open
            && let Err(error) = open_in_browser(&page)
        {
            output::note(
                "warning",
                &format!("cannot start a browser: {error}; name one in BROWSER"),
            );
        }
        output::print_unless_quiet(&format!("Report:  {}", page.display()))
    }
}

fn open_in_browser(page: &Path) -> std::io::Result<()> {
    let page = std::path::absolute(page)?;
    match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(page, browser),
        _ => open::that_detached(page),
    }
}
