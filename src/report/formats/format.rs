//! [`Format`], which is all that the rest of the program knows of an output format.

use crate::base::Result;
use crate::report::contents::Report;
use crate::report::output::{NewFile, Output};

/// A format that `--export` can write.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// The format's name on the command line.
    pub name: &'static str,
    /// What `--help` says of the format.
    pub help: &'static str,
    pub output: Output,
    /// Renders the file or files of `output`.
    pub render: fn(&Report) -> Result<Vec<NewFile>>,
}
