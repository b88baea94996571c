//! The flags that say where a report goes and in which formats, shared by the subcommands that write one.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::output;
use crate::analysis::Comparison;
use crate::model::results::ResultsFile;
use crate::model::{Error, Result};
use crate::report::{Format, Report};
use crate::runner::archive;
use crate::runner::results::{OutputFolder, REPORT_FILE, RESULTS_FILE};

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
        let real =
            |path: &Path| if path.is_dir() { path.join(RESULTS_FILE) } else { path.to_owned() }.canonicalize().ok();
        match (baseline, self.out.as_deref().and_then(real)) {
            (Some(baseline), Some(written)) if real(baseline).is_some_and(|read| read == written) => Err(Error::input(
                format!("{}: is the baseline, and --out would replace it; choose another folder", baseline.display()),
            )),
            _ => Ok(()),
        }
    }

    /// `name` goes into the name of a new folder.
    pub fn prepare(&self, name: &str) -> Result<Publisher<'_>> {
        let (history, left_out) = self.history.as_deref().map(archive::history).transpose()?.unwrap_or_default();
        left_out.iter().for_each(|fault| output::note("warning", &format!("left out of the trend: {fault}")));
        if let Some(folder) = self.history.as_ref().filter(|_| history.is_empty()) {
            output::note("warning", &format!("{} holds no results, so there is no trend", folder.display()));
        }
        let folder = OutputFolder::open(&self.out.clone().unwrap_or_else(|| new_report_folder(name)))?;
        Ok(Publisher { flags: self, folder, history })
    }
}

impl Publisher<'_> {
    pub fn publish(&self, results: &ResultsFile, comparisons: &[Comparison]) -> Result<()> {
        let report = Report { results, comparisons, history: &self.history };
        self.folder.write(REPORT_FILE, &report.html()?)?;
        self.folder.write_comparisons(comparisons)?;
        for &format in &self.flags.export {
            report.files(format)?.iter().try_for_each(|(name, content)| self.folder.write(name, content))?;
        }
        let page = self.folder.file(REPORT_FILE);
        if let Some(Err(error)) = self.flags.open.then(|| open_in_browser(&page)) {
            output::note("warning", &format!("cannot start a browser: {error}; name one in BROWSER"));
        }
        output::print(&format!("Report:  {}", page.display()))
    }
}

/// A path under `reports/` that nothing has yet.
fn new_report_folder(name: &str) -> PathBuf {
    let slug: String = name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let stem = format!("{}-{slug}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let numbered = |nth: u32| Path::new("reports").join(if nth == 1 { stem.clone() } else { format!("{stem}-{nth}") });
    (1..).map(numbered).find(|path| !path.exists()).unwrap_or_default()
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
