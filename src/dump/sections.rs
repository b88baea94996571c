//! Cuts what kubectl has printed into texts that can be parsed. `kubectl cluster-info dump` prints
//! logs between its lists, and YAML lists that were appended to one file have no `---` between
//! them.

use std::sync::Arc;

use crate::base::Result;
use crate::input::{Place, Source, lines_with_ends};

const LOG_START: &str = "==== START logs for ";
const LOG_END: &str = "==== END logs for ";

/// Returns the parts of a file, without any logs. Each begins with as many blank lines as came
/// before it, so that errors give the lines of the whole file.
pub(super) fn sections(source: &Arc<Source>) -> Result<Vec<Arc<Source>>> {
    let is_plain = !source.text.contains(LOG_START) && !has_appended_list(&source.text);
    if is_plain {
        return Ok(vec![source.clone()]);
    }
    let mut sections = Vec::new();
    let mut text = String::new();
    let mut list = ListWatch::default();
    let mut log_start = None;
    for (lines_before, line) in lines_with_ends(&source.text).enumerate() {
        if line.starts_with(LOG_START) {
            refuse_open_log(source, log_start.replace(lines_before + 1))?;
        }
        if log_start.is_some() {
            // A log that lacks its last line break runs into the marker.
            if line.contains(LOG_END) {
                log_start = None;
            }
            text.push('\n');
            continue;
        }
        if list.begins_another(line) {
            let done = std::mem::replace(&mut text, "\n".repeat(lines_before));
            sections.push(Source::new(&source.name, done));
        }
        text.push_str(line);
    }
    refuse_open_log(source, log_start)?;
    sections.push(Source::new(&source.name, text));
    Ok(sections)
}

/// Fails if there is a log that began on this line and has not ended, since it may hide objects.
fn refuse_open_log(source: &Source, start: Option<usize>) -> Result<()> {
    match start {
        Some(line) => Err(Place::line(&source.name, line)
            .error("this log has no END line, so the file may be cut off; dump it again")),
        None => Ok(()),
    }
}

fn has_appended_list(text: &str) -> bool {
    let mut list = ListWatch::default();
    !text.starts_with('{') && lines_with_ends(text).any(|line| list.begins_another(line))
}

/// The top-level keys that the current YAML document has had.
#[derive(Default)]
struct ListWatch {
    has_api_version: bool,
    has_items: bool,
}

impl ListWatch {
    /// Takes the next line, and returns whether it begins an object right after a list. kubectl
    /// prints `apiVersion` first.
    fn begins_another(&mut self, line: &str) -> bool {
        if line.starts_with("---") {
            *self = Self::default();
        }
        self.has_items |= line.starts_with("items:");
        if !line.starts_with("apiVersion:") {
            return false;
        }
        let is_repeated = std::mem::replace(&mut self.has_api_version, true);
        is_repeated && std::mem::take(&mut self.has_items)
    }
}
