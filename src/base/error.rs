//! The crate's one error type, which can hold several faults (separate problems) so that a user
//! sees them all at once.

use std::fmt;

use super::fault::Fault;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Its text has a line for each fault, which names the file, the
/// field and the fix.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    faults: Vec<Fault>,
}

/// Where the cause of an [`Error`] lies: in the input, in what schedbench supports, or in the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, flag or builder setting is wrong.
    Input,
    /// The input is valid, but uses something that schedbench does not simulate.
    Unsupported,
    /// The input was accepted, but the work could not be finished.
    Run,
}

impl Error {
    /// What kind of fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn of(kind: ErrorKind, fault: Fault) -> Self {
        Self {
            kind,
            faults: vec![fault],
        }
    }

    /// Makes an error whose one fault has no location.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let fault = Fault {
            location: None,
            message: message.into(),
        };
        Self::of(kind, fault)
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn run(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Run, message)
    }

    pub(crate) fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Combines the faults of both errors, without repeats. The result has the kind of `self`,
    /// except that `Unsupported` is replaced by the kind of `other`.
    pub(crate) fn and(mut self, other: Self) -> Self {
        if self.kind == ErrorKind::Unsupported {
            self.kind = other.kind;
        }
        for fault in other.faults {
            if !self.faults.contains(&fault) {
                self.faults.push(fault);
            }
        }
        self
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.faults.iter().map(Fault::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

// `fn main() -> Result` and `unwrap` print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
