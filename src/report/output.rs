//! Describes something that schedbench writes into an output folder: its name, and how to tell it
//! from a file of the user's. Only files that schedbench wrote are ever replaced or removed.

/// A file, or a folder of files, within an output folder.
///
/// `is_ours` must accept what every release has written under that name. It must look for more than
/// a mention of schedbench, which a user's own file may have too.
#[derive(Clone, Copy)]
pub(crate) enum Output {
    File {
        name: &'static str,
        is_ours: fn(text: &str) -> bool,
        /// The file's whole text when there are no runs, for a format in which `is_ours` cannot
        /// recognise that text. Such a file is replaced when this output is asked for, but never
        /// removed.
        blank: Option<&'static str>,
    },
    Folder {
        name: &'static str,
        is_ours: fn(file_name: &str, text: &str) -> bool,
    },
}

impl Output {
    /// The name of the file or the folder.
    pub const fn name(self) -> &'static str {
        match self {
            Self::File { name, .. } | Self::Folder { name, .. } => name,
        }
    }

    /// Whether schedbench wrote the file with this name and text, as this output or a part of it.
    pub fn recognises(self, file_name: &str, text: &str) -> bool {
        match self {
            Self::File { is_ours, .. } => is_ours(text),
            Self::Folder { is_ours, .. } => is_ours(file_name, text),
        }
    }
}

/// A file to put into an output folder.
pub(crate) struct NewFile {
    pub output: Output,
    /// The file's path within the output folder.
    pub name: String,
    pub content: Vec<u8>,
}

impl NewFile {
    /// Returns the file of an [`Output::File`].
    pub fn new(output: Output, content: impl Into<Vec<u8>>) -> Self {
        Self {
            output,
            name: output.name().to_owned(),
            content: content.into(),
        }
    }

    /// Returns one of the files of an [`Output::Folder`].
    pub fn within(folder: Output, file_name: &str, content: impl Into<Vec<u8>>) -> Self {
        Self {
            output: folder,
            name: format!("{}/{file_name}", folder.name()),
            content: content.into(),
        }
    }
}
