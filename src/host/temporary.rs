//! Files and folders that must not outlast the command that made them, even if it is killed.
//!
//! Before a command puts anything in one, it writes the path into a cleanup list, which is a file
//! in the system's temporary folder (see [`CleanupList`]). The command holds a lock on that file,
//! which the kernel releases however the command ends. So a list that can be locked belongs to a
//! dead command, and [`sweep`] removes the paths in it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir, TempPath};
use xxhash_rust::xxh3::xxh3_64;

const CLEANUP_LIST_PREFIX: &str = ".schedbench-note-";

/// One line of a cleanup list: something to remove if the command dies. The variants' names are
/// stored, and another version of schedbench may read them.
#[derive(Serialize, Deserialize)]
enum Entry {
    Folder(PathBuf),
    /// A file under a random name, which is to be renamed once it is written.
    Draft(PathBuf),
    /// A file under a name of the user's choice. It is removed only while it still has the content
    /// that schedbench wrote.
    Named {
        path: PathBuf,
        content_hash: u64,
    },
}

impl Entry {
    fn remove(&self) -> io::Result<()> {
        match self {
            Self::Folder(path) => fs::remove_dir_all(path),
            Self::Draft(path) => fs::remove_file(path),
            Self::Named { path, content_hash } => {
                if path.is_file() && xxh3_64(&fs::read(path)?) == *content_hash {
                    fs::remove_file(path)?;
                }
                Ok(())
            }
        }
    }
}

/// A cleanup list: a locked file that names the temporary files and folders made through its
/// methods. They must be dropped before the list is.
///
/// If the list's own file cannot be made or locked, they are made all the same, and only a kill
/// leaves them behind.
pub(crate) struct CleanupList(Option<NamedTempFile>);

impl CleanupList {
    pub fn new() -> Self {
        Self::in_folder(&std::env::temp_dir())
    }

    fn in_folder(folder: &Path) -> Self {
        let file = tempfile::Builder::new()
            .prefix(CLEANUP_LIST_PREFIX)
            .tempfile_in(folder)
            .ok();
        Self(file.filter(|file| file.as_file().lock().is_ok()))
    }

    fn add(&self, entry: &Entry) {
        if let (Some(file), Ok(line)) = (&self.0, serde_json::to_string(entry)) {
            _ = file.as_file().write_all(format!("{line}\n").as_bytes());
        }
    }

    /// Makes a temporary folder that only this user can enter.
    pub fn private_folder(&self) -> io::Result<TempDir> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("schedbench-").tempdir()?;
        self.add(&Entry::Folder(folder.path().to_owned()));
        Ok(folder)
    }

    /// Makes an empty file in `folder`, to be written and then renamed.
    pub fn draft(&self, folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
        let draft = tempfile::Builder::new()
            .prefix(prefix)
            .make_in(folder, |path| File::create_new(path))?;
        self.add(&Entry::Draft(draft.path().to_owned()));
        Ok(draft)
    }

    /// Makes a temporary file at `path`. It appears atomically, is readable only by its owner, and
    /// never replaces another file.
    pub fn private_file(&self, path: &Path, content: &[u8]) -> io::Result<TempPath> {
        let path = std::path::absolute(path)?;
        let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        self.add(&Entry::Draft(draft.path().to_owned()));
        draft.write_all(content)?;
        self.add(&Entry::Named {
            path: path.clone(),
            content_hash: xxh3_64(content),
        });
        draft.persist_noclobber(&path)?;
        TempPath::try_from_path(path)
    }
}

/// Removes what this user's killed commands left. What cannot be removed now is tried again by the
/// next command.
pub(crate) fn sweep() {
    sweep_folder(&std::env::temp_dir());
}

fn sweep_folder(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        let is_cleanup_list = entry
            .file_name()
            .to_string_lossy()
            .starts_with(CLEANUP_LIST_PREFIX);
        if is_cleanup_list
            && let Ok(metadata) = entry.metadata()
            && is_own_file(&metadata)
        {
            _ = sweep_cleanup_list(&entry.path());
        }
    }
}

/// Whether this user owns the file. Another user's cleanup list must be ignored, since it could
/// name any of this user's files.
#[cfg(unix)]
fn is_own_file(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    metadata.is_file() && metadata.uid() == rustix::process::geteuid().as_raw()
}

/// On these systems each user has a temporary folder of their own, so any file in it is theirs.
#[cfg(not(unix))]
fn is_own_file(metadata: &fs::Metadata) -> bool {
    metadata.is_file()
}

/// Removes the paths in a cleanup list and then the list itself, unless a running command holds its
/// lock.
fn sweep_cleanup_list(path: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    // An empty list may be so new that its command has yet to lock it.
    if file.metadata()?.len() == 0 {
        return Ok(());
    }
    file.try_lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    for line in text.lines() {
        // A kill may have cut the last line short.
        let Ok(entry) = serde_json::from_str::<Entry>(line) else {
            continue;
        };
        if let Err(error) = entry.remove()
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    fs::remove_file(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Leaves the cleanup list as a kill does: in place, and without its lock.
    fn abandon(note: CleanupList) {
        let (file, _) = note.0.unwrap().keep().unwrap();
        file.unlock().unwrap();
    }

    #[test]
    fn only_what_a_dead_command_made_is_swept() {
        let home = tempfile::tempdir().unwrap();
        let note = CleanupList::in_folder(home.path());
        let folder = note.private_folder().unwrap();
        let draft = note.draft(home.path(), "draft-").unwrap();
        let copy = note
            .private_file(&home.path().join("kubeconfig"), b"token")
            .unwrap();
        let paths = [folder.path(), draft.path(), &copy];
        sweep_folder(home.path());
        assert!(paths.iter().all(|path| path.exists()));
        abandon(note);
        sweep_folder(home.path());
        assert!(paths.iter().all(|path| !path.exists()));
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_file_that_the_user_has_put_in_the_place_of_ours_stays() {
        let home = tempfile::tempdir().unwrap();
        let note = CleanupList::in_folder(home.path());
        let copy = note
            .private_file(&home.path().join("kubeconfig"), b"token")
            .unwrap();
        abandon(note);
        fs::write(&copy, "mine").unwrap();
        sweep_folder(home.path());
        assert_eq!(fs::read_to_string(&copy).unwrap(), "mine");
    }
}
