//! The names of the folders that reports go into, unless the user names one.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) const REPORTS_FOLDER: &str = "reports";
const TIME_EXAMPLE: &str = "20000101-000000-";

fn slug(name: &str) -> String {
    const MAX_LENGTH: usize = 60;
    name.chars()
        .take(MAX_LENGTH)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .collect()
}

/// Picks a new folder within `parent`. Creating the folder reserves its name, so commands that
/// start together get one each. Any other failure to create it shows when the folder is opened.
pub(crate) fn new_report_folder(parent: &Path, name: &str) -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let stem = format!("{time}-{}", slug(name));
    _ = std::fs::create_dir_all(parent);
    let mut path = parent.join(&stem);
    let mut number = 1;
    while std::fs::create_dir(&path).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        number += 1;
        path = parent.join(format!("{stem}.{number}"));
    }
    path
}

/// Whether [`new_report_folder`] may have given this folder to a report of that name.
pub(crate) fn is_report_folder_of(folder: &Path, name: &str) -> bool {
    let stem = folder.file_stem().and_then(|stem| stem.to_str());
    stem.and_then(|stem| stem.get(TIME_EXAMPLE.len()..)) == Some(&slug(name))
}
