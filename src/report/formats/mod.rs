//! Renders a report as files for CI systems, spreadsheets and dashboards. Each module here declares
//! its own [`Format`], and [`FORMATS`] lists them.

mod format;
mod hgrm;
mod junit;
mod markdown;
mod scheduler_perf;
mod spreadsheet;

pub(crate) use format::Format;
pub(crate) use scheduler_perf::PERFDASH_OF_FIRST_RELEASE;

/// Every format, in the order in which `--help` shows them.
pub(crate) const FORMATS: &[Format] = &[
    junit::FORMAT,
    markdown::FORMAT,
    spreadsheet::FORMAT,
    scheduler_perf::PERFDASH,
    scheduler_perf::BENCHSTAT,
    hgrm::FORMAT,
];
