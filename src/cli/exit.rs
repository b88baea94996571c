//! The program's exit statuses, and how errors turn into them.

use super::output;
use crate::base::{ErrorKind, Result};

/// How a command ended. When several apply, the latest in this list wins, so callers combine them
/// with `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Success,
    /// A comparison lacks the evidence to pass. A definite failure takes precedence over this.
    Inconclusive,
    /// A gate (a scenario's `expect` check), a comparison or `verify` failed.
    GateFailed,
    /// The work could not be finished.
    Unfinished,
    /// A flag or a file is invalid, or asks for something unsupported.
    BadInput,
    /// A signal stopped the command.
    Interrupted,
}

impl Exit {
    /// Returns the status of the process.
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::GateFailed => 1,
            Self::BadInput => 2,
            Self::Inconclusive | Self::Unfinished => 3,
            Self::Interrupted => 130,
        }
    }

    /// Returns the status in `outcome`, or prints its error and returns the status for that.
    pub fn or_print_error(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            output::print_error(&error);
            error.kind().into()
        })
    }

    /// Like [`Self::or_print_error`], for an operation that has no status of its own. The command
    /// can then go on after the operation has failed.
    pub fn success_or_print_error(outcome: Result<()>) -> Self {
        Self::or_print_error(outcome.map(|()| Self::Success))
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        if kind == ErrorKind::Run {
            Self::Unfinished
        } else {
            Self::BadInput
        }
    }
}
