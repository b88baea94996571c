//! Writes single files so that nothing is lost: a file of the user's is not replaced unasked, and a
//! kill or a full disk never leaves a file half written.
//!
//! New content goes into a *draft*, a temporary file in the same folder, which is then renamed over
//! the real file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::base::{Error, Result};
use crate::host::temporary::CleanupList;

/// The content that is written to test whether a folder is writable. It is more than a file system
/// keeps in an inode, so that the write fails on a full disk.
const TEST_WRITE_CONTENT: [u8; 4096] = [b'\n'; 4096];
/// The prefix of a single file's draft. It differs from that of an output folder's drafts, which
/// any command that opens the folder removes.
const DRAFT_PREFIX: &str = ".schedbench-part-";
/// How much of a file's beginning is read to tell its kind.
const OPENING_BYTES: u64 = 4096;

/// Whether a command may replace what it would otherwise refuse to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overwrite {
    Refuse,
    Replace,
}

impl Overwrite {
    /// Converts the value of `--replace`.
    pub fn from_flag(replace: bool) -> Self {
        if replace { Self::Replace } else { Self::Refuse }
    }
}

/// A file that a flag names for a command to write.
pub(crate) struct OutputFile<'a> {
    /// The flag's name, for error messages.
    pub flag: &'static str,
    pub path: &'a Path,
    /// Tells from a file's beginning whether the same flag wrote it earlier. Such a file may be
    /// replaced.
    pub is_same_kind: fn(&str) -> bool,
    pub overwrite: Overwrite,
}

impl OutputFile<'_> {
    /// Fails now, not after a long run, if the file cannot be written, if a file of the user's is
    /// in its place, or if it is one of `others`: the files that the same command reads or writes.
    pub fn check(&self, others: &[&Path]) -> Result<()> {
        let path = self.path;
        let problem = if path.is_dir() {
            "is a folder; name a file".to_owned()
        } else if is_stream(path) {
            return Ok(());
        } else if !folder_of(path).is_dir() {
            "is in a folder that does not exist; make it first".to_owned()
        } else if others.iter().any(|other| is_same_file(path, other)) {
            "is also read or written by this command; name another file".to_owned()
        } else if self.overwrite == Overwrite::Refuse && self.holds_foreign_file() {
            "exists, and this flag did not write it; name another file, or pass --replace"
                .to_owned()
        } else if let Err(error) = check_writable(folder_of(path)) {
            format!("cannot be written: {error}; name another file")
        } else {
            return Ok(());
        };
        Err(Error::input(format!(
            "{}: {} {problem}",
            self.flag,
            path.display()
        )))
    }

    /// Writes the file. It checks again first, since a file may have appeared while the command
    /// ran.
    pub fn write(&self, content: &[u8]) -> Result<()> {
        self.check(&[])
            .map_err(|error| Error::run(error.to_string()))?;
        write_whole(self.path, content)
    }

    /// Whether writing would replace anything, whoever wrote it.
    pub fn has_content(&self) -> bool {
        !is_stream(self.path)
            && self
                .path
                .metadata()
                .is_ok_and(|metadata| metadata.len() > 0)
    }

    /// Whether the path holds a file that is not of this kind, or that cannot be read.
    fn holds_foreign_file(&self) -> bool {
        let mut opening = Vec::new();
        let read = File::open(self.path)
            .and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut opening));
        self.has_content()
            && (read.is_err() || !(self.is_same_kind)(&String::from_utf8_lossy(&opening)))
    }
}

/// The next content of a file, written out beside it. Putting it in place is an atomic rename,
/// which needs no disk space.
pub(super) struct Draft {
    draft: TempPath,
    path: PathBuf,
}

impl Draft {
    /// Writes `content` into a new file beside `path`, with a name that begins with `prefix`. If
    /// `path` is a link, the draft will replace the link's target. It gets the permissions of the
    /// file that it will replace, so that a private file stays private. `cleanup` records the
    /// draft, so that it can be removed even if this process is killed.
    pub fn write(
        cleanup: &CleanupList,
        prefix: &str,
        path: &Path,
        content: &[u8],
    ) -> io::Result<Self> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut draft = cleanup.draft(folder_of(&path), prefix)?;
        if let Ok(earlier) = path.metadata() {
            // Some file systems have no permissions to set.
            _ = draft.as_file().set_permissions(earlier.permissions());
        }
        draft.as_file_mut().write_all(content)?;
        Ok(Self {
            draft: draft.into_temp_path(),
            path,
        })
    }

    pub fn put_in_place(self) -> io::Result<()> {
        Ok(self.draft.persist(self.path)?)
    }
}

/// Replaces the file atomically, so that a kill or a full disk leaves the earlier one whole.
pub(crate) fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let written = if is_stream(path) {
        write_to_stream(path, content)
    } else {
        let cleanup = CleanupList::new();
        Draft::write(&cleanup, DRAFT_PREFIX, path, content).and_then(Draft::put_in_place)
    };
    match written {
        Ok(()) => Ok(()),
        // A reader such as `head` may close its pipe early, which is no fault.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(cannot_write(path, &error)),
    }
}

/// Appends to a stream. Standard output and standard error are written through their own
/// descriptors, because they may be redirected to a file that holds the user's log so far. Opening
/// that file anew would give a second position in it, and later output would overwrite this.
fn write_to_stream(path: &Path, content: &[u8]) -> io::Result<()> {
    match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") => io::stdout().write_all(content),
        Some("/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2") => io::stderr().write_all(content),
        _ => File::options()
            .append(true)
            .create(true)
            .open(path)?
            .write_all(content),
    }
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::run(format!("{}: cannot be written: {error}", path.display()))
}

/// Whether two paths lead to the same file. Neither file has to exist yet.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    resolve(one).is_some_and(|one| Some(one) == resolve(other))
}

/// Returns the path with all links resolved. For a file that does not exist, it resolves the
/// folder.
fn resolve(path: &Path) -> Option<PathBuf> {
    if let Ok(resolved) = path.canonicalize() {
        return Some(resolved);
    }
    let folder = folder_of(path).canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}

/// Checks that a file can be written in `folder`, by writing an anonymous temporary file.
pub(super) fn check_writable(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&TEST_WRITE_CONTENT)
}

/// Whether the path is a device, a pipe, a name for an open descriptor or a link to nothing. Such a
/// path is written in place, since a file renamed over it would not reach its reader.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|prefix| path.starts_with(prefix));
    is_descriptor || (path.exists() && !path.is_file()) || (path.is_symlink() && !path.exists())
}

/// Returns the folder that holds `path`, which is `.` for a bare file name.
fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
