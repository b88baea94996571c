//! Reads an input file as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::lines::line_at;
use crate::base::limits::MAX_FILE_BYTES;
use crate::base::{Error, Result};
use crate::host::memory::{self, Bytes};

/// The text of one input file, kept so that a fault found later can still be given its line.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            text: text.into(),
        })
    }

    /// Reads UTF-8, or the UTF-16 that a byte order mark announces.
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let name = path.display().to_string();
        let bytes =
            read_bytes(path).map_err(|problem| Error::input(format!("{name}: {problem}")))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        // A NUL is valid UTF-8, but no text file has one, and a parser would not name the cause.
        if is_malformed || text.contains('\0') {
            let first_unreadable = text.find(['\0', char::REPLACEMENT_CHARACTER]);
            let line = line_at(&text, first_unreadable.unwrap_or(0));
            let fix = "save the file as UTF-8. If it is compressed, unpack it, and if it is a \
                       workbook, save it as CSV";
            return Err(Error::input(format!(
                "{name}:{line}: is not UTF-8 text; {fix}"
            )));
        }
        Ok(Self::new(name, text))
    }
}

/// Reads a file of limited size. The size is checked both before and after reading, because a pipe
/// or a device reports no size beforehand.
fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error: std::io::Error| format!("cannot be read: {error}; check the path");
    let too_large = || {
        format!(
            "is over the limit of {} GiB; split it",
            MAX_FILE_BYTES >> 30
        )
    };
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    if length > MAX_FILE_BYTES {
        return Err(too_large());
    }
    // The bytes and their text are both held for a moment.
    memory::check_room(Bytes(length).times(2))
        .map_err(|bound| format!("does not fit in memory: {bound}; split it"))?;
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(too_large())
    } else {
        Ok(bytes)
    }
}
