//! Writing one file so that nothing is lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::model::{Error, Result};

/// More than a file system keeps in an inode, so that a full disk shows.
const PROBE: [u8; 4096] = [b'\n'; 4096];

/// Replaces the file in one step, so that a kill or a full disk leaves the earlier one whole.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    match if is_stream(path) { fs::write(path, bytes) } else { replace(path, bytes) } {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::run(format!("{}: cannot be written: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Finds now, not after a long run, that the file which `flag` names cannot be written, or is one of `others`: the
/// files that the same command reads or writes.
pub(crate) fn check_writable(flag: &str, path: &Path, others: &[&Path]) -> Result<()> {
    let problem = match () {
        () if path.is_dir() => "is a folder; name a file".to_owned(),
        () if is_stream(path) => return Ok(()),
        () if !folder_of(path).is_dir() => "is in a folder that does not exist; make it first".to_owned(),
        () if others.iter().any(|other| is_same_file(path, other)) => {
            "is also read or written by this command; name another file".to_owned()
        }
        () => match probe(folder_of(path)) {
            Ok(()) => return Ok(()),
            Err(error) => format!("cannot be written: {error}; name another file"),
        },
    };
    Err(Error::input(format!("{flag}: {} {problem}", path.display())))
}

/// Neither file has to exist yet.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| {
        path.canonicalize().ok().or_else(|| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?)))
    };
    real(one).is_some_and(|one| Some(one) == real(other))
}

pub(super) fn probe(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&PROBE)
}

/// A device, a pipe, or a name for an open descriptor: renaming over one would not reach its reader.
fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|it| path.starts_with(it));
    is_descriptor || path.exists() && !path.is_file() || path.is_symlink() && !path.exists()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A link stays a link, and a private file stays private.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut draft: NamedTempFile = tempfile::Builder::new()
        .prefix(".schedbench-draft-")
        .make_in(folder_of(&path), |path| File::create_new(path))?;
    if let Ok(earlier) = path.metadata() {
        // Some file systems have no permissions to set.
        _ = draft.as_file().set_permissions(earlier.permissions());
    }
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}
