//! Tells the files that schedbench wrote into an output folder from those of the user.

use std::fs;
use std::path::Path;

use crate::base::{Error, Result};
use crate::input::Source;
use crate::report::Output;

/// Whether schedbench wrote the file at `path`, as `output` or as a part of it.
pub(super) fn is_ours(output: Output, path: &Path) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    path.is_file()
        && Source::read(path).is_ok_and(|source| output.recognises(&file_name, &source.text))
}

/// Whether the file at `path` is what `output` holds when there are no runs.
fn is_blank(output: Output, path: &Path) -> bool {
    let Output::File {
        blank: Some(blank), ..
    } = output
    else {
        return false;
    };
    path.is_file() && fs::read(path).is_ok_and(|content| content == blank.as_bytes())
}

/// Fails if writing a file of `output` to `path` would replace something of the user's.
pub(super) fn check_replaceable(output: Output, path: &Path) -> Result<()> {
    if is_ours(output, path) || is_blank(output, path) {
        return Ok(());
    }
    check_absent(path)
}

/// Fails if anything is at `path`, even a broken link.
pub(super) fn check_absent(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let problem = "was not written by this version of schedbench or an earlier one";
    Err(Error::input(format!(
        "{}: {problem}; move it, or choose another folder",
        path.display()
    )))
}
