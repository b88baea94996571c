//! Presents results to people and to other programs: in the terminal, as an HTML page, and in the
//! formats that CI systems read.
//!
//! Nothing here judges a result; `analysis` does that. Every format escapes the names that users
//! give, so that no name is run as markup, a formula or a terminal command.
//!
//! Only the parts that need other crates depend on the `report` feature. Every build has the
//! formats, because code that replaces results has to recognise the files exported from the old
//! ones.

#[cfg(feature = "report")]
mod benchmarks;
mod comparison;
mod contents;
mod cost_model;
mod formats;
#[cfg(feature = "report")]
mod html;
mod jobs;
mod notices;
mod output;
mod run_tables;
mod summary;
mod table;
#[cfg(feature = "report")]
mod terminal;
mod text;
mod workloads;

pub(crate) use contents::Report;
pub(crate) use formats::{FORMATS, Format, PERFDASH_OF_FIRST_RELEASE};
pub(crate) use output::{NewFile, Output};
#[cfg(feature = "report")]
pub(crate) use terminal::{
    terminal, terminal_benchmarks, terminal_comparison, terminal_cost_model, terminal_overview,
    warning_lines,
};
