//! Keeps the output of companions, the shell commands that `--companion` runs beside a scheduler,
//! out of stored messages. Such a command can print a secret in any form, so none of its output is
//! stored.

use crate::results::live::COMPANION_PREFIX;

/// The end of the line that reports a companion's failure. That line begins with the companion's
/// name, and the companion's output follows on indented lines.
const BEFORE_OUTPUT: &str = "its log ends:";
const OUTPUT_INDENT: &str = "  ";

/// Takes the tail of a companion's log out of the message that says why a run ended.
pub(super) fn without_output(text: &str) -> String {
    let mut kept = Vec::new();
    let mut is_in_output = false;
    for line in text.split('\n') {
        if is_in_output && line.starts_with(OUTPUT_INDENT) {
            continue;
        }
        let fault = line
            .strip_suffix(BEFORE_OUTPUT)
            .filter(|fault| fault.starts_with(COMPANION_PREFIX));
        is_in_output = fault.is_some();
        kept.push(match fault {
            Some(fault) => format!("{fault}its output is shown only on the terminal"),
            None => line.to_owned(),
        });
    }
    kept.join("\n")
}
