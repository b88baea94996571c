//! The JUnit format. Writing it needs a dependency that only the `report` feature enables, but
//! every build has to recognise the file, so as to remove one that is out of date.

#[cfg(feature = "report")]
mod suites;

use super::format::Format;
use crate::base::Result;
use crate::report::contents::Report;
use crate::report::output::{NewFile, Output};

pub(super) const FORMAT: Format = Format {
    name: "junit",
    help: "junit.xml: a test case for each run, gate and comparison",
    output: Output::File {
        name: "junit.xml",
        is_ours: |text| text.contains("<testsuites name=\"schedbench\" "),
        blank: None,
    },
    render,
};

#[cfg(feature = "report")]
fn render(report: &Report) -> Result<Vec<NewFile>> {
    Ok(vec![NewFile::new(FORMAT.output, suites::xml(report)?)])
}

#[cfg(not(feature = "report"))]
fn render(_report: &Report) -> Result<Vec<NewFile>> {
    Err(crate::base::Error::run(
        "this build cannot write JUnit XML; turn on schedbench's `report` feature",
    ))
}
