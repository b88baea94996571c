//! The flags that say where a report goes and in which formats, shared by the subcommands that write one.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::output;
use crate::analysis::Comparison;
use crate::model::results::{ResultsFile, SCHEMA_VERSION};
use crate::model::{Error, Result};
use crate::report::{Format, Report};
use crate::runner::files::is_same_file;
use crate::runner::folder::{COMPARISON_FILE, OutputFolder, REPORT_FILE, RESULTS_FILE};
use crate::runner::json::to_json;
use crate::runner::{archive, results};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// Where to write [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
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

/// A folder that is ready for a report.
pub(super) struct Publisher<'a> {
    flags: &'a OutputFlags,
    pub folder: OutputFolder,
    history: Vec<ResultsFile>,
}

impl OutputFlags {
    pub fn asks_for_files(&self) -> bool {
        self.out.is_some() || !self.export.is_empty() || self.history.is_some() || self.open
    }

    /// Refuses to let new results replace the baseline that they are judged by.
    pub fn check_spares(&self, baseline: Option<&Path>) -> Result<()> {
        match baseline.filter(|baseline| self.would_replace(baseline)) {
            Some(baseline) => Err(Error::input(format!(
                "{}: is the baseline, and --out would replace it; choose another folder",
                baseline.display()
            ))),
            None => Ok(()),
        }
    }

    pub fn would_replace(&self, stored: &Path) -> bool {
        self.out.as_ref().is_some_and(|out| is_same_file(&out.join(RESULTS_FILE), &results::file_at(stored)))
    }

    /// `name` goes into the name of a new folder.
    pub fn prepare(&self, name: &str, compares: bool) -> Result<Publisher<'_>> {
        let (history, left_out) = self.history.as_deref().map(archive::history).transpose()?.unwrap_or_default();
        left_out.iter().for_each(|fault| output::note("warning", &format!("left out of the trend: {fault}")));
        if let Some(folder) = self.history.as_ref().filter(|_| history.is_empty()) {
            output::note("warning", &format!("{} holds no results, so there is no trend", folder.display()));
        }
        let exports = self.export.iter().map(|format| format.path());
        let derived = [REPORT_FILE].into_iter().chain(compares.then_some(COMPARISON_FILE)).chain(exports).collect();
        let folder = OutputFolder::open(&self.out.clone().unwrap_or_else(|| new_report_folder(name)), derived)?;
        Ok(Publisher { flags: self, folder, history })
    }
}

impl Publisher<'_> {
    /// Writes everything but the results themselves.
    pub fn publish(&self, results: &ResultsFile, comparisons: &[Comparison]) -> Result<()> {
        let report = Report { results, comparisons, history: &self.history };
        self.folder.write(REPORT_FILE, report.html()?.as_bytes())?;
        if comparisons.is_empty() {
            self.folder.remove_ours(COMPARISON_FILE)?;
        } else {
            let file = serde_json::json!({"schemaVersion": SCHEMA_VERSION, "comparisons": comparisons});
            self.folder.write(COMPARISON_FILE, &to_json(&file)?)?;
        }
        for &format in &self.flags.export {
            report.files(format)?.iter().try_for_each(|(name, content)| self.folder.write(name, content.as_bytes()))?;
        }
        let page = self.folder.file(REPORT_FILE);
        if let Some(Err(error)) = self.flags.open.then(|| open_in_browser(&page)) {
            output::note("warning", &format!("cannot start a browser: {error}; name one in BROWSER"));
        }
        output::tell(&format!("Report:  {}", page.display()))
    }
}

/// Takes a name under `reports/` by making its folder, so that commands started together get one each. Any other
/// failure shows when the folder is opened.
fn new_report_folder(name: &str) -> PathBuf {
    let slug: String = name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let stem = format!("{}-{slug}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let numbered = |nth: u32| Path::new("reports").join(if nth == 1 { stem.clone() } else { format!("{stem}-{nth}") });
    _ = std::fs::create_dir("reports");
    let is_taken = |path: &Path| std::fs::create_dir(path).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
    (1..).map(numbered).find(|path| !is_taken(path)).unwrap_or_default()
}

fn open_in_browser(page: &Path) -> std::io::Result<()> {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or_else(|| usual.into());
    let mut command = Command::new(browser);
    command.arg(std::path::absolute(page)?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map(drop)
}
