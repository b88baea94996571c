//! Finds the YAML and JSON files in and below a folder.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use walkdir::{DirEntry, WalkDir};

use crate::base::limits::DEEPEST_FOLDER;
use crate::base::{Error, Result};

/// What to do with a symbolic link to a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    Follow,
    PassOver,
}

/// Lists the files in the order of their paths. Hidden files and folders are left out.
pub(crate) fn manifest_files(folder: &Path, links: Links) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(links == Links::Follow);
    // Several links may lead to one folder, whose files must be found only once.
    let mut visited = IndexSet::new();
    let is_wanted = |entry: &DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        !is_hidden
            && (!entry.file_type().is_dir() || visited.insert(entry.path().canonicalize().ok()))
    };
    let mut files = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.depth() > DEEPEST_FOLDER + 1 => {
                return Err(Error::input(format!(
                    "{}: this lies below more than {DEEPEST_FOLDER} levels of subfolders; name a \
                     folder that is nearer to the files",
                    entry.path().display()
                )));
            }
            Ok(entry) if is_manifest(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() || is_broken_link(&error) => {}
            Err(error) => {
                return Err(Error::input(format!(
                    "{}: cannot be listed: {error}",
                    folder.display()
                )));
            }
        }
    }
    Ok(files)
}

fn is_manifest(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| ending.eq_ignore_ascii_case(known))
        && path.is_file()
}

fn is_broken_link(error: &walkdir::Error) -> bool {
    error
        .path()
        .is_some_and(|path| path.is_symlink() && !path.exists())
}
