//! Writes text to the terminal. Results go to standard output, and labelled messages such as
//! warnings go to standard error.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::{Error, Result};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub(super) fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
}

/// Whether `--quiet` was given.
pub(super) fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Replaces control characters other than line breaks. Names and messages come from files and
/// extenders, and must not be able to send escape sequences to the terminal.
pub(super) fn sanitize(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Prints to standard output. It is no error if the reader has gone away, as `head` does.
pub(super) fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::run(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

pub(super) fn print_unless_quiet(text: &str) -> Result<()> {
    if is_quiet() { Ok(()) } else { print(text) }
}

/// Prints `label: text` to standard error. A failure is ignored, as there is nowhere to report it.
pub(super) fn note(label: &str, text: &str) {
    _ = writeln!(std::io::stderr(), "{label}: {}", sanitize(text));
}

pub(super) fn note_unless_quiet(label: &str, text: &str) {
    if !is_quiet() {
        note(label, text);
    }
}

/// Prints the warnings, but only under `--quiet`. This is for warnings that are
/// otherwise part of a summary, which that flag hides.
pub(super) fn warn_if_quiet(warnings: impl Iterator<Item = String>) {
    if is_quiet() {
        for message in warnings {
            note("warning", &message);
        }
    }
}

/// Prints each problem that the error holds as its own `error:` message.
pub(super) fn print_error(error: &Error) {
    for fault in error.faults() {
        note("error", &fault.to_string());
    }
}
