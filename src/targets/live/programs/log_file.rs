//! The file that takes all that a child process prints.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// An error quotes at most this many lines of a log, out of its last [`TAIL_BYTES`].
const TAIL_LINES: usize = 20;
const TAIL_BYTES: u64 = 8 << 10;
/// The most of a log that is kept. It needs a limit, because a scheduler that runs with a high `-v`
/// can log gigabytes.
const MAX_KEPT_LOG_BYTES: u64 = 64 << 20;

pub(crate) struct LogFile(PathBuf);

impl LogFile {
    pub(super) fn of(program: &str, folder: &Path) -> Self {
        Self(folder.join(format!("{program}.log")))
    }

    pub(super) fn create(&self) -> std::io::Result<File> {
        File::create(&self.0)
    }

    pub(super) fn open(&self) -> std::io::Result<File> {
        File::open(&self.0)
    }

    /// Returns what the program has printed. A very long log is cut to its end, after a line that
    /// says so.
    pub fn text(&self) -> std::io::Result<String> {
        let text = self.last_bytes(MAX_KEPT_LOG_BYTES)?;
        if self.0.metadata()?.len() > MAX_KEPT_LOG_BYTES {
            return Ok(format!(
                "(Only the last {} MiB of this log were kept.)\n{text}",
                MAX_KEPT_LOG_BYTES >> 20
            ));
        }
        Ok(text)
    }

    /// Returns the last lines, indented for an error message.
    pub fn tail(&self) -> std::io::Result<String> {
        let text = self.last_bytes(TAIL_BYTES)?;
        // A program that is given an unknown flag prints all its flags, and only then the one line
        // that matters.
        if let Some(error) = text.lines().last()
            && error.contains("unknown flag")
        {
            return Ok(format!("  {error}"));
        }
        let lines: Vec<String> = text.lines().map(|line| format!("  {line}")).collect();
        Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }

    fn last_bytes(&self, limit: u64) -> std::io::Result<String> {
        let mut file = self.open()?;
        let start = file.metadata()?.len().saturating_sub(limit);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
